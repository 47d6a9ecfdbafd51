//! `route`, and where the router's vectors come from.

use serde_json::{Value, json};

use crate::support::*;

pub fn shop() -> Project {
    let project = Project::new();
    for (name, keys) in [
        (
            "order_status",
            "description: Use to track a parcel or an order.\nexamples: [where is my delivery, has my order shipped]",
        ),
        ("refund", "description: Use to refund a payment or return an item."),
        ("weather", "description: Use for the weather forecast in a city."),
        ("freight", "description: Use 查询快递的运费和时效。"),
    ] {
        project.python(name, keys, &format!("def run(): return {{'{name}': 1}}"));
    }
    project
}

pub fn first(project: &Project, request: &str) -> Value {
    project.command(&["route", "--json", request]).json()["ranked"][0]["skill"].clone()
}

#[test]
fn each_line_of_stdin_gets_a_line_of_json() {
    let outcome = shop().piped(
        &["route", "--json"],
        "\u{feff}Will the wether be good?\r\n\n寄到 Berlin 的运费多少\nrefunding my payments\nwhere's the delivery",
    );
    let routes: Vec<Value> = outcome.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(
        [0, 2, 3, 4].map(|line| routes[line]["ranked"][0]["skill"].clone()),
        ["weather", "freight", "refund", "order_status"]
    );
    assert_eq!(routes[1]["abstains"], true);
    assert!(routes[3]["confidence"].as_f64() > routes[1]["confidence"].as_f64());
    assert_eq!(routes[0]["ranked"].as_array().unwrap().len(), 4);
}

#[test]
fn being_the_only_skill_is_no_reason_for_confidence() {
    let project = Project::new();
    project.skill("weather", "");
    assert!(project.command(&["route", "--json", "Good morning"]).json()["confidence"].as_f64() < Some(0.5));
}

#[test]
fn with_no_embedder_to_be_had_a_chat_says_so_once_and_an_eval_fails() {
    let project = shop();
    project.configure("[router]");
    project.model.queue([says("One."), says("Two.")]);
    let chat = project.piped(&[], "Hello\nHello again\n");
    assert_eq!((chat.code, chat.stderr.matches("by words alone").count()), (0, 1));
    assert_has!(chat.stderr, "HF_HUB_OFFLINE");
    assert_eq!(first(&project, "forecast"), "weather");

    project.write("eval/a.yaml", "- {prompt: forecast, expect: weather}");
    let eval = project.command(&["eval"]);
    assert_eq!(eval.code, 2);
    assert_has!(eval.stderr, "cannot download", "embedder = \"none\"");
}

/// Puts each text on an axis of its own, but for those about rain or weather, which share one.
fn embedding_server() -> ScriptedServer {
    let server = ScriptedServer::start();
    server.answer_with(|request| {
        let embed = |text: &Value| {
            let text = text.as_str().unwrap();
            let axis = if text.contains("rain") || text.contains("weather") {
                0
            } else {
                1 + text.bytes().map(usize::from).sum::<usize>() % 255
            };
            json!({"embedding": (0..256).map(|at| if at == axis { 3.0 } else { 0.0 }).collect::<Vec<_>>()})
        };
        status(200, json!({"data": request.body["input"].as_array().unwrap().iter().map(embed).collect::<Value>()}))
    });
    server
}

#[test]
fn an_endpoint_embeds_and_an_edit_embeds_only_that_skill_again() {
    let (project, server) = (shop(), embedding_server());
    project.configure(&format!(
        "[models.vectors]\nbase_url = '{}'\nname = 'v'\n[router]\nembedder = 'vectors'",
        server.url()
    ));
    assert_eq!(first(&project, "will it rain"), "weather");
    let before = server.requests().len();
    project.skill("refund", "description: Use to give money back.");
    first(&project, "hello");
    let inputs: Vec<Value> = server.requests()[before..].iter().map(|request| request.body["input"].clone()).collect();
    assert_eq!(inputs, [json!(["refund: Use to give money back."]), json!(["hello"])]);

    server.queue([status(400, "gone")]);
    project.model.queue([says("Hi.")]);
    assert_has!(project.command(&["ask", "hello"]).stderr, "by words alone", "gone");
}

