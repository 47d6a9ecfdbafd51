//! Discovery, versions, and edits to a project that is in use.

use std::os::unix::fs::symlink;

use serde_json::json;
use skilldeck::{CallContext, CallRequest, Change};

use crate::support::*;

fn document(name: &str) -> String {
    format!("---\nname: {name}\ndescription: About {name}.\n---\n")
}

#[test]
fn discovery_recurses_follows_links_and_stops_at_a_skill() {
    let project = Project::new();
    project.write("skills/finance/tax/vat/skill.md", document("vat"));
    project.write("skills/outer/SKILL.md", document("outer"));
    project.write("skills/outer/templates/SKILL.md", document("inner"));
    project.write("skills/node_modules/dep/SKILL.md", document("dep"));
    project.write(".claude/skills/我的 技能/SKILL.md", document("spaced"));
    project.write("elsewhere/linked/SKILL.md", document("linked"));
    symlink(project.path("elsewhere/linked"), project.path("skills/link")).unwrap();
    symlink(project.path("skills/outer"), project.path(".claude/skills/outer")).unwrap();
    symlink(project.path("skills"), project.path("skills/finance/loop")).unwrap();
    assert_eq!(project.names(), ["linked", "outer", "spaced", "vat"]);
    assert_eq!(project.command(&["list"]).stderr, "");
}

#[test]
fn nothing_is_skipped_without_a_reason() {
    let project = Project::new();
    project.configure("[skills]\ndirs = ['skills', 'skils']");
    project.write("skills/1/2/3/4/5/6/7/8/9/SKILL.md", document("deep"));
    project.write("skills/notepad/SKILL.md.txt", document("notepad"));
    symlink("/no/such/folder", project.path("skills/dangling")).unwrap();
    assert_has!(
        project.command(&["list"]).stderr,
        "more than 8 deep",
        "rename it to SKILL.md",
        "leads nowhere",
        "skils:1: cannot read"
    );
}

#[test]
fn a_name_clash_has_a_fixed_winner_and_names_both() {
    let project = Project::new();
    project.write(".claude/skills/a/SKILL.md", document("twin"));
    project.write("skills/z/SKILL.md", document("twin"));
    let listed = project.command(&["list", "--json"]);
    assert_eq!(listed.json()[0]["path"], project.path("skills/z/SKILL.md").to_str().unwrap());
    assert_has!(
        listed.stderr,
        ".claude/skills/a/SKILL.md:1: not loaded: the name `twin` is taken by skills/z/SKILL.md"
    );
    assert_eq!(project.command(&["show", "twin", "--json"]).json()["versions"].as_array().unwrap().len(), 1);
}

#[test]
fn a_pin_runs_the_old_code_and_the_old_siblings() {
    let project = Project::new();
    project.python("which", "version: 1.0.0", "from word import WORD\ndef run(): return WORD");
    project.write("skills/which/word.py", "WORD = 'old'");
    assert_eq!(project.run("which", json!({}))["version"], 1);
    project.skill("which", "version: 2.0.0");
    project.write("skills/which/word.py", "WORD = 'new'");
    let results =
        ["which", "which@1", "which@1.0.0", "which@2"].map(|name| project.run(name, json!({}))["data"].clone());
    assert_eq!(results, ["new", "old", "old", "new"]);
    assert_has!(project.run("which@9", json!({}))["error"], "not_found", "has no version 9");
}

#[test]
fn version_folders_are_one_skill_and_the_newest_serves() {
    let project = Project::new();
    for label in ["1.9.0", "1.10.0"] {
        project.write(&format!("skills/rate/v{label}/SKILL.md"), document("rate"));
        project.write(&format!("skills/rate/v{label}/run.py"), format!("def run(): return '{label}'"));
    }
    assert_eq!(project.names(), ["rate"]);
    assert_eq!(project.run("rate", json!({}))["data"], "1.10.0");
    assert_eq!(project.run("rate@1.9.0", json!({}))["data"], "1.9.0");
}

#[test]
fn a_broken_edit_leaves_the_last_good_version_serving_across_restarts() {
    let good = "import helper\ndef run(): return 'good'";
    for (file, broken, cause) in [
        ("SKILL.md", "---\nname: s\n---\n", "SKILL.md:1: no `description`"),
        (
            "SKILL.md",
            "name: s\ndescription: d\nparameters: {a: nope}",
            "SKILL.md:3: `parameters` is not a valid schema",
        ),
        ("run.py", "\ndef run(:\n", "run.py:2: SyntaxError"),
        ("run.py", "def main(): pass", "defines no function `run`; it has `main`"),
        ("helper.py", "x = (", "helper.py:1: SyntaxError"),
    ] {
        let project = Project::new();
        project.python("s", "", good);
        project.write("skills/s/helper.py", "");
        project.names();
        project.write(&format!("skills/s/{file}"), broken);
        let outcome = project.command(&["run", "s"]);
        assert_eq!((&outcome.json()["data"], &outcome.json()["version"]), (&json!("good"), &json!(1)));
        assert_has!(outcome.stderr, cause, "version 1 of `s`, the last good one, is still serving");
        assert_eq!(project.command(&["check"]).code, 1);
    }
}

