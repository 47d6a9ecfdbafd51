//! Low confidence and re-selection in a turn, and telling why afterwards.

use serde_json::{Value, json};

use crate::router::{first, shop};
use crate::support::*;

const SURE: &str = "What is the weather forecast?";

fn doubts(turn: &Value) -> Vec<&str> {
    turn["selection"]["reselections"].as_array().unwrap().iter().map(|doubt| doubt["doubt"].as_str().unwrap()).collect()
}

fn called(turn: &Value) -> Vec<&str> {
    turn["calls"].as_array().unwrap().iter().map(|call| call["skill"].as_str().unwrap()).collect()
}

#[test]
fn a_sure_router_hints_and_a_choice_that_agrees_is_not_questioned() {
    let project = shop();
    project.model.queue([calls("weather", json!({})), says("Fine."), says("Hello.")]);
    let turn = project.ask(SURE);
    assert_eq!((doubts(&turn), &turn["selection"]["hint"]), (vec![], &json!("weather")));
    assert_eq!(project.model.request(0).texts("user"), [format!("{SURE}\n\n(The tool weather may fit this request.)")]);
    project.command(&["ask", "--continue", "Hi"]);
    assert_eq!(project.model.request(2).texts("user"), [SURE, "Hi"]);
}

#[test]
fn an_implausible_choice_is_questioned_before_it_runs_and_stands_if_repeated() {
    for second in ["weather", "refund"] {
        let project = shop();
        project.model.queue([calls("refund", json!({})), calls(second, json!({})), says("Done.")]);
        let turn = project.ask(SURE);
        assert_eq!((doubts(&turn), called(&turn)), (vec!["router_disagrees"], vec![second]));
        assert_has!(project.model.request(1).texts("user")[0], "about to call refund", "weather seems to fit better");
    }
}

#[test]
fn an_answer_with_no_skill_is_withdrawn_unseen() {
    let project = shop();
    project.model.queue([says("Probably sunny."), calls("weather", json!({})), says("It will rain.")]);
    let terminal = Terminal::chat(&project);
    terminal.enter(SURE, "It will rain.");
    assert!(!terminal.raw().contains("Probably"));
    assert_has!(terminal.screen(), "choosing again: the model chose no skill, but the router is");
    assert!(!project.model.request(2).body.to_string().contains("Probably"));

    project.model.queue([says("No."), says("Still no.")]);
    assert_eq!(project.command(&["ask", SURE]).stdout, "Still no.\n");
}

#[test]
fn a_question_for_a_missing_value_is_shown_and_not_doubted() {
    let project = shop();
    project.skill(
        "weather",
        "description: Use for the weather forecast.\nparameters: {city: {type: str, required: true}}",
    );
    project.model.queue([says("In which city?")]);
    Terminal::chat(&project).enter(SURE, "In which city?");
    assert_eq!(project.model.requests().len(), 1);
    for (reply, expected) in [("好的，请告诉我城市。", 0), ("It is 25 degrees. Anything else?", 1)] {
        project.model.queue(vec![says(reply); expected + 1]);
        assert_eq!(doubts(&project.ask(SURE)).len(), expected, "{reply}");
    }
}

#[test]
fn a_reselection_does_not_make_a_write_again_in_other_words() {
    let step = |text: &str| calls_all(&[("note", json!({ "text": text })), ("add", json!({"a": 1}))]);
    let project = Project::with_replies([step("moved"), step("Moved."), says("Done.")]);
    project.python("note", "side_effect: write", "def run(text):\n  with open('notes', 'a') as file: file.write(text)");
    project.command(&["ask", "--yes", "Go."]);
    assert_eq!(project.read("workspace/notes"), "moved");
}

#[test]
fn an_echoed_error_or_a_made_up_result_is_never_the_answer() {
    let project = Project::with_replies([calls("add", json!({"a": 1}))]);
    project
        .model
        .answer_with(|request| says(request.texts("tool").first().unwrap_or(&"<tool_response>9</tool_response>")));
    let outcome = project.command(&["ask", "Go."]);
    assert_eq!((outcome.code, outcome.stdout.trim()), (1, ""));
    assert_has!(outcome.stderr, "only imitates");
}

