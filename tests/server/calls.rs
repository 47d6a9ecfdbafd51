//! Calls: at once, queued, repeated, limited, and across a crash.

use std::collections::HashSet;
use std::sync::Mutex;

use serde_json::{Value, json};

use super::{expire_leases, wait_for_start, with_skills};
use crate::support::*;

const TRACE: &str = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01";

#[test]
fn both_routes_answer_with_the_envelope_and_a_failure_is_never_2xx() {
    let project = with_skills();
    project.python("fail", "", "def run(): raise ValueError('broken')");
    project.python("slow", "timeout: 0.3", "import time\ndef run(): time.sleep(60)");
    project.python("off", "enabled: false", "def run(): pass");
    let served = project.serve();
    let admin = &served.admin;
    let sum = admin.call("add", json!({"params": {"a": 1, "b": 2}})).expect(200);
    assert_eq!([&sum["status"], &sum["data"], &sum["version"]], [&json!("success"), &json!({"sum": 3}), &json!(1)]);
    assert_eq!(admin.post("/api/skills/add/invoke", json!({"a": 2, "b": 2})).expect(200)["data"]["sum"], 4);
    assert_eq!(admin.post("/api/skills/log/invoke?mode=test", json!({})).expect(200)["mock"], true);

    assert_has!(admin.call("add", json!({"params": {"a": 1, "b": "two"}})).fault(), "422 invalid_params b:");
    assert_has!(admin.call("add", json!({"params": {"b": 1}})).fault(), "422 invalid_params a:");
    assert_has!(admin.call("fail", json!({})).fault(), "424 skill_error", "broken");
    assert_has!(admin.call("slow", json!({})).fault(), "504 timeout");
    assert_has!(admin.call("off", json!({})).fault(), "409 disabled");
    assert_has!(admin.call("pingg", json!({})).fault(), "404 not_found", "did you mean `ping`");
    assert_has!(admin.call("ping", json!({"version": 7})).fault(), "404 not_found version:");
}

#[test]
fn the_origin_is_kept_and_the_traceparent_is_passed_on() {
    let (project, upstream) = (with_skills(), ScriptedServer::answering(|_| as_json(json!(1))));
    project.plain("fetch", &format!("http: {}", upstream.origin()));
    project.python("trace", "", "import os\ndef run(): return os.environ.get('TRACEPARENT', '')");
    project.plain("flow", "workflow: [{skill: fetch}, {skill: trace}]");
    let served = project.serve();
    let origin = json!({"agent": "support", "conversation": "会话-1", "user": "u7"});
    let reply = served.admin.with(&format!("traceparent: {TRACE}")).call("flow", origin).expect(200);
    assert_eq!(reply["data"], TRACE);
    assert_has!(upstream.received()[0].head, format!("traceparent: {TRACE}"));
    let step = served.admin.record(&served.admin.record(&reply)["children"][1]);
    assert_eq!(
        ["agent", "conversation", "user", "traceparent", "caller"].map(|key| &step[key]),
        ["support", "会话-1", "u7", TRACE, "admin"]
    );
    assert_eq!(served.admin.with("traceparent: nonsense").data("trace"), "", "a warm worker forgets the last call's");
    assert_has!(served.admin.call("ping", json!({"user": "u".repeat(201)})).fault(), "400 invalid_request user:");
}

#[test]
fn an_async_call_is_polled_or_cancelled() {
    let project = with_skills();
    let served = project.serve();
    let start = |name: &str| served.admin.call("hold", json!({"async": true, "params": {"name": name}}));
    let first = start("first");
    assert_has!(first.head, format!("location: {}", path_of(&first.json, "")));
    let (first, second, third) = (first.expect(202), start("second").expect(202), start("third").expect(202));
    wait_for_start(&project, "first");
    let states = [&first, &second].map(|call| served.admin.record(call)).map(|it| json!([it["status"], it["queued"]]));
    assert_eq!(states, [json!(["running", false]), json!(["running", true])]);

    assert_eq!(served.admin.post(&path_of(&second, "/cancel"), json!({})).expect(200)["status"], "cancelled");
    assert_eq!(project.command(&["cancel", first["execution_id"].as_str().unwrap()]).code, 0);
    project.write("workspace/third", "");
    assert_eq!(served.admin.outcome(&third)["data"], "third");
    assert_eq!(project.read("workspace/started"), "first\nthird\n");
}

