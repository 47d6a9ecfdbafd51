//! HTTP skills, against servers on loopback.

use hmac::{KeyInit, Mac, SimpleHmac};
use serde_json::{Value, json};

use crate::support::*;

const VALUE: &str = "parameters: {v: {type: string, required: true}}";

/// A project whose skill `s` has these keys, in which `ORIGIN` stands for a server that answers `{}`.
fn with_skill(keys: &str) -> (Project, ScriptedServer) {
    let (project, server) = (Project::new(), ScriptedServer::answering(|_| as_json(json!({}))));
    project.plain("s", &keys.replace("ORIGIN", &server.origin()));
    (project, server)
}

#[test]
fn a_value_adds_no_segment_key_header_or_field() {
    let (project, server) = with_skill(&format!(
        r#"{VALUE}
http:
  method: POST
  url: ORIGIN/users/{{{{ v }}}}/notes?fixed={{{{ v }}}}
  query: {{q: "{{{{ v }}}}"}}
  headers: {{X-Note: "about {{{{ v }}}}"}}
  body: '{{"text": "<{{{{ v }}}}>", "bare": {{{{ v }}}}}}'"#
    ));
    let value = r#"../a?b#c&admin=1", "admin": "{{ 7 * 7 }}\"#;
    project.data("s", json!({ "v": value }));
    let request = server.received().remove(0);
    let url = url::Url::parse(&request.line.replace("POST ", "http://host")).unwrap();
    assert_eq!(url.path_segments().unwrap().count(), 3);
    assert_eq!(Vec::from_iter(url.query_pairs()), [("fixed".into(), value.into()), ("q".into(), value.into())]);
    assert_eq!(request.body, json!({"text": format!("<{value}>"), "bare": value}));
    assert_has!(request.head, "content-type: application/json");

    assert_has!(project.failure("s", json!({"v": "a\r\nX-Admin: 1"})), "invalid_params", "x-note", "line break");
    assert_has!(project.failure("s", json!({"v": ".."})), "invalid_params", "cannot be `..`");
    assert_has!(project.failure("s", json!({"v": ""})), "`v` cannot be empty");
    assert_eq!(server.received().len(), 1);
}

#[test]
fn parameters_that_the_address_leaves_become_the_query_or_the_body() {
    let parameters = "parameters: {id: {type: int}, tags: {type: list}, note: {type: string}}";
    let (project, server) = with_skill(&format!("{parameters}\nhttp: ORIGIN/o/{{{{ id }}}}"));
    project.plain("post", &format!("{parameters}\nhttp: {{method: post, url: '{}/o/{{{{ id }}}}'}}", server.origin()));
    let params = json!({"id": 7, "tags": ["a", "京"], "undeclared": 1});
    project.data("s", params.clone());
    project.data("post", params);
    assert_eq!(server.lines(), ["GET /o/7?tags=a&tags=%E4%BA%AC", "POST /o/7"]);
    assert_eq!(server.received()[1].body, json!({"tags": ["a", "京"]}));
    let listed = project.command(&["list", "--json"]).json();
    assert_eq!([&listed[0]["side_effect"], &listed[1]["side_effect"]], ["write", "readonly"]);
}

#[test]
fn a_signature_covers_the_body_that_is_sent() {
    let (project, server) = with_skill(&format!(
        r#"{VALUE}
secrets: [KEY]
http:
  url: ORIGIN/hook
  body: {{text: "{{{{ v }}}}"}}
  headers:
    X-Time: "{{{{ now | timestamp }}}}"
    X-Signature: "{{{{ (now | timestamp ~ '.' ~ request.body) | hmac(secrets.KEY) }}}}""#
    ));
    project.write(".env", "KEY=shared-key");
    project.data("s", json!({"v": "你好"}));
    let request = server.received().remove(0);
    let time = request.head.lines().find_map(|line| line.strip_prefix("x-time: ")).unwrap();
    let mac = SimpleHmac::<sha2::Sha256>::new_from_slice(b"shared-key").unwrap();
    let signature = mac.chain_update(format!("{time}.{}", request.text)).finalize().into_bytes();
    assert_has!(request.head, signature.iter().map(|byte| format!("{byte:02x}")).collect::<String>());
    assert!((jiff::Timestamp::now().as_second() - time.parse::<i64>().unwrap()).abs() < 600);
}

