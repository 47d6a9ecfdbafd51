//! Workflows: their steps, their rights, their limits and their records.

use std::sync::Arc;

use serde_json::{Value, json};
use skilldeck::{CallContext, CallRequest};

use crate::support::*;

/// Has `add`, `echo`, `fail`, and `log`, which writes a line to a file.
fn with_steps() -> Project {
    let project = Project::with_replies([]);
    project.python("echo", "parameters: {v: {}}", "def run(v=None): return v");
    project.python("fail", "", "def run(): raise ValueError('broken')");
    let code = "def run(line='x'):\n    open('log', 'a').write(line + '\\n')";
    project.python("log", "side_effect: write\nparameters: {line: {type: string}}\nmock: logged", code);
    project
}

fn flow(project: &Project, steps: &str) {
    project.plain("flow", &format!("parameters: {{n: {{}}}}\nworkflow:\n  steps:\n{steps}"));
}

/// Each call below a record, as `step skill status`.
fn tree(record: &Value) -> Vec<String> {
    let children = record["children"].as_array().into_iter().flatten();
    let line = |node: &Value| ["step", "skill", "status"].map(|key| node[key].as_str().unwrap_or("-")).join(" ");
    children
        .flat_map(|node| [line(node)].into_iter().chain(tree(node).into_iter().map(|below| format!("  {below}"))))
        .collect()
}

#[test]
fn values_keep_their_types_and_are_never_rendered_again() {
    let project = with_steps();
    flow(
        &project,
        r#"
  - {skill: add, with: {a: "{{ n.count }}", b: 1}}
  - {id: again, skill: echo, with: {v: {sum: "{{ step1.output.sum }}", text: "{{ n.text }}!", all: "{{ input.n }}"}}}
  output: {was: "{{ again.status }}", got: "{{ again.output }}"}"#,
    );
    let n = json!({"count": 2, "text": "{{ step1 }}", "list": [true, null, 1.5]});
    let got = json!({"sum": 3, "text": "{{ step1 }}!", "all": n});
    assert_eq!(project.data("flow", json!({ "n": n })), json!({"was": "success", "got": got}));
}

#[test]
fn conditions_skip_errors_may_pass_and_return_stops_early() {
    let project = with_steps();
    flow(
        &project,
        r#"
  - {skill: fail, on_error: continue}
  - if: {{ step1.status }} == "success"
    skill: log
  - {if: n == 1, return: "stopped after {{ step1.error.code }}, {{ step2.status }}"}
  - {skill: log}
  - {skill: fail}
  - {skill: log}"#,
    );
    assert_eq!(project.data("flow", json!({"n": 1})), "stopped after skill_error, skipped");
    assert_eq!(project.read("workspace/log"), "");
    assert_has!(project.failure("flow", json!({"n": 2})), "step_failed", "`flow`", "`step5` (fail)", "broken");
    assert_eq!(project.read("workspace/log"), "x\n");
}

#[test]
fn for_each_keeps_the_order_and_its_bound() {
    let project = Project::new();
    let server = ScriptedServer::answering(|request| match &*request.line {
        "GET /4" => status(404, "gone").once_open(3),
        line => as_json(json!(line)).once_open(3),
    });
    project.plain("get", &format!("parameters: {{id: {{type: int}}}}\nhttp: {}/{{{{ id }}}}", server.origin()));
    flow(
        &project,
        r#"  - {skill: get, for_each: "{{ range(n) }}", with: {id: "{{ item }}"}, concurrency: 3, on_error: continue}"#,
    );
    let expected: Vec<Value> = (0..20).map(|n| if n == 4 { json!(null) } else { json!(format!("GET /{n}")) }).collect();
    assert_eq!(project.data("flow", json!({"n": 20})), json!(expected));
    assert_eq!(server.most_at_once(), 3);
}

#[test]
fn on_error_covers_an_item_that_lacks_a_field() {
    let project = with_steps();
    flow(
        &project,
        r#"  - {skill: echo, for_each: [{城市: 北京}, {}], with: {v: "{{ item.城市 }}"}, on_error: continue}"#,
    );
    assert_eq!(project.data("flow", json!({})), json!(["北京", null]));
}

