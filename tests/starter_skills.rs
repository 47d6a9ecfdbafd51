//! The skills that `init` writes.

use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::support::*;

/// The data of each call, or the message of its error.
fn results(project: &Project, skill: &str, calls: impl IntoIterator<Item = Value>) -> Vec<Value> {
    let lines: Vec<String> = calls.into_iter().map(|params| format!("{skill} {params}")).collect();
    let replies = project.run_all(&lines.iter().map(String::as_str).collect::<Vec<_>>());
    assert_eq!(replies.len(), lines.len());
    replies.iter().map(|reply| reply.get("data").unwrap_or(&reply["error"]["message"]).clone()).collect()
}

#[test]
fn they_pass_check() {
    let outcome = Project::with_starters().command(&["check"]);
    assert_eq!(outcome.code, 0);
    assert!(outcome.stdout.lines().all(|line| line.contains("is not set; add it to .env")), "{}", outcome.stdout);
}

#[test]
fn the_time_is_found_by_any_usual_name_of_a_place() {
    let places = [
        "Tokyo",
        "asia/tokyo",
        "东京",
        "Japan",
        "Asia/Beijing",
        "北京时间",
        "São Paulo",
        "Mumbai, India",
        "UTC-3:30",
        "Tokio",
        "USA",
        "Paris, TX",
        "Austin, TX",
    ];
    let found = results(&Project::with_starters(), "current_time", places.map(|place| json!({ "place": place })));
    let offsets: Vec<&str> = found[..9].iter().map(|time| time["utc_offset"].as_str().unwrap()).collect();
    assert_eq!(offsets, ["+09:00", "+09:00", "+09:00", "+09:00", "+08:00", "+08:00", "-03:00", "+05:30", "-03:30"]);
    let told: jiff::Timestamp =
        format!("{}T{}+09:00", found[0]["date"].as_str().unwrap(), found[0]["time"].as_str().unwrap()).parse().unwrap();
    assert!(jiff::Timestamp::now().duration_since(told).as_mins().abs() < 10);
    assert_has!(found[9], "did you mean Asia/Tokyo?");
    assert_has!(found[10], "several time zones");
    assert_has!(found[11], "no time zone is known");
    assert_eq!(found[12]["zone"], "America/Chicago");
}

#[test]
fn the_calculator_is_exact_and_runs_no_code() {
    let sums = [
        ("0.1 + 0.2", json!(0.3)),
        ("（1,200＋３）×2", json!(2406)),
        ("15% of 80", json!(12)),
        ("17 % 5", json!(2)),
        ("2^10 - 3²", json!(1015)),
        ("-2**2", json!(-4)),
        ("max(1, 200)", json!(200)),
        ("2(3+4) + 3万 + sin(pi) + log10(10)", json!(30015)),
        ("123456789012345.67 + 0.01", json!("123456789012345.68")),
        ("round(2.675, 2)", json!(2.68)),
        ("sqrt(16) + 3!", json!(10)),
        ("2**100", json!("1267650600228229401496703205376")),
    ];
    let faults = [
        ("1/0", "division by zero"),
        ("max(1,500, 2,000)", "arguments or thousands"),
        ("9**9**9", "too large"),
        ("__import__('os')", "not arithmetic"),
        ("80 + 15%", "what the percentage is of"),
    ];
    let project = Project::with_starters();
    let calculate = |expressions: Vec<&str>| {
        results(&project, "calculator", expressions.into_iter().map(|text| json!({ "expression": text })))
    };
    for ((expression, expected), found) in sums.iter().zip(calculate(sums.iter().map(|sum| sum.0).collect())) {
        assert_eq!(found["result"], *expected, "{expression}: {found}");
    }
    for ((_, expected), found) in faults.iter().zip(calculate(faults.iter().map(|fault| fault.0).collect())) {
        assert_has!(found, expected);
    }
}

