//! config.toml, .env, and where a key may go.

use serde_json::json;

use crate::support::*;

#[test]
fn a_bad_config_exits_2_with_its_line_and_the_fix() {
    for (more, expected) in [
        ("[agent]\nmax_step = 3", "config.toml:5: unknown key `max_step`; did you mean `max_steps`?"),
        ("[agent]\nmax_steps = 0", "config.toml:5:"),
        ("api_key = 'sk-very-secret'", "put the key in .env"),
        ("api_key_env = 'sk-very-secret'", "must be the name of a variable"),
        ("[models.x]\nbase_url = 'localhost:11434'", "must be an http:// or https:// address"),
        ("[agents.a]\nmodel = 'fast'", "there is no [models.fast]"),
    ] {
        let project = Project::new();
        project.configure(more);
        let outcome = project.command(&["list"]);
        assert_eq!(outcome.code, 2);
        assert_has!(outcome.stderr, expected);
        assert!(!outcome.stderr.contains("very-secret"));
    }
}

#[test]
fn an_option_in_the_wrong_place_is_not_ignored() {
    assert_eq!(Project::new().command(&["--agent", "support", "list"]).code, 2);
}

#[test]
fn a_config_saved_on_windows_works_from_another_folder() {
    let project = Project::new();
    project.write("my 项目/app.toml", "\u{feff}[skills]\r\ndirs = ['tools']\r\n");
    project.write("my 项目/tools/x/SKILL.md", "name: x\ndescription: y");
    assert_eq!(project.command(&["list", "--json", "--config", "my 项目/app.toml"]).json()[0]["name"], "x");
}

#[test]
fn a_key_goes_only_to_the_endpoint_that_names_it() {
    let project = Project::with_replies([says("one")]);
    let other = ScriptedServer::start();
    other.queue([says("two")]);
    project.configure(&format!("[models.other]\nbase_url = '{}'\nname = 'm'\napi_key_env = 'OTHER_KEY'", other.url()));
    project.write(".env", "OTHER_KEY=other-key\r\nOPENAI_API_KEY=openai-key\nOPENAI_ORG_ID=openai-org\n");
    assert_eq!(project.piped(&[], "hi\n/model other\nhi\n").code, 0);
    assert!(!project.model.request(0).head.contains("authorization"));
    assert_has!(other.request(0).head, "authorization: bearer other-key");
    assert!(![project.model.request(0), other.request(0)].iter().any(|request| request.head.contains("openai-")));
}

#[test]
fn a_redirect_is_reported_and_not_followed() {
    let elsewhere = ScriptedServer::start();
    let project =
        Project::with_replies([status(307, "").header(&format!("Location: {}/chat/completions", elsewhere.url()))]);
    assert_has!(project.ask("hi")["error"], "it redirects to");
    assert!(elsewhere.requests().is_empty());
}

#[test]
fn with_no_model_table_the_environment_names_the_model() {
    let project = Project::with_replies([status(200, json!({"data": [{"id": "only-one"}]})), says("hello")]);
    project.write("config.toml", "");
    let mut ask = project.binary(&["ask", "hi"]);
    ask.env("OPENAI_BASE_URL", project.model.url()).env("OPENAI_API_KEY", "from-env\n");
    assert_eq!(finish(&mut ask, "").stdout, "hello\n");
    let request = project.model.request(1);
    assert_has!(request.head, "post /v1/chat/completions", "bearer from-env\r\n");
    assert_eq!(request.body["model"], "only-one");
}

#[test]
fn an_unset_key_stops_only_what_needs_the_model() {
    let project = Project::with_replies([]);
    project.configure("api_key_env = 'MY_KEY'");
    let outcome = project.command(&["ask", "hi"]);
    assert_eq!(outcome.code, 2);
    assert_has!(outcome.stderr, "MY_KEY is not set");
    assert_eq!(project.run_all(&["ping"])[0]["data"], "pong");
}

#[test]
fn outside_a_project_the_user_has_one_with_the_starter_skills() {
    let project = Project::new();
    std::fs::remove_file(project.path("config.toml")).unwrap();
    assert_eq!(project.run("calculator", json!({"expression": "6 * 7"}))["data"]["result"], 42);
    assert_eq!(std::fs::read_dir(project.path("")).unwrap().count(), 0);
}

#[test]
fn a_project_is_found_from_a_folder_inside_it() {
    let project = Project::with_replies([]);
    project.names();
    assert_eq!(
        finish(project.binary(&["run", "ping"]).current_dir(project.path("skills/add")), "").json()["data"],
        "pong"
    );
}