#[test]
fn bad_input_names_the_skill_the_step_and_the_cause() {
    let project = with_steps();
    for (step, told) in [
        (r#"{skill: echo, with: {v: "{{ step1.output.summ }}"}}"#, "did you mean `sum`?"),
        (r#"{skill: add, with: {a: "{{ step1.output }}", b: 1}}"#, "`a`"),
        (r#"{skill: echo, for_each: "{{ step1.output.sum }}"}"#, "must be a list, and is a number"),
        (r#"{skill: echo, for_each: "{{ n }}"}"#, "has 1000000 items, and the limit is 1000"),
        (r#"{value: "{{ 'x' * 1000000 }}", for_each: "{{ range(1000) }}"}"#, "over the limit of 32 MB"),
    ] {
        flow(&project, &format!("  - {{skill: add, with: {{a: 1, b: 2}}}}\n  - {step}"));
        let n = vec![0; if told.contains("items") { 1_000_000 } else { 0 }];
        assert_has!(project.failure("flow", json!({ "n": n })), "in `flow`", "step `step2", told);
    }
    project.python("huge", "", "def run(): return 'x' * 3_000_000");
    flow(&project, "  - {skill: huge}");
    assert_has!(project.failure("flow", json!({})), "output_too_large", "`step1` (huge)");
}

#[test]
fn nested_and_pinned_steps_form_a_call_tree() {
    let project = with_steps();
    assert_eq!(project.data("ping", json!({})), "pong");
    project.python("ping", "", "def run(): return 'new pong'");
    project.plain("inner", "workflow: {steps: [{id: old, skill: ping@1}, {id: new, skill: ping}], output: '{{ [old.output, new.output] }}'}");
    flow(&project, "  - {id: each, skill: inner, for_each: [a, b], concurrency: 1}");
    let reply = project.run("flow", json!({}));
    assert_eq!(reply["data"][1], json!(["pong", "new pong"]));
    let inner = |at| [format!("each[{at}] inner success"), "  old ping success".into(), "  new ping success".into()];
    assert_eq!(tree(&project.record(&reply)), [inner(0), inner(1)].concat());
    assert_has!(project.command(&["log"]).stdout, "├─ each[0]: inner@1", "│  └─ new: ping@2", "   ├─ old: ping@1");
    assert_eq!(project.command(&["show", "ping", "--json"]).json()["used_by"], json!(["flow", "inner"]));
}

#[test]
fn retries_repeat_only_the_step_that_failed() {
    let project = with_steps();
    let code = "calls = []\ndef run():\n    calls.append(1)\n    assert len(calls) == 3\n    return 'third time'";
    project.python("flaky", "", code);
    project.plain("flow", "retries: 2\nworkflow: [{skill: log}, {skill: flaky}]");
    assert_eq!(project.data("flow", json!({})), "third time");
    assert_eq!(project.read("workspace/log"), "x\n");
}

#[tokio::test]
async fn one_deadline_and_one_cancel_cover_every_step() {
    let project = with_steps();
    let code = "import os, time\ndef run():\n    open('pid', 'w').write(f'{os.getpid()}\\n')\n    time.sleep(600)";
    project.python("hang", "side_effect: write\ntimeout: 600", code);
    project.plain("inner", "timeout: 600\nworkflow: [{id: wait, skill: hang, on_error: continue}, {skill: log}]");
    project.plain("brief", "timeout: 2\nworkflow: [{skill: inner}]");
    let reply = project.run("brief", json!({}));
    assert_has!(reply["error"]["message"], "`brief` ran out of time", "step `wait`");
    assert_eq!(tree(&project.record(&reply)), ["step1 inner timeout", "  wait hang timeout"]);

    project.write("workspace/pid", "");
    let (runtime, context) = (project.runtime().await, CallContext::new("test").allow_writes());
    let cancel = async {
        while !project.read("workspace/pid").ends_with('\n') {
            tokio::time::sleep(std::time::Duration::from_millis(10)).await;
        }
        context.cancel.cancel();
    };
    let (reply, ()) = tokio::join!(runtime.call(CallRequest::new("inner", json!({})), &context), cancel);
    assert_eq!(tree(&project.record(&json!(reply))), ["wait hang cancelled"]);
    eventually("the step's process ends", || !is_running(&project.read("workspace/pid")));
    assert_eq!(project.read("workspace/log"), "");
}

#[tokio::test]
async fn a_workflow_gives_its_caller_no_right() {
    let project = with_steps();
    project.plain("writes", "side_effect: readonly\nworkflow: [{skill: log, on_error: continue}]");
    project.python("wipe", "side_effect: dangerous", "def run(): open('wiped', 'w')");
    project.plain("wipes", "workflow: [{skill: log}, {skill: wipe, on_error: continue}]");
    let runtime = project.runtime().await;
    let refusal = async |skill: &str, context: CallContext| {
        json!(runtime.call(CallRequest::new(skill, json!({})), &context).await)["error"]["code"].take()
    };
    let mut narrow = CallContext::new("test").allow_writes();
    narrow.rights.skills = Some(Arc::new(["writes".to_owned()].into()));
    assert_eq!(refusal("writes", CallContext::new("test")).await, "confirmation_required");
    assert_eq!(refusal("writes", narrow).await, "forbidden");
    assert_eq!(refusal("wipes", CallContext::new("test").allow_writes()).await, "confirmation_required");
    assert!(!project.path("workspace/log").exists() && !project.path("workspace/wiped").exists());
    assert_has!(project.command(&["check", "writes"]).stdout, "`side_effect` is `readonly`, but a step is `write`");
}

#[test]
fn test_mode_reaches_every_step() {
    let project = with_steps();
    project.plain("inner", "workflow: [{skill: log}]");
    flow(&project, "  - {skill: ping}\n  - {skill: inner}\n  output: '{{ step1.output }} {{ step2.output }}'");
    let reply = project.command(&["run", "--test", "flow"]).json();
    assert_eq!((&reply["data"], &reply["mock"]), (&json!("pong logged"), &json!(true)));
    assert_eq!(project.read("workspace/log"), "");
}

#[test]
fn check_finds_cycles_unknown_skills_and_references_to_later_steps() {
    let project = with_steps();
    project.plain("a", "workflow: [{skill: b}]");
    project.plain("b", "workflow: [{skill: a}]");
    project.plain("lost", "workflow: [{skill: log}, {skill: eccho}]");
    project.plain("pinned", "workflow: [{skill: ping@9}]");
    project.plain("early", "workflow: [{skill: echo, with: {v: '{{ later.output }}'}}, {id: later, skill: ping}]");
    project.plain("unfit", "workflow: [{skill: add, with: {a: one, c: 2}}]");
    let check = project.command(&["check"]);
    assert_eq!(check.code, 1);
    assert_has!(
        check.stdout,
        "cycle, a → b → a",
        "did you mean `echo`?",
        "has no version 9",
        "`later`, which runs later"
    );
    assert_has!(check.stdout, "`add` needs `b`", "no parameter `c`", "does not fit the parameter `a`");
    assert_has!(project.failure("lost", json!({})), "not_ready");
    assert_eq!(project.read("workspace/log"), "", "no step of a broken workflow runs");
}

#[test]
fn one_step_runs_given_the_earlier_outputs() {
    let project = with_steps();
    flow(
        &project,
        "  - {skill: log}\n  - {id: sum, skill: add, with: {a: '{{ step1.output }}', b: 2}}\n  - {skill: log}",
    );
    let reply = project.command(&["run", "flow", "--only", "sum", "--given", r#"{"step1": {"output": 40}}"#]).json();
    assert_eq!((&reply["data"]["outcome"]["output"], &reply["data"]["next"]), (&json!({"sum": 42}), &json!("step3")));
    assert_has!(project.command(&["run", "flow", "--only", "sum"]).stdout, "`step1` is undefined");
    assert_eq!(project.read("workspace/log"), "");
}

#[test]
fn stepping_stops_after_each_step_and_shows_its_value() {
    let project = with_steps();
    flow(
        &project,
        "  - {skill: add, with: {a: 1, b: 2}}\n  - {skill: log, with: {line: 'sum {{ step1.output.sum }}'}}\n  - {skill: log}",
    );
    let mut terminal = Terminal::open(&project, &["run", "flow", "--step"], &[]);
    terminal.wait_for("Enter runs `step2`");
    assert_has!(terminal.screen(), "✓ step1", "\"sum\": 3");
    assert_eq!(project.read("workspace/log"), "");
    terminal.press("\r");
    terminal.wait_for("Enter runs `step3`");
    terminal.press("q\r");
    terminal.wait_for("stopped before step `step3`");
    assert_eq!((terminal.exit_code(), &*project.read("workspace/log")), (1, "sum 3\n"));
}