#[test]
fn each_kind_of_reply_becomes_a_result() {
    let (project, server) = with_skill("http: ORIGIN/page");
    let gbk = |text: &str| encoding_rs::GBK.encode(text).0.into_owned();
    let article =
        "<p>The bridge will close for repairs, the council said on Monday, and reopen in spring.</p>".repeat(8);
    let page = format!(
        "<title>Bridge</title><script>track()</script><nav><a href=/>Home</a></nav><article>{article}</article><footer>Cookies</footer>"
    );
    server.queue([
        typed("application/problem+json", "\u{feff}{\"n\": 1}"),
        typed("text/plain; charset=GBK", gbk("你好")),
        typed("image/png", [0x89, b'P', 0, 0xff]),
        status(204, ""),
        typed("text/html", gbk("<meta charset=gb2312><title>通知</title><p>明天停水。</p>")),
        typed("text/html", page),
        typed("application/json", "<html>"),
    ]);
    let replies = project.run_all(&["s"; 7]);
    let data: Vec<&Value> = replies.iter().map(|reply| &reply["data"]).collect();
    assert_eq!(
        data[..4],
        [&json!({"n": 1}), &json!("你好"), &json!({"content_type": "image/png", "bytes": 4}), &json!(null)]
    );
    assert_has!(data[4], "通知", "明天停水。");
    assert_has!(data[5], "# Bridge", "reopen in spring.");
    assert!(["track", "Home", "Cookies"].iter().all(|noise| !data[5].to_string().contains(noise)), "{}", data[5]);
    assert_has!(replies[6]["error"], "invalid_output", "says that it is JSON");
}

#[test]
fn every_post_of_an_index_page_is_kept() {
    let (project, server) = with_skill("http: ORIGIN/");
    let post = |name: &str, length| {
        format!("<article><h2>{name}</h2><p>{}</p></article>", "It is a post, and has words. ".repeat(length))
    };
    server.queue([typed(
        "text/html",
        format!("<title>Blog</title><main>{}{}{}</main>", post("First", 30), post("Second", 1), post("Third", 1)),
    )]);
    assert_has!(project.data("s", json!({})), "First", "Second", "Third");
}

