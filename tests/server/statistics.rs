//! Records, statistics, retention and backup.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::with_skills;
use crate::support::*;

/// Has had ten calls of `city`, of which one failed, besides one that was refused and one in test mode.
fn with_calls() -> (Project, Served) {
    let project = with_skills();
    project.python("city", "parameters: {name: {type: string}}", "def run(name): assert name != 'nowhere'");
    let served = project.serve();
    for name in [&["北京"; 6][..], &["Oslo"; 3], &["nowhere"]].concat() {
        served.admin.call("city", json!({"params": {"name": name}, "user": name}));
    }
    served.admin.call("city", json!({"params": {"name": 1}}));
    served.admin.call("city", json!({"params": {"name": "Oslo"}, "mode": "test"}));
    (project, served)
}

#[test]
fn executions_are_filtered_and_paged() {
    let (_project, served) = with_calls();
    let ids = |query: &str| served.admin.column(&format!("/api/executions?{query}"), "/execution_id");
    let counts = [
        "skill=city",
        "status=error",
        "mode=test",
        "user=Oslo&version=1",
        "until=2020-01-01T00:00:00Z",
        "since=2020-01-01T08:00:00%2B08:00",
    ];
    assert_eq!(counts.map(|query| ids(query).len()), [12, 2, 1, 3, 0, 12]);
    let (all, cursor) = (ids(""), served.admin.get("/api/executions?limit=5").json["next_cursor"].take());
    served.admin.data("ping");
    assert_eq!(ids(&format!("cursor={}", cursor.as_str().unwrap())), all[5..], "a new call does not shift the pages");
}

#[test]
fn a_skill_has_its_figures_trend_health_and_commonest_values() {
    let (project, served) = with_calls();
    (0..10).for_each(|_| drop(served.admin.data("ping")));
    let city = served.admin.get("/api/skills/city/stats").expect(200);
    let figures = ["calls", "failures", "refused", "success_rate", "share", "health"].map(|key| &city[key]);
    assert_eq!(json!(figures), json!([10, 1, 1, 0.9, 0.5, {"score": city["health"]["score"], "light": "amber"}]));
    assert!(
        (80..=90).contains(&city["health"]["score"].as_u64().unwrap())
            && city["p50_ms"].as_f64() <= city["p95_ms"].as_f64()
    );
    let calls_in =
        |points: &Value| points.as_array().unwrap().iter().map(|point| point["calls"].as_u64().unwrap()).sum::<u64>();
    assert_eq!(
        (city["trend"].as_array().unwrap().len(), calls_in(&city["trend"]), &city["last"]["status"]),
        (7, 10, &json!("error"))
    );
    assert_eq!(calls_in(&served.admin.get("/api/stats/series?hours=1").expect(200)["points"]), 20);
    assert_eq!(project.command(&["stats", "--json", "--hours", "720"]).json()["calls"], 20);

    let values = served.admin.get("/api/skills/city/stats/values/name").expect(200);
    let counted: Vec<Value> =
        values["values"].as_array().unwrap().iter().map(|it| json!([it["value"], it["calls"]])).collect();
    assert_eq!(json!(counted), json!([["北京", 6], ["Oslo", 3], ["nowhere", 1]]));
    let metrics = served.admin.get("/metrics").text;
    assert_has!(
        metrics,
        "skilldeck_calls_total{skill=\"city\",version=\"1\",outcome=\"success\"} 9\n",
        "_bucket{skill=\"city\",le=\"+Inf\"} 10\n"
    );
}

#[test]
fn tokens_and_cost_are_told_by_agent_skill_and_model() {
    let project = Project::with_replies([calls("poem", json!({})), says("A poem."), says("There."), says("Another.")]);
    project.configure("prices = {input = 1000, output = 0}\n[agents.support]");
    project.plain("poem", "prompt: {template: Write a poem}");
    let served = project.serve();
    served.admin.post("/api/chat", json!({"message": "a poem", "agent": "support", "stream": false})).expect(200);
    served.admin.call("poem", json!({"agent": "say \"hi\""})).expect(200);
    let usage = served.admin.get("/api/stats/usage").expect(200);
    let tokens = |key: &str| {
        usage[key].as_array().unwrap().iter().map(|it| json!([it["name"], it["input_tokens"]])).collect::<HashSet<_>>()
    };
    assert_eq!(tokens("agents"), [json!(["support", 300]), json!(["say \"hi\"", 100])].into());
    assert_eq!(tokens("skills"), [json!([null, 200]), json!(["poem", 200])].into());
    assert!(
        tokens("models") == [json!(["scripted", 400])].into()
            && (usage["total"]["cost"].as_f64().unwrap() - 0.4).abs() < 1e-9
    );
    assert_has!(served.admin.get("/metrics").text, r#"agent="say \"hi\"""#);
}

#[test]
fn retention_deletes_old_records_and_keeps_the_rollups() {
    let (project, served) = with_calls();
    served.admin.send("PUT", "/api/skills/wipe/allow", json!({"keys": ["admin"]})).expect(200);
    served.admin.call("wipe", json!({})).expect(202);
    served.admin.get("/api/stats").expect(200);
    drop(served);
    let age =
        "PRAGMA foreign_keys = OFF; UPDATE executions SET id = '0170' || substr(id, 5) WHERE user_name IS NOT 'Oslo';
               UPDATE jobs SET id = '0170' || substr(id, 5)";
    project.database().execute_batch(age).unwrap();
    let served = project.serve();
    eventually("the old ones go", || {
        served.admin.column("/api/executions", "/status") == ["success", "success", "success", "awaiting_approval"]
    });
    assert_eq!(served.admin.get("/api/skills/city/stats").json["calls"], 10);
}

#[test]
fn a_backup_made_while_serving_is_whole() {
    let (project, served) = with_calls();
    let bot = served.key("bot", json!({}));
    std::thread::scope(|scope| {
        scope.spawn(|| (0..200).for_each(|_| drop(bot.data("ping"))));
        assert_eq!(project.command(&["backup", "copy.db"]).code, 0);
    });
    assert_has!(project.command(&["backup", "copy.db"]).stderr, "exists already");
    drop(served);
    std::fs::remove_dir_all(project.path(".skilldeck")).unwrap();
    project.write(".skilldeck/skilldeck.db", std::fs::read(project.path("copy.db")).unwrap());
    let restored = project.serve();
    assert_eq!(
        (restored.admin.column("/api/executions?skill=city", "").len(), bot.at(&restored).data("ping")),
        (12, json!("pong"))
    );
    assert_eq!(
        project.database().query_row("PRAGMA integrity_check", [], |row| row.get::<_, String>(0)).unwrap(),
        "ok"
    );
}
