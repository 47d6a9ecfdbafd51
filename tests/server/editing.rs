//! Creating, finding and editing skills.

use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::{Value, json};

use super::with_skills;
use crate::support::*;

fn greet() -> Value {
    json!({
        "name": "greet",
        "description": "向某人问好: say hello",
        "parameters": {"who": {"type": "string", "default": "world"}},
        "side_effect": "readonly",
        "files": {"run.py": "def run(who): return 'Hello, ' + who", "logo.png": {"base64": "iVD/"}},
    })
}

#[test]
fn a_skill_is_created_tried_published_edited_and_rolled_back() {
    let project = Project::new();
    let served = project.serve();
    let admin = &served.admin;
    assert_eq!(admin.post("/api/skills", greet()).expect(201)["status"], "draft");
    assert_has!(admin.call("greet", json!({})).fault(), "404", "only a draft");
    assert!(!project.path("skills/greet").exists() && admin.column("/api/tools", "").is_empty());
    assert_eq!(admin.call("greet", json!({"mode": "test"})).expect(200)["data"], "Hello, world");
    assert_eq!(admin.column("/api/skills", "/status"), ["tested"]);

    assert_has!(
        admin.post("/api/skills/greet/versions/1/publish", json!({"digest": "other"})).fault(),
        "412 stale digest:"
    );
    assert_eq!(admin.post("/api/skills/greet/versions/1/publish", json!({})).expect(200)["status"], "active");
    assert_eq!(std::fs::read(project.path("skills/greet/logo.png")).unwrap(), [0x89, 0x50, 0xff]);
    assert_has!(admin.post("/api/skills", greet()).fault(), "409 conflict name:");

    let edited = admin.send("PUT", "/api/skills/greet/files/run.py", "def run(who): return '你好'").expect(200);
    assert_eq!(
        (json!([edited["status"], edited["version"], edited["serving"]]), admin.data("greet")),
        (json!(["draft", 2, 1]), json!("Hello, world"))
    );
    assert_eq!(project.command(&["approve", "greet@2"]).code, 0);
    assert_eq!(admin.data("greet"), "你好");
    assert_eq!(admin.post("/api/skills/greet/rollback", json!({})).expect(200)["version"], 1);
    assert_eq!((admin.data("greet"), project.data("greet", json!({}))), (json!("Hello, world"), json!("Hello, world")));

    project.write("skills/greet/run.py", "def run(who): return 'by hand'");
    eventually("the edit by hand serves", || admin.data("greet") == "by hand");
    let told = |entry: &Value| format!("{} {} {}", entry["author"], entry["action"], entry["version"]).replace('"', "");
    let audit: Vec<String> = admin.column("/api/audit?skill=greet", "").iter().rev().map(told).collect();
    assert_eq!(
        audit,
        ["admin draft 1", "admin publish 1", "admin draft 2", "cli publish 2", "admin rollback 1", "folder import 3"]
    );
}

#[test]
fn a_skill_md_is_uploaded_as_the_body_or_in_a_form() {
    let project = Project::new();
    let served = project.serve();
    let document = "\u{feff}---\r\nname: 周报\r\ndescription: 写周报时使用\r\n---\r\n先写结论。";
    let created =
        served.admin.with("Content-Type: text/markdown").send("POST", "/api/skills?publish=true", document).expect(201);
    let name = created["name"].as_str().unwrap();
    assert_eq!(
        (&created["title"], project.read(&format!("skills/{name}/SKILL.md"))),
        (&json!("周报"), document.into())
    );
    assert_eq!(served.admin.data(name)["instructions"], "先写结论。");

    let part = |field: &str, file: &str, text: &str| {
        format!("--b\r\nContent-Disposition: form-data; name=\"{field}\"; filename=\"{file}\"\r\n\r\n{text}\r\n")
    };
    let form = part("document", "mine.md", "name: form\ndescription: d")
        + &part("files", "run.py", "def run(): return 7")
        + "--b--\r\n";
    served
        .admin
        .with("Content-Type: multipart/form-data; boundary=b")
        .send("POST", "/api/skills?publish=true", form)
        .expect(201);
    assert_eq!(served.admin.data("form"), 7);
    assert_has!(served.admin.post("/api/skills", json!({"description": "d"})).fault(), "422", "no `name`");
}

