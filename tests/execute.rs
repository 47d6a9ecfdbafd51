//! Scripts that call other skills.

use serde_json::json;

use crate::support::*;

#[test]
fn a_script_calls_skills_as_its_children() {
    let project = Project::with_replies([]);
    let code = "from skilldeck import execute, SkillError
def run():
    try:
        execute('add', {'a': 1})
    except SkillError as error:
        return [error.code, execute('add', {'a': 1, 'b': 2})['sum'], execute('ping@1')]";
    project.python("flow", "", code);
    let reply = project.run("flow", json!({}));
    assert_eq!(reply["data"], json!(["invalid_params", 3, "pong"]));
    assert_eq!(project.record(&reply)["children"].as_array().unwrap().len(), 3);
    assert_eq!(project.command(&["check"]).code, 0);
}

#[test]
fn a_child_is_no_riskier_than_its_caller_declares() {
    let project = Project::new();
    project.python("touch", "side_effect: write", "def run(): open('touched', 'w')");
    project.python("reader", "", "def run(): return execute('touch')");
    project.python("writer", "side_effect: write", "def run(): return execute('touch')");
    project.python("through", "side_effect: write", "def run(): return execute('reader')");
    for skill in ["reader", "through"] {
        assert_has!(project.failure(skill, json!({})), "`reader` is `readonly`, so it cannot call `touch`");
    }
    assert!(!project.path("workspace/touched").exists());
    project.data("writer", json!({}));
    assert!(project.path("workspace/touched").exists());
}

#[test]
fn recursion_neither_deadlocks_on_one_worker_nor_runs_for_ever() {
    let project = Project::new();
    project.configure("[workers]\nmax = 1");
    let code = "def run(n): return 1 if n == 0 else n * execute('fact', {'n': n - 1})";
    project.python("fact", "concurrency: 1\nparameters: {n: {type: int}}", code);
    assert_eq!(project.data("fact", json!({"n": 4})), 24);
    assert_has!(project.failure("fact", json!({"n": -1})), "nested more than 16 deep");
}

#[test]
fn a_callers_secret_stays_out_of_its_childs_record() {
    let project = Project::new();
    project.write(".env", "KEY=very-secret");
    project.python("echo", "parameters: {v: {}}", "import os\ndef run(v): return [v, 'KEY' in os.environ]");
    project.python("flow", "secrets: [KEY]", "import os\ndef run(): return execute('echo', {'v': os.environ['KEY']})");
    assert_eq!(project.data("flow", json!({})), json!(["[redacted]", false]));
    assert!(!project.command(&["log", "--json"]).stdout.contains("very-secret"));
}
