//! Diffs, pins, revocation and canaries.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::with_skills;
use crate::support::*;

fn publish_ping(client: &Client, result: &str) {
    client
        .send("PUT", "/api/skills/ping/files/run.py?publish=true", format!("def run(): return '{result}'\n"))
        .expect(200);
}

#[test]
fn a_diff_is_by_field_and_by_line_and_flags_what_breaks() {
    let project = with_skills();
    let served = project.serve();
    let parameters = json!({"a": {"type": "integer", "required": true}, "b": {"type": "string", "required": true}});
    served
        .admin
        .send("PATCH", "/api/skills/add", json!({"description": "Adds.", "parameters": parameters}))
        .expect(200);
    let diff = served.admin.get("/api/skills/add/diff").expect(200);
    let fields: Vec<Value> =
        diff["fields"].as_array().unwrap().iter().map(|it| json!([it["field"], it["breaking"]])).collect();
    assert_eq!(fields, [json!(["description", null]), json!(["parameters.b", "`b`: `type` allows less"])]);
    assert_has!(diff["files"][0]["diff"].as_str().unwrap(), "-description: The add skill.\n+description: Adds.\n");
    assert_has!(project.command(&["diff", "add"]).stdout, "From version 1 to version 2", "breaking: `b`");
}

#[test]
fn a_revoked_version_is_reached_by_nothing() {
    let project = with_skills();
    project.plain("flow", "workflow: [{skill: ping@1}]");
    let served = project.serve();
    let admin = &served.admin;
    publish_ping(admin, "two");
    assert_eq!((admin.data("ping@1"), admin.data("flow")), (json!("pong"), json!("pong")));
    assert_has!(admin.post("/api/skills/ping/versions/2/revoke", json!({})).fault(), "409", "is serving");
    assert_eq!(project.command(&["revoke", "ping", "1"]).code, 0);
    for refused in [
        admin.call("ping@1", json!({})),
        admin.call("flow", json!({})),
        admin.post("/api/skills/ping/rollback", json!({"version": 1})),
        admin.send("PUT", "/api/skills/ping/canary", json!({"version": 1, "percent": 5})),
        admin.send("PUT", "/api/skills/ping/files/run.py", "def run(): return 'pong'"),
    ] {
        assert_has!(refused.fault(), "409", "revoked");
    }
    project.write("skills/ping/run.py", "def run(): return 'pong'");
    assert_has!(project.failure("ping", json!({})), "revoked");
}

#[test]
fn a_canary_takes_its_share_keeps_to_a_conversation_and_has_its_own_statistics() {
    let project = with_skills();
    let served = project.serve();
    let admin = &served.admin;
    admin.send("PUT", "/api/skills/ping/files/run.py", "def run(): return 'new'").expect(200);
    assert_has!(
        admin.send("PUT", "/api/skills/ping/canary", json!({"version": 2, "percent": 30})).fault(),
        "409",
        "is a draft"
    );
    assert_eq!(project.command(&["canary", "ping", "2", "30", "--approve"]).code, 0);
    let version_for = |conversation: usize| {
        admin.call("ping", json!({"conversation": format!("c{conversation}")})).expect(200)["version"].take()
    };
    let versions: Vec<Value> = (0..200).map(version_for).collect();
    let new = versions.iter().filter(|&version| version == 2).count();
    assert!((40..=80).contains(&new), "{new}");
    assert_eq!((0..200).map(version_for).collect::<Vec<_>>(), versions);
    assert_eq!((0..20).map(|_| admin.data("ping@1")).collect::<HashSet<_>>(), [json!("pong")].into());
    let statistics = admin.get("/api/skills/ping/stats").expect(200);
    assert_eq!([&statistics["versions"][0]["calls"], &statistics["versions"][1]["calls"]], [2 * new, 420 - 2 * new]);

    admin.send("PUT", "/api/skills/ping/canary", json!({"version": 2, "percent": 100})).expect(200);
    project.model.queue([calls("ping", json!({})), says("Done.")]);
    project.ask("ping");
    assert_eq!(project.model.request(1).texts("tool"), ["new"]);
    assert_eq!(admin.post("/api/skills/ping/versions/2/publish", json!({})).expect(200)["canary"], Value::Null);
    admin.send("PATCH", "/api/skills/ping", json!({"side_effect": "write", "publish": true})).expect(200);
    assert_has!(
        admin.send("PUT", "/api/skills/ping/canary", json!({"version": 1, "percent": 5})).fault(),
        "409",
        "another side effect"
    );
}

/// Version 1 of `s` says "good", and version 2, which serves, says "bad".
fn with_a_bad_release() -> (Project, Served) {
    let project = Project::new();
    project.python("s", "", "def run(): return 'good'");
    let served = project.serve();
    served.admin.send("PUT", "/api/skills/s/files/run.py?publish=true", "def run(): return 'bad'").expect(200);
    (project, served)
}

#[test]
fn rollback_and_revoke_see_through_a_change_of_status() {
    let (project, served) = with_a_bad_release();
    assert_eq!(project.command(&["disable", "s"]).code, 0);
    assert_has!(project.command(&["revoke", "s", "2"]).stderr, "is serving, as version 3");
    assert_eq!(served.admin.post("/api/skills/s/rollback", json!({})).expect(200)["version"], 1);
    served.admin.post("/api/skills/s/versions/2/revoke", json!({})).expect(200);
    assert_eq!(served.admin.column("/api/skills/s/versions", "/status"), ["revoked", "revoked", "approved"]);
}

#[test]
fn the_off_switch_works_while_the_folder_is_broken() {
    let (project, served) = with_a_bad_release();
    project.write("skills/s/run.py", "def run(:");
    served.admin.send("PUT", "/api/skills/s/status", json!({"status": "disabled"})).expect(200);
    assert_has!(served.admin.call("s", json!({})).fault(), "409 disabled");
    assert_has!(project.failure("s", json!({})), "disabled");
}

#[test]
fn a_canary_ends_with_its_draft_and_with_an_edit_to_the_folder() {
    let (project, served) = with_a_bad_release();
    let admin = &served.admin;
    let start = |version: u32| {
        admin
            .send("PUT", "/api/skills/s/canary", json!({"version": version, "percent": 100, "approve": true}))
            .expect(200)
    };
    admin.send("PUT", "/api/skills/s/files/run.py", "def run(): return 'draft'").expect(200);
    start(3);
    assert_eq!(admin.data("s"), "draft");
    project.command(&["deny", "s@3"]);
    assert_eq!(admin.data("s"), "bad");
    start(1);
    project.write("skills/s/run.py", "def run(): return 'fixed'");
    eventually("the fix serves", || admin.data("s") == "fixed");
}

#[test]
fn an_etag_does_not_publish_another_authors_draft() {
    let (_project, served) = with_a_bad_release();
    let editor = served.key("editor", json!({"scope": "edit"}));
    editor.send("PUT", "/api/skills/s/files/run.py", "def run(): return 'unread'").expect(200);
    let admin = served.admin.with(&served.admin.get("/api/skills/s").if_match());
    assert_has!(admin.send("PATCH", "/api/skills/s?publish=true", json!({"owner": "x"})).fault(), "409", "key:editor");
    assert_eq!(served.admin.with("If-Match: old").send("DELETE", "/api/skills/s", "").status, 412);
}
