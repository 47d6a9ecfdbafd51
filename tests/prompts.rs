//! Prompt skills.

use serde_json::json;

use crate::support::*;

const TEXT: &str = "parameters: {text: {type: string, required: true}}";

#[test]
fn a_skill_has_its_own_model_and_settings_and_its_cost_is_recorded() {
    let (project, cheap) = (Project::new(), ScriptedServer::answering(|_| says(" Bonjour ")));
    project.configure(&format!(
        "[models.cheap]\nbase_url = '{}'\nname = 'small'\nprices = {{input = 1000, output = 10000}}",
        cheap.url()
    ));
    let header = format!(
        "description: Translates.\n{TEXT}\nprompt: {{model: cheap, system: Be brief, temperature: 0.2, max_tokens: 50}}"
    );
    project.write("skills/french/SKILL.md", format!("---\n{header}\n---\nSay ${{text}} in French: {{{{ text }}}}\n"));
    let reply = project.run("french", json!({"text": "{{ 1 + 1 }} ${text}"}));
    let usage = json!({"input_tokens": 100, "output_tokens": 10, "cost": 0.2});
    assert_eq!(reply["data"], json!({"text": "Bonjour", "usage": usage}));
    let record = project.record(&reply);
    assert_eq!((&record["model"], &record["usage"]), (&json!("small"), &usage));

    let request = cheap.request(0);
    assert_eq!(request.texts("user"), ["Say {{ 1 + 1 }} ${text} in French: {{ 1 + 1 }} ${text}"]);
    assert_eq!(request.texts("system"), ["Be brief"]);
    assert_eq!((&request.body["temperature"], &request.body["max_tokens"]), (&json!(0.2), &json!(50)));
    assert!(project.model.received().is_empty());
}

#[test]
fn a_declared_output_is_decoded_checked_and_asked_for_once_more() {
    let project = Project::new();
    project.plain(
        "mood",
        &format!("{TEXT}\noutput: {{mood: {{enum: [good, bad], required: true}}}}\nprompt: 'Rate {{{{ text }}}}'"),
    );
    project.model.queue([says(r#"{"mood": "fine"}"#), says("```json\n{\"mood\": \"good\"}\n```")]);
    let reply = project.run("mood", json!({"text": "x"}));
    assert_eq!(reply["data"], json!({"mood": "good"}));
    assert_eq!(project.record(&reply)["usage"]["input_tokens"], 200);
    assert_eq!(project.model.request(0).body["response_format"]["type"], "json_schema");
    assert_has!(project.model.request(1).texts("user")[1], "mood");

    project.model.queue([status(400, "response_format is not supported"), says("good"), says("very good")]);
    assert_has!(project.failure("mood", json!({"text": "x"})), "invalid_output", "`mood`", "not JSON");
    assert!(project.model.request(3).body.get("response_format").is_none());
}

#[test]
fn one_provider_has_one_limit_whatever_the_alias() {
    let project = Project::new();
    project
        .configure(&format!("concurrency = 2\n[models.other]\nbase_url = '{}'\nname = 'other'", project.model.url()));
    project.model.answer_with(|_| says("ok").once_open(2));
    project.plain("b", "prompt: {template: hello, model: other}");
    project.plain("each", "workflow: [{skill: b, for_each: '{{ range(8) }}', concurrency: 8}]");
    assert_eq!(project.data("each", json!({})).as_array().unwrap().len(), 8);
    assert_eq!(project.model.most_at_once(), 2);
}

#[test]
fn only_the_parameter_named_by_fit_is_cut_to_the_context() {
    let project = Project::new();
    project.configure("context_tokens = 2000");
    project.plain("sum", &format!("{TEXT}\nprompt: {{template: 'A {{{{ text }}}} Z', fit: text}}"));
    project.model.queue([says("short")]);
    assert_eq!(project.data("sum", json!({"text": "字".repeat(9000)}))["input_cut"], true);
    let sent = project.model.request(0).texts("user").concat();
    assert!(sent.starts_with("A 字") && sent.ends_with("字 Z") && sent.chars().count() < 1000, "{sent}");
}

#[test]
fn a_missing_model_or_key_makes_it_not_ready_and_a_failure_names_the_skill() {
    let project = Project::new();
    project.configure(
        "retries = 0\n[models.paid]\nbase_url = 'http://127.0.0.1:1/v1'\nname = 'm'\napi_key_env = 'PAID_KEY'",
    );
    project.plain("unknown", "prompt: {template: hi, model: payd}");
    project.plain("keyless", "prompt: {template: hi, model: paid}");
    project.plain("nosy", "secrets: [PATH]\nprompt: {template: '{{ secrets.PATH }}'}");
    project.plain("failing", "prompt: {template: hi}");
    assert_has!(project.failure("unknown", json!({})), "not_ready", "payd");
    assert_has!(project.failure("keyless", json!({})), "not_ready", "PAID_KEY");
    assert_has!(project.failure("nosy", json!({})), "template_error", "`secrets` is undefined");
    project.model.queue([status(500, "overloaded")]);
    assert_has!(project.failure("failing", json!({})), "model_error", "`failing`", "overloaded");
}

#[test]
fn waiting_for_the_provider_is_outside_the_timeout() {
    let project = Project::new();
    project.configure("concurrency = 1");
    project.model.queue([raw("").then_stall()]);
    project.model.answer_with(|_| says("ok"));
    project.plain("slow", "timeout: 3\nprompt: {template: hello}");
    project.plain("each", "workflow: [{skill: slow, for_each: [1, 2], on_error: continue}]");
    let texts =
        project.data("each", json!({})).as_array().unwrap().iter().filter(|result| result["text"] == "ok").count();
    assert_eq!(texts, 1, "the call that waited behind the one that timed out still has its own time");
}
