//! Runs the examples in docs/. A block under a line that ends in `` `path`: `` is that file. In a `console` block each `$`
//! line is run, and must print the lines below it, in which `…` stands for anything.

use std::path::Path;
use std::process::Command;

use serde_json::json;

use crate::support::*;

/// What the pages call by this name is a server on loopback.
const SERVICE: &str = "https://api.example.com";

fn service(request: &Request) -> Reply {
    match &*request.line {
        "GET /orders/ORD17" => as_json(json!({"id": "ORD17", "status": "shipped", "carrier": "SF", "total": 40})),
        "GET /orders/ORD18" => as_json(json!({"id": "ORD18", "status": "late", "carrier": "SF", "total": 25})),
        "POST /refunds" | "POST /sandbox/refunds" if request.head.contains("x-signature") => {
            as_json(json!({"refunded": request.body["amount"]}))
        }
        _ => status(404, "no such order"),
    }
}

fn matches(expected: &str, mut printed: &str) -> bool {
    let (first, rest) = expected.split_once('…').map_or((expected, None), |(first, rest)| (first, Some(rest)));
    let Some(after) = printed.strip_prefix(first) else { return false };
    printed = after;
    match rest {
        None => printed.is_empty(),
        Some(rest) => (0..=printed.len()).any(|at| printed.get(at..).is_some_and(|tail| matches(rest, tail))),
    }
}

fn run_page(name: &str, project: &Project) {
    let page = std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("docs").join(name)).unwrap();
    let server = ScriptedServer::answering(service);
    let page = page.replace(SERVICE, &server.origin());
    let binary = Path::new(env!("CARGO_BIN_EXE_skilldeck")).parent().unwrap();
    let path = format!("{}:{}", binary.display(), project.environment()[0].1);
    let squeezed = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let (parts, mut commands) = (page.split("\n```").collect::<Vec<_>>(), 0);
    for [before, block] in parts.as_chunks().0 {
        let (language, content) = block.split_once('\n').unwrap();
        if let Some(lead) = before.trim_end().strip_suffix("`:") {
            project.write(lead.rsplit('`').next().unwrap(), format!("{content}\n"));
        }
        for exchange in format!("\n{content}").split("\n$ ").skip(1).filter(|_| language == "console") {
            let (line, expected) = exchange.split_once('\n').unwrap_or((exchange, ""));
            let mut shell = Command::new("sh");
            shell.args(["-c", &format!("{{ {line}; }} 2>&1")]).current_dir(project.path(""));
            let output = shell.env_clear().envs(project.environment()).env("PATH", &path).output().unwrap();
            let printed = String::from_utf8(output.stdout).unwrap();
            assert!(matches(&squeezed(expected), &squeezed(&printed)), "in {name}, `{line}` printed:\n{printed}");
            commands += 1;
        }
    }
    assert!(commands > 0, "{name} has no example");
    let check = project.command(&["check"]);
    assert_eq!(check.code, 0, "{}", check.stdout);
}

#[test]
fn output_must_match_but_for_its_gaps() {
    assert!(matches("a … d…", "a b 京 d") && !matches("a … d", "a b c") && !matches("a", "a b"));
}

#[test]
fn http() {
    run_page("http.md", &Project::new());
}

#[test]
fn prompts() {
    let project = Project::new();
    project.model.queue([says("包裹已发出。"), says(r#"{"topic": "billing", "urgent": true}"#)]);
    run_page("prompts.md", &project);
}

#[test]
fn workflows() {
    let project = Project::new();
    run_page("workflows.md", &project);
}

#[test]
fn scripts() {
    run_page("scripts.md", &Project::new());
}

#[test]
#[cfg(target_os = "linux")]
fn sandbox() {
    run_page("sandbox.md", &Project::new());
}

#[test]
fn instructions() {
    run_page("instructions.md", &Project::new());
}

#[test]
fn operating() {
    for page in ["access.md", "versions.md", "jobs.md"] {
        run_page(page, &Project::new());
    }
}