#[test]
fn units_convert_within_their_kind() {
    let cases = [
        (10, "Miles", "km"),
        (212, "°F", "degrees Celsius"),
        (3, "斤", "g"),
        (1, "MB", "Mb"),
        (60, "miles per hour", "km/h"),
        (1, "kg", "m"),
    ];
    let found = results(
        &Project::with_starters(),
        "convert_units",
        cases.map(|(value, from, to)| json!({"value": value, "from_unit": from, "to_unit": to})),
    );
    assert_eq!(
        found[..5].iter().map(|result| result["value"].as_f64().unwrap()).collect::<Vec<_>>(),
        [16.09344, 100.0, 1500.0, 8.0, 96.56064]
    );
    assert_has!(found[5], "kg measures weight and m measures length");
}

#[test]
fn a_note_is_appended_and_a_long_file_is_read_in_pages() {
    let project = Project::with_starters();
    project.write("workspace/notes.md", "Kept");
    project.run("save_note", json!({"text": "买牛奶"}));
    let notes = project.run("read_file", json!({"path": "notes.md"}))["data"]["text"].as_str().unwrap().to_owned();
    assert!(notes.starts_with("Kept\n- 2") && notes.ends_with(" 买牛奶\n"), "{notes}");

    project.write("workspace/long.txt", "字".repeat(6000));
    let first = project.run("read_file", json!({"path": "long.txt"}))["data"].clone();
    let second = project.run("read_file", json!({"path": "long.txt", "offset": first["next_offset"]}))["data"].clone();
    assert_eq!(format!("{}{}", first["text"].as_str().unwrap(), second["text"].as_str().unwrap()), "字".repeat(6000));
}

#[test]
fn files_stay_inside_the_workspace_with_links_resolved() {
    let project = Project::with_starters();
    project.write("private.txt", "private");
    project.write("workspace-2/other.txt", "private");
    symlink(project.path("private.txt"), project.path("workspace/link.txt")).unwrap();
    symlink(project.path(""), project.path("workspace/up")).unwrap();
    let absolute = project.path("private.txt");
    let paths = [
        "../private.txt",
        "link.txt",
        "up/private.txt",
        "up/new.txt",
        "../workspace-2/other.txt",
        absolute.to_str().unwrap(),
    ];
    for (skill, key) in [("read_file", "path"), ("query_sqlite", "database"), ("save_note", "file")] {
        for result in results(&project, skill, paths.map(|path| json!({key: path, "text": "x"}))) {
            assert_has!(result, "is outside workspace/");
        }
    }
    assert_eq!(project.read("private.txt"), "private");
}

#[test]
fn a_query_reads_and_can_do_nothing_else() {
    let project = Project::with_starters();
    let database = rusqlite::Connection::open(project.path("workspace/shop?.db")).unwrap();
    database.execute_batch("CREATE TABLE t (n); INSERT INTO t VALUES (1), (2)").unwrap();
    let queries = [
        "SELECT COUNT(*), a.n, b.n FROM t a, t b WHERE a.n < b.n",
        "",
        "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c) SELECT n FROM c",
        "SELECT value FROM json_each('[7]')",
        "DELETE FROM t",
        "ATTACH '../.skilldeck/skilldeck.db' AS s",
        "VACUUM INTO '../copy.db'",
    ];
    let found = results(&project, "query_sqlite", queries.map(|sql| json!({"database": "shop?.db", "sql": sql})));
    assert_eq!(found[0]["rows"], json!([{"COUNT(*)": 1, "n": 1, "n:2": 2}]));
    assert_eq!(found[1]["tables"], json!({"t": "CREATE TABLE t (n)"}));
    assert_eq!(found[2]["more_rows"], true);
    assert_eq!(found[3]["rows"], json!([{"value": 7}]));
    found[4..].iter().for_each(|refusal| assert_has!(refusal, "only a query that reads is allowed"));
    assert!(!project.path("copy.db").exists());
}
