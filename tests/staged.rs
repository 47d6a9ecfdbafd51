//! The staged way to ask, with a scripted model that misbehaves as a small one does.

use serde_json::{Value, json};

use crate::support::*;

fn starters(replies: &[&str]) -> Project {
    let project = Project::with_starters();
    project.configure("tools = 'staged'");
    let replies = std::sync::Mutex::new(Vec::from_iter(replies.iter().rev().map(|reply| says(reply))));
    project.model.answer_with(move |request| {
        let Some(labels) =
            request.body["response_format"]["json_schema"]["schema"]["properties"]["tool"]["enum"].as_array()
        else {
            return replies.lock().unwrap().pop().unwrap();
        };
        // Asked for its opinion, it names the first skill that the request has a word of.
        let asked = request.texts("user").pop().unwrap().to_lowercase();
        let is_named = |label: &&Value| {
            label.as_str().unwrap().split('_').any(|word| word.len() > 1 && asked.contains(&format!("{word:.6}")))
        };
        says(&json!({"tool": labels.iter().find(is_named).or(labels.last())}).to_string())
    });
    project
}

fn turns(project: &Project, lines: &str) -> Vec<Value> {
    project.piped(&["--json", "--yes"], lines).stdout.lines().map(|line| line.parse().unwrap()).collect()
}

fn params(turn: &Value) -> Value {
    turn["calls"].as_array().unwrap().iter().map(|call| call["params"].clone()).collect()
}

#[test]
fn a_value_that_was_never_given_is_asked_for_and_the_reply_completes_the_call() {
    let guess = r#"{"value": 5, "from_unit": "miles", "to_unit": "centimetres"}"#;
    let project = starters(&[guess, &guess.replace("centimetres", "kilometres"), "8 km."]);
    let turns = turns(&project, "convert five miles to another unit of length\nkm\n");
    assert_eq!((params(&turns[0]), &turns[0]["stop"]), (json!([]), &json!("answered")));
    assert_has!(turns[0]["answer"], "I still need", "to_unit");
    assert_eq!(params(&turns[1]), json!([{"value": 5, "from_unit": "miles", "to_unit": "kilometres"}]));
}

