//! The web console. Its scenarios are played in a real browser by `scenarios.py`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::json;

use crate::server::with_skills;
use crate::support::*;

const NASTY: &str = "<img src=x onerror=alert(1)></script>";

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn furnished() -> Project {
    let project = with_skills();
    let form = "# A comment
parameters:
  type: object
  additionalProperties: false
  required: [city]
  properties:
    city: {type: string, title: City, minLength: 1, x-own: [1]}
    count: {type: [integer, 'null'], maximum: 9}
    note: {type: string, 'ui:widget': textarea}
    stops: {type: array, items: {$ref: '#/$defs/stop'}}
    town: {enum: ['Paris, Texas', 7]}
    address: {type: object, required: [street], properties: {street: {type: string}}}
  $defs: {stop: {type: string}}
examples: [{request: two in 上海, input: {city: 上海, count: 2}}]";
    project.python("form", form, "def run(**given): return dict(given)");
    let nasty = format!(
        "title: '{NASTY}'\ndescription: '{NASTY}'\ntags: ['{NASTY}']\ncategory: '{NASTY}'\nside_effect: write
parameters: {{text: {{type: string, description: '{NASTY}'}}}}"
    );
    project.python("nasty", &nasty, "def run(text):\n    print(text)\n    return text");
    project.plain("lines", r#"workflow: [{value: "one\ntwo"}]"#);
    project.skill("broken", "side_effect: maybe");
    project.skill("weather", "description: Use for the weather forecast.");
    project.skill("orders", "description: Use to track a parcel.");
    project.write("skills/orders/SKILL.md", project.read("skills/orders/SKILL.md") + "Ask for the number.\n");
    project.write(
        "eval/a.yaml",
        "- {prompt: rain forecast for the weekend, expect: weather}\n- {prompt: track my parcel, expect: orders}",
    );
    project.model.answer_with(|request| match request.texts("tool").len() {
        0 => calls("log", json!({})),
        _ => says(NASTY),
    });
    project
}

fn play(scenario: &str) {
    let shop = ScriptedServer::answering(|request| match &*request.line {
        "GET /orders/ORD17" if request.head.contains("x-shop: 7") => {
            as_json(json!({"status": "late", "parcel": 9_007_199_254_740_993_u64}))
        }
        _ => status(404, "no such page"),
    });
    let project = furnished();
    let (served, script) = (project.serve(), in_repository("tests/web/scenarios.py"));
    succeed(served.python(&project).arg("-B").arg(script).arg(scenario).env("SHOP", shop.origin()));
}

macro_rules! in_browser {
    ($($scenario:ident),+) => {$(
        #[test]
        #[ignore = "needs Playwright and Chromium"]
        fn $scenario() {
            play(stringify!($scenario));
        }
    )+};
}
in_browser!(life_of_a_skill, editing_loses_nothing, forms_follow_the_schema, operating, selection, every_view);

#[test]
fn the_pages_need_no_token_and_allow_no_inline_script() {
    let project = Project::new();
    let served = project.serve();
    let stranger = served.admin.as_holder_of("");
    let head = stranger.get("/").head;
    assert_has!(head, " 200 ", "default-src 'none'", "require-trusted-types-for 'script'");
    assert!(!head.contains("unsafe-"));
    assert_has!(stranger.get("/web/vendor/preact.LICENSE").text, "MIT License");
    assert_eq!(stranger.get("/web/../mod.rs").status, 404);
}

#[test]
fn its_types_are_those_of_the_api() {
    let project = Project::new();
    let served = project.serve();
    let mut script = Command::new("python3");
    let made =
        succeed(script.arg(in_repository("scripts/api_types.py")).arg(format!("http://{}", served.admin.address)));
    let kept = std::fs::read_to_string(in_repository("runtime/server/web/api.d.ts")).unwrap();
    assert!(made == kept, "run scripts/api_types.py again");
}

#[test]
fn every_text_has_its_chinese_and_no_chinese_is_left_over() {
    let web = in_repository("runtime/server/web");
    let within = |folder: &Path| folder.read_dir().into_iter().flatten().map(|entry| entry.unwrap().path());
    let modules = within(&web)
        .flat_map(|path| within(&path).chain([path]))
        .filter(|path| path.extension() == Some("mjs".as_ref()));
    let literal = |source: &str| Some(source.trim_start().strip_prefix('"')?.split('"').next()?.to_owned());
    let mut used = BTreeSet::new();
    for source in modules.map(|path| std::fs::read_to_string(path).unwrap()) {
        let calls = source.match_indices("t(").filter(|&(at, _)| !source[..at].ends_with(char::is_alphanumeric));
        used.extend(calls.filter_map(|(at, _)| literal(&source[at + 2..])));
    }
    let chinese = std::fs::read_to_string(web.join("lib/chinese.mjs")).unwrap();
    let keys = chinese.lines().filter_map(|line| line.strip_prefix("  ")).filter(|line| !line.starts_with(' '));
    let translated: BTreeSet<String> = keys.map(|line| literal(line).unwrap()).collect();
    assert!(used.len() > 100);
    assert_eq!(used.symmetric_difference(&translated).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn only_an_admin_teaches_the_router_or_pays_for_an_eval() {
    let project = furnished();
    let served = project.serve();
    let editor = served.key("editor", json!({"scope": "edit"}));
    let turn = editor.post("/api/chat", json!({"message": "is it wet", "stream": false})).expect(200);
    let route = |rest: &str| format!("/api/conversations/{}/turns/{rest}", turn["conversation"].as_str().unwrap());
    let needed = json!({"skills": ["weather"]});
    assert_eq!(editor.get(&route("1/why/weather")).expect(200)["stage"], "not_chosen");
    assert_eq!(editor.post(&route("1/correction"), needed.clone()).status, 403);
    assert_eq!(served.admin.post(&route("2/correction"), needed.clone()).status, 404);
    served.admin.post(&route("1/correction"), needed).expect(200);
    assert_has!(project.read("eval/corrections.jsonl"), "is it wet", "weather");
    assert_eq!(served.admin.column("/api/audit", "/action")[0], "teach");

    assert_eq!(editor.post("/api/evals", json!({"model": "default"})).status, 403);
    assert_eq!(editor.post("/api/evals", json!({})).expect(201)["cases_passed"], 3);
    assert_eq!(editor.column("/api/evals", "/author"), ["key:editor"]);
}
