//! Python and command skills: what they are given, what comes back, and how they fail.

use serde_json::{Value, json};

use crate::support::*;

fn result_of(code: &str) -> Value {
    let project = Project::new();
    project.python("s", "", code);
    project.run("s", json!({}))
}

#[test]
fn workers_are_warm_unless_isolated() {
    let project = Project::new();
    let code = "import asyncio, os\nasync def run():\n  await asyncio.sleep(0)\n  return [os.getpid(), id(asyncio.get_running_loop())]";
    project.python("warm", "", code);
    project.python("fresh", "script: {isolation: process}", code);
    let replies = project.run_all(&["warm", "warm", "fresh", "fresh"]);
    assert!(replies.iter().all(|reply| reply["status"] == "success"));
    assert_eq!(replies[0]["data"], replies[1]["data"]);
    assert_ne!(replies[2]["data"][0], replies[3]["data"][0]);
}

#[test]
fn only_parameters_that_the_function_accepts_are_passed() {
    let project = Project::new();
    let keys = "parameters: {a: int, unused: int, c: {type: str, default: filled}}";
    project.python("plain", keys, "def run(a, /, c, admin=False): return [a, c, admin]");
    project.python("wrapped", keys, "import functools\n@functools.cache\ndef run(a, **rest): return [a, rest]");
    let params = json!({"a": 1.0, "unused": 2, "admin": true});
    assert_eq!(project.run("plain", params.clone())["data"].to_string(), r#"[1,"filled",false]"#);
    assert_eq!(project.run("wrapped", params)["data"], json!([1, {"unused": 2, "admin": true, "c": "filled"}]));
}

#[test]
fn the_script_is_found_by_convention() {
    let project = Project::new();
    for (skill, file, code) in [
        ("my-tool", "scripts/any-name.py", "def my_tool(): return 'only'"),
        ("dated", "v1_9_0.py", "def run(): return 'old'"),
        ("dated", "v1_10_0.py", "def run(): return 'newest'"),
    ] {
        project.skill(skill, "parameters: {}");
        project.write(&format!("skills/{skill}/{file}"), code);
    }
    assert_eq!(["my-tool", "dated"].map(|name| project.run(name, json!({}))["data"].clone()), ["only", "newest"]);
}

#[test]
fn sibling_and_relative_imports_work_and_the_workspace_is_not_on_the_path() {
    let project = Project::new();
    project.python("s", "", "import one, csv, os\nfrom . import two\nfrom .lib.three import N\ndef run(): return [one.N, two.N, N, os.getcwd()]");
    for (file, code) in [("one.py", "N = 1"), ("two.py", "N = 2"), ("lib/three.py", "from ..two import N\nN += 1")] {
        project.write(&format!("skills/s/{file}"), code);
    }
    project.write("workspace/csv.py", "raise SystemExit");
    assert_eq!(project.run("s", json!({}))["data"], json!([1, 2, 3, project.path("workspace")]));
}

#[test]
fn any_object_comes_back_as_json() {
    let envelope = result_of(
        r#"
import dataclasses, datetime as dt, decimal, enum, pathlib, uuid
@dataclasses.dataclass
class Point:
    x: int
class Colour(enum.Enum):
    RED = "red"
class Plain:
    def __init__(self): self.seen, self._hidden = 1, 2
def run():
    return [dt.date(2027, 1, 2), dt.datetime(2027, 1, 2, 3, 4), decimal.Decimal("0.10"), {3, 1}, float("nan"), float("inf"),
            Point(1), Colour.RED, pathlib.Path("a/b"), uuid.UUID(int=0), b"\xff", {(1, 2): 3, dt.date(2027, 1, 2): 4},
            2**70, (n for n in range(2)), Plain(), "天\ud800", 0.1 + 0.2]
"#,
    );
    let expected = json!([
        "2027-01-02", "2027-01-02T03:04:00", "0.10", [1, 3], null, null, {"x": 1}, "red", "a/b",
        "00000000-0000-0000-0000-000000000000", {"base64": "/w=="}, {"[1, 2]": 3, "2027-01-02": 4},
        "1180591620717411303424", [0, 1], {"seen": 1}, "天?", 0.1 + 0.2,
    ]);
    assert_eq!(envelope["data"], expected);
    assert_eq!(result_of("def run(): return 2**70 + 1")["data"], "1180591620717411303425");
    assert_has!(result_of("def run():\n  a = []\n  a.append(a)\n  return a")["error"], "contains itself");
}

#[test]
fn what_a_skill_prints_goes_to_its_own_record() {
    let project = Project::new();
    let code = r#"
import ctypes, os, subprocess, sys
print("at import")
def run(tag):
    print('R{"forged": true}', tag)
    sys.stderr.write("stderr\n")
    os.write(1, b"descriptor \xff\n")
    ctypes.CDLL(None).printf(b"from C\n")
    subprocess.run(["sh", "-c", "cat; echo child"])
    return [tag, sys.stdin.read()]
"#;
    project.python("noisy", "parameters: {tag: str}", code);
    let replies = project.run_all(&["noisy tag=first", "noisy tag=second"]);
    assert_eq!(replies[1]["data"], json!(["second", ""]));
    assert_has!(project.record(&replies[0])["printed"], "at import", "first");
    assert_eq!(
        project.record(&replies[1])["printed"],
        "R{\"forged\": true} second\nstderr\ndescriptor \u{fffd}\nfrom C\nchild\n"
    );
}

#[test]
fn each_way_of_going_wrong_costs_one_call() {
    let project = Project::new();
    let code = r#"
import ctypes, os, sys, time
def run(how):
    if how == "raise": raise KeyError("nope")
    if how == "hang": time.sleep(600)
    if how == "segfault": ctypes.string_at(0)
    if how == "exit": sys.exit(3)
    if how == "die":
        if os.fork() == 0: time.sleep(600)
        os._exit(4)
    if how == "huge": return "字\n" * 13_000_000
    if how == "flood": print("x" * 50_000_000, "the end")
    return "fine"
"#;
    project.python("s", "parameters: {how: str}", code);
    project.python("impatient", "parameters: {how: str}\ntimeout: 2", code);
    let replies = project.run_all(&[
        "s how=raise",
        "s how=segfault",
        "s how=exit",
        "s how=die",
        "s how=huge",
        "s how=flood",
        "s how=well",
        "impatient how=hang",
        "impatient how=well",
    ]);
    assert_eq!(replies[0]["error"], json!({"code": "skill_error", "message": "KeyError: 'nope'"}));
    assert_has!(project.record(&replies[0])["traceback"].as_str().unwrap(), "File \"run.py\", line 4, in run");
    assert_has!(replies[1]["error"], "crashed", "SIGSEGV");
    assert_has!(replies[2]["error"], "exit(3)");
    assert_has!(replies[3]["error"], "exited with status 4");
    let prefix = replies[4]["data"].as_str().unwrap();
    assert!(
        replies[4]["truncated"] == true
            && prefix.starts_with("字\n字\n")
            && (1 << 20..=2 << 20).contains(&prefix.len())
    );
    let printed = project.record(&replies[5])["printed"].as_str().unwrap().to_owned();
    assert!(printed.len() < 70_000 && printed.contains("bytes left out") && printed.ends_with("the end\n"));
    assert_eq!(replies[7]["status"], "timeout");
    assert_eq!([5, 6, 8].map(|at| replies[at]["data"].clone()), ["fine"; 3]);
}

/// Starts a child and a daemon that leaves the process group, and writes all three ids to `pids`.
const SPAWNER: &str = r#"
import os, subprocess, sys, time
def run(hang=True):
    child = subprocess.Popen(["sleep", "600"]).pid
    start = "import subprocess as s; print(s.Popen(['sleep', '600'], start_new_session=%s, stdout=s.DEVNULL).pid)"
    daemon = subprocess.check_output([sys.executable, "-c", start % (sys.platform == "linux")], text=True)
    with open("ids", "w") as file: file.write(f"{os.getpid()} {child} {daemon}")
    os.rename("ids", "pids")
    while hang: pass
"#;

#[test]
fn the_whole_tree_dies_however_the_call_ends() {
    for ending in ["timeout", "exit", "INT", "TERM", "KILL"] {
        let project = Project::new();
        project.python(
            "s",
            &format!(
                "side_effect: write\nparameters: {{hang: bool}}\ntimeout: {}",
                if ending == "timeout" { 4 } else { 600 }
            ),
            SPAWNER,
        );
        let runtime = project.binary(&["run", "s", &format!("hang={}", ending != "exit")]).spawn().unwrap();
        eventually("the skill starts its children", || !project.read("workspace/pids").is_empty());
        if ending.starts_with(char::is_uppercase) {
            std::process::Command::new("kill").args(["-s", ending, &runtime.id().to_string()]).status().unwrap();
        }
        let output = String::from_utf8(runtime.wait_with_output().unwrap().stdout).unwrap();
        if ["INT", "TERM"].contains(&ending) {
            assert_has!(output, "\"status\":\"cancelled\"");
        }
        let pids = project.read("workspace/pids");
        assert_eq!(pids.split_whitespace().count(), 3);
        eventually(&format!("no process is left after {ending}"), || !pids.split_whitespace().any(is_running));
    }
}

#[test]
fn a_file_left_open_is_flushed_at_exit() {
    let project = Project::new();
    project.python(
        "s",
        "side_effect: write",
        "import atexit\nlog = open('log', 'w')\natexit.register(log.close)\ndef run(): log.write('kept')",
    );
    project.run("s", json!({}));
    assert_eq!(project.read("workspace/log"), "kept");
}

#[test]
fn a_script_gets_a_clean_environment_and_only_its_own_secrets() {
    let project = Project::new();
    project.write(".env", "MINE=my-secret-value\nTHEIRS=their-secret-value");
    project.python("s", "secrets: [MINE]", "import os\ndef run(): return sorted(os.environ)");
    let mut run = project.binary(&["run", "s"]);
    run.envs([
        ("OPENAI_API_KEY", "k"),
        ("SKILLDECK_TOKEN", "t"),
        ("LANG", "C.UTF-8"),
        ("https_proxy", "p"),
        ("SSL_CERT_FILE", "c"),
    ]);
    let names = finish(&mut run, "").json()["data"].to_string();
    assert_has!(names, "MINE", "PATH", "LANG", "https_proxy", "SSL_CERT_FILE", "SKILL_DATA_DIR");
    assert!(!["THEIRS", "OPENAI", "SKILLDECK"].iter().any(|name| names.contains(name)), "{names}");
}

#[test]
fn a_command_reads_and_writes_json() {
    let project = Project::new();
    project.skill("echo", "script: {command: ./bin/echo.sh data.txt}");
    project.write(
        "skills/echo/bin/echo.sh",
        "#!/bin/sh\necho note >&2\necho working...\nsleep 600 &\nprintf '[%s, %s]' \"$(cat)\" \"$(cat \"$1\")\"",
    );
    project.write("skills/echo/data.txt", "7");
    let envelope = project.run("echo", json!({"text": "$(touch x); '"}));
    assert_eq!(envelope["data"], json!([{"text": "$(touch x); '"}, 7]));
    assert_eq!(project.record(&envelope)["printed"], "note\nworking...\n");
}

#[test]
fn a_command_that_misbehaves_says_how() {
    let project = Project::new();
    project.skill("fails", "script: {command: [sh, -c, 'echo no disk >&2; exit 3']}");
    project.skill("prose", "script: {command: [echo, hello]}");
    project.skill("huge", "script: {command: [sh, -c, 'yes | head -c 50000000']}");
    project.skill("lines", r"script: {command: [printf, '{}\n{}\n']}");
    assert_eq!(project.run("lines", json!({}))["error"]["code"], "invalid_output");
    project.skill("deaf", "script: {command: [echo, '1']}");
    assert_eq!(
        project.run("fails", json!({}))["error"]["message"],
        "the command exited with status 3; it printed: no disk"
    );
    assert_has!(project.run("prose", json!({}))["error"], "invalid_output", "hello");
    assert_eq!(project.run("huge", json!({}))["truncated"], true);
    assert_eq!(project.run("deaf", json!({"unread": "x".repeat(1 << 20)}))["data"], 1);
}