#[test]
fn a_result_that_does_not_answer_is_doubted_and_one_that_does_is_not() {
    for (result, expected) in [
        ("{'days': []}", vec!["empty_result"]),
        ("{'error': 'upstream is down'}", vec!["call_failed"]),
        ("'Today the canteen serves lentil soup with fresh bread.'", vec!["unrelated_result"]),
        ("{'forecast': 'Heavy showers early, clearing from the west by evening.'}", vec![]),
        ("{'degrees': 0, 'error': None}", vec![]),
    ] {
        let project = shop();
        project.write("skills/weather/run.py", format!("def run(): return {result}"));
        project.model.queue([calls("weather", json!({})), says("So.")]);
        let turn = project.ask(SURE);
        assert_eq!((doubts(&turn), &turn["answer"]), (expected.clone(), &json!("So.")), "{result}");
        assert_eq!(project.model.request(1).texts("tool")[0].contains("another tool"), !expected.is_empty());
    }
}

#[test]
fn doubts_of_every_kind_share_one_limit_and_spare_a_write() {
    let project = shop();
    project.write("skills/weather/run.py", "def run(n): return []");
    project.model.queue([
        says("Sunny."),
        calls("weather", json!({"n": 1})),
        calls("weather", json!({"n": 2})),
        says("Nothing."),
    ]);
    assert_eq!(doubts(&project.ask(SURE)), ["no_skill_chosen", "empty_result"]);

    project.skill("weather", "description: Use for the weather forecast.\nside_effect: write");
    project.model.queue([calls("weather", json!({"n": 1})), says("Done.")]);
    assert_eq!(doubts(&project.command(&["ask", "--json", "--yes", SURE]).json()), [""; 0]);

    project.configure("[agent]\nmax_reselections = 0");
    project.model.queue([says("Sunny.")]);
    assert_eq!(project.ask(SURE)["answer"], "Sunny.");
}

#[test]
fn a_model_that_invents_a_tool_is_not_pushed_towards_one_that_does_not_fit() {
    for (request, tools) in [("How heavy is an electron?", 0), (SURE, 4)] {
        let project = shop();
        project.model.queue([calls("look_it_up", json!({})), says("So."), says("So.")]);
        assert_eq!(doubts(&project.ask(request)), ["invalid_call", "no_skill_chosen"][..tools.min(2)]);
        assert_eq!(project.model.request(1).tools().len(), tools);
        assert_eq!(project.model.request(1).texts("tool")[0].contains("may also fit"), tools > 0);
    }
}

