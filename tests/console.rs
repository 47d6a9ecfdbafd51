//! The console, at a terminal and through a pipe.

use serde_json::json;

use crate::support::*;

#[test]
fn an_answer_streams_as_markdown_below_its_call() {
    let partial = raw(chunk(json!({"content": "- The **sum** so far"}))).then_stall();
    let project = Project::with_replies([calls("add", json!({"a": 1, "b": 2})), partial, says("Still here.")]);
    let mut terminal = Terminal::chat(&project);
    assert_has!(terminal.screen(), "2 skills", format!("scripted at {}", project.model.url()));
    terminal.press("Sum?\r");
    terminal.wait_for("• The sum so far");
    assert_has!(terminal.screen(), "✓ add {\"a\":1,\"b\":2}", " ms\n  {\"sum\":3}");

    terminal.press("\x03");
    terminal.wait_for("Cancelled.");
    terminal.wait_for_prompt();
    terminal.enter("And?", "Still here.");
    assert_eq!(project.model.request(2).texts("assistant"), ["", "- The **sum** so far"]);
    terminal.press("\x04");
    assert_eq!(terminal.exit_code(), 0);
}

#[test]
fn ctrl_c_kills_a_running_skill_and_the_conversation_goes_on() {
    let project = Project::with_replies([calls_all(&[("slow", json!({})), ("note", json!({}))]), says("Still here.")]);
    project.python(
        "slow",
        "timeout: 600\nscript: {write: [workspace]}",
        "import os, pathlib, time\ndef run():\n  pathlib.Path('pid').write_text(str(os.getpid()))\n  time.sleep(600)",
    );
    project.python("note", "side_effect: write", "def run(): pass");
    let terminal = Terminal::chat(&project);
    terminal.press("Go.\r");
    terminal.wait_for(" slow {}");
    eventually("the skill starts", || !project.read("workspace/pid").is_empty());
    terminal.press("\x03");
    terminal.wait_for("Cancelled.");
    terminal.wait_for_prompt();
    eventually("the skill dies", || !is_running(&project.read("workspace/pid")));
    terminal.enter("And?", "Still here.");
    assert!(project.model.request(1).texts("tool").iter().all(|result| result.contains("cancelled")));
}