#[test]
fn after_a_crash_queued_work_runs_and_running_work_is_interrupted_and_not_run_again() {
    let project = with_skills();
    let served = project.serve();
    let request = |name: &str| json!({"async": true, "request_id": name, "params": {"name": name}});
    let [running, queued] = ["running", "queued"].map(|name| served.admin.call("hold", request(name)).expect(202));
    wait_for_start(&project, "running");
    drop(served);

    project.write("workspace/queued", "");
    let served = project.serve();
    assert_eq!(served.admin.outcome(&queued)["data"], "queued");
    assert_eq!(served.admin.call("hold", request("running")).expect(202)["execution_id"], running["execution_id"]);
    expire_leases(&project);
    assert_eq!(served.admin.call("hold", request("running")).expect(424)["status"], "interrupted");
    assert_eq!(project.read("workspace/started"), "running\nqueued\n");
}

#[test]
fn one_request_id_from_one_caller_runs_at_most_once() {
    let project = with_skills();
    let served = project.serve();
    let (admin, other) = (&served.admin, served.key("other", json!({"scope": "admin"})));
    assert_has!(admin.call("log", json!({"request_id": "r", "params": {"line": 1}})).fault(), "422");

    let request = json!({"request_id": "r", "params": {"line": "once", "z": 1}});
    let replies: Vec<Answer> = std::thread::scope(|scope| {
        let calls: Vec<_> = (0..16).map(|_| scope.spawn(|| admin.call("log", request.clone()))).collect();
        calls.into_iter().map(|call| call.join().unwrap()).collect()
    });
    assert!(replies.iter().all(|reply| matches!(reply.status, 200 | 202)), "{replies:?}");
    assert_eq!(replies.iter().map(|reply| &reply.json["execution_id"]).collect::<HashSet<_>>().len(), 1);
    let again =
        admin.with("Idempotency-Key: r").post("/api/skills/log/invoke", json!({"z": 1, "line": "once"})).expect(200);
    assert_eq!((&again["execution_id"], &*project.read("workspace/log")), (&replies[0].json["execution_id"], "once\n"));

    let [mut as_test, mut other_line] = [request.clone(), request.clone()];
    (as_test["mode"], other_line["params"]["line"]) = ("test".into(), "twice".into());
    for (skill, request) in [("ping", request.clone()), ("log", as_test), ("log", other_line)] {
        assert_has!(admin.call(skill, request).fault(), "409 conflict request_id:");
    }
    other.call("log", request).expect(200);
    assert_eq!(project.read("workspace/log"), "once\nonce\n");
}

#[test]
fn a_call_outlives_a_client_that_hangs_up() {
    let project = with_skills();
    let served = project.serve();
    let request = json!({"skill_id": "hold", "request_id": "r"});
    let connection = served.admin.begin("POST", "/api/execute", request.to_string().as_bytes());
    wait_for_start(&project, "go");
    drop(connection);
    let repeat = served.admin.post("/api/execute", request).expect(202);
    project.write("workspace/go", "");
    assert_eq!(served.admin.outcome(&repeat)["status"], "success");
}

#[test]
fn rate_limits_give_429_with_retry_after() {
    let project = with_skills();
    project.python("rare", "rate_limit: 1", "def run(): pass");
    let served = project.serve();
    let key = served.key("slow", json!({"rate_limit": 2}));
    key.data("rare");
    let refused = key.call("rare", json!({"request_id": "kept"}));
    assert_has!(refused.fault(), "429 rate_limited", "`rare` allows 1 call a minute");
    assert_has!(refused.head, "retry-after: ");
    key.call("ping", json!({"request_id": "kept"})).expect(200);
    assert_has!(key.call("ping", json!({})).fault(), "429", "the key `slow` allows 2 calls");
    assert_eq!(served.admin.data("ping"), "pong");
}

#[test]
fn a_queue_is_bounded_and_a_slow_skill_starves_no_other() {
    let project = with_skills();
    project.configure("[workers]\nmax = 2");
    project.write(
        "skills/hold/SKILL.md",
        project.read("skills/hold/SKILL.md").replace("concurrency: 1", "concurrency: 50"),
    );
    let served = project.serve();
    let start = || served.admin.call("hold", json!({"async": true}));
    start().expect(202);
    wait_for_start(&project, "go");
    std::thread::scope(|scope| {
        (0..8).for_each(|_| drop(scope.spawn(|| (0..125).for_each(|_| drop(start().expect(202))))))
    });
    let refused = start();
    assert_has!(refused.fault(), "503 overloaded");
    assert_has!(refused.head, "retry-after: ");
    assert_eq!(served.admin.data("ping"), "pong");
    assert_eq!(served.admin.outcome(&served.admin.call("ping", json!({"async": true})).expect(202))["data"], "pong");
}

