//! The loop, against a scripted model.

use serde_json::json;

use crate::support::*;

#[test]
fn a_turn_calls_a_skill_and_answers_from_its_result() {
    let project = Project::with_replies([calls("add", json!({"a": 1, "b": 2})), says("It is 3.")]);
    project.configure("prices = {input = 1000, output = 5000}");
    let turn = project.ask("1 + 2?");
    assert_eq!(turn["answer"], "It is 3.");
    let call = &turn["calls"][0];
    assert_eq!(json!([call["skill"], call["params"], call["status"]]), json!(["add", {"a": 1, "b": 2}, "success"]));
    assert_eq!(turn["usage"], json!({"input_tokens": 200, "output_tokens": 20, "cost": 0.3}));
    assert_eq!(project.model.request(1).texts("tool"), [r#"{"sum":3}"#]);
    assert_eq!(project.record(call)["conversation"], turn["conversation"]);
}

#[test]
fn failures_go_back_to_the_model_until_its_reselections_are_spent() {
    let project = Project::with_replies([
        calls("pingg", json!({})),
        calls("add", json!({"a": 1})),
        calls("boom", json!({})),
        calls("ping", json!({})),
    ]);
    project.python("boom", "", "def run(): raise OSError('no route')");
    let outcome = project.command(&["ask", "--json", "Go."]);
    let last = project.model.request(3);
    assert_has!(
        last.texts("tool").concat(),
        "did you mean `ping`?",
        "`b` is required",
        "no route",
        "Call no more tools"
    );
    assert!(last.tools().is_empty());
    let turn = outcome.json();
    assert_eq!((outcome.code, &turn["stop"]), (1, &json!("reselection_limit")));
    assert_eq!(turn["selection"]["reselections"].as_array().unwrap().len(), 2);
    assert_eq!(project.command(&["log", "ping", "--json"]).json(), json!([]));
}

#[test]
fn the_step_limit_ends_a_loop() {
    let project = Project::with_replies(vec![calls("ping", json!({})); 9]);
    project.configure("[agent]\nmax_steps = 3");
    assert_eq!(project.ask("Go.")["stop"], "step_limit");
    assert_eq!(project.model.requests().len(), 3);
}

#[test]
fn a_model_that_repeats_itself_is_asked_without_tools() {
    let project = Project::with_replies([calls("ping", json!({})), calls("ping", json!({})), says("Pong.")]);
    assert_eq!(project.ask("Go.")["answer"], "Pong.");
    assert_eq!(project.model.requests().iter().map(|request| request.tools().len()).collect::<Vec<_>>(), [2, 2, 0]);
    assert_eq!(project.model.request(2).messages().len(), 1);
    assert_has!(project.model.request(2).texts("user")[0], "Go.", "pong");
}

#[test]
fn a_result_that_the_model_makes_up_is_not_the_answer() {
    let project =
        Project::with_replies([calls("ping", json!({})), says("<tool_response>pang</tool_response>"), says("Pong.")]);
    assert_eq!(project.command(&["ask", "Go."]).stdout, "Pong.\n");
    project.model.queue([says("<tool_call>[]</tool_call>"), says("Hello.")]);
    assert_eq!(project.command(&["ask", "Hi."]).stdout, "Hello.\n");
    assert_eq!(project.model.request(4).texts("user"), ["Hi."]);
}

#[test]
fn reads_of_one_step_run_together_and_writes_in_order() {
    let meet = |me: &str, other: &str| ("meet", json!({"me": me, "other": other}));
    let write = |text: &str| ("write", json!({ "text": text }));
    let project = Project::with_replies([
        calls_all(&[meet("a", "b"), meet("b", "a"), write("1"), write("2"), ("read", json!({}))]),
        says("Done."),
    ]);
    project.python("meet", "script: {write: [workspace]}", "import os, time\ndef run(me, other):\n  open(me, 'w')\n  while not os.path.exists(other): time.sleep(0.01)\n  return me");
    project.python(
        "write",
        "side_effect: write",
        "import time\ndef run(text):\n  time.sleep(0.2 / int(text))\n  with open('log', 'a') as log: log.write(text)",
    );
    project.python("read", "", "def run(): return open('log').read()");
    project.command(&["ask", "--yes", "Go."]);
    assert_eq!(project.model.request(1).texts("tool"), ["a", "b", "null", "null", "12"]);
}

#[test]
fn with_nobody_to_confirm_only_yes_lets_a_write_through() {
    for (side_effect, flags, runs, told) in [
        ("side_effect: write", &[][..], false, "nobody is here to confirm"),
        ("# no side_effect", &[], false, "add `side_effect: readonly` to skills/act/SKILL.md"),
        ("side_effect: write", &["--yes"], true, "acted"),
        ("side_effect: dangerous", &["--yes"], false, "a person must confirm"),
    ] {
        let project = Project::with_replies([calls("act", json!({})), says("So.")]);
        project.python("act", side_effect, "def run():\n  open('done', 'w')\n  return 'acted'");
        project.piped(&[&["ask", "Go."], flags].concat(), "y\n");
        assert_eq!(project.path("workspace/done").exists(), runs);
        assert_has!(project.model.request(1).texts("tool")[0], told);
    }
}

#[test]
fn a_write_is_not_repeated_within_a_turn() {
    let twice = calls_all(&[("pay", json!({})), ("pay", json!({}))]);
    let project = Project::with_replies([twice, calls("pay", json!({"sum": 1})), says("Paid.")]);
    let code = "def run():\n  with open('paid', 'a') as file: file.write('x')\n  raise OSError";
    project.python("pay", "side_effect: write\nparameters: {sum: {type: int, default: 1}}", code);
    project.command(&["ask", "--yes", "Pay."]);
    assert_eq!(project.read("workspace/paid"), "x");
    assert_has!(project.model.request(2).texts("tool")[1], "already made in this turn");
}

#[test]
fn a_model_without_tools_gets_the_catalogue_in_its_prompt() {
    let written = says(r#"{"name": "add", "arguments": {"a": 1, "b": 2}}"#);
    let project =
        Project::with_replies([status(400, json!({"error": "tiny does not support tools"})), written, says("3.")]);
    assert_eq!(project.command(&["ask", "Sum?"]).stdout, "3.\n");
    let last = project.model.request(2);
    assert!(last.tools().is_empty() && last.texts("tool").is_empty());
    assert_has!(last.texts("system")[0], "The add skill.", "reply with this JSON");
    assert_eq!(last.texts("user")[1], "Result of add:\n{\"sum\":3}");
}

#[test]
fn a_staged_model_only_fills_in_the_arguments() {
    let project = Project::with_replies([says(r#"{"a": 1, "b": 2}"#), says("3.")]);
    project.configure("tools = 'staged'");
    assert_eq!(project.command(&["ask", "add 1 and 2"]).stdout, "3.\n");
    assert_eq!(
        project.model.request(0).body["response_format"]["json_schema"]["schema"]["required"],
        json!(["a", "b"])
    );
    assert_has!(project.model.request(1).body, "sum");
}

#[test]
fn an_agent_has_its_own_skills_persona_and_model() {
    let peek = json!({"skill": "private", "path": "SKILL.md"});
    let project = Project::with_replies([
        calls_all(&[("add", json!({"a": 1, "b": 2})), ("read_skill_file", peek)]),
        says("Arr."),
    ]);
    project.python("invoice", "tags: [Billing]", "def run(): pass");
    project.skill("private", "");
    project.write("skills/voice/SKILL.md", "---\nname: voice\ndescription: d\n---\nTalk like a {{ pirate }}.");
    let agent = "[agents.support]\nskills = ['ping', 'tag:billing', 'gone']\npersona = 'voice'\nmodel = 'other'";
    project.configure(&format!("[models.other]\nbase_url = '{}'\nname = 'other'\n{agent}", project.model.url()));
    assert_has!(
        project.command(&["ask", "--agent", "support", "Hi."]).stderr,
        "[agents.support] no skill named `gone`"
    );
    let request = project.model.request(1);
    assert_eq!((request.tools(), &request.body["model"]), (vec!["invoice", "ping"], &json!("other")));
    assert_has!(request.texts("system")[0], "Talk like a {{ pirate }}.");
    assert_has!(request.texts("tool").concat(), "no skill named `add`", "not one of this agent's skills");
    assert_eq!(project.command(&["ask", "--agent", "suport", "Hi."]).code, 2);
}

#[test]
fn only_ready_skills_are_offered_and_file_tools_come_with_bundled_files() {
    let project = Project::with_replies([says("One."), says("Two.")]);
    project.python("locked", "secrets: [UNSET]", "def run(): pass");
    project.skill("guide", "");
    project.ask("Hi.");
    project.write("skills/guide/more.md", "More.");
    project.ask("Hi.");
    assert_eq!(project.model.request(0).tools(), ["add", "guide", "ping"]);
    assert_eq!(project.model.request(1).tools(), ["add", "guide", "ping", "read_skill_file", "run_skill_script"]);
}

#[test]
fn a_large_catalogue_is_shortlisted_and_the_rest_can_be_searched() {
    let project = Project::with_replies([
        calls("search_skills", json!({"query": "快递 运费"})),
        calls("zz_freight", json!({})),
        says("Done."),
    ]);
    (0..300).for_each(|number| {
        project.skill(&format!("report_{number}"), &format!("description: Use for sales report number {number}."))
    });
    project.skill("zz_weather", "description: Use for the weather forecast.");
    project.skill("zz_freight", "description: Use 查询快递的运费。");
    let turn = project.ask("What is the forecast, and the sales report?");
    let (first, second) = (project.model.request(0), project.model.request(1));
    assert!(
        first.tools().len() < 30 && first.tools().contains(&"zz_weather") && !first.tools().contains(&"zz_freight")
    );
    assert_has!(first.body["tools"], format!("{} are not shown", 305 - first.tools().len()));
    assert!(second.tools().contains(&"zz_freight"));
    assert_eq!(turn["calls"][0]["status"], "success");
}

#[test]
fn a_long_conversation_is_trimmed_without_orphaning_a_call() {
    let project = Project::with_replies(
        (0..12).flat_map(|_| [calls_all(&[("big", json!({})), ("ping", json!({}))]), says("Seen.")]),
    );
    project.configure("context_tokens = 3000");
    project.python("big", "", "def run(): return '长 text ' * 3000");
    let questions: String = (0..12).map(|number| format!("Question {number}\n")).collect();
    assert_eq!(project.piped(&[], &questions).code, 0);
    assert!(project.model.requests().iter().all(|request| request.body.to_string().len() < 3000 * 5));
    let last = project.model.request(23);
    assert!(
        last.texts("user").ends_with(&["Question 10", "Question 11"]) && !last.texts("user").contains(&"Question 0")
    );
    assert_has!(last.texts("tool").concat(), "was cut to fit");
}

#[test]
fn a_project_can_replace_a_prompt() {
    let project = Project::with_replies([says("好。")]);
    project.write("prompts/system.jinja", "只说中文。");
    project.ask("Hi.");
    assert_eq!(project.model.request(0).texts("system"), ["只说中文。"]);
    project.write("prompts/system.jinja", "{{ nonsense }}");
    assert_has!(project.ask("Hi.")["error"], "prompts/system.jinja", "undefined");
}