#[test]
fn a_write_is_confirmed_with_its_arguments_shown() {
    let arguments = json!({"text": "hi\u{1b}[2J\u{202e}"});
    let project = Project::with_replies(
        (0..4).flat_map(|turn| [calls("note", arguments.clone()), says(&format!("Turn {turn}."))]),
    );
    project.python(
        "note",
        "script: {write: [workspace]} # no side_effect",
        "def run():\n  with open('log', 'a') as log: log.write('x')",
    );
    let terminal = Terminal::chat(&project);
    for (turn, (answer, log)) in [("", ""), ("y", "x"), ("r", "xx")].into_iter().enumerate() {
        terminal.press("Note it.\r");
        eventually("the question", || terminal.screen().trim_end().ends_with("Run it? [y/N/r]"));
        terminal.enter(answer, &format!("Turn {turn}."));
        assert_eq!(project.read("workspace/log"), log);
    }
    assert_has!(terminal.screen(), "note may write", r#""text": "hi\u001b[2J\u202e""#, "the user declined");
    assert_has!(project.read("skills/note/SKILL.md"), "\nside_effect: readonly\n");
    terminal.enter("Note it.", "Turn 3.");
    assert_eq!(project.read("workspace/log"), "xxx");
}

#[test]
fn a_bundled_script_runs_only_after_a_person_agrees() {
    let project = Project::with_replies([
        calls("run_skill_script", json!({"skill": "guide", "path": "scripts/x.py", "args": ["a b"]})),
        says("Ran."),
    ]);
    project.skill("guide", "");
    project.write("skills/guide/scripts/x.py", "import sys\nprint(sys.argv[1:], sys.stdin.read())\nsys.exit(2)");
    let mut terminal = Terminal::open(&project, &["ask", "--yes", "Go."], &[]);
    terminal.wait_for("Run it? [y/N]");
    terminal.press("y\r");
    assert_eq!(terminal.exit_code(), 0);
    assert_eq!(project.model.request(1).texts("tool"), [r#"{"exit_code":2,"stdout":"['a b'] \n","stderr":""}"#]);
}

#[test]
fn edits_reach_an_open_chat() {
    let project = Project::with_replies([says("Seen.")]);
    let terminal = Terminal::chat(&project);
    project.write("skills/ping/run.py", "def run(): return 'second'");
    terminal.wait_for("Reloaded ping, now version 2.");
    project.write("skills/ping/run.py", "def run(:");
    terminal.wait_for("SyntaxError");
    terminal.enter("/run ping", "\"data\": \"second\"");
    project.skill("fresh", "");
    std::fs::remove_dir_all(project.path("skills/add")).unwrap();
    terminal.enter("Hi.", "Seen.");
    assert_eq!(project.model.request(0).tools(), ["fresh", "ping"]);
}

#[test]
fn tab_completes_lines_continue_and_history_is_kept() {
    let project = Project::with_replies([says("First."), says("Second.")]);
    let mut terminal = Terminal::chat(&project);
    terminal.press("/disa\t");
    terminal.wait_for("/disable");
    terminal.press("pi\t");
    terminal.wait_for("/disable ping");
    terminal.enter("", "ping is disabled.");
    terminal.enter("one\\\rtwo\x1b\r三", "First.");
    assert_eq!(project.model.request(0).texts("user"), ["one\ntwo\n三"]);
    terminal.press("\x04");
    terminal.exit_code();
    Terminal::chat(&project).enter("\x1b[A", "Second.");
    assert_eq!(project.model.request(1).texts("user"), ["one\ntwo\n三"]);
}

#[test]
fn control_characters_never_reach_the_terminal_and_no_color_is_honoured() {
    const EVIL: &str = "<\u{1b}]0;pwned\u{7}\u{1b}[41m\u{9b}2J\u{8}\u{202e}>";
    let project =
        Project::with_replies([calls("evil", json!({ "x": EVIL })), says(&format!("{EVIL} `code` end.")), says(EVIL)]);
    let code = "def run(x):\n  print(x)\n  raise ValueError(x)";
    project.python("evil", &format!("description: Use\ntitle: {}", r#""\e]0;pwned\a""#), code);
    let terminal = Terminal::open(&project, &[], &[("NO_COLOR", "1")]);
    terminal.wait_for_prompt();
    terminal.enter("Go.", "end.");
    terminal.enter("/skills evil", "Versions");
    let id = project.command(&["log", "--json"]).json()[0]["execution_id"].as_str().unwrap().to_owned();
    terminal.enter(&format!("/log {id}"), "Printed");
    for output in [terminal.raw(), project.command(&["ask", "Hi."]).stdout, project.command(&["log", "--json"]).stdout]
    {
        assert!(!output.contains(['\u{7}', '\u{9b}', '\u{8}', '\u{202e}']) && !output.contains("\x1b]"), "{output:?}");
        let styles = output.split("\x1b[").skip(1).filter_map(|rest| {
            rest.split_once(char::is_alphabetic).filter(|(codes, _)| rest[codes.len()..].starts_with('m'))
        });
        assert_eq!(styles.map(|(codes, _)| codes).find(|codes| *codes != "0"), None);
    }
}

#[test]
fn reasoning_that_was_shown_is_taken_back() {
    let project = Project::with_replies([says("Hmm, let me\nponder this.\n</think>\nThe answer.")]);
    let terminal = Terminal::chat(&project);
    terminal.enter("Go.", "The answer.");
    assert!(!terminal.screen().contains("Hmm") && terminal.screen().contains("› Go."), "{}", terminal.screen());
}

#[test]
fn piped_only_answers_reach_stdout_and_conversations_resume() {
    let project = Project::with_replies([
        calls("ping", json!({})),
        says("**One.**"),
        says("Two."),
        says("Three."),
        says("Four."),
    ]);
    let outcome = project.piped(&[], "First\r\n\n/clear\n/etc/hosts is what?\n/resume\nThird");
    assert_eq!((outcome.code, &*outcome.stdout), (0, "**One.**\nTwo.\nThree.\n"));
    assert!(outcome.stderr.contains("✓ ping") && !outcome.stderr.contains('\x1b'));
    assert_eq!(project.model.request(2).texts("user"), ["/etc/hosts is what?"]);

    project.command(&["ask", "--continue", "Fourth"]);
    let resumed = project.model.request(4);
    assert_eq!((resumed.texts("user"), resumed.texts("tool")), (vec!["First", "Third", "Fourth"], vec!["pong"]));
    assert_eq!(project.command(&["log", "--conversations", "--json"]).json()[0]["turns"], 3);
}

#[test]
fn the_commands_answer() {
    let project = Project::with_replies([]);
    let outcome = project.piped(&[], "/help\n/skills\n/run add a=1 b=2\n/log\n/model\n/skils\n/exit\n/run ping\n");
    assert_has!(
        outcome.stdout,
        "/resume [ID | list]",
        "ping  script  readonly  active",
        r#""data":{"sum":3}"#,
        "add@1",
        "Model: scripted"
    );
    assert_has!(outcome.stderr, "there is no /skils; did you mean `/skills`?");
    assert!(outcome.code == 1 && !outcome.stdout.contains("pong"));
}
