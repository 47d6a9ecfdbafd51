//! `eval`: its suites, its gate, its reports, and its runs with a model.

use serde_json::{Value, json};

use crate::router::shop;
use crate::support::*;

const SUITE: &str = "cases:
  - {expect: order_status, prompts: [track my parcel, did the order go out]}
  - {prompt: return this item, expect: refund}
  - {prompt: 运费多少, expect: freight}
  - {prompt: is it going to snow, expect: weather}
  - {prompt: hello, expect: none}
  - {prompt: refund the order and track it, expect: [refund, order_status]}
";

fn suite(project: &Project, args: &[&str]) -> Value {
    project.command(&[&["eval", "--json"], args].concat()).json()["suites"][0].clone()
}

#[test]
fn a_reworded_description_that_takes_another_skill_s_requests_fails_the_gate() {
    let project = shop();
    project.write("eval/shop.yaml", SUITE);
    assert_has!(project.command(&["eval"]).stdout, "no baseline");
    assert_eq!(project.command(&["eval", "--accept"]).code, 0);
    project.write("eval/shop.yaml", format!("{SUITE}  - {{prompt: a new miss, expect: weather}}"));
    assert_eq!(project.command(&["eval", "shop"]).code, 0);

    project.skill("weather", "description: Use when it is going to snow, or to track my parcel. Track my parcel!");
    let outcome = project.command(&["eval", "--junit", "out/junit.xml"]);
    assert_eq!(outcome.code, 1);
    assert_has!(
        outcome.stdout,
        "broke  track my parcel  expected order_status, got weather",
        "fixed  is it going to snow",
        "1 new"
    );
    assert_has!(project.read("out/junit.xml"), r#"tests="8" failures="1" errors="0" skipped="1""#);
    assert_eq!(project.command(&["eval", "--tolerance", "0.2"]).code, 0);
    assert_eq!([&["eval", "--accept"][..], &["eval"]].map(|args| project.command(args).code), [0, 0]);

    std::fs::rename(project.path("eval/shop.yaml"), project.path("eval/renamed.yaml")).unwrap();
    assert_has!(project.command(&["eval"]).stderr, "baseline/shop.json: this baseline has no suite");
}

#[test]
fn no_part_of_a_case_is_dropped_and_repeats_add_no_cases() {
    let project = shop();
    let cases = "- {prompt: forecast, prompts: [weather], reject: [weather, refund]}\n- {prompt: x, expect: weather, candidates: [refund]}";
    project.write("eval/a.yaml", cases);
    let scored = suite(&project, &["--repeat", "3"]);
    assert_eq!(json!([scored["cases"], scored["misses"], scored["errors"]]), json!([3, 2, 1]));
}

#[test]
fn the_figures_add_up_and_errors_are_apart_from_misses() {
    let project = shop();
    project.write("eval/shop.yaml", format!("\u{feff}{SUITE}  - {{prompt: x, expect: refnd}}").replace('\n', "\r\n"));
    let outcome = project.command(&["eval", "--json", "--accept"]);
    let scored = &outcome.json()["suites"][0];
    assert_eq!(
        json!([scored["passed"], scored["misses"], scored["errors"], scored["top1"]["cases"]]),
        json!([6, 1, 1, 6])
    );
    assert_eq!(
        json!([scored["top1"]["value"], scored["recall"]["10"]["value"], scored["abstention"]["value"]]),
        json!([5.0 / 6.0, 1.0, 1.0])
    );
    assert_eq!(scored["confused"][0]["expected"], "weather");
    assert_has!(scored["outcomes"][7]["error"], "did you mean `refund`?");
    assert!(outcome.code == 1 && !project.path("eval/baseline").exists());
}

#[test]
fn a_fresh_clone_scores_as_the_author_s_machine_does() {
    let project = shop();
    project.write("eval/shop.yaml", SUITE);
    project.skill("refund", "description: Use to refund a payment or return an item.\nsecrets: [NOT_IN_CI]");
    assert_eq!(suite(&project, &[])["passed"], 6);
    // The last good version is in this machine's store only.
    project.write("skills/weather/SKILL.md", "name: weather");
    let here = suite(&project, &[]);
    std::fs::remove_dir_all(project.path(".skilldeck")).unwrap();
    let verdicts = |scored: &Value| json!([scored["passed"], scored["errors"], scored["top1"]]);
    assert_eq!((verdicts(&here), &here["errors"]), (verdicts(&suite(&project, &[])), &json!(1)));
}

#[test]
fn a_bad_suite_exits_2_and_says_where() {
    for (file, text, expected) in [
        ("a.yaml", "- {prompt: x, expcet: y}", "case 1: unknown key `expcet`; did you mean `expect`?"),
        ("a.yaml", "- {prompt: x, expect: }", "write `expect: none`"),
        ("a.yaml", "- prompt: x", "write `expect: none`"),
        ("a.yaml", "- prompt: x\n- prompt: a: b", "a.yaml:2:"),
        ("a.jsonl", "\n{\"prompt\": \"x\"", "a.jsonl:2:"),
        ("a.json", "[{\"query\": \"x\", \"should_trigger\": true}]", "--skill"),
        ("a.yaml", "[]", "no cases"),
    ] {
        let project = shop();
        project.write(&format!("eval/{file}"), text);
        let outcome = project.command(&["eval"]);
        assert_has!(outcome.stderr, expected);
        assert_eq!(outcome.code, 2);
    }
}

#[test]
fn skill_creator_s_triggers_and_a_suite_with_its_own_skills_are_read() {
    let project = shop();
    let triggers = json!([{"query": "forecast", "should_trigger": true}, {"query": "refund me", "should_trigger": false}, {"query": "weather stripping", "should_trigger": false}]);
    project.write("skills/weather/evals/triggers.json", triggers.to_string());
    let outcomes = suite(&project, &["skills/weather/evals/triggers.json"])["outcomes"].clone();
    assert_eq!([0, 1, 2].map(|at| outcomes[at]["passed"].clone()), [true, true, false]);

    project.write("own/skills.jsonl", "{\"name\": \"cats\", \"description\": \"Feed a cat\"}\n{\"name\": \"dogs\", \"description\": \"Walk a dog\"}\n{\"name\": \"eels\", \"description\": \"x\"}");
    project.write("own/cases.jsonl", "{\"prompt\": \"my dog\", \"expect\": [\"cats\"], \"candidates\": [\"cats\", \"eels\"]}\n{\"prompt\": \"slippery fish\", \"expect\": [\"eels\"]}");
    project.write("own/confirmed.jsonl", "{\"prompt\": \"a long slippery thing\", \"expect\": [\"eels\"]}");
    assert_eq!(
        [&["own"][..], &["own", "--learn", "own/confirmed.jsonl"]].map(|args| suite(&project, args)["passed"].clone()),
        [1, 2]
    );
}

#[test]
fn reports_keep_users_text_as_text() {
    let project = shop();
    project.write("eval/a.yaml", r#"- {prompt: "<script>alert(1)</script> \"&\" \e[2J", expect: weather}"#);
    project.command(&["eval", "--html", "r.html", "--junit", "r.xml"]);
    let page = project.read("r.html");
    assert!(
        page.contains("&lt;script&gt;")
            && page.contains("Confusion")
            && !page.contains("<script")
            && !page.contains("http:")
    );
    let parse =
        "import xml.dom.minidom as x; print(x.parse('r.xml').getElementsByTagName('testcase')[0].getAttribute('name'))";
    let name = std::process::Command::new("python3")
        .args(["-X", "utf8", "-c", parse])
        .current_dir(project.path(""))
        .output()
        .unwrap()
        .stdout;
    assert_eq!(String::from_utf8(name).unwrap(), "<script>alert(1)</script> \"&\" [2J → weather\n");
}

#[test]
fn accepting_enough_cases_refits_confidence() {
    let project = shop();
    let cases: String = (0..120)
        .map(|n| {
            format!("- {{prompt: the forecast number {n}, expect: {}}}\n", if n % 4 == 0 { "weather" } else { "none" })
        })
        .collect();
    project.write("eval/a.yaml", cases);
    let confidence =
        || project.command(&["route", "--json", "the forecast number"]).json()["confidence"].as_f64().unwrap();
    assert!(confidence() > 0.6);
    let scored = suite(&project, &["--accept"]);
    assert!(
        scored["calibration_error"].as_f64() > Some(0.3) && scored["refitted_calibration_error"].as_f64() < Some(0.1),
        "{scored}"
    );
    assert!((confidence() - 0.25).abs() < 0.05);
}

#[test]
fn a_model_s_replies_are_cached_so_that_ci_needs_no_key() {
    let project = Project::with_replies([]);
    project.python(
        "add",
        "parameters: {a: {type: int, required: true}, b: {type: int, default: 2}}",
        "def run(): open('ran', 'w')",
    );
    project.configure("api_key_env = 'KEY'");
    project.write(".env", "KEY=the-secret-key");
    let cases = "- {prompt: one, expect: add, arguments: {a: 1, b: 2}}\n- {prompt: two, expect: add, arguments: {a: {one_of: [3, 4]}}}\n- {prompt: three, expect: none}\n- {prompt: four, expect: ping}\n";
    project.write("eval/a.yaml", cases);
    project.model.answer_with(|request| match (request.texts("user")[0], request.texts("tool").len()) {
        ("one", 0) => calls("add", json!({})),
        ("one" | "two", _) => calls("add", json!({"a": 1})),
        ("three", _) => says("No."),
        _ => calls("ping", json!({})),
    });
    let verdicts = |scored: Value| {
        json!([
            scored["passed"],
            scored["top1"]["value"],
            scored["argument_accuracy"]["value"],
            scored["reselected"]["value"],
            scored["usage"]
        ])
    };
    let first = verdicts(suite(&project, &["--model"]));
    assert_eq!(first, json!([3, 1.0, 0.5, 0.25, {"input_tokens": 500, "output_tokens": 50}]));
    assert!(!project.path("workspace/ran").exists() && !project.read("eval/replies/default.jsonl").contains("secret"));

    project.write(".env", "");
    assert_eq!(verdicts(suite(&project, &["--model"])), first);
    assert_eq!(project.model.requests().len(), 5);
    for args in [&["eval", "--model", "--repeat", "2"][..], &["eval", "--execute"]] {
        let outcome = project.command(args);
        assert_eq!(outcome.code, 2);
        assert_has!(outcome.stderr, "a reply is not in eval/replies/default.jsonl", "KEY is not set");
    }
}

#[test]
fn examples_and_whole_turns_are_run_but_never_a_write() {
    let project = Project::with_replies([]);
    let examples = "examples: [{input: {a: 1, b: 2}, output: {sum: 3}}, {input: {a: 1, b: 1}, output: {sum: 3}}]";
    project.skill("add", &format!("parameters: {{a: int, b: int}}\n{examples}"));
    project.python("send", "side_effect: write\nexamples: [{input: {}, output: 1}]", "def run(): open('sent', 'w')");
    let outcome = project.command(&["eval", "--examples"]);
    assert_has!(
        outcome.stdout,
        "1 passed, 1 missed",
        r#"expected {"sum":3}, got {"sum":2}"#,
        "Skipped the examples of send"
    );
    assert_eq!(outcome.code, 1);

    project.configure("[eval]\nconcurrency = 1");
    project.write("eval/a.yaml", "- {prompt: one, expect: add, result: {sum: 3}, answer: three}\n- {prompt: two, expect: add, result: {sum: 4}}\n- {prompt: three, expect: send}");
    let add = calls("add", json!({"a": 1, "b": 2}));
    project.model.queue([add.clone(), says("Three."), add, says("Three."), calls("send", json!({})), says("Sent.")]);
    let scored = suite(&project, &["--execute"]);
    assert_eq!(
        json!([scored["passed"], scored["result_accuracy"]["value"], scored["outcomes"][1]["miss"]]),
        json!([2, 0.5, "wrong result: {\"sum\":3}"])
    );
    assert!(!project.path("workspace/sent").exists());
}

#[test]
fn init_scaffolds_a_passing_suite_that_gates_and_offers_a_job() {
    let project = Project::new();
    assert_has!(project.command(&["init"]).stderr, "--github-actions");
    let scored = suite(&project, &[]);
    assert_eq!(json!([scored["misses"], scored["baseline"]["new_cases"], scored["taught"]]), json!([0, 0, 0]));
    assert_eq!(project.command(&["eval", "--examples"]).code, 0);
    project.command(&["init", "--github-actions"]);
    assert_has!(project.read(".github/workflows/skilldeck.yml"), "skilldeck eval --junit");
}

#[test]
fn a_router_that_begins_to_abstain_fails_the_gate() {
    let project = shop();
    project.write("eval/a.yaml", "- {prompt: the weather forecast, expect: weather}");
    project.command(&["eval", "--accept"]);
    project.configure("[router]\nembedder = 'none'\nabstain_below = 1.0");
    let outcome = project.command(&["eval", "--junit", "out.xml"]);
    assert_eq!(outcome.code, 1);
    assert_has!(outcome.stdout, "weather is first, but the router abstains");
    assert_has!(project.read("out.xml"), "<failure message=\"weather is first");
}