#[test]
fn a_background_skill_answers_at_once_and_a_model_fetches_its_result() {
    let project = with_skills();
    project.python(
        "report",
        "background: true",
        "import time\ndef run():\n    time.sleep(0.3)\n    return 'the report'",
    );
    project.model.answer_with(|request| match request.texts("tool")[..] {
        [] => calls("report", json!({})),
        [pending] => {
            let envelope: Value = serde_json::from_str(pending.lines().next().unwrap()).unwrap();
            calls("get_call_result", json!({"execution_id": envelope["execution_id"]}))
        }
        [.., result] => says(result),
    });
    let served = project.serve();
    let pending = served.admin.call("report", json!({})).expect(202);
    assert_eq!(served.admin.call("report", json!({"async": false})).expect(200)["data"], "the report");
    let over_http = served.admin.post("/api/chat", json!({"message": "report", "stream": false})).expect(200);
    for turn in [project.ask("report"), over_http] {
        assert_eq!(turn["calls"][0]["status"], "running");
        assert_has!(turn["answer"], "the report");
    }
    let theft = served
        .key("other", json!({}))
        .call("get_call_result", json!({"params": {"execution_id": pending["execution_id"]}}));
    assert_has!(theft.fault(), "no call of yours");
}

#[test]
fn kill_9_under_load_loses_no_record_of_an_answered_call() {
    let project = with_skills();
    let (served, answered) = (project.serve(), Mutex::new(Vec::new()));
    std::thread::scope(|scope| {
        for skill in ["ping", "log"].repeat(6) {
            let (body, served, answered) = (json!({ "skill_id": skill }).to_string(), &served, &answered);
            scope.spawn(move || {
                let replies = std::iter::repeat_with(|| served.admin.try_send("POST", "/api/execute", body.as_bytes()))
                    .take(20_000);
                let ids = replies.map_while(|reply| Some(reply?.json["execution_id"].as_str()?.to_owned()));
                ids.for_each(|id| answered.lock().unwrap().push(id));
            });
        }
        eventually("many answers", || answered.lock().unwrap().len() > 600);
        served.signal("KILL");
    });
    let database = project.database();
    let mut is_recorded = database.prepare("SELECT 1 FROM executions WHERE id = ?1 AND status = 'success'").unwrap();
    assert!(answered.into_inner().unwrap().iter().all(|id| is_recorded.exists([id]).unwrap()));
}

#[test]
fn sigterm_drains_and_then_cancels() {
    let project = with_skills();
    for (name, drain_seconds, status) in [("finished", 600, "success"), ("abandoned", 1, "cancelled")] {
        project.configure(&format!("[server]\ndrain_seconds = {drain_seconds}"));
        let mut served = project.serve();
        let reply = std::thread::scope(|scope| {
            let call = scope.spawn(|| served.admin.call("hold", json!({"params": {"name": name}})));
            wait_for_start(&project, name);
            served.signal("TERM");
            eventually("it stops listening", || served.admin.try_send("GET", "/healthz", b"").is_none());
            project.write("workspace/finished", "");
            call.join().unwrap().json
        });
        assert_eq!((&reply["status"], served.exit_code()), (&json!(status), Some(0)));
    }
}

#[test]
fn several_slow_scripts_leave_a_worker_for_another() {
    let project = Project::new();
    project.configure("[workers]\nmax = 8");
    let slow = "import os, time\ndef run():\n    open(f'started/{os.getpid()}', 'w')\n    time.sleep(600)";
    project.write("workspace/started/none", "");
    for name in ["a", "b"] {
        project.python(name, "side_effect: write\ntimeout: 600", slow);
    }
    project.python("quick", "", "def run(): return 1");
    let served = project.serve();
    for name in ["a", "b"].repeat(6) {
        served.admin.call(name, json!({"async": true})).expect(202);
    }
    eventually("they hold their workers", || project.path("workspace/started").read_dir().unwrap().count() > 7);
    assert_eq!(served.admin.data("quick"), 1);
}

#[test]
fn a_restored_backup_runs_no_waiting_call_again() {
    let project = with_skills();
    let served = project.serve();
    served.admin.call("hold", json!({"async": true})).expect(202);
    wait_for_start(&project, "go");
    let waiting = served.admin.call("hold", json!({"async": true, "params": {"name": "later"}})).expect(202);
    assert_eq!(project.command(&["backup", "copy.db"]).code, 0);
    drop(served);
    ["-wal", "-shm"]
        .iter()
        .for_each(|end| drop(std::fs::remove_file(project.path(&format!(".skilldeck/skilldeck.db{end}")))));
    std::fs::rename(project.path("copy.db"), project.path(".skilldeck/skilldeck.db")).unwrap();
    assert_eq!(project.serve().admin.outcome(&waiting)["status"], "interrupted");
}
