//! The many ways in which servers and models say "call this", and the ways in which they only seem to.

use serde_json::{Value, json};

use crate::support::*;

/// The turn that follows from `reply`, and its calls as `[name, arguments]`.
fn outcome(project: &Project, reply: Reply) -> (Value, Value) {
    project.model.reset();
    project.model.queue([reply, says("Done.")]);
    let turn = project.ask("Go.");
    project.model.requests();
    let calls = turn["calls"].as_array().unwrap().iter().map(|call| json!([call["skill"], call["params"]])).collect();
    (turn, calls)
}

fn pieces(pieces: Value) -> Reply {
    deltas(pieces.as_array().unwrap().iter().map(|piece| json!({"tool_calls": [piece]})), "stop")
}

fn piece(id: Value, index: Value, name: Value, arguments: &str) -> Value {
    json!({"id": id, "index": index, "function": {"name": name, "arguments": arguments}})
}

const WHOLE: &str = r#"{"a": 1, "b": 2}"#;
const WRITTEN: &str = r#"{"name": "add", "arguments": {"a": 1, "b": 2}}"#;

#[test]
fn one_call_however_it_is_streamed() {
    let project = Project::with_replies([]);
    let (null, zero, add) = (Value::Null, json!(0), json!("add"));
    let start = |arguments| piece(json!("x"), zero.clone(), add.clone(), arguments);
    let more = |arguments| piece(null.clone(), zero.clone(), null.clone(), arguments);
    let whole_message =
        json!({"choices": [{"finish_reason": "tool_calls", "message": {"tool_calls": [start(WHOLE)]}}]});
    let finish = r#"data: {"choices": [{"finish_reason": "stop"}]}"#;
    let call_chunk = chunk(json!({"tool_calls": [start(WHOLE)]}));
    for (about, reply) in [
        (
            "name in pieces",
            pieces(json!([
                piece(json!("x"), zero.clone(), json!("a"), ""),
                piece(null.clone(), zero.clone(), json!("dd"), WHOLE)
            ])),
        ),
        ("name last", pieces(json!([more(WHOLE), start("")]))),
        (
            "a new id on each piece",
            pieces(json!([start("{\"a\": 1,"), piece(json!("y"), zero.clone(), null.clone(), "\"b\": 2}")])),
        ),
        (
            "a new index on each piece",
            pieces(json!([start("{\"a\": 1,"), piece(null.clone(), json!(1), null.clone(), "\"b\": 2}")])),
        ),
        ("arguments sent again", pieces(json!([start("{\"a\": 1,"), more(" \"b\": 2}"), start(WHOLE)]))),
        ("each piece holds all so far", pieces(json!([start("{\"a\""), more("{\"a\": 1, "), more(WHOLE)]))),
        ("placeholder last", pieces(json!([start(WHOLE), more("{}")]))),
        ("numbers as strings", pieces(json!([start(r#"{"a": "1", "b": "2"}"#)]))),
        (
            "the old function_call",
            deltas([json!({"function_call": {"name": "add", "arguments": WHOLE}})], "function_call"),
        ),
        ("not streamed at all", status(200, format!("{whole_message:#}"))),
        (
            "a BOM, CRLF and no last blank line",
            raw(format!("\u{feff}{call_chunk}{finish}").replace('\n', "\r\n")).in_pieces_of(1),
        ),
        (
            "no blank lines or spaces",
            raw(format!("{call_chunk}{finish}\n").replace("\n\n", "\n").replace("data: ", "data:")),
        ),
        ("only [DONE] at the end", raw(format!("event: ping\ndata:\n\n{call_chunk}data: [DONE]\n\n"))),
    ] {
        let (turn, calls) = outcome(&project, reply);
        assert_eq!(calls, json!([["add", {"a": 1, "b": 2}]]), "{about}: {turn}");
    }
}

#[test]
fn several_calls_are_told_apart() {
    let project = Project::with_replies([]);
    let both = |id: Value, second_index: Value| {
        pieces(json!([piece(id.clone(), json!(0), json!("ping"), ""), piece(id, second_index, json!("add"), WHOLE)]))
    };
    for reply in [both(json!("same"), json!(1)), both(Value::Null, json!(0)), both(json!(""), Value::Null)] {
        assert_eq!(outcome(&project, reply).1, json!([["ping", {}], ["add", {"a": 1, "b": 2}]]));
    }
}

#[test]
fn strings_are_decoded_only_where_the_schema_asks() {
    let project = Project::new();
    project.python("put", "parameters: {items: 'list[int]', text: str}", "def run(**all): pass");
    let (_, calls) = outcome(&project, calls("put", json!({"items": "[1, \"2\"]", "text": "[1]}{ </think>"})));
    assert_eq!(calls, json!([["put", {"items": [1, 2], "text": "[1]}{ </think>"}]]));
}

#[test]
fn a_call_written_as_text_is_recovered() {
    let project = Project::with_replies([]);
    for text in [
        format!("Let me see.\n<tool_call>{WRITTEN}</tool_call>"),
        format!("<tool_call>\n{WRITTEN}"),
        format!("I could <tool_call>{{\"name\": \"ping\"}}</tool_call> but no.\n</think>\n\n{WRITTEN}"),
        format!("```\n[{WRITTEN}]\n```"),
        format!("<|python_tag|>{}", WRITTEN.replace("arguments", "parameters")),
        format!("[TOOL_CALLS]add[ARGS]{WHOLE}"),
        format!("<function=add>{WHOLE}</function>"),
        "<function=add>\n<parameter=a>\n1\n</parameter>\n<parameter=b>2</parameter>\n</function>".to_owned(),
        json!({"type": "function", "function": {"name": "add", "arguments": WHOLE}}).to_string(),
    ] {
        assert_eq!(outcome(&project, says(&text)).1, json!([["add", {"a": 1, "b": 2}]]), "{text}");
    }
    assert_eq!(outcome(&project, says(r#"<tool_call>{"name": "sum"}</tool_call>"#)).0["answer"], "Done.");
    let two = format!("[TOOL_CALLS]ping[ARGS]{{}}[TOOL_CALLS]add[ARGS]{WHOLE}");
    assert_eq!(outcome(&project, says(&two)).1, json!([["ping", {}], ["add", {"a": 1, "b": 2}]]));
}

#[test]
fn text_that_only_shows_a_call_is_the_answer() {
    let project = Project::with_replies([]);
    for text in [
        format!("You would send {WRITTEN}"),
        format!("{WRITTEN} is how it looks."),
        format!("Write `<tool_call>{WRITTEN}</tool_call>`"),
        format!("Like so:\n```xml\n<tool_call>{WRITTEN}</tool_call>\n```"),
        format!("It would be <tool_call>{WRITTEN}</tool_call> but I have not sent it."),
        WRITTEN.replace("add", "unknown"),
        r#"{"name": "add", "description": "Adds.", "parameters": {"type": "object"}}"#.to_owned(),
        "Close it with `</think>`, and 1 < 2 [sic].".to_owned(),
    ] {
        let (turn, calls) = outcome(&project, says(&text));
        assert_eq!((calls, &turn["answer"]), (json!([]), &json!(text)));
    }
    assert_eq!(outcome(&project, says(&format!("<think>{WRITTEN}</think>\n\n三。"))).0["answer"], "三。");
}

#[test]
fn nothing_runs_from_a_reply_that_was_cut_or_failed() {
    let project = Project::with_replies([]);
    let call = |index, arguments| json!({"tool_calls": [piece(Value::Null, json!(index), json!("add"), arguments)]});
    let whole_call = chunk(call(0, WHOLE));
    for (reply, expected) in [
        (raw(&whole_call), "the stream ended early"),
        (deltas([call(0, WHOLE)], "length"), "limit of tokens"),
        (deltas([json!({"content": format!("<tool_call>{WRITTEN}")})], "length"), "limit of tokens"),
        (deltas([call(0, WHOLE)], "content_filter"), "`content_filter`"),
        (raw(format!("{whole_call}event: error\ndata: overloaded\n\n")), "overloaded"),
        (raw(format!("{whole_call}data: {{\"choices\": oops}}\n\ndata: [DONE]\n\n")), "broken JSON"),
        (raw(r#"{"error": {"message": "no such deployment"}}"#), "no such deployment"),
        (status(200, "<html>Welcome</html>"), "a web page"),
        (deltas([], "stop"), "empty"),
    ] {
        let (turn, calls) = outcome(&project, reply);
        assert_eq!((calls, &turn["stop"]), (json!([]), &json!("failed")));
        assert_has!(turn["error"], expected);
    }
    for reply in [
        deltas([call(0, WHOLE), call(1, r#"{"a": 1, "b": 2"#)], "tool_calls"),
        says(&format!("<tool_call>{}", &WRITTEN[..44])),
    ] {
        assert_eq!(outcome(&project, reply).1, json!([]));
        assert_has!(project.model.request(1).texts("tool").concat(), "cut off");
    }
}

#[test]
fn reasoning_and_signatures_go_back_to_the_model_that_sent_them_and_no_other() {
    let signature = json!({"tool_calls": [{"extra_content": {"google": {"thought_signature": "sig"}}}]});
    let call = json!({"tool_calls": [{"id": "x", "function": {"name": "ping"}}]});
    let reply =
        deltas([json!({"reasoning_content": "Thi"}), json!({"reasoning_content": "nk."}), call, signature], "stop");
    let project = Project::with_replies([reply, says("One."), says("Two.")]);
    project.configure(&format!("[models.other]\nbase_url = '{}'\nname = 'other'", project.model.url()));
    project.piped(&[], "Go.\n/model other\nAgain.\n");
    let echoed = project.model.request(1).messages()[1].clone();
    assert_eq!(echoed["reasoning_content"], "Think.");
    assert_eq!(echoed["tool_calls"][0]["extra_content"]["google"]["thought_signature"], "sig");
    let to_other = project.model.request(2).body.to_string();
    assert!(to_other.contains("pong") && !to_other.contains("Think.") && !to_other.contains("thought_signature"));
}

#[test]
fn tools_are_sent_in_a_form_that_every_provider_takes() {
    let project = Project::new();
    let keys = "parameters:\n  type: object\n  $schema: https://json-schema.org/draft/2020-12/schema\n  additionalProperties: false\n  properties:\n    const: {const: 1, 'ui:widget': x}\n    all: {type: array}";
    project.python("3d-print", keys, "def run(**all): return 'printed'");
    assert_eq!(outcome(&project, calls("_3d-print", json!({}))).1, json!([["3d-print", {}]]));
    let body = project.model.request(0).body;
    let reduced =
        json!({"type": "object", "properties": {"const": {"enum": [1]}, "all": {"type": "array", "items": {}}}});
    assert_eq!(
        body["tools"][0],
        json!({"type": "function", "function": {"name": "_3d-print", "description": "The 3d-print skill.", "parameters": reduced}})
    );
    assert!(body["max_tokens"].is_null() && body["max_completion_tokens"].is_null());
    assert_eq!(
        outcome(&project, calls("_3d-print", json!({"other": 1}))).0["calls"][0]["error"]["code"],
        "invalid_params"
    );
}

#[test]
#[ignore = "needs SKILLDECK_TEST_DATA"]
fn shared_wire_cases_give_their_expected_calls() {
    let project = Project::with_replies([]);
    let files = std::fs::read_dir(shared_data("wire")).unwrap().map(|entry| entry.unwrap().path());
    let cases: Vec<_> = files.filter(|file| file.extension().is_some_and(|extension| extension == "json")).collect();
    assert!(cases.len() > 20);
    for (file, size) in cases.iter().flat_map(|file| [(file, usize::MAX), (file, 7)]) {
        let case: Value = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
        let list = |key: &str| case[key].as_array().cloned().unwrap_or_default();
        let body: String = list("stream").iter().flat_map(|line| [line.as_str().unwrap(), "\n"]).collect();
        let (turn, calls) = outcome(&project, raw(body).in_pieces_of(size));
        let expected: Value =
            list("expect_calls").iter().map(|call| json!([call["name"], call["arguments"]])).collect();
        assert_eq!(calls, expected, "{}", file.display());
        assert_eq!(turn["stop"] == "failed", case["expect_error"] == true, "{}", file.display());
        list("expect_echo").iter().for_each(|echo| assert_has!(project.model.request(1).body, echo.as_str().unwrap()));
    }
}
