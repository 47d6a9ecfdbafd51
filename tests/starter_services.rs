//! The starter skills that talk to a service, each against a server on loopback.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use serde_json::json;

use crate::support::*;

fn article(subject: &str) -> Reply {
    let text = format!("<p>The council met on Monday, and after a long debate it agreed to repair the {subject}.</p>");
    typed(
        "text/html; charset=utf-8",
        format!("<title>News</title><nav>Home</nav><article>{}</article>", text.repeat(5)),
    )
}

#[test]
fn the_digest_fetches_summarises_and_sends_and_its_tree_shows_in_log() {
    let project = Project::with_starters();
    let site = ScriptedServer::answering(|request| match request.line.trim_start_matches("GET /") {
        "gone" => status(404, "no such page"),
        subject => article(subject),
    });
    let hook = ScriptedServer::answering(|_| status(200, "ok"));
    project.model.answer_with(|request| {
        says(if request.text.contains("bridge") { "桥要修了。" } else { "The pier is next." })
    });
    project.write(".env", format!("WEBHOOK_URL={}/hook", hook.origin()));
    let urls = ["bridge", "gone", "pier"].map(|page| format!("{}/{page}", site.origin()));
    assert_has!(project.failure("digest", json!({ "urls": urls })), "http.allow_private");

    let allowed = project
        .read("skills/fetch_page/SKILL.md")
        .replace("# allow_private: [wiki.internal]", "allow_private: [127.0.0.1]");
    project.write("skills/fetch_page/SKILL.md", allowed);
    let rehearsal = project.command(&["run", "--test", "digest", &json!({ "urls": urls }).to_string()]).json();
    assert_eq!((&rehearsal["mock"], hook.received().len()), (&json!(true), 0));
    assert_has!(project.failure("digest", json!({"urls": [urls[1]]})), "no page had any text", "404");

    let reply = project.run("digest", json!({"urls": urls, "title": "Monday"}));
    let [bridge, gone, pier] = &urls;
    let unread = format!("Not read: `fetch_page`: 127.0.0.1:{} answered 404 Not Found: no such page", site.port);
    let text = format!("Monday\n\n{bridge}\n桥要修了。\n\n{gone}\n{unread}\n\n{pier}\nThe pier is next.");
    assert_eq!(reply["data"], json!({"text": text, "unread": 1}));
    assert_eq!(hook.received().iter().map(|request| &request.body).collect::<Vec<_>>(), [&json!({ "text": text })]);
    let log = project.command(&["log", "-n", "1"]).stdout;
    assert_has!(
        log,
        "digest@1",
        "├─ pages[1]: fetch_page",
        "├─ summaries[2]: summarise_text",
        "└─ send: send_notification"
    );
}

#[test]
fn a_notification_takes_the_form_of_its_service_and_hears_a_refusal() {
    let (project, hook) = (Project::with_starters(), ScriptedServer::answering(|_| as_json(json!({"errcode": 0}))));
    let text = "say \"hi\"\n你好";
    for (path, body) in [
        ("/open-apis/bot/v2/hook/abc", json!({"msg_type": "text", "content": {"text": text}})),
        ("/robot/send?access_token=abc", json!({"msgtype": "text", "text": {"content": text}})),
        ("/api/webhooks/1/abc", json!({ "content": text })),
    ] {
        project.write(".env", format!("WEBHOOK_URL={}{path}", hook.origin()));
        assert_eq!(project.data("send_notification", json!({ "text": text })), json!({"sent": true}));
        let request = hook.received().pop().unwrap();
        assert_eq!((request.line, request.body), (format!("POST {path}"), body));
    }
    hook.queue([as_json(json!({"errcode": 310000, "errmsg": "keywords not in content"}))]);
    assert_has!(project.failure("send_notification", json!({ "text": text })), "keywords not in content");
}

#[test]
fn an_email_reaches_its_recipients_and_no_others() {
    let (project, listener) = (Project::with_starters(), TcpListener::bind("127.0.0.1:0").unwrap());
    project.write(".env", format!("SMTP_SERVER={}\nSMTP_FROM=me@example.com", listener.local_addr().unwrap()));
    let server = std::thread::spawn(move || {
        let mut stream = listener.accept().unwrap().0;
        let (mut heard, mut in_message) = (String::new(), false);
        stream.write_all(b"220 ready\r\n").unwrap();
        for line in BufReader::new(stream.try_clone().unwrap()).lines().map(Result::unwrap) {
            heard += &format!("{line}\n");
            let reply = match &*line.to_lowercase() {
                "data" => "354 go on",
                "quit" => "221 bye",
                line if in_message && line != "." => continue,
                _ => "250 ok",
            };
            in_message = reply.starts_with("354");
            write!(stream, "{reply}\r\n").unwrap();
        }
        heard
    });
    let mail = |to: &str| json!({"to": to, "subject": "请假\r\nBcc: c@example.com", "body": "Back on Monday."});
    assert_has!(project.failure("send_email", mail("a@example.com\nBcc: c@example.com")), "line break");
    let sent = project.data("send_email", mail("a@example.com，b@example.com"));
    assert_eq!(sent, json!({"sent_to": ["a@example.com", "b@example.com"]}));
    let heard = server.join().unwrap();
    assert_has!(heard, "Subject: =?utf-8?", "\nBack on Monday.\n");
    assert_eq!((heard.to_lowercase().matches("rcpt to").count(), heard.contains("\nBcc")), (2, false));
}

