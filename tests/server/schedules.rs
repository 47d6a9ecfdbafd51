//! Schedules.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::{wait_for_start, with_skills};
use crate::support::*;

const EVERY_SECOND: &str = "* * * * * *";

fn schedule(project: &Project, name: &str) -> Value {
    project
        .command(&["schedule", "list", "--json"])
        .json()
        .as_array()
        .unwrap()
        .iter()
        .find(|it| it["name"] == name)
        .unwrap()
        .clone()
}

#[test]
fn a_schedule_acts_as_its_creator_for_as_long_as_that_may() {
    let project = with_skills();
    project.plain("flow", "workflow: [{skill: log}]");
    let served = project.serve();
    let (bot, new) =
        (served.key("bot", json!({})), json!({"skill": "flow", "cron": EVERY_SECOND, "zone": "Asia/Shanghai"}));
    assert_eq!(bot.post("/api/schedules", new.clone()).status, 404);
    for skill in ["flow", "log"] {
        project.command(&["allow", skill, "bot"]);
    }
    bot.post("/api/schedules", new).expect(201);
    eventually("two runs", || project.read("workspace/log").lines().count() >= 2);
    assert!(served.key("other", json!({})).column("/api/schedules", "").is_empty());
    assert_has!(served.admin.send("DELETE", "/api/skills/flow", "").fault(), "schedules: `flow`");

    project.command(&["key", "revoke", "bot"]);
    eventually("a refusal", || {
        served.admin.get("/api/executions?caller=key:bot&status=error").text.contains("has been revoked")
    });
    assert_eq!(
        served.admin.send("PATCH", "/api/schedules/flow", json!({"paused": true})).expect(200)["next_run"],
        Value::Null
    );
}

#[test]
fn missed_runs_are_shown_and_caught_up_only_if_asked() {
    let project = with_skills();
    let three_years_ago = Timestamp::now().to_zoned_datetime(jiff::tz::TimeZone::UTC).year() - 2;
    for (name, flags) in [("left", &[][..]), ("caught", &["--catch-up"])] {
        let line = format!("line={name}");
        let add = [&["schedule", "add", "log", &line, "--cron", "0 0 1 1 *", "--zone", "UTC", "--name", name], flags]
            .concat();
        assert_eq!(project.command(&add).code, 0);
    }
    let first: Timestamp = format!("{three_years_ago}-01-01T00:00Z").parse().unwrap();
    project.database().execute("UPDATE schedules SET next_run = ?1", [first.as_microsecond()]).unwrap();
    assert_eq!(schedule(&project, "left")["missed"], 3, "they show with no server running");

    let served = project.serve();
    let is_advanced = |name| {
        project
            .database()
            .query_row("SELECT next_run FROM schedules WHERE name = ?1", [name], |row| row.get::<_, i64>(0))
            .unwrap()
            > Timestamp::now().as_microsecond()
    };
    eventually("the server has looked", || {
        ["left", "caught"].into_iter().all(is_advanced) && project.read("workspace/log") == "caught\n"
    });
    assert_eq!(
        (schedule(&project, "left")["missed"].take(), served.admin.column("/api/executions", "/input/line")),
        (json!(3), vec![json!("caught")])
    );
    assert_eq!(project.command(&["schedule", "run", "left"]).code, 0);
    assert_eq!(
        (schedule(&project, "left")["missed"].take(), &*project.read("workspace/log")),
        (json!(0), "caught\nleft\n")
    );
}

#[test]
fn runs_do_not_overlap_nor_double_with_two_servers() {
    let project = with_skills();
    let servers = [project.serve(), project.serve()];
    for skill in ["hold", "ping"] {
        servers[0].admin.post("/api/schedules", json!({"skill": skill, "cron": EVERY_SECOND})).expect(201);
    }
    wait_for_start(&project, "go");
    eventually("runs are passed over", || schedule(&project, "hold")["missed"].as_u64() >= Some(2));
    assert_eq!(servers[1].admin.column("/api/executions?skill=hold", "/status"), ["running"]);
    let mut seconds: Vec<Value> = servers[1].admin.column("/api/executions?skill=ping", "/request_id");
    let runs = seconds.len();
    seconds.dedup();
    assert!(runs >= 2 && seconds.len() == runs, "{seconds:?}");
}

#[test]
fn a_schedule_that_could_never_work_is_refused() {
    let project = with_skills();
    let add = |words: &[&str]| project.command(&[&["schedule", "add"], words].concat()).stderr;
    assert_has!(add(&["ping", "--cron", "at nine"]), "not a cron pattern");
    assert_has!(add(&["ping", "--cron", "0 0 30 2 *"]), "never comes");
    assert_has!(add(&["ping", "--cron", "0 9 * * *", "--zone", "Beijing"]), "Asia/Shanghai");
    assert_has!(add(&["add", "a=1", "--cron", "0 9 * * *"]), "`b` is required");
    add(&["ping", "--cron", "0 9 * * *", "--zone", "Asia/Shanghai"]);
    let next: Timestamp = schedule(&project, "ping")["next_run"].as_str().unwrap().parse().unwrap();
    assert!(
        next.to_string().ends_with("T01:00:00Z")
            && next.duration_since(Timestamp::now()) <= SignedDuration::from_hours(24)
    );
}
