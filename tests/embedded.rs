//! The model in this process: getting it, with a tiny one from a hub on loopback, and talking to the real 135M.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::json;

use crate::support::hub::{Hub, Weights};
use crate::support::*;

const MODELS: &str = "../home/.cache/skilldeck/models";

fn project_with(model: &str) -> Project {
    let project = Project::new();
    let level =
        "description: Use to set the volume.\nparameters: {level: {type: str, enum: [loud, quiet], required: true}}";
    project.python("volume", level, "def run(level): return level");
    project.write("config.toml", format!("{model}\n[router]\nembedder = 'none'\n"));
    project
}

fn tiny() -> (Project, Hub) {
    (project_with("[model]\nembedded = 'tiny/llama'\nmax_tokens = 24"), Hub::start())
}

fn online(project: &Project, hub: &Hub, args: &[&str]) -> Command {
    let mut command = project.binary(args);
    command.env_remove("HF_HUB_OFFLINE").env("HF_ENDPOINT", &hub.url);
    command
}

fn terminal(project: &Project, hub: &Hub) -> Terminal {
    let terminal = Terminal::open(project, &[], &[("HF_HUB_OFFLINE", "0"), ("HF_ENDPOINT", &hub.url)]);
    terminal.wait_for("Your choice:");
    terminal
}