#[test]
fn what_a_model_makes_up_never_reaches_a_skill() {
    for (request, written, sent) in [
        ("Save a note", r#"{"text": "The rent is due on Friday"}"#, json!([])),
        ("Save a note", r#"{"text": "a note"}"#, json!([])),
        (
            "Save a note: garden party",
            r#"{"text": "Garden party", "file": "garden.txt"}"#,
            json!([{"text": "Garden party"}]),
        ),
        ("Convert 5 miles to a unit of length", r#"{"value": 5, "from_unit": "mile", "to_unit": "miles"}"#, json!([])),
        ("Delete the file plan.txt", r#"{"path": "plan.txt"}"#, json!([])),
        ("Get the current time and date", r#"{"place": "Lisbon"}"#, json!([{}])),
        ("Calculate an expression: 20 times the rate", r#"{"expression": "20 * 0.88"}"#, json!([])),
        (
            "Calculate an expression: twenty-one times two",
            r#"{"expression": "21 * 2"}"#,
            json!([{"expression": "21 * 2"}]),
        ),
    ] {
        assert_eq!(params(&turns(&starters(&[written, "Done."]), request)[0]), sent, "{request}");
    }
}

#[test]
fn a_follow_up_changes_the_last_call_and_small_talk_does_not() {
    let project = starters(&[r#"{"place": "Tokyo"}"#, "Late.", r#"{"place": "London"}"#, "Early.", "Any time."]);
    let turns = turns(&project, "current time in Tokyo\nand in London?\nThanks!\n");
    assert_eq!(Value::from_iter(turns.iter().map(params)), json!([[{"place": "Tokyo"}], [{"place": "London"}], []]));
    let talk = project.model.requests().pop().unwrap();
    assert_eq!(talk.texts("assistant"), ["Late.", "Early."]);
    assert!(!talk.body.to_string().contains("current_time"));
}

#[test]
fn a_failure_or_a_refusal_is_not_left_to_the_model_to_tell() {
    let project = starters(&[r#"{"expression": "1 / 0"}"#, r#"{"text": "buy milk"}"#]);
    assert_has!(
        project.ask("Calculate an expression: 1 / 0")["answer"],
        "calculator did not succeed",
        "division by zero"
    );
    assert_has!(project.ask("Save a note: buy milk")["answer"], "save_note did not succeed", "confirm");
    assert!(!project.path("workspace/notes.md").exists());
}

#[test]
fn a_setback_moves_to_the_next_skill_within_the_limit_and_never_to_a_write() {
    let project = starters(&[&[r#"{"city": "Oslo"}"#; 2][..], &["Rain."], &[r#"{"city": "Oslo"}"#]].concat());
    for (name, more, code) in [
        ("a_weather", "forecast", "raise OSError('down')"),
        ("b_weather", "forecast too\nside_effect: write", "return 'written'"),
        ("c_weather", "forecast, from a mirror", "return 'rain'"),
    ] {
        let keys =
            format!("description: Use for the weather {more}\nparameters: {{city: {{type: str, required: true}}}}");
        project.python(name, &keys, &format!("def run(city): {code}"));
    }
    let turn = &turns(&project, "weather forecast for Oslo")[0];
    assert_eq!(json!([turn["selection"]["chosen"], turn["answer"]]), json!([["a_weather", "c_weather"], "Rain."]));
    project.configure("tools = 'staged'\n[agent]\nmax_reselections = 0");
    assert_has!(turns(&project, "weather forecast for Oslo")[0]["answer"], "a_weather did not succeed");
}

#[test]
fn a_nested_value_or_a_choice_that_was_never_given_is_asked_for() {
    let project = starters(&[r#"{"speed": "express", "to": {"city": "Berlin", "zip": "10115"}}"#]);
    let to = "{type: object, required: [city, zip], properties: {city: {type: string}, zip: {type: string}}}";
    let parameters =
        format!("{{type: object, required: [speed, to], properties: {{speed: {{enum: [slow, express]}}, to: {to}}}}}");
    project.python(
        "ship",
        &format!("description: Use to ship a parcel.\nparameters: {parameters}"),
        "def run(speed, to): pass",
    );
    assert_has!(project.ask("ship a parcel to Berlin")["answer"], "`speed` (slow, express)", "`to.zip`");
}

#[test]
fn that_means_the_last_result_and_a_short_request_is_not_written_down() {
    let sums = [r#"{"expression": "17 * 23"}"#, "391.", r#"{"expression": "391 / 17"}"#, "23."];
    let project =
        starters(&[&sums[..], &[r#"{"text": "buy milk"}"#, "Saved.", r#"{"path": "notes.md"}"#, "Milk."]].concat());
    let turns =
        turns(&project, "Calculate 17 * 23\nCalculate that divided by 17\nSave a note: buy milk\nRead notes.md\n");
    assert!(
        project.model.requests().iter().any(|request| request.texts("user").contains(&"Calculate 391 divided by 17"))
    );
    assert_eq!(
        (params(&turns[1]), params(&turns[3])),
        (json!([{"expression": "391 / 17"}]), json!([{"path": "notes.md"}]))
    );
}

#[test]
fn an_answer_with_a_figure_that_is_not_in_the_result_gives_way_to_the_result() {
    for (said, stands) in [("About 3,333.33.", true), ("It is 3383.5.", false)] {
        let turn = starters(&[r#"{"expression": "10000 / 3"}"#, said]).ask("Calculate 10000 / 3");
        assert_eq!(turn["answer"] == said, stands);
        assert_has!(turn["answer"], "333.33");
    }
}

#[test]
fn arguments_that_run_on_are_asked_for_and_do_not_fail_the_turn() {
    let project = starters(&[]);
    project.model.queue([deltas([json!({"content": r#"{"place": "aaaa"#})], "length")]);
    let turn = project.ask("Get the current time and date in a city");
    assert_eq!((params(&turn), &turn["stop"]), (json!([]), &json!("answered")));
    assert_has!(turn["answer"], "`place`");
}