#[test]
fn the_embedder_suits_the_catalogue_and_a_bad_download_is_thrown_away() {
    for (keeps_chinese, model) in [(false, "all-minilm-l6-v2"), (true, "paraphrase-multilingual-minilm-l12-v2")] {
        let (project, hub) = (shop(), ScriptedServer::start());
        project.configure("[router]");
        if !keeps_chinese {
            project.command(&["disable", "freight"]);
        }
        hub.queue([status(200, "not the real file")]);
        let mut route = project.binary(&["route", "forecast"]);
        route.env_remove("HF_HUB_OFFLINE").env("HF_ENDPOINT", hub.url()).env("HF_HOME", project.path("hf"));
        assert_has!(finish(&mut route, "").stderr, "config.json does not match its checksum");
        assert_has!(hub.request(0).head, format!("get /v1/sentence-transformers/{model}/resolve/"));
        let snapshots =
            std::fs::read_dir(project.path("hf/hub")).unwrap().next().unwrap().unwrap().path().join("snapshots");
        assert_eq!(
            std::fs::read_dir(snapshots)
                .unwrap()
                .flat_map(|commit| std::fs::read_dir(commit.unwrap().path()).unwrap())
                .count(),
            0
        );
    }
}

#[test]
fn small_talk_needs_no_skill_unless_there_is_one_for_it() {
    let project = shop();
    let abstains = || project.command(&["route", "--json", "Good morning!"]).json()["abstains"].clone();
    project.configure("[router]\nembedder = 'none'\nabstain_below = 0");
    assert_eq!(abstains(), true);
    project.skill("good_morning", "description: Use to wish a good morning.");
    assert_eq!(abstains(), false);
}

#[test]
fn check_names_skills_that_are_easily_confused() {
    let project = shop();
    assert_eq!(project.command(&["check"]).stdout, "");
    project.skill("weather_report", "description: Use to get a city's weather forecast.");
    let outcome = project.command(&["check"]);
    assert_has!(outcome.stdout, "skills/weather/SKILL.md:", "`weather` is easily confused with `weather_report`");
    assert_eq!((outcome.code, outcome.stdout.lines().count()), (0, 1));
}

/// The real models, from the usual cache, which the first run fills.
fn route_with_minilm(project: &Project, args: &[&str]) -> Outcome {
    let home =
        std::env::var("HF_HOME").unwrap_or_else(|_| format!("{}/.cache/huggingface", std::env::var("HOME").unwrap()));
    finish(project.binary(args).env_remove("HF_HUB_OFFLINE").env("HF_HOME", home), "")
}

#[test]
#[ignore = "downloads the MiniLM models"]
fn minilm_matches_by_meaning_in_either_language() {
    let project = shop();
    project.configure("[router]");
    std::fs::remove_dir_all(project.path("skills/freight")).unwrap();
    project.skill("clock", "description: Use for the time and date.\nexamples: [现在悉尼几点, 今天几号，星期几]");
    for (request, embedder) in [
        ("Do I need an umbrella, or will it be sunny?", "all-MiniLM-L6-v2"),
        ("明天会下雨吗", "paraphrase-multilingual-MiniLM-L12-v2"),
    ] {
        let route = route_with_minilm(&project, &["route", "--json", request]).json();
        assert_eq!(json!([route["ranked"][0]["skill"], route["embedder"]]), json!(["weather", embedder]));
    }
}

#[test]
#[ignore = "downloads the MiniLM models"]
fn minilm_passes_the_suite_that_init_writes() {
    let project = Project::with_starters();
    project.configure("[router]");
    assert_eq!(route_with_minilm(&project, &["eval", "--json"]).json()["suites"][0]["misses"], 0);
}
