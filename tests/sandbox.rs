//! What a script can and cannot reach. Every file and socket here is the test's own.

#![cfg(target_os = "linux")]

use serde_json::{Value, json};

use crate::support::*;

const PROBE: &str = r#"
import os
def run(read=(), write=()):
    def can(path, mode):
        try:
            open(os.path.expandvars(path).replace("PARENT", str(os.getppid())), mode).close()
            return True
        except PermissionError:
            return False
    return [path for path in read if can(path, "rb")] + [path for path in write if can(path, "ab")]
"#;
const OPEN: &str =
    "def run(path, mode='r'): return open(path, mode).read() if mode == 'r' else open(path, mode).write('x')";

fn with_files() -> Project {
    let project = Project::new();
    for file in ["workspace/in.txt", "data/in.txt", "private.txt", "../home/diary.txt"] {
        project.write(file, file);
    }
    project.write(".env", "OTHER=very-secret");
    project
}

/// Those of the paths that a skill with these keys can read, and then those that it can write.
fn reachable(project: &Project, keys: &str, read: &[&str], write: &[&str]) -> Value {
    project.python("probe", &format!("parameters: {{read: {{type: list}}, write: {{type: list}}}}\n{keys}"), PROBE);
    project.data("probe", json!({"read": read, "write": write}))
}

#[test]
fn a_script_reads_and_writes_only_what_is_its_own() {
    let project = with_files();
    std::os::unix::fs::symlink(project.path("private.txt"), project.path("workspace/link")).unwrap();
    let readable = ["in.txt", "$SKILL_DIR/run.py", "/etc/passwd"];
    let closed = [
        "../.env",
        "../.skilldeck/skilldeck.db",
        "../config.toml",
        "../private.txt",
        "../data/in.txt",
        "link",
        "$HOME/diary.txt",
        "/proc/PARENT/environ",
    ];
    assert_eq!(reachable(&project, "", &[&readable, &closed[..]].concat(), &[]), json!(readable));

    let writes =
        ["$TMPDIR/a", "$SKILL_DATA_DIR/a", "new.txt", "$SKILL_DATA_DIR/../b", "../skills/probe/run.py", "../new.txt"];
    assert_eq!(reachable(&project, "", &[], &writes), json!(writes[..2]));
    assert_eq!(reachable(&project, "side_effect: write", &[], &writes), json!(writes[..3]));
}

#[test]
fn declared_paths_are_added_and_the_sandbox_can_be_turned_off() {
    let project = with_files();
    let (read, write) = (["../data/in.txt", "$HOME/diary.txt", "../private.txt"], ["../out/a", "../data/a"]);
    let keys = "script: {read: [data, ~/diary.txt], write: [out]}";
    assert_eq!(reachable(&project, keys, &read, &write), json!([read[0], read[1], write[0]]));
    assert_eq!(reachable(&project, "script: {sandbox: false}", &read, &[]), json!(read));
}

#[test]
fn a_declared_path_over_secrets_config_or_skills_is_refused() {
    let project = with_files();
    std::os::unix::fs::symlink(project.path(".skilldeck"), project.path("innocent")).unwrap();
    for (key, told) in [
        ("read: [.]", "contains .skilldeck/"),
        ("read: [/]", "contains .skilldeck/"),
        ("read: [data/../.env]", "is .env"),
        ("read: [innocent]", "is .skilldeck/"),
        ("read: ['~']", "closed to every script"),
        ("write: [config.toml]", "is the config"),
        ("write: [skills/other]", "is inside the skills"),
    ] {
        project.python("s", &format!("script: {{{key}}}"), "def run(): pass");
        assert_has!(project.failure("s", json!({})), "not_ready", told);
        assert_eq!(project.command(&["check"]).code, 1);
    }
}

#[test]
fn a_denial_names_the_key_that_would_allow_it() {
    let project = with_files();
    project.python("open", "parameters: {path: {type: string}, mode: {type: string}}", OPEN);
    assert_has!(project.failure("open", json!({"path": "../data/in.txt"})), "script.read");
    assert_has!(project.failure("open", json!({"path": "new.txt", "mode": "w"})), "side_effect: write");
    assert_has!(project.failure("open", json!({"path": "../.env"})), "`secrets`");
    project.python(
        "child",
        "",
        "import subprocess\ndef run(): subprocess.run(['cat', '../private.txt'], check=True, capture_output=True)",
    );
    assert_has!(project.failure("child", json!({})), "Permission denied", "script.read");
    let pool = "import multiprocessing\ndef run(): return multiprocessing.Lock().acquire()";
    project.python("pool", "", pool);
    assert_has!(project.failure("pool", json!({})), "script.write: [/dev/shm]");
    project.python("pool", "script: {write: [/dev/shm]}", pool);
    assert_eq!(project.data("pool", json!({})), true);
    project.skill("cat", "script: {command: [cat, ../private.txt]}");
    assert_has!(project.failure("cat", json!({})), "script.read");
}

