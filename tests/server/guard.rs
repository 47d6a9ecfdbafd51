//! What holds for every request: the token, Host and Origin, limits, and the form of an error.

use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use super::with_skills;
use crate::support::*;

#[test]
fn every_operation_but_health_needs_the_token() {
    let project = Project::new();
    let served = project.serve();
    let stranger = served.admin.as_holder_of("wrong");
    let mut operations = 0;
    for (path, item) in stranger.get("/openapi.json").expect(200)["paths"].as_object().unwrap() {
        for method in item.as_object().unwrap().keys() {
            let answer =
                stranger.send(&method.to_uppercase(), &path.replace("{number}", "1").replace(['{', '}'], ""), "{}");
            assert_eq!(answer.status, if path == "/healthz" { 200 } else { 401 }, "{method} {path}");
            operations += 1;
        }
    }
    assert!(operations > 40);
    let refused = stranger.with("Authorization: ").get("/api/skills");
    assert_has!(refused.fault(), "401 unauthorized", "Authorization: Bearer TOKEN", "skilldeck token");
    assert_has!(refused.head, "www-authenticate: bearer");
}

#[test]
fn serve_prints_its_links_and_its_retention_and_the_token_only_once() {
    let project = Project::new();
    let banner = |token: &str| {
        let mut child = project.binary(&["serve", "--listen", "0"]).env("SKILLDECK_TOKEN", token).spawn().unwrap();
        let lines: Vec<String> =
            BufReader::new(child.stdout.take().unwrap()).lines().take(5).map(Result::unwrap).collect();
        child.kill().and_then(|()| child.wait()).map(|_| lines.join("\n")).unwrap()
    };
    let first = banner("");
    let token = project.command(&["token"]).stdout.trim().to_owned();
    assert_has!(first, "http://127.0.0.1:", format!("/docs#token={token}"), "kept for 90 days");
    assert!(token.len() > 40 && !banner("").contains(&token) && !banner("chosen-by-me").contains("chosen-by-me"));
    assert_eq!(project.path(".skilldeck/token").metadata().unwrap().permissions().mode() & 0o077, 0);
}

#[test]
fn another_host_or_origin_is_refused_unless_it_is_listed() {
    let project = Project::new();
    project.configure("[server]\nhosts = ['Skills.example']\norigins = ['https://app.example/']");
    let served = project.serve();
    let own = format!("Origin: http://{}", served.admin.address);
    for (header, status) in [
        ("Host: localhost:1", 200),
        ("Host: [::1]:8600", 200),
        ("Host: skills.example", 200),
        ("Host: evil.example", 403),
        ("Host: 127.0.0.1.evil.example", 403),
        (&own, 200),
        ("Origin: https://app.example", 200),
        ("Origin: http://localhost:1", 403),
        ("Origin: null", 403),
    ] {
        assert_eq!(served.admin.with(header).get("/api/skills").status, status, "{header}");
    }
    let preflight =
        served.admin.as_holder_of("").with("Origin: https://app.example").send("OPTIONS", "/api/execute", "");
    assert_has!(preflight.head, " 204 ", "access-control-allow-origin: https://app.example");
}

#[test]
fn every_error_is_json_with_a_code_and_the_field() {
    let project = with_skills();
    let served = project.serve();
    let admin = &served.admin;
    let nested = |depth| {
        format!(r#"{{"skill_id": "ping", "params": {{"a": "]]", "b": {}{}}}}}"#, "[".repeat(depth), "]".repeat(depth))
    };
    for (answer, expected) in [
        (admin.post("/api/execute", json!({})), "400 invalid_request skill_id: `skill_id` is required"),
        (admin.call("ping", json!({"mode": "dry"})), "400 invalid_request mode:"),
        (admin.call("ping", json!({"parms": {}})), "400 invalid_request parms:"),
        (admin.call("ping", json!({"params": "{}"})), "400 invalid_request params:"),
        (admin.send("POST", "/api/execute", "{oops"), "400 invalid_request -: the body is not JSON"),
        (admin.send("POST", "/api/execute", nested(63)), "400 invalid_request -: the body is nested more than 64 deep"),
        (admin.with("Content-Length: 9000000").send("POST", "/api/execute", ""), "413 too_large"),
        (
            admin.with("Content-Type: application/xml").send("POST", "/api/execute", "<a/>"),
            "415 unsupported_media_type",
        ),
        (admin.get("/api/executions?limit=many"), "400 invalid_request limit:"),
        (admin.get("/api/executions?stauts=error"), "400 invalid_request stauts:"),
        (admin.get("/api/skills/ping/versions/x"), "400 invalid_request number:"),
        (admin.get("/api/nothing"), "404 not_found"),
        (admin.get("/api/execute"), "405 method_not_allowed"),
    ] {
        assert!(answer.fault().starts_with(expected) && answer.json["status"] == "error", "{}", answer.fault());
    }
    assert_has!(admin.get("/api/execute").head, "allow: post");
    assert_eq!(
        admin.with("Content-Type: application/x-www-form-urlencoded").send("POST", "/api/execute", nested(62)).status,
        200
    );
}

#[test]
fn no_skills_text_is_in_the_spec_or_its_page_and_every_reference_resolves() {
    let project = Project::new();
    project.skill("nasty", "description: Use </script><script>alert('nasty')</script>");
    let served = project.serve();
    let [page, spec] = ["/docs", "/openapi.json"].map(|path| served.admin.as_holder_of("").get(path));
    assert!(page.text.contains("SwaggerUIBundle({") && !page.text.contains("nasty") && !spec.text.contains("nasty"));
    let references: Vec<&str> =
        spec.text.split("\"$ref\":\"#").skip(1).map(|rest| rest.split('"').next().unwrap()).collect();
    assert!(
        references.len() > 100
            && references.iter().all(|target| spec.json.pointer(target).is_some_and(Value::is_object))
    );
}
