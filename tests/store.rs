//! The database, under several processes and after a crash.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::support::*;

fn database(project: &Project) -> rusqlite::Connection {
    rusqlite::Connection::open(project.path(".skilldeck/skilldeck.db")).unwrap()
}

#[test]
fn processes_that_start_together_on_a_new_project_lose_no_record() {
    let project = Project::with_replies([]);
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| {
                let replies = project.run_all(&["ping"; 10]);
                assert_eq!(replies.iter().filter(|reply| reply["data"] == "pong" && reply["version"] == 1).count(), 10);
            });
        }
    });
    assert_eq!(project.command(&["log", "--json", "-n", "1000"]).json().as_array().unwrap().len(), 80);
    assert_eq!(
        database(&project).pragma_query_value(None, "journal_mode", |row| row.get::<_, String>(0)).unwrap(),
        "wal"
    );
}

#[test]
fn a_write_is_recorded_before_it_starts_and_interrupted_only_when_its_lease_ends() {
    let project = Project::new();
    project.python("s", "side_effect: write", "import time\ndef run():\n  open('started', 'w')\n  time.sleep(600)");
    let mut runtime = project.binary(&["run", "s"]).spawn().unwrap();
    eventually("the skill starts", || project.path("workspace/started").exists());
    let status = || project.command(&["log", "--json"]).json()[0]["status"].clone();
    assert_eq!(status(), "running");
    runtime.kill().unwrap();
    runtime.wait().unwrap();
    database(&project).execute("UPDATE executions SET lease_until = 0", []).unwrap();
    assert_eq!(status(), "interrupted");
}

#[test]
fn state_is_private_and_ignored_by_git() {
    let project = Project::new();
    project.names();
    for path in [".skilldeck", ".skilldeck/skilldeck.db"] {
        assert_eq!(project.path(path).metadata().unwrap().permissions().mode() & 0o077, 0);
    }
    assert_eq!(project.read(".skilldeck/.gitignore"), "*\n");
}

#[test]
fn a_newer_or_corrupt_database_is_refused_and_left_alone() {
    let project = Project::new();
    project.names();
    database(&project).pragma_update(None, "user_version", 999).unwrap();
    assert_has!(project.command(&["list"]).stderr, "has format 999", "upgrade Skilldeck");

    let garbage = "not a database, just some words that go on for long enough".repeat(20);
    project.write(".skilldeck/skilldeck.db", &garbage);
    assert_has!(project.command(&["list"]).stderr, "skilldeck.db failed", "not a database");
    assert_eq!(project.read(".skilldeck/skilldeck.db"), garbage);
}

#[test]
fn a_write_that_cannot_be_recorded_does_not_run() {
    let project = Project::new();
    project.python("s", "side_effect: write", "def run(): open('ran', 'w')");
    project.names();
    let refuse = "CREATE TRIGGER full BEFORE INSERT ON executions BEGIN SELECT RAISE(ABORT, 'disk is full'); END";
    database(&project).execute(refuse, []).unwrap();
    assert_has!(project.run("s", json!({}))["error"], "internal", "did not run", "disk is full");
    assert!(!project.path("workspace/ran").exists());
}

#[test]
fn a_moved_project_keeps_its_versions_and_its_skills_data() {
    let project = Project::new();
    project.python("s", "", "import os\ndef run(): return os.environ['SKILL_DATA_DIR']");
    let before = project.run("s", json!({}));
    let moved = project.path("").with_file_name("moved");
    std::fs::rename(project.path(""), &moved).unwrap();
    let after = finish(project.binary(&["run", "s"]).current_dir(moved), "").json();
    assert_eq!((&after["data"], &after["version"]), (&before["data"], &json!(1)));
}
