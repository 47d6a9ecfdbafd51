//! `check`, `new`, `enable`, `disable` and `init`.

use serde_json::json;

use crate::support::*;

#[test]
fn check_finds_each_kind_of_fault() {
    for (keys, code, expected) in [
        (
            "parameters: {a: {type: int, required: true, default: 1}}",
            "def run(a): pass",
            "SKILL.md:5: `a` is required and also has a default",
        ),
        ("parameters: {a: {type: int, default: x}}", "def run(a): pass", "the default does not fit its own schema"),
        ("parameters: {a: {type: int, requird: true, default: 1}}", "def run(a): pass", "did you mean `required`?"),
        ("parameters: {a: {type: string, pattern: '('}}", "def run(a=1): pass", "is not a valid schema"),
        ("secrets: [SHOP_KEY]", "def run(): pass", "SKILL.md:5: not ready: its secret SHOP_KEY is not set"),
        ("script: {command: [no-such-program]}", "", "`no-such-program` is not installed"),
        (
            "",
            "import os\ndef run():\n  return os.environ['A_KEY']",
            "run.py:3: reads A_KEY, which the skill does not receive",
        ),
        ("", "from os import getenv\ndef run(): return getenv('B_KEY')", "reads B_KEY"),
        ("parameters: {a: int}", "def run(): pass", "SKILL.md declares `a`, but `run` does not take it"),
        ("", "def run(b): pass", "`run` takes `b`, but SKILL.md does not declare it"),
        ("parameters: {a: int}", "def run(a): pass", "`run` needs `a`"),
        ("parameters: {a: str}", "def run(a: int = 0): pass", "`a` is declared as string, but `run` expects integer"),
        (
            "parameters: {a: int}\nexamples: [{request: r, input: {a: x}}]",
            "def run(a=0): pass",
            "the input of example 1 does not fit",
        ),
        ("timout: 5", "def run(): pass", "did you mean `timeout`?"),
        ("network: false", "def run(): pass", "`network` belongs under `script`"),
    ] {
        let project = Project::new();
        project.python("s", keys, code);
        let outcome = project.command(&["check"]);
        assert_has!(outcome.stdout, expected);
        assert_eq!(outcome.code, 1, "{keys}");
    }
}

#[test]
fn check_passes_a_sound_skill() {
    let project = Project::new();
    project.write(".env", "SHOP_KEY=abcdefgh");
    let code = "import os\nasync def run(a: float, **more):\n  return os.environ['SHOP_KEY'], os.getenv('SKILL_DATA_DIR'), os.getenv('PATH')";
    project.python("s", "secrets: [SHOP_KEY]\nparameters: {a: {type: int, required: true}, b: str}", code);
    let outcome = project.command(&["check", "--json"]);
    assert_eq!((outcome.code, outcome.json()), (0, json!([])));
}

#[test]
fn a_missing_interpreter_or_script_makes_a_skill_not_ready() {
    let project = Project::new();
    project.python("snake", "", "def run(): pass");
    project.skill("bare", "parameters: {a: int}");
    let listed = finish(project.binary(&["list", "--json"]).env("PATH", "/nowhere"), "").json();
    assert_has!(listed[0]["not_ready_reason"], "it has no code");
    assert_has!(listed[1]["not_ready_reason"], "`python3` is not installed");
}

#[test]
fn a_scaffold_checks_and_runs_and_overwrites_nothing() {
    let project = Project::new();
    for kind in ["python", "command"] {
        assert_eq!(project.command(&["new", kind, "--kind", kind]).code, 0);
        assert_eq!(project.run(kind, json!({"text": "hi"}))["data"], json!({"text": "hi"}));
    }
    assert_eq!(project.command(&["new", "guide", "--kind", "instructions"]).code, 0);
    assert_eq!(project.command(&["check"]).code, 0);
    for (name, expected) in [("python", "already a skill named"), ("../out", "cannot be a skill's name")] {
        let outcome = project.command(&["new", name]);
        assert_eq!(outcome.code, 2);
        assert_has!(outcome.stderr, expected);
    }
}

