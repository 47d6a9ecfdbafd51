//! Other people's programs against the server.

use serde_json::json;

use super::with_skills;
use crate::support::*;

#[test]
#[ignore = "needs the openai package"]
fn the_openai_package_drives_a_tool_loop() {
    let project = with_skills();
    let message = |message| as_json(json!({"choices": [{"index": 0, "finish_reason": "stop", "message": message}]}));
    let call =
        json!({"id": "c1", "type": "function", "function": {"name": "add", "arguments": r#"{"a": 40, "b": 2}"#}});
    project.model.queue([
        message(json!({"role": "assistant", "tool_calls": [call]})),
        message(json!({"role": "assistant", "content": "It is 42."})),
    ]);
    let (served, example) = (project.serve(), concat!(env!("CARGO_MANIFEST_DIR"), "/examples/openai_tools.py"));
    let settings =
        [("OPENAI_BASE_URL", &*project.model.url()), ("OPENAI_API_KEY", "none"), ("OPENAI_MODEL", "scripted")];
    assert_eq!(succeed(served.python(&project).args([example, "add 40 and 2"]).envs(settings)), "It is 42.\n");
    assert_eq!(project.model.request(0).tools()[0], "add");
    assert_has!(project.model.request(1).texts("tool")[0], r#""data":{"sum":42}"#);
    assert!(std::fs::read_to_string(example).unwrap().lines().filter(|line| !line.is_empty()).count() <= 20);
}

/// Data that fits a schema may still be no skill or no cron pattern, so its acceptance is not checked.
#[test]
#[ignore = "needs schemathesis"]
fn schemathesis_finds_no_5xx_and_no_departure_from_the_spec() {
    let project = Project::with_replies([]);
    project.python(
        "calculator",
        "parameters: {expression: {type: string, required: true}}",
        "def run(expression): return len(expression)",
    );
    project.model.answer_with(|_| says("Hello."));
    let served = project.serve();
    let (spec, token) = (
        format!("http://{}/openapi.json", served.admin.address),
        format!("Authorization: Bearer {}", served.admin.token),
    );
    let run = [
        "-m",
        "schemathesis.cli",
        "run",
        &spec,
        "-H",
        &token,
        "--max-examples",
        "25",
        "--generation-deterministic",
        "--no-color",
    ];
    let printed = succeed(served.python(&project).args(run).args([
        "--checks",
        "all",
        "--exclude-checks",
        "positive_data_acceptance",
    ]));
    assert_has!(printed, "Stateful");
}

#[test]
#[ignore = "needs Playwright and Chromium"]
fn a_person_takes_a_skill_through_its_life_in_swagger_ui() {
    let project = Project::new();
    project.skill("nasty", "description: Use </script><img src=x onerror=alert(1)>");
    let served = project.serve();
    succeed(served.python(&project).arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/server/swagger_ui.py")));
    let actions: Vec<_> = served.admin.column("/api/audit?skill=greet", "/action").into_iter().rev().collect();
    assert_eq!(actions, ["draft", "publish", "draft", "publish", "rollback"]);
}