#[test]
fn an_edit_keeps_what_it_does_not_touch_and_a_stale_one_is_refused() {
    let project = Project::new();
    let document = "---\n# Mine.\nname: s\ndescription: Old.\nlicense: MIT  # kept\ntimeout: 5\n---\nNotes.\n";
    for (file, text) in [
        ("SKILL.md", document),
        ("run.py", "def run(): pass"),
        (".env", "A=1"),
        ("lib/.venv/x", "x"),
        ("lib/old.py", ""),
        ("key.txt", ""),
    ] {
        project.write(&format!("skills/s/{file}"), text);
    }
    std::fs::set_permissions(project.path("skills/s/key.txt"), PermissionsExt::from_mode(0o600)).unwrap();
    let served = project.serve();
    let seen = served.admin.with(&served.admin.get("/api/skills/s").if_match());
    let edit = json!({"description": "New: better.", "timeout": null, "tags": ["a"], "body": "More.", "files": {"lib/old.py": null}, "publish": true});
    seen.send("PUT", "/api/skills/s", edit).expect(200);
    let expected = "---\n# Mine.\nname: s\ndescription: 'New: better.'\nlicense: MIT  # kept\ntags:\n- a\n---\nMore.\n";
    assert_eq!(
        ["SKILL.md", ".env", "lib/.venv/x"].map(|file| project.read(&format!("skills/s/{file}"))),
        [expected, "A=1", "x"]
    );
    assert_eq!(project.path("skills/s/key.txt").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert!(!project.path("skills/s/lib/old.py").exists() && project.path("skills").read_dir().unwrap().count() == 1);

    assert_has!(seen.send("PUT", "/api/skills/s", json!({"description": "Late."})).fault(), "412 stale");
    assert_has!(
        served.admin.send("PATCH", "/api/skills/s", json!({"descripton": "x"})).fault(),
        "400 invalid_request descripton:",
        "`description`"
    );
    assert_has!(served.admin.send("PATCH", "/api/skills/s", json!({"name": "t"})).fault(), "422", "duplicate it");
    assert_has!(
        served.admin.send("PUT", "/api/skills/s/files/run.py", "def run(:").fault(),
        "422 invalid_skill run.py:"
    );
}

#[test]
fn nothing_is_written_outside_the_folder() {
    let project = with_skills();
    project.write("outside/a.txt", "outside");
    symlink(project.path("outside"), project.path("skills/ping/link")).unwrap();
    let served = project.serve();
    let absolute = project.path("outside/b.txt").display().to_string();
    for path in [
        "../add/run.py",
        &absolute,
        "a/../../b",
        "a\\b",
        "",
        "a//b",
        ".env",
        ".git/hooks/x",
        "RUN.py",
        "run.py/x",
        "a\0",
    ] {
        let refused = served.admin.send("PATCH", "/api/skills/ping?publish=true", json!({"files": {path: "x"}}));
        assert_has!(refused.fault(), "422 invalid_skill");
    }
    assert_has!(
        served.admin.send("PUT", "/api/skills/ping/files/link/a.txt?publish=true", "x").fault(),
        "409",
        "link is in the way"
    );
    assert_eq!(
        (project.read("outside/a.txt"), project.path("outside").read_dir().unwrap().count()),
        ("outside".into(), 1)
    );
    assert_eq!(served.admin.get("/api/skills/ping/files/link/a.txt").text, "x");
}

#[test]
fn publishing_undoes_no_edit_that_was_made_meanwhile() {
    let project = with_skills();
    let served = project.serve();
    served.admin.send("PUT", "/api/skills/ping/files/run.py", "def run(): return 'draft'").expect(200);
    let publish = |body| served.admin.post("/api/skills/ping/versions/2/publish", body);
    project.write("skills/ping/run.py", "def run(: half done");
    assert_has!(publish(json!({})).fault(), "409", "changes that are in no version");
    project.write("skills/ping/run.py", "def run(): return 'by hand'");
    assert_has!(publish(json!({})).fault(), "409 conflict replaces:", "version 3");
    assert_eq!(served.admin.data("ping"), "by hand");
    publish(json!({"replaces": 3})).expect(200);
    assert_eq!(
        (served.admin.data("ping"), served.admin.call("ping@3", json!({})).json["data"].take()),
        (json!("draft"), json!("by hand"))
    );
}

#[test]
fn skills_are_searched_filtered_and_paged() {
    let project = with_skills();
    project.skill("weekly", "title: 写周报\ntags: [Office]\ncategory: 文档");
    let served = project.serve();
    served.admin.post("/api/skills/add/duplicate", json!({"name": "add2"})).expect(201);
    served.admin.send("PUT", "/api/skills/ping/status", json!({"status": "deprecated"})).expect(200);
    for (query, expected) in [
        ("query=%E5%91%A8%E6%8A%A5", vec!["weekly"]),
        ("q=THE+add", vec!["add", "add2"]),
        ("tag=office&category=%E6%96%87%E6%A1%A3&kind=instructions", vec!["weekly"]),
        ("status=draft", vec!["add2"]),
        ("status=deprecated", vec!["ping"]),
        ("side_effect=write", vec!["hold", "log"]),
        ("limit=2&cursor=hold", vec!["log", "ping"]),
    ] {
        assert_eq!(served.admin.column(&format!("/api/skills?{query}"), "/name"), expected, "{query}");
    }
    let page = served.admin.get("/api/skills?limit=3").json;
    assert_eq!((&page["next_cursor"], &page["total"]), (&json!("hold"), &json!(7)));
    assert!(
        served.admin.data("ping") == "pong"
            && !served.admin.column("/api/tools", "/function/name").contains(&json!("ping"))
    );
}

#[test]
fn validation_checks_the_signature_and_saves_nothing() {
    let project = with_skills();
    let served = project.serve();
    let found = served
        .admin
        .post("/api/skills/add/validate", json!({"parameters": {"a": "int", "c": {"type": "int", "required": true}}}))
        .expect(200);
    assert_has!(found["problems"], "declares `c`, but `run` does not take it", "\"path\":\"run.py\"");
    assert_eq!((&found["valid"], &found["diff"]["breaking"]), (&json!(true), &json!(true)));
    let cycle = served
        .admin
        .post("/api/skills/new/validate", json!({"description": "d", "workflow": [{"skill": "new"}]}))
        .expect(200);
    assert!(cycle["valid"] == false && cycle["problems"][0]["message"].as_str().unwrap().contains("cycle"));
    assert_eq!(
        (served.admin.column("/api/skills/add/versions", "/number"), served.admin.get("/api/skills/new").status),
        (vec![json!(1)], 404)
    );
}

#[test]
fn a_preview_tells_which_cases_flip_and_to_whom() {
    let project = Project::new();
    project.skill("weather", "description: Use for the weather forecast.");
    project.skill("orders", "description: Use to track a parcel.");
    project.write(
        "eval/a.yaml",
        "- {prompt: rain forecast for the weekend, expect: weather}\n- {prompt: track my parcel, expect: orders}",
    );
    let served = project.serve();
    let edit = json!({"description": "Track a parcel. Rain forecast for the weekend, weekend rain."});
    let preview = served.admin.post("/api/skills/orders/preview", edit).expect(200);
    assert_eq!([&preview["cases"], &preview["passed_before"], &preview["passed_after"]], [2, 2, 1]);
    assert_eq!(json!([preview["broke"][0]["expect"], preview["broke"][0]["chosen"]]), json!([["weather"], ["orders"]]));
}

#[test]
fn deleting_is_refused_while_a_workflow_needs_the_skill_and_loses_nothing() {
    let project = with_skills();
    project.plain("flow", "workflow: [{skill: log}]");
    project.write("skills/log/.env", "A=1");
    let served = project.serve();
    let bot = served.key("bot", json!({}));
    project.command(&["allow", "log", "bot"]);
    let call = bot.call("log", json!({})).expect(200);
    assert_has!(served.admin.send("DELETE", "/api/skills/log", "").fault(), "409", "workflows: `flow`");
    assert_eq!(project.command(&["delete", "flow"]).code, 0);
    served.admin.send("DELETE", "/api/skills/log", "").expect(204);
    assert_eq!([served.admin.get("/api/skills/log").status, served.admin.call("log@1", json!({})).status], [404, 404]);
    assert_eq!(served.admin.column("/api/skills?status=archived", "/name"), ["flow", "log"]);
    let mut kept = project.path(".skilldeck/deleted").read_dir().unwrap().flatten();
    assert!(kept.any(|folder| folder.path().join(".env").exists()) && bot.record(&call)["status"] == "success");

    served.admin.post("/api/skills/log/rollback", json!({})).expect(200);
    assert_eq!([&served.admin, &bot].map(|client| client.call("log", json!({})).status), [200, 403]);
}

#[test]
fn a_project_module_and_a_version_folder_are_edited_in_place() {
    let project = Project::new();
    project.skill("price", "script: {module: shop, function: of}");
    project.write("shop.py", "def of(): return 1");
    project.write("skills/old/v1.2.0/SKILL.md", "## NAME\nold\n\n## DESCRIPTION\nOld.\n");
    let served = project.serve();
    for skill in ["price", "old"] {
        let edit = json!({"description": "Newer.", "tags": ["a", "b"], "timeout": 9, "publish": true});
        let saved = served.admin.send("PATCH", &format!("/api/skills/{skill}"), edit).expect(200);
        assert_eq!(
            json!([saved["version"], saved["status"], saved["tags"], saved["timeout"]]),
            json!([2, "active", ["a", "b"], 9.0])
        );
    }
    assert!(
        !project.path("skills/price/shop.py").exists() && project.read("skills/old/v1.2.0/SKILL.md").contains("Newer.")
    );
    project.write("shop.py", "def of(): return 2");
    assert_has!(served.admin.post("/api/skills/price/rollback", json!({})).fault(), "409", "package `shop`");
}
