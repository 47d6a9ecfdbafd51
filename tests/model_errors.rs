//! What happens when the model's server says no, or nothing.

use serde_json::json;

use crate::support::*;

#[test]
fn each_refusal_names_its_cause() {
    let error = |message: &str| json!({"error": {"message": message}});
    for (reply, requests, expected) in [
        (status(401, "bad key sk-test-12345"), 1, "401 Unauthorized: bad key [redacted]; check the API key in MY_KEY"),
        (status(404, error("no model `scripted`")), 1, "404 Not Found: no model `scripted`; check the model's `name`"),
        (
            status(429, json!([{"error": {"code": 429, "message": "slow down"}}])).header("Retry-After: 0.01"),
            4,
            "429 Too Many Requests: slow down; this is a rate limit",
        ),
        (status(429, "later").header("Retry-After: 3600"), 1, "try again in 3600 s"),
        (status(429, json!({"error": {"code": "insufficient_quota", "message": "pay"}})), 1, "out of credit"),
        (status(503, "busy").header("Retry-After: 0"), 4, "503 Service Unavailable: busy"),
    ] {
        let project = Project::with_replies(vec![reply; 5]);
        project.configure("api_key_env = 'MY_KEY'");
        project.write(".env", "MY_KEY=sk-test-12345");
        let outcome = project.command(&["ask", "hi"]);
        assert_has!(outcome.stderr, expected);
        assert_eq!((outcome.code, &*outcome.stdout, project.model.requests().len()), (1, "", requests));
    }
}

#[test]
fn a_passing_failure_is_retried() {
    assert_eq!(Project::with_replies([status(502, ""), says("Back.")]).ask("hi")["answer"], "Back.");
}

#[test]
fn a_refused_connection_asks_whether_the_server_runs() {
    let project = Project::new();
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    project.write("config.toml", format!("[model]\nbase_url = 'http://{closed}/v1'\nname = 'm'"));
    assert_has!(
        project.ask("hi")["error"],
        format!("cannot reach http://{closed}/v1: connection refused; is the server running?")
    );
}

#[test]
fn a_stream_that_stalls_hits_the_deadline() {
    let project = Project::with_replies([raw(chunk(json!({"content": "Well"}))).then_stall()]);
    project.configure("timeout = 1");
    assert_has!(project.ask("hi")["error"], "sent nothing for 1 s");
}

#[test]
fn an_overflow_is_answered_with_a_smaller_request_and_named_if_that_fails_too() {
    let overflow =
        status(400, json!({"error": {"type": "exceed_context_size_error", "message": "too big", "n_ctx": 2048}}));
    let project = Project::with_replies([calls("big", json!({})), overflow.clone(), says("Fits.")]);
    project.python("big", "", "def run(): return 'word ' * 8000");
    assert_eq!(project.ask("hi")["answer"], "Fits.");
    let sent = [1, 2].map(|number| project.model.request(number).texts("tool")[0].len());
    assert!(sent[0] >= 40_000 && sent[1] < 2048 * 4, "{sent:?}");

    project.model.queue(vec![overflow; 5]);
    assert_has!(project.ask("hi")["error"], "does not fit the model's context: too big");
}

#[test]
fn a_rejected_setting_is_swapped_once() {
    let objection = status(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.");
    let project = Project::with_replies([objection.clone(), status(422, "stream_options: extra inputs"), says("Hi.")]);
    project.configure("max_tokens = 50");
    assert_eq!(project.ask("hi")["answer"], "Hi.");
    let body = project.model.request(2).body;
    assert_eq!(
        json!([body["max_tokens"], body["max_completion_tokens"], body["stream_options"]]),
        json!([null, 50, null])
    );

    project.model.queue(vec![objection; 2]);
    assert_has!(project.ask("hi")["error"], "400 Bad Request");
}