#[test]
fn the_network_can_be_cut() {
    let (project, server) = (Project::new(), ScriptedServer::answering(|_| status(200, "reached")));
    let code = format!("from urllib.request import urlopen\ndef run(): return urlopen('{}').read()", server.origin());
    project.python("offline", "script: {network: false}", &code);
    project.python("online", "", &code);
    project.python(
        "datagram",
        "script: {network: false}",
        "import socket\ndef run(): socket.socket(type=socket.SOCK_DGRAM)",
    );
    assert_has!(project.failure("offline", json!({})), "script.network: true");
    assert_has!(project.failure("datagram", json!({})), "script.network: true");
    assert_eq!(server.connections(), 0);
    assert_eq!(project.data("online", json!({})), "reached");
}

#[test]
fn memory_is_capped() {
    let project = Project::new();
    project.python(
        "s",
        "parameters: {mb: {type: int}}\nscript: {memory: 200}",
        "def run(mb): return len(bytearray(mb << 20)) >> 20",
    );
    assert_eq!(project.data("s", json!({"mb": 50})), 50);
    assert_has!(project.failure("s", json!({"mb": 300})), "capped at 200 MB", "script.memory");
}

#[test]
fn a_file_outside_is_handed_to_one_call_by_the_person_at_the_terminal() {
    let project = with_files();
    project.python(
        "open",
        "parameters: {path: {type: string, format: path}, also: {type: string}}",
        "def run(path, also=None): return open(also or path).read()",
    );
    assert_has!(project.failure("open", json!({"path": "~/diary.txt"})), "forbidden", "only a person at the terminal");

    let terminal = Terminal::chat(&project);
    let answer = |call: &str, answer: &str, expected: &str| {
        let asked = terminal.raw().matches("Allow it for this call?").count();
        terminal.press(&format!("/run open {call}\r"));
        eventually("the question", || terminal.raw().matches("Allow it for this call?").count() > asked);
        terminal.enter(answer, expected);
    };
    answer("path=~/diary.txt", "n", "did not hand it");
    answer("path=~/diary.txt", "y", "../home/diary.txt");
    terminal.enter("/run open path=in.txt also=../../home/diary.txt", "Permission denied");
    terminal.enter("/run open path=../.env", "closed to every script");
}

#[test]
fn an_instruction_skills_script_is_confined_too() {
    let project = with_files();
    project.skill("guide", "");
    project.write("skills/guide/scripts/peek.sh", "cat in.txt; cat ../private.txt");
    let terminal = Terminal::open(&project, &["run", "run_skill_script", "skill=guide", "path=scripts/peek.sh"], &[]);
    terminal.wait_for("Run it?");
    terminal.press("y\r");
    terminal.wait_for("execution_id");
    assert_has!(terminal.screen().replace('\n', ""), "workspace/in.txt", "Permission denied", "script.read");
}

#[test]
fn a_system_without_landlock_says_what_is_not_enforced() {
    use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

    let project = Project::with_replies([]);
    let note = "this system has no Landlock";
    assert!(!project.command(&["check"]).stdout.contains(note));
    let rules = [(libc::SYS_landlock_create_ruleset, vec![])].into();
    let absent = SeccompAction::Errno(libc::ENOSYS as u32);
    let filter = SeccompFilter::new(rules, SeccompAction::Allow, absent, std::env::consts::ARCH.try_into().unwrap());
    // A filter binds only the thread that applies it, and that thread's children.
    let as_on_an_old_kernel = || {
        seccompiler::apply_filter(&BpfProgram::try_from(filter.unwrap()).unwrap()).unwrap();
        assert_has!(project.command(&["check"]).stdout, note);
        assert_has!(Terminal::chat(&project).screen(), note);
        assert_eq!(project.data("ping", json!({})), "pong");
    };
    std::thread::scope(|scope| scope.spawn(as_on_an_old_kernel).join().unwrap());
}