#[test]
fn a_model_that_takes_no_notice_of_an_error_has_its_arguments_decoded_under_the_schema() {
    let slip = calls("weather", json!({"sky": "cloudy", "days": 3}));
    for (second, third, expected) in [
        (slip.clone(), says(r#"{"sky": "Cloudy"}"#), "success"),
        (says("<tool_response>Error</tool_response>"), says(r#"{"sky": "Cloudy"}"#), "success"),
        (slip.clone(), status(400, "response_format is not supported"), "error"),
    ] {
        let project = shop();
        let keys = "description: Use for the weather forecast.\nparameters: {sky: {type: str, enum: [Clear, Wet, Cloudy]}, days: int}";
        project.python("weather", keys, "def run(sky, days): return 1");
        project.model.queue([slip.clone(), second, third, says("So.")]);
        let turn = project.ask("Is the weather forecast cloudy?");
        assert_has!(project.model.request(1).texts("tool")[0], "did you mean `Cloudy`?");
        assert_eq!(project.model.request(2).body["response_format"]["type"], "json_schema");
        assert_eq!((doubts(&turn), &turn["answer"]), (vec!["invalid_call"; 2], &json!("So.")));
        assert_eq!(turn["calls"].as_array().unwrap().last().unwrap()["status"], expected);
    }
}

#[test]
fn a_failure_tells_the_model_what_else_fits() {
    let project = shop();
    project.python("weather_mirror", "description: Use for the weather forecast in a town.", "def run(): return 1");
    project.write("skills/weather/run.py", "def run(): raise OSError('down')");
    project.model.queue([calls("weather", json!({})), says("Sorry.")]);
    project.ask(SURE);
    let told = project.model.request(1).texts("tool").concat();
    assert!(told.contains("weather_mirror may also fit") && !told.contains("refund"), "{told}");
}

#[test]
fn why_names_the_step_at_which_each_skill_dropped_out() {
    let project = shop();
    project.configure("[agent]\ntool_tokens = 330");
    (0..20).for_each(|number| project.skill(&format!("zz_{number}"), ""));
    project.skill("always", "pinned: true");
    project.skill("freight", "pinned: true");
    project.skill("by_hand", "disable-model-invocation: true");
    project.skill("off", "enabled: false");
    project.skill("locked", "secrets: [UNSET]");
    project.write("skills/broken/SKILL.md", "name: broken");
    project.python("alert", "description: Use to send a weather alert.\nside_effect: write", "def run(): pass");
    let both = calls_all(&[("weather", json!({})), ("alert", json!({})), ("by_hand", json!({}))]);
    project.model.queue([calls("always", json!({})), both, says("Done.")]);
    assert_eq!(called(&project.ask(SURE)), ["weather", "alert"]);
    assert!(project.model.request(0).tools().contains(&"always"));
    assert_eq!(project.run("by_hand", json!({}))["status"], "success");

    project.command(&["enable", "off"]);
    for (skill, stage) in [
        ("broken", "not_loaded"),
        ("nonesuch", "not_loaded"),
        ("off", "disabled"),
        ("by_hand", "manual_only"),
        ("locked", "not_ready"),
        ("zz_9", "not_shortlisted"),
        ("freight", "not_chosen"),
        ("always", "reselected"),
        ("alert", "refused"),
        ("weather", "ran"),
    ] {
        let told = project.command(&["why", "--json", skill]).json();
        assert_eq!(told["stage"], stage, "{told}");
    }
    assert_has!(
        project.piped(&["--continue"], "/why\n").stdout,
        "offered",
        "more by search",
        "ranked",
        "chosen    always, weather",
        "Re-selected"
    );
}

#[test]
fn wrong_teaches_the_router_and_makes_a_case_that_is_never_counted_as_unseen() {
    let project = shop();
    project.model.queue([says("Hm."), says("Hm."), says("Hm.")]);
    project.write(
        "eval/a.yaml",
        "- {prompt: 'I want my cash back!', expect: refund}\n- {prompt: forecast, expect: weather}",
    );
    let chat = project.piped(&[], "i want my cash back\n/wrong weather\n/wrong refund\n/wrong refnd\n");
    assert_has!(chat.stderr, "needs refund", "did you mean `refund`?");
    assert_eq!(
        project.read("eval/corrections.jsonl"),
        "{\"prompt\":\"i want my cash back\",\"expect\":[\"refund\"]}\n"
    );
    assert_eq!(first(&project, "give the cash back"), "refund");

    project.ask("I love this weather");
    project.command(&["wrong", "none"]);
    assert_eq!(project.command(&["route", "--json", "I love this weather"]).json()["abstains"], true);
    let suites = project.command(&["eval", "--json"]).json()["suites"].clone();
    assert_eq!(
        json!([suites[0]["taught"], suites[0]["top1"]["cases"], suites[1]["passed"], suites[1]["top1"]]),
        json!([1, 1, 2, null])
    );
}

#[test]
fn suggest_shows_the_effect_on_held_out_cases_before_it_writes() {
    let project = shop();
    project.write(
        "eval/a.yaml",
        "- {prompt: I want cash for the order, expect: refund}\n- {prompt: track the parcel, expect: order_status}",
    );
    let before = project.read("skills/refund/SKILL.md");
    let draft =
        says("Sure:\n```json\n{\"examples\": [\"I want cash for the order\", \"want cash: for my order\"]}\n```");
    project.model.queue([draft.clone(), draft, says(r#"{"description": "Track the parcel, track a parcel."}"#)]);
    let shown = project.command(&["suggest", "refund", "--json"]).json();
    assert_eq!(
        json!([shown["examples"], shown["passed_before"], shown["passed_after"]]),
        json!([["want cash: for my order"], 1, 2])
    );
    assert!(
        project.read("skills/refund/SKILL.md") == before && !project.model.request(0).body.to_string().contains("cash")
    );

    assert_eq!(project.command(&["suggest", "refund", "--write"]).code, 0);
    assert_eq!(
        project.command(&["show", "refund", "--json"]).json()["examples"],
        json!([{"request": "want cash: for my order"}])
    );
    let harmful = project.command(&["suggest", "weather", "--description", "--write"]);
    assert_has!(harmful.stdout, "broke  track the parcel");
    assert!(harmful.code == 1 && project.read("skills/weather/SKILL.md").contains("forecast"));
}