#[test]
fn json_of_very_many_values_is_not_parsed() {
    let (project, server) = with_skill("http: {url: ORIGIN/, result: '{{ reply[0] }}'}");
    project.plain("whole", &format!("http: {}", server.origin()));
    server.answer_with(|_| typed("application/json", format!("[{}0]", r#"{"a":"\",["},"#.repeat(300_000))));
    assert_has!(project.failure("s", json!({})), "over the limit of 500000 JSON values");
    assert_eq!(project.run("whole", json!({}))["truncated"], true);
}

#[test]
fn calls_share_a_connection() {
    let (project, server) = with_skill("http: ORIGIN/");
    server.answer_with(|_| as_json(json!(1)).kept_alive());
    assert!(project.run_all(&["s"; 5]).iter().all(|reply| reply["data"] == 1));
    assert_eq!(server.connections(), 1);
}

#[test]
fn a_failure_keeps_the_status_and_the_message_but_not_the_secret() {
    let (project, server) = with_skill("secrets: [KEY]\nretries: 2\nhttp: ORIGIN/?key={{ secrets.KEY }}");
    project.write(".env", "KEY=very-secret");
    server.queue([status(403, r#"{"error": "very-secret has expired"}"#)]);
    let error = project.run("s", json!({}))["error"].take();
    assert_eq!((&error["code"], &error["upstream_status"]), (&json!("upstream_error"), &json!(403)));
    assert_has!(error["message"], "`s`", "403 Forbidden", "[redacted] has expired");
    assert_eq!(server.received().len(), 1, "a 403 would only fail again");
}

#[test]
fn retries_wait_as_told_unless_that_passes_the_deadline() {
    let (project, server) = with_skill("retries: 2\ntimeout: 20\nhttp: ORIGIN/");
    server.queue([status(429, "").header("Retry-After: 1"), status(503, "")]);
    let record = project.record(&project.run("s", json!({})));
    assert_eq!((&record["status"], &record["attempts"]), (&json!("success"), &json!(3)));
    assert!(record["duration_ms"].as_f64().unwrap() >= 1000.0);

    server.queue([status(429, "slow down").header("Retry-After: 3600")]);
    let error = project.run("s", json!({}))["error"].take();
    assert_eq!((&error["upstream_status"], &error["retry_after"]), (&json!(429), &json!(3600.0)));
    assert_eq!(server.received().len(), 4);
}

#[test]
fn secrets_do_not_follow_a_redirect_to_another_server() {
    let keys = "secrets: [KEY]\nhttp:\n  url: ORIGIN/a\n  headers: {X-Key: '{{ secrets.KEY }}', Accept: text/csv}";
    let (project, server) = with_skill(keys);
    let other = ScriptedServer::answering(|_| as_json(json!("there")));
    project.write(".env", "KEY=very-secret");
    server.queue([redirect(302, "/b"), redirect(302, &other.origin())]);
    assert_eq!(project.data("s", json!({})), "there");
    assert_has!(server.received()[1].head, "get /b", "x-key: very-secret");
    let head = other.received().remove(0).head;
    assert!(head.contains("accept: text/csv") && !head.contains("secret"), "{head}");

    project.plain(
        "post",
        &format!("secrets: [KEY]\nhttp: {{url: '{}', body: {{key: '{{{{ secrets.KEY }}}}'}}}}", server.origin()),
    );
    server.queue([redirect(302, &format!("{}/?key=very-secret", other.origin())), redirect(307, &other.origin())]);
    assert_has!(project.failure("s", json!({})), "would take a secret");
    assert_has!(project.failure("post", json!({})), "would take a secret");
    assert_eq!(other.received().len(), 1);

    server.answer_with(|_| redirect(302, "/again"));
    assert_has!(project.failure("s", json!({})), "more than 10 redirects");
}

#[test]
fn a_host_from_an_argument_may_be_private_only_where_the_skill_allows() {
    let (project, server) = with_skill(&format!("{VALUE}\nhttp: {{url: '{{{{ v }}}}'}}"));
    let port = server.port;
    for host in ["127.0.0.1", "localhost", "2130706433", "0x7f.1", "[::ffff:127.0.0.1]", "a.test@127.0.0.1"] {
        assert_has!(
            project.failure("s", json!({"v": format!("http://{host}:{port}/")})),
            "forbidden",
            "http.allow_private"
        );
    }
    assert_eq!(server.connections(), 0);

    let other = ScriptedServer::start();
    project.plain("s", &format!("{VALUE}\nhttp: {{url: '{{{{ v }}}}', allow_private: ['127.0.0.1:{port}']}}"));
    assert_eq!(project.data("s", json!({"v": server.origin()})), json!({}));
    server.queue([redirect(302, &other.origin())]);
    assert_has!(project.failure("s", json!({"v": server.origin()})), "forbidden", other.port);
    assert_eq!(other.connections(), 0);
}

#[test]
fn a_reply_that_is_huge_endless_or_silent_ends_the_call() {
    let (project, server) = with_skill("http: ORIGIN/");
    server.queue([
        typed("application/json", "[").header("Content-Length: 1000000000").then_stall(),
        typed("text/plain", vec![b'x'; 1 << 16]).for_ever(),
        status(500, "no ".repeat(1000)).for_ever(),
        typed("text/html", "<div>".repeat(100_000)),
        typed("text/plain", "half").header("Content-Length: 100"),
    ]);
    assert_has!(project.failure("s", json!({})), "output_too_large", "`s`", "over the limit of 16 MB");
    assert_has!(project.failure("s", json!({})), "output_too_large");
    assert_has!(project.failure("s", json!({})), "upstream_error", "500");
    assert_has!(project.failure("s", json!({})), "past the limit");
    assert_has!(project.failure("s", json!({})), "unreachable", "cut off");
    project.plain("s", &format!("timeout: 0.5\nhttp: {}", server.origin()));
    server.queue([typed("text/plain", "a start").then_stall()]);
    assert_has!(project.failure("s", json!({})), "timeout", "`s`");
}

#[test]
fn test_mode_uses_the_test_address_or_else_a_mock() {
    let post = format!("{VALUE}\nhttp:\n  method: POST\n  url: ORIGIN/live");
    let (project, server) = with_skill(&format!("{post}\n  test_url: ORIGIN/test"));
    let post = post.replace("ORIGIN", &server.origin());
    project.plain("get", &format!("{VALUE}\nhttp: {{url: '{0}/get', test_url: '{0}/unused'}}", server.origin()));
    project.plain("mocked", &format!("{post}\nmock: {{id: 9}}"));
    project.plain("shaped", &format!("{post}\noutput: {{id: {{type: int, required: true, minimum: 5}}}}"));
    project.plain("bare", &post);
    let tried = |skill| project.command(&["run", "--test", skill, "v=x"]).json();
    assert!(["s", "get"].map(tried).iter().all(|reply| reply["status"] == "success" && reply.get("mock").is_none()));
    for (skill, data) in [("mocked", json!({"id": 9})), ("shaped", json!({"id": 5})), ("bare", json!({"v": "x"}))] {
        let reply = tried(skill);
        assert_eq!((&reply["data"], &reply["mock"]), (&data, &json!(true)));
    }
    assert_eq!(server.lines(), ["POST /test", "GET /get?v=x"]);
    assert_has!(project.command(&["run", "--test", "bare"]).stdout, "invalid_params");
}

#[test]
fn an_undefined_name_is_found_by_check_and_by_the_call() {
    let (project, server) =
        with_skill("parameters: {city: {type: string}}\nhttp: ORIGIN/{{ citty }}?k={{ secrets.KEY }}");
    let check = project.command(&["check"]);
    assert_eq!(check.code, 1);
    assert_has!(check.stdout, "`citty`", "did you mean `city`", "add KEY to `secrets`");
    assert_has!(
        project.failure("s", json!({"city": "Oslo"})),
        "template_error",
        "`s`",
        "`http.url`",
        "`citty` is undefined"
    );
    assert_eq!(server.connections(), 0);
}
