//! The REST API, through the real binary.

mod access;
mod agents;
mod calls;
mod clients;
mod editing;
mod guard;
mod schedules;
mod statistics;
mod versions;

use crate::support::Project;

/// Has `add` and `ping`; `log`, which writes a line; `wipe`, which is dangerous; and `hold`, which writes its `name` to
/// `started` and then waits for a file of that name.
pub fn with_skills() -> Project {
    let project = Project::with_replies([]);
    let append = |file: &str, what: &str| format!("with open('{file}', 'a') as file: file.write({what} + '\\n')");
    let line = "parameters: {line: {type: string, default: x}}";
    project.python(
        "log",
        &format!("side_effect: write\n{line}"),
        &format!("def run(line):\n    {}", append("log", "line")),
    );
    project.python(
        "wipe",
        "side_effect: dangerous",
        &format!("def run():\n    {}\n    return 'wiped'", append("wiped", "'x'")),
    );
    let hold = format!(
        "import os, time\ndef run(name):\n    {}\n    while not os.path.exists(name): time.sleep(0.02)\n    return name",
        append("started", "name")
    );
    project.python(
        "hold",
        "side_effect: write\ntimeout: 600\nconcurrency: 1\nparameters: {name: {type: string, default: go}}",
        &hold,
    );
    project
}

fn wait_for_start(project: &Project, name: &str) {
    crate::support::eventually("the call starts", || {
        project.read("workspace/started").lines().any(|line| line == name)
    });
}

/// As if their 15 seconds had passed.
fn expire_leases(project: &Project) {
    project.database().execute("UPDATE executions SET lease_until = 1 WHERE lease_until IS NOT NULL", []).unwrap();
}
