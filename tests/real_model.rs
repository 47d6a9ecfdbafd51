//! Against llama.cpp serving SmolLM2-135M. `.ci/run` has the command.

use serde_json::json;

use crate::embedded::project_with_smollm;
use crate::support::*;

fn project_with_llama(more: &str) -> Project {
    let project = Project::with_starters();
    let url = std::env::var("OPENAI_BASE_URL").unwrap();
    project.configure(&format!("[models.llama]\nbase_url = '{url}'\nmax_tokens = 80\n{more}"));
    project
}

#[test]
#[ignore = "needs a llama.cpp server"]
fn llama_picks_a_skill_in_the_console_and_answers() {
    let project = project_with_llama("[agents.two]\nskills = ['calculator', 'current_time']");
    // The smallest model calls tools only once it has seen some calls, so the conversation starts scripted.
    for (question, expression, answer) in
        [("What is 2 + 3?", "2 + 3", "The result is 5."), ("What is 9 * 9?", "9 * 9", "The result is 81.")]
    {
        project.model.queue([calls("calculator", json!({ "expression": expression })), says(answer)]);
        let resume = if expression == "2 + 3" { "--yes" } else { "--continue" };
        assert_eq!(project.command(&["ask", "--agent", "two", resume, question]).code, 0);
    }
    let terminal = Terminal::open(&project, &["--continue", "--model", "llama"], &[]);
    terminal.wait_for_prompt();
    terminal.enter("What is 123 * 45?", "✓ calculator");
    assert_has!(terminal.screen(), "\"result\":5535");
    assert_eq!(
        terminal.screen().matches("5535").count(),
        2,
        "the answer should give the result:\n{}",
        terminal.screen()
    );
    assert_eq!(project.command(&["log", "--json"]).json()[0]["caller"], "console");
}

#[test]
#[ignore = "needs a llama.cpp server"]
fn llama_fills_in_arguments_when_staged() {
    let turn = project_with_llama("tools = 'staged'")
        .command(&["ask", "--json", "--model", "llama", "what's the current time in Tokyo"])
        .json();
    assert_eq!(turn["calls"][0]["skill"], "current_time");
    // A model this small may leave the place out, but no other place gets through.
    assert!([json!({}), json!({"place": "Tokyo"})].contains(&turn["calls"][0]["params"]), "{turn}");
    assert!(turn["usage"]["input_tokens"].as_u64().unwrap() > 0 && turn["answer"] != "");
}

#[test]
#[ignore = "needs a llama.cpp server"]
fn llama_s_context_overflow_is_named() {
    let outcome = project_with_llama("").piped(&["ask", "--model", "llama", "-"], &"many words ".repeat(6000));
    assert_has!(outcome.stderr, "does not fit the model's context");
}

#[test]
#[ignore = "needs a llama.cpp server"]
fn llama_and_the_embedded_model_read_a_prompt_as_the_same_number_of_tokens() {
    let (served, embedded) = (project_with_llama("tools = 'staged'"), project_with_smollm());
    for request in ["hello there", "who are you?"] {
        let turns = [served.command(&["ask", "--json", "--model", "llama", request]).json(), embedded.ask(request)];
        let [a, b] = turns.map(|turn| turn["usage"]["input_tokens"].as_u64().unwrap());
        assert_eq!(a, b);
    }
}