#[test]
fn a_skill_is_made_from_a_function_s_hints_and_docstring() {
    let project = Project::new();
    project.write("old/rates.py", "NIGHTLY = 80");
    project.write(
        "old/hotel.py",
        r#"
from datetime import date
from typing import Literal, Optional
from rates import NIGHTLY

def other(): pass

def quote(arrive: date, guests: list[str], nights: int = 1, room: Literal["single", "double"] = "single", note: Optional[str] = None):
    """Price a stay: any
    length.

    Args:
        arrive: The first night,
            in local time.
        nights (int): How many.
    """
    return [arrive.year, NIGHTLY * nights * len(guests), room]
"#,
    );
    assert_has!(project.command(&["new", "x", "--from", "old/hotel.py"]).stderr, "has `other`, `quote`; choose one");
    assert_eq!(project.command(&["new", "--from", "old/hotel.py:quote"]).code, 0);
    let skill = project.command(&["show", "quote", "--json"]).json();
    assert_eq!(skill["description"], "Price a stay: any length.");
    assert_eq!(skill["parameters"]["required"], json!(["arrive", "guests"]));
    let properties = json!({
        "arrive": {"type": "string", "format": "date", "description": "The first night, in local time."},
        "guests": {"type": "array", "items": {"type": "string"}},
        "nights": {"type": "integer", "default": 1, "description": "How many."},
        "room": {"type": "string", "enum": ["single", "double"], "default": "single"},
        "note": {"type": "string"},
    });
    assert_eq!(skill["parameters"]["properties"], properties);
    assert_eq!(project.command(&["check"]).code, 0);
    assert_eq!(
        project.run("quote", json!({"arrive": "2027-03-01", "guests": ["a", "b"]}))["data"],
        json!([2027, 160, "single"])
    );
}

#[test]
fn what_a_function_can_do_without_stays_optional() {
    let project = Project::new();
    project.write("f.py", "from os import getenv as get\nfrom typing import Optional\ndef where(n: Optional[int]): return [n, get('REGION', 'eu')]");
    assert_eq!(project.command(&["new", "--from", "f.py"]).code, 0);
    assert_has!(project.read("skills/where/SKILL.md"), "REGION?");
    assert_eq!(project.command(&["check"]).code, 0);
    assert_eq!(project.run("where", json!({}))["data"], json!([null, "eu"]));
}

#[test]
fn disabling_writes_one_line_and_enabling_takes_it_back() {
    let project = Project::with_replies([says("ok")]);
    let before = project.read("skills/ping/SKILL.md");
    project.command(&["disable", "ping"]);
    assert_eq!(project.read("skills/ping/SKILL.md").replace("enabled: false\n", ""), before);
    assert_eq!(project.command(&["list", "--json"]).json()[1]["status"], "disabled");
    assert_eq!(["ping", "ping@1"].map(|name| project.run(name, json!({}))["error"]["code"].clone()), ["disabled"; 2]);
    project.ask("hi");
    assert_eq!(project.model.request(0).tools(), ["add"]);

    project.command(&["enable", "ping"]);
    assert_eq!(project.read("skills/ping/SKILL.md"), before);
    assert_eq!(project.run("ping", json!({}))["version"], 1);
}

#[test]
fn init_keeps_what_is_there() {
    let project = Project::new();
    project.write("skills/calculator/SKILL.md", "mine");
    project.write(".gitignore", "target");
    let config = project.read("config.toml");
    for _ in 0..2 {
        assert_eq!(project.command(&["init"]).code, 0);
    }
    assert_eq!((project.read("config.toml"), project.read("skills/calculator/SKILL.md")), (config, "mine".into()));
    assert_eq!(project.read(".gitignore"), "target\n.env\n.skilldeck/\n");
    assert!(project.names().contains(&"current_time".into()));
}

#[test]
fn completions_name_the_subcommands() {
    for shell in ["bash", "zsh", "fish"] {
        assert_has!(Project::new().command(&["completions", shell]).stdout, "skilldeck", "check", "resume");
    }
}
