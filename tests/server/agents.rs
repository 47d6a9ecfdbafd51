//! Tools for other agents, and the chat.

use serde_json::{Value, json};

use super::{wait_for_start, with_skills};
use crate::support::*;

fn events(answer: &Answer) -> Vec<Value> {
    answer
        .text
        .lines()
        .filter_map(|line| line.strip_prefix("data: "))
        .map(|data| serde_json::from_str(data).unwrap())
        .collect()
}

#[test]
fn tools_come_as_an_array_a_shortlist_and_lines_for_a_prompt() {
    let project = with_skills();
    project.python(
        "7zip",
        "description: Use to compress files.\nparameters: {level: {enum: [1, 9], 'ui:widget': radio}}",
        "def run(level=1): pass",
    );
    project.python("locked", "secrets: [UNSET]", "def run(): pass");
    let served = project.serve();
    let bot = served.key("bot", json!({}));
    let function = json!({"name": "7zip", "description": "Use to compress files.", "parameters": {"type": "object", "properties": {"level": {"enum": [1, 9]}}}});
    assert_eq!(
        bot.column("/api/tools?query=compress+these+files&limit=1", ""),
        [json!({"type": "function", "function": function})]
    );
    let lines = "- 7zip(level?: 1|9): Use to compress files.\n- add(a: integer, b: integer): The add skill.\n- ping(): The ping skill.\n";
    assert_eq!(bot.get("/api/tools/prompt").text, lines);
}

#[test]
fn each_skill_is_a_typed_operation() {
    let project = Project::new();
    let tree = "parameters: {type: object, properties: {root: {$ref: '#/$defs/node'}}, $defs: {node: {type: object, properties: {next: {$ref: '#/$defs/node'}, n: {type: integer}}}}}";
    project.python("tree", &format!("{tree}\noutput: {{type: integer}}"), "def run(root): return 1");
    let served = project.serve();
    let mut document = served.admin.get("/api/tools/openapi.json").expect(200);
    assert_eq!(document["servers"][0]["url"], format!("http://{}", served.admin.address));
    let operation = document["paths"]["/api/skills/tree/invoke"]["post"].take();
    let fits = |part: &Value, value: &Value| {
        let mut schema = part["content"]["application/json"]["schema"].clone();
        schema["components"] = document["components"].clone();
        jsonschema::is_valid(&schema, value)
    };
    let params = json!({"root": {"next": {"n": 1}}});
    assert!(
        fits(&operation["requestBody"], &params)
            && !fits(&operation["requestBody"], &json!({"root": {"next": {"n": "one"}}}))
    );
    let mut reply = served.admin.post("/api/skills/tree/invoke", params).expect(200);
    assert!(fits(&operation["responses"]["200"], &reply));
    reply["data"] = "one".into();
    assert!(!fits(&operation["responses"]["200"], &reply));
}

#[test]
fn a_chat_streams_the_loop_with_the_keys_rights_and_keeps_its_trace() {
    let project = with_skills();
    project.model.queue([
        calls("add", json!({"a": 1, "b": 2})),
        says("答案是 3。"),
        calls("log", json!({})),
        says("I cannot."),
    ]);
    let served = project.serve();
    let (bot, other) = (served.key("bot", json!({})), served.key("other", json!({})));
    let answer = bot.post("/api/chat", json!({"message": "add 1 and 2", "user": "u1"}));
    assert_has!(answer.head, "text/event-stream");
    let events = events(&answer);
    let mut kinds: Vec<&str> = events.iter().map(|event| event["type"].as_str().unwrap()).collect();
    kinds.dedup();
    assert_eq!(kinds, ["asking", "call_started", "call_finished", "asking", "text", "done"]);
    assert_eq!(events.iter().filter_map(|event| event["text"].as_str()).collect::<String>(), "答案是 3。");
    assert_eq!(project.model.request(0).tools(), ["add", "ping"]);

    let id = events.last().unwrap()["turn"]["conversation"].as_str().unwrap();
    let again = json!({"message": "and log it", "conversation": id, "stream": false});
    assert_eq!(
        [other.post("/api/chat", again.clone()).status, other.get(&format!("/api/conversations/{id}")).status],
        [404, 404]
    );
    assert_eq!(bot.post("/api/chat", again).expect(200)["answer"], "I cannot.");
    assert_eq!((project.model.request(2).texts("user").len(), &*project.read("workspace/log")), (2, ""));
    assert_eq!(bot.column(&format!("/api/conversations/{id}"), "/selection/chosen/0"), ["add", "log"]);
    assert_eq!(bot.column(&format!("/api/executions?conversation={id}"), "/user"), ["u1"]);

    project.model.queue([status(400, "no such model")]);
    assert_has!(
        bot.post("/api/chat", json!({"message": "hi", "stream": false})).fault(),
        "424 model_error",
        "no such model"
    );
}

#[test]
fn hanging_up_cancels_a_turn() {
    let project = with_skills();
    project.model.queue([calls("hold", json!({}))]);
    let served = project.serve();
    let connection = served.admin.begin("POST", "/api/chat", br#"{"message": "hold"}"#);
    wait_for_start(&project, "go");
    drop(connection);
    eventually("the call is cancelled", || served.admin.column("/api/executions", "/status") == ["cancelled"]);
}

#[test]
fn a_turn_ends_when_its_client_leaves_though_nothing_is_being_sent() {
    for stream in [true, false] {
        let project = with_skills();
        project.model.queue([calls("hold", json!({}))]);
        let served = project.serve();
        let body = json!({"message": "hold on", "stream": stream}).to_string();
        let connection = served.admin.begin("POST", "/api/chat", body.as_bytes()).unwrap();
        super::wait_for_start(&project, "go");
        drop(connection);
        eventually("it is cancelled", || served.admin.column("/api/executions", "/status") == ["cancelled"]);
    }
}
