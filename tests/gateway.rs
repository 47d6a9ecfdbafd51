//! The checks that every call passes.

use futures_util::future::join_all;
use serde_json::{Value, json};
use skilldeck::{CallContext, CallRequest};

use crate::support::*;

#[test]
fn the_envelope_and_exit_code_follow_the_contract() {
    let project = Project::with_replies([]);
    let outcome = project.command(&["run", "add", r#"{"a": 1, "b": 2}"#]);
    let envelope = outcome.json();
    assert_eq!(
        envelope.as_object().unwrap().keys().collect::<Vec<_>>(),
        ["status", "data", "duration_ms", "execution_id", "version"]
    );
    assert_eq!((outcome.code, &envelope["data"]), (0, &json!({"sum": 3})));
    assert_eq!(envelope["execution_id"].as_str().unwrap().parse::<uuid::Uuid>().unwrap().get_version_num(), 7);
    let record = project.record(&envelope);
    assert_eq!(
        json!([record["caller"], record["version"], record["input"], record["data"]]),
        json!(["cli", 1, {"a": 1, "b": 2}, {"sum": 3}])
    );

    assert_eq!(project.command(&["run", "add", "a=1"]).code, 1);
    assert_eq!(project.command(&["run", "add", "{a: 1}"]).code, 2);
    assert_has!(project.run("pingg", json!({}))["error"], "not_found", "did you mean `ping`?");
    assert_eq!(project.command(&["log", "--json", "--status", "error"]).json().as_array().unwrap().len(), 2);
}

#[test]
fn bad_parameters_are_refused_with_the_field_at_fault() {
    let project = Project::new();
    let keys = "parameters:\n  day: {type: string, format: date, required: true}\n  limit: {type: int, default: 5, maximum: 9}";
    project.python("s", keys, "def run(day, limit): return limit");
    let deep = (0..70).fold(json!(1), |inner, _| json!([inner]));
    for (params, expected) in [
        (json!({}), "`day` is required"),
        (json!({"day": "soon"}), "`day`: \"soon\" is not a \"date\""),
        (json!({"day": "2027-01-02", "limit": 10}), "`limit`: 10 is greater than the maximum of 9"),
        (json!({"day": "2027-01-02", "limt": 1}), "did you mean `limit`?"),
        (json!([1]), "must be a JSON object"),
        (json!({ "day": deep }), "nested more than 64 deep"),
        (json!({"day": "x".repeat(9 << 20)}), "over the limit of 8 MB"),
    ] {
        let error = &project.run("s", params)["error"];
        assert_eq!(error["code"], "invalid_params");
        assert_has!(error["message"].as_str().unwrap(), expected);
    }
    assert_eq!(project.run("s", json!({"day": "2027-01-02", "limit": null}))["data"], 5);
}

#[test]
fn a_declared_output_is_checked_and_never_truncated() {
    let project = Project::new();
    project.python("s", "output: {type: list}", "def run(size): return ['x' * size] if size else {}");
    let codes = [0, 1, 3 << 20].map(|size| project.run("s", json!({ "size": size }))["error"]["code"].clone());
    assert_eq!(json!(codes), json!(["invalid_output", null, "output_too_large"]));
}

#[test]
fn a_secret_reaches_no_result_record_error_or_model() {
    const SECRET: &str = "s3cr3t/\"密\"+value";
    let project = Project::with_replies([calls("leaky", json!({"how": "return"})), says("done")]);
    project.write(".env", format!("TOKEN='{SECRET}'"));
    let code = r#"
import json, os, urllib.parse
def run(how):
    secret = os.environ["TOKEN"]
    forms = [secret, json.dumps(secret), repr(secret), urllib.parse.quote(secret), urllib.parse.quote_plus(secret)]
    print(forms, secret * 9000)
    if how == "raise": raise ValueError(secret * 400)
    if how == "die": os._exit(1)
    return secret * 200000 if how == "huge" else {secret: forms, "length": len(secret)}
"#;
    project.python("leaky", "secrets: [TOKEN]", code);
    let replies = project.run_all(&["leaky how=return", "leaky how=raise", "leaky how=die", "leaky how=huge"]);
    assert_eq!(replies[0]["data"]["length"], SECRET.chars().count());
    assert_has!(replies[1]["error"], "[redacted]");
    project.ask("go");
    let mut seen = vec![json!(replies).to_string(), project.model.request(1).body.to_string()];
    let files = std::fs::read_dir(project.path(".skilldeck")).unwrap();
    seen.extend(files.map(|file| String::from_utf8_lossy(&std::fs::read(file.unwrap().path()).unwrap()).into_owned()));
    assert!(!seen.iter().any(|text| text.contains("s3c") || text.contains("+value")));
}

#[test]
fn a_secret_is_found_inside_base64_and_line_by_line() {
    let project = Project::new();
    project.write(".env", "KEY=\"first-line\\nsecond-line\"");
    let code = "import base64, os\nKEY = os.environ['KEY']\ndef run(): return KEY.split() + [base64.b64encode((user + KEY + '!').encode()) for user in ('', 'a', 'ab')]";
    project.python("s", "secrets: [KEY, 'OPTIONAL?']", code);
    for text in project.run("s", json!({}))["data"].as_array().unwrap() {
        assert!(text.as_str().unwrap().replace("[redacted]", "").len() < 9, "{text}");
    }
}

#[test]
fn a_failure_is_retried_only_as_its_author_says() {
    let project = Project::new();
    let code = "def run(log):\n  with open(log, 'a+') as file:\n    file.write('x')\n    assert file.tell() == 3";
    project.python("once", "side_effect: write", code);
    project.python("thrice", "side_effect: write\nretries: 5", code);
    assert_eq!(
        ["once", "thrice"].map(|name| project.run(name, json!({ "log": name }))["status"].clone()),
        ["error", "success"]
    );
    assert_eq!([project.read("workspace/once"), project.read("workspace/thrice")], ["x", "xxx"]);
}

#[test]
fn a_write_that_times_out_says_its_outcome_is_unknown() {
    let project = Project::new();
    project.python("s", "side_effect: write\ntimeout: 0.2", "import time\ndef run(): time.sleep(600)");
    assert_has!(project.run("s", json!({}))["error"], "did not finish within 0.2 s", "outcome is unknown");
}

#[test]
fn the_rate_limit_counts_only_calls_that_got_through() {
    let project = Project::new();
    project.python("s", "rate_limit: 2\nparameters: {n: int}", "def run(): pass");
    let codes: Vec<Value> =
        project.run_all(&["s n=x", "s", "s", "s"]).iter().map(|reply| reply["error"]["code"].clone()).collect();
    assert_eq!(json!(codes), json!(["invalid_params", null, null, "rate_limited"]));
}

#[test]
fn dangerous_needs_a_person_and_a_pin_is_no_way_round() {
    let project = Project::new();
    project.python("s", "", "def run(): return 'ran'");
    project.names();
    project.skill("s", "side_effect: dangerous");
    for name in ["s", "s@1"] {
        assert_eq!(project.command(&["run", name, "--yes"]).json()["error"]["code"], "confirmation_required");
    }
}

#[test]
fn test_mode_runs_only_what_is_readonly() {
    let project = Project::with_replies([]);
    project.python("send", "side_effect: dangerous\nmock: {sent: true}", "def run(): open('sent', 'w')");
    let mocked = project.command(&["run", "send", "--test"]).json();
    assert_eq!(json!([mocked["data"], mocked["mock"]]), json!([{"sent": true}, true]));
    assert!(!project.path("workspace/sent").exists());
    assert_eq!(project.command(&["run", "ping", "--test"]).json()["data"], "pong");
}

#[test]
fn an_instruction_skill_shows_its_own_files_and_no_others() {
    let project = Project::with_replies([]);
    project.write("skills/guide/SKILL.md", "---\nname: guide\ndescription: d\n---\n\nRead `ref/long.md`.\n");
    project.write("skills/guide/ref/long.md", "字".repeat(20_001));
    assert_eq!(
        project.run("guide", json!({}))["data"],
        json!({"instructions": "Read `ref/long.md`.", "files": ["ref/long.md"]})
    );
    let read =
        |skill, path, offset| project.run("read_skill_file", json!({"skill": skill, "path": path, "offset": offset}));
    assert_eq!(read("guide", "ref/long.md", 0)["data"]["next_offset"], 20_000);
    assert_eq!(read("guide", "./ref/long.md", 20_000)["data"]["text"], "字");
    for (skill, path) in [("guide", "../../config.toml"), ("guide", "/etc/hostname"), ("add", "run.py")] {
        assert_eq!(read(skill, path, 0)["error"]["code"], "invalid_params");
    }
}

#[tokio::test]
async fn workers_are_bounded_and_stop_when_idle() {
    let project = Project::new();
    project.configure("[workers]\nmax = 4\nidle_seconds = 1");
    let code = "import os, time\ndef run():\n  time.sleep(0.05)\n  return os.getpid()";
    project.python("many", "", code);
    project.python("single", "concurrency: 1", code);
    let (runtime, context) = (project.runtime().await, CallContext::new("test"));
    let pids = async |skill| {
        let envelopes = join_all((0..12).map(|_| runtime.call(CallRequest::new(skill, json!({})), &context))).await;
        envelopes
            .into_iter()
            .map(|envelope| envelope.data.unwrap().to_string())
            .collect::<std::collections::HashSet<_>>()
    };
    let (many, single) = (pids("many").await, pids("single").await);
    assert_eq!((many.len(), single.len()), (3, 1), "one skill gets three quarters of the workers");
    let running = move || many.union(&single).filter(|pid| is_running(pid)).count();
    assert!(running() <= 4);
    tokio::task::spawn_blocking(move || eventually("idle workers stop", || running() == 0)).await.unwrap();
}