#[test]
fn calling_a_skill_that_never_loaded_says_why() {
    let project = Project::new();
    project.python("s", "", "def run(:");
    assert_has!(project.run("s", json!({}))["error"]["message"], "did not load", "run.py:1: SyntaxError");
}

#[test]
fn code_loads_only_when_first_called() {
    let project = Project::with_replies([says("hello")]);
    project.python(
        "eager",
        "side_effect: write",
        &format!("open({:?}, 'w').write('ran')\ndef run(): pass", project.path("workspace/mark")),
    );
    for args in [&["list"][..], &["check"], &["show", "eager"], &["ask", "hi"]] {
        assert_eq!(project.command(args).code, 0);
    }
    assert_eq!(project.read("workspace/mark"), "");
    project.run("eager", json!({}));
    assert_eq!(project.read("workspace/mark"), "ran");
}

#[test]
fn a_snapshot_leaves_out_secrets_tool_folders_and_outside_links() {
    let project = Project::new();
    project.python(
        "s",
        "",
        "import os\ndef run(): return sorted(set(os.listdir(os.environ['SKILL_DIR'])) - {'__pycache__'})",
    );
    for file in [".env", ".env.local", ".git/config", "node_modules/x.js", "venv/pyvenv.cfg", "data.txt"] {
        project.write(&format!("skills/s/{file}"), "x");
    }
    for (target, link) in [("../../config.toml", "outside"), (".env", "to_env"), (".", "loop"), ("data.txt", "inside")]
    {
        symlink(target, project.path(&format!("skills/s/{link}"))).unwrap();
    }
    assert_eq!(project.run("s", json!({}))["data"], json!(["SKILL.md", "data.txt", "inside", "run.py"]));
    assert_has!(project.command(&["list"]).stderr, "`outside` is left out");
}

#[test]
fn a_folder_past_the_size_limit_is_refused_by_name() {
    let project = Project::new();
    project.skill("big", "");
    std::fs::File::create(project.path("skills/big/weights.bin")).unwrap().set_len(8 << 30).unwrap();
    assert_has!(project.command(&["list"]).stderr, "`weights.bin` takes the folder past the limit of 32 MB");
}

#[test]
fn a_snapshot_refuses_writes_and_is_mended_if_tampered_with() {
    let project = Project::new();
    project.python("state", "", "def run(): open(__file__ + '.state', 'a')");
    assert_has!(project.run("state", json!({}))["error"], "keep state in SKILL_DATA_DIR");
    project.python(
        "s",
        "script: {sandbox: false}",
        "import os\ndef run(): return os.system(f'rm -f {__file__}; echo x > {__file__}')",
    );
    assert_eq!([(); 2].map(|()| project.run("s", json!({}))["data"].clone()), [0, 0]);
}

#[test]
fn a_project_module_is_versioned_with_its_skill() {
    let project = Project::new();
    project.skill("price", "script: {module: shop.prices, function: of}");
    project.write("src/shop/__init__.py", "");
    project.write("src/shop/prices.py", "from .rates import RATE\ndef of(): return RATE");
    project.write("src/shop/rates.py", "RATE = 1");
    assert_eq!(project.run("price", json!({}))["data"], 1);
    project.write("src/shop/rates.py", "RATE = 2");
    assert_eq!(["price", "price@1"].map(|name| project.run(name, json!({}))["data"].clone()), [2, 1]);
}

#[tokio::test]
async fn a_refresh_reports_edits_new_folders_and_deletions() {
    let project = Project::with_replies([]);
    let runtime = project.runtime().await;
    let before = runtime.catalog();
    assert_eq!(runtime.refresh().await.unwrap(), []);

    // The same length, written within the same instant.
    project.write("skills/ping/run.py", "def run(): return 'PONG'");
    project.write("skills/fresh/SKILL.md", document("fresh"));
    std::fs::remove_dir_all(project.path("skills/add")).unwrap();
    let changes = [
        Change::Added { skill: "fresh".into() },
        Change::Updated { skill: "ping".into(), version: 2 },
        Change::Removed { skill: "add".into() },
    ];
    assert_eq!(runtime.refresh().await.unwrap(), changes);
    let envelope = runtime.call(CallRequest::new("ping", json!({})), &CallContext::new("test")).await;
    assert_eq!(envelope.data, Some(json!("PONG")));
    assert!(before.get("add").is_some());
    assert_eq!(runtime.as_local().versions("add").await.unwrap().len(), 1);
}