fn cached(project: &Project) -> Vec<String> {
    let entries = std::fs::read_dir(project.path(MODELS)).into_iter().flatten();
    entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

#[test]
fn with_no_terminal_it_downloads_once_and_even_noise_fits_the_schema() {
    let (project, hub) = tiny();
    let first = finish(&mut online(&project, &hub, &["ask", "--json", "set the volume loud or quiet"]), "");
    assert_has!(first.stderr, "needs a download, once: tiny/llama", hub.url);
    assert_eq!(first.json()["calls"][0]["status"], "success", "{}", first.stdout);
    assert_eq!(cached(&project), ["tiny--llama.gguf"]);
    assert_eq!(project.ask("set the volume loud or quiet")["answer"], first.json()["answer"]);
}

#[test]
fn a_prompt_that_was_read_before_gives_the_same_reply() {
    let (project, hub) = tiny();
    finish(&mut online(&project, &hub, &["pull"]), "");
    let turns = project.piped(&["--json"], "good night\n/clear\nwho are you?\n/clear\ngood night\n").stdout;
    let answers: Vec<_> =
        turns.lines().map(|line| line.parse::<serde_json::Value>().unwrap()["answer"].clone()).collect();
    assert!(answers[0] == answers[2] && answers[0] != answers[1], "{answers:?}");
    assert_eq!(project.ask("who are you?")["answer"], answers[1]);
    assert_has!(project.piped(&["ask", "-"], &"zebra ".repeat(200_000)).stderr, "too long for the embedded model");
}

#[test]
fn ctrl_c_keeps_what_was_downloaded_and_the_next_run_goes_on_from_there() {
    let (project, hub) = tiny();
    hub.serve(Weights::Stalled);
    let terminal = terminal(&project, &hub);
    terminal.press("\r");
    terminal.wait_for("Downloading tiny/llama");
    terminal.press("\x03");
    terminal.wait_for_prompt();
    assert_eq!(cached(&project), ["tiny--llama.download"]);

    hub.serve(Weights::Whole);
    assert_eq!(finish(&mut online(&project, &hub, &["pull"]), "").code, 0);
    assert_has!(hub.downloads_of_weights()[1], "range: bytes=");
    assert_eq!(cached(&project), ["tiny--llama.gguf"]);
}

#[test]
fn processes_that_start_together_share_one_download() {
    let (project, hub) = tiny();
    let children: Vec<_> = (0..4).map(|_| online(&project, &hub, &["pull"]).spawn().unwrap()).collect();
    assert!(children.into_iter().all(|child| child.wait_with_output().unwrap().status.success()));
    assert_eq!((hub.downloads_of_weights().len(), cached(&project).len()), (1, 1));
}

#[test]
fn a_download_that_cannot_succeed_says_why_and_leaves_no_model() {
    for (model, weights, downloads, told) in [
        ("tiny/llama", Weights::Corrupt, 1, "does not match its checksum"),
        ("tiny/llama", Weights::Huge, 0, "make room"),
        ("other/kind", Weights::Whole, 0, "only SmolLM2 and models built like it"),
    ] {
        let (project, hub) = (project_with(&format!("[model]\nembedded = '{model}'")), Hub::start());
        hub.serve(weights);
        assert_has!(finish(&mut online(&project, &hub, &["ask", "Hi"]), "").stderr, told, "base_url");
        assert_eq!(hub.downloads_of_weights().len(), downloads);
        assert!(!cached(&project).concat().contains(".gguf"));
    }
}

#[test]
fn what_needs_no_model_fetches_none_and_offline_a_turn_says_what_to_do() {
    let (project, hub) = (project_with(""), Hub::start());
    project.write("eval/a.yaml", "- {prompt: set the volume, expect: volume}");
    for args in [&["list"][..], &["check"], &["route", "volume"], &["eval"], &["run", "volume", "level=loud"], &[]] {
        assert_eq!(finish(&mut online(&project, &hub, args), "/run volume level=loud\n/model\n").code, 0, "{args:?}");
    }
    assert_eq!(finish(&mut online(&project, &hub, &["eval", "--model"]), "").code, 2);
    assert_eq!(hub.requests(), [""; 0]);

    let offline = project.piped(&[], "Hi\n/run volume level=loud\n");
    assert_has!(offline.stderr, "small model", "SmolLM2-1.7B-Instruct (3.4 GB)", "HF_HUB_OFFLINE", "api.deepseek.com");
    assert_has!(offline.stdout, "\"data\":\"loud\"");
}

#[test]
fn the_first_run_can_set_up_a_server_instead() {
    let (project, hub) = (project_with("# Mine."), Hub::start());
    let terminal = terminal(&project, &hub);
    for (question, reply) in
        [("Your choice", "4"), ("Address", &project.model.url()), ("Model name", "big"), ("Key", "sk-Secret1")]
    {
        terminal.wait_for(question);
        terminal.press(&format!("{reply}\r"));
    }
    terminal.wait_for_prompt();
    project.model.queue([says("Hello from afar."), says("Again.")]);
    terminal.enter("Hi", "Hello from afar.");
    assert_eq!(project.ask("Hi")["answer"], "Again.");
    assert_has!(project.model.request(1).head, "bearer sk-secret1");

    let config = project.read("config.toml");
    assert!(config.starts_with("# Mine.") && !config.contains("Secret") && !terminal.raw().contains("Secret"));
    assert_eq!(project.path(".env").metadata().unwrap().permissions().mode() & 0o77, 0);
    assert_has!(project.read(".gitignore"), ".env");
    assert_eq!(hub.requests(), [""; 0]);
}

#[test]
fn a_gguf_file_of_ones_own_is_used_and_a_bad_one_is_named() {
    let (project, hub) = tiny();
    let whole = std::fs::read(finish(&mut online(&project, &hub, &["pull"]), "").stdout.trim()).unwrap();
    project.write("config.toml", "[model]\nembedded = '我的 model.gguf'\nmax_tokens = 24\n[router]\nembedder = 'none'");
    for (bytes, told) in
        [(&whole[..], "✓ volume"), (&whole[..whole.len() / 2], "it ends before"), (b"<html>", "not a whole GGUF file")]
    {
        project.write("我的 model.gguf", bytes);
        assert_has!(project.command(&["ask", "set the volume loud or quiet"]).stderr, told);
    }
    for (keys, told) in
        [("embedded = 'smol'", "must be a .gguf file"), ("embedded = 'a/b'\nname = 'c'", "`name` is for a server")]
    {
        project.write("config.toml", format!("[model]\n{keys}"));
        assert_has!(project.command(&["list"]).stderr, told);
    }
}

/// The starter skills and the real model, from the usual cache, which the first run fills.
pub fn project_with_smollm() -> Project {
    let project = Project::with_starters();
    project.write("config.toml", "[model]\nembedded = 'HuggingFaceTB/SmolLM2-135M-Instruct'");
    let cache =
        std::env::var("XDG_CACHE_HOME").unwrap_or_else(|_| format!("{}/.cache", std::env::var("HOME").unwrap()));
    let pulled = finish(project.binary(&["pull"]).env_clear().envs(std::env::vars()).env("XDG_CACHE_HOME", cache), "");
    assert_eq!(pulled.code, 0, "{}", pulled.stderr);
    project
        .write("config.toml", format!("[model]\nembedded = '{}'\n[router]\nembedder = 'none'", pulled.stdout.trim()));
    project
}

#[test]
#[ignore = "downloads SmolLM2-135M"]
fn smollm_calls_a_skill_and_stops_at_ctrl_c() {
    let project = project_with_smollm();
    let terminal = Terminal::chat(&project);
    terminal.press("Recite a very long ballad about dragons\r");
    terminal.wait_for("thinking");
    terminal.press("\x03");
    terminal.wait_for("Cancelled.");
    terminal.wait_for_prompt();
    terminal.enter("what's the current time in Tokyo", "✓ current_time");
}

#[test]
#[ignore = "downloads SmolLM2-135M"]
fn smollm_answers_chinese_with_the_raw_result_and_a_notice() {
    let turn = project_with_smollm().ask("帮我算一下 84 除以 4");
    assert_eq!(turn["calls"][0]["params"], json!({"expression": "84 / 4"}));
    assert_has!(turn["answer"].as_str().unwrap(), "\"result\":21", "配置更好的模型");
}