#[test]
fn the_weather_is_that_of_the_place_meant() {
    let project = Project::with_starters();
    let paris = |admin1, country, latitude| json!({"name": "Paris", "admin1": admin1, "country": country, "latitude": latitude, "longitude": 2});
    let meteo = ScriptedServer::answering(move |request| match &request.line {
        line if line.contains("name=Paris") => {
            as_json(json!({"results": [paris("Île-de-France", "France", 48), paris("Texas", "United States", 33)]}))
        }
        line if line.contains("/v1/search") => as_json(json!({})),
        _ => as_json(json!({
            "current": {"weather_code": 61, "temperature_2m": 12.5, "relative_humidity_2m": 80, "wind_speed_10m": 9},
            "daily": {"time": ["2030-01-01"], "weather_code": [0], "temperature_2m_min": [3], "temperature_2m_max": [14], "precipitation_probability_max": [5]},
        })),
    });
    project.write(".env", format!("OPEN_METEO_URL={0}\nOPEN_METEO_GEOCODING_URL={0}", meteo.origin()));
    let found = project.data("weather", json!({"place": "Paris, Texas", "days": 1}));
    assert_eq!(
        [&found["place"], &found["now"]["sky"], &found["days"][0]["sky"]],
        ["Paris, Texas, United States", "light rain", "clear"]
    );
    assert_has!(meteo.lines()[1], "/v1/forecast?latitude=33&", "forecast_days=1");
    assert_has!(project.failure("weather", json!({"place": "Atlantis"})), "knows no place called Atlantis");
}

#[test]
fn a_search_needs_an_address_and_returns_the_first_results() {
    let project = Project::with_starters();
    assert_has!(project.failure("web_search", json!({"query": "x"})), "not_ready", "SEARXNG_URL", "search.formats");
    let hit = json!({"title": "T", "url": "https://example.com/", "content": "C", "engine": "e"});
    let searx = ScriptedServer::answering(move |_| as_json(json!({"results": vec![&hit; 30]})));
    project.write(".env", format!("SEARXNG_URL={}/", searx.origin()));
    let expected = json!({"title": "T", "url": "https://example.com/", "content": "C"});
    assert_eq!(project.data("web_search", json!({"query": "a&b"})), json!(vec![expected; 8]));
    assert_eq!(searx.lines(), ["GET /search?q=a%26b&format=json"]);
}

#[test]
#[ignore = "downloads pypdf"]
fn online_a_pdf_is_read_with_the_skills_own_package() {
    let project = Project::with_starters();
    let page = "BT /F1 12 Tf 20 100 Td (Total due: 42 euros) Tj ET";
    let objects = [
        "<< /Type /Catalog /Pages 2 0 R >>".to_owned(),
        "<< /Type /Pages /Kids [3 0 R] /Count 1 >>".to_owned(),
        "<< /Type /Page /Parent 2 0 R /MediaBox [0 0 200 200] /Contents 4 0 R /Resources << /Font << /F1 5 0 R >> >> >>".to_owned(),
        format!("<< /Length {} >>\nstream\n{page}\nendstream", page.len()),
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>".to_owned(),
    ];
    let (mut pdf, mut index) = ("%PDF-1.4\n".to_owned(), "xref\n0 6\n0000000000 65535 f \n".to_owned());
    for (object, number) in objects.iter().zip(1..) {
        index += &format!("{:010} 00000 n \n", pdf.len());
        pdf += &format!("{number} 0 obj\n{object}\nendobj\n");
    }
    project.write(
        "workspace/发票.pdf",
        format!("{pdf}{index}trailer\n<< /Size 6 /Root 1 0 R >>\nstartxref\n{}\n%%EOF\n", pdf.len()),
    );
    project.write("workspace/other.pdf", "plain text");
    // With the user's own settings, which say where packages come from.
    let read = |path: &str| {
        let mut command = project.binary(&["run", "read_pdf", path]);
        finish(
            command
                .envs(std::env::vars())
                .env("XDG_CACHE_HOME", project.path("../cache"))
                .env("XDG_DATA_HOME", project.path("../data")),
            "",
        )
        .json()
    };
    assert_eq!(read("path=发票.pdf")["data"], json!({"path": "发票.pdf", "pages": 1, "text": "Total due: 42 euros"}));
    assert_has!(read("path=other.pdf")["error"], "is not a PDF");
}
