//! SKILL.md in its three spellings, as people really write them.

use serde_json::{Value, json};

use crate::support::*;

fn shown(document: impl AsRef<[u8]>) -> (Value, String) {
    let project = Project::new();
    project.write("skills/folder/SKILL.md", document);
    let name = project.names().pop().unwrap_or_else(|| panic!("{}", project.command(&["list"]).stderr));
    let outcome = project.command(&["show", "--json", &name]);
    (outcome.json(), outcome.stderr)
}

fn refusal(document: impl AsRef<[u8]>) -> String {
    let project = Project::new();
    project.write("skills/folder/SKILL.md", document);
    let outcome = project.command(&["list", "--json"]);
    assert_eq!(outcome.json(), json!([]));
    outcome.stderr
}

const FRONT_MATTER: &str = "---
name: fare
description: 查询票价。
version: 1.10
tags: [rail, 出行]
parameters:
  stops: {type: int, required: true, description: How many}
  seat: {type: str, default: '007'}
side_effect: readonly
timeout: 5
---";

const SECTIONS: &str = "# Fares

## Name
fare

## DESCRIPTION
查询票价。

## VERSION
1.10

## TAGS
rail，出行

## PARAMETERS
| 参数名 | type | Required | Default | Description |
|:--|--|--|--|--|
| `stops` | Integer | 是 | - | How many |
| seat | string | no | 007 | |

## SIDE EFFECT
readonly

## Timeout: 5
";

#[test]
fn every_spelling_and_way_of_saving_gives_the_same_skill() {
    let whole_yaml = FRONT_MATTER.trim_matches('-').trim_start();
    let mut documents = vec![
        format!("\n# A title\n\n{FRONT_MATTER}\n"),
        FRONT_MATTER.replace("description: 查", "Description：查").replace("side_effect", "side-effect"),
    ];
    for clean in [FRONT_MATTER, whole_yaml, SECTIONS] {
        documents.extend([clean.to_owned(), format!("\u{feff}{}", clean.replace('\n', "\r\n"))]);
    }
    for document in documents {
        let (skill, notices) = shown(&document);
        let read = ["name", "description", "label", "tags", "side_effect", "timeout", "parameters"]
            .map(|key| skill[key].clone());
        let parameters = json!({
            "type": "object",
            "properties": {"stops": {"type": "integer", "description": "How many"}, "seat": {"type": "string", "default": "007"}},
            "required": ["stops"],
        });
        assert_eq!(
            json!(read),
            json!(["fare", "查询票价。", "1.10", ["rail", "出行"], "readonly", 5.0, parameters]),
            "{document}"
        );
        assert_eq!(notices, "", "{document}");
    }
}

#[test]
fn sections_give_examples_and_an_output_schema() {
    let (skill, _) = shown(
        "## NAME\nx\n## DESCRIPTION\ny\n## RETURN_SCHEMA\n```json\n{\"type\": \"object\"}\n```\n## EXAMPLES\n### One\nInput: {\"a\": 1}\nOutput: {\"b\": 2}\n### Two\n**Input:**\n```json\n{\"a\": 3}\n```\nOutput: {\"b\": ...}\n## HINTS\nKept.",
    );
    assert_eq!(skill["output"], json!({"type": "object"}));
    assert_eq!(
        skill["examples"],
        json!([{"request": "", "input": {"a": 1}, "output": {"b": 2}}, {"request": "", "input": {"a": 3}}])
    );
    assert_eq!(skill["body"], "## HINTS\nKept.");
}

#[test]
fn bad_yaml_in_prose_is_read_leniently_and_loses_no_other_key() {
    let (skill, notices) = shown(
        "---\nname: a\ndescription: Use when: it rains\nargument-hint: [file] [more]\nallowed-tools: [Read]\nparameters:\n  city:\n    description: Such as: Oslo\nside_effect: dangerous\n---\n",
    );
    assert_eq!(skill["description"], "Use when: it rains");
    assert_eq!(skill["side_effect"], "dangerous");
    assert_eq!(skill["other_keys"], json!({"argument-hint": "[file] [more]", "allowed-tools": ["Read"]}));
    assert_eq!(skill["parameters"]["properties"]["city"]["description"], "Such as: Oslo");
    assert_has!(notices, "SKILL.md:3: `description` is not valid YAML", "SKILL.md:4:", "SKILL.md:8:");
}

#[test]
fn a_block_scalar_is_real_yaml() {
    assert_eq!(shown("---\nname: a\ndescription: >-\n  One: two\n  three\n---").0["description"], "One: two three");
}

#[test]
fn what_governs_a_skill_is_understood_or_refuses_it() {
    for (keys, expected) in [
        ("side_effect: redonly", "SKILL.md:4: `side_effect` is \"redonly\""),
        ("side_effect: dangerous\nside_effect: readonly", "SKILL.md:5: `side_effect` is given twice"),
        ("secrets: [A, B", "SKILL.md:4: `secrets` is not valid YAML"),
        ("secrets: [SKILLDECK_TOKEN]", "given to no skill"),
        ("owner: a: b\n  enabled: false", "`owner` is not valid YAML"),
        ("enable: false", "did you mean `enabled`?"),
        ("timeout: -1", "`timeout` must be a number of seconds"),
        (
            "parameters: {a: {type: strng}}",
            "SKILL.md:4: `parameters` is not a valid schema: `properties.a.type` is \"strng\"",
        ),
        ("parameters: {a: {$ref: 'file:///etc/hostname'}}", "`parameters` is not a valid schema"),
        ("script: {comand: x}", "did you mean `command`?"),
        ("script: {command: x}\nhttp: {url: y}", "both say how the skill runs"),
    ] {
        assert_has!(refusal(format!("---\nname: a\ndescription: b\n{keys}\n---\n")), expected);
    }
}

#[test]
fn a_file_that_cannot_load_is_reported_with_its_line_and_cause() {
    assert_has!(refusal("# Just prose\n\nNo header."), "skills/folder/SKILL.md:1: no front matter");
    assert_has!(
        refusal("---\nname: a\ndescripton: b\n---\n"),
        "SKILL.md:3: no `description` (there is a `descripton`)"
    );
    assert_has!(refusal("---\nname: a\ndescription: b\n\n# Title\nProse here.\n"), "no `---` closes the front matter");
    assert_has!(refusal(b"---\nname: a\ndescription: \xcc\xec\xc6\xf8\n---\n"), "not UTF-8");
    assert_has!(refusal("x".repeat(2 << 20)), "over the limit of 1 MB");
}

#[test]
fn a_name_that_cannot_be_an_id_becomes_the_title() {
    for (written, id) in
        [("PDF_Tools-2", "PDF_Tools-2"), ("Deep Research (v2)", "deep-research-v2"), ("天气查询", "folder")]
    {
        let (skill, _) = shown(format!("---\nname: {written}\ndescription: b\n---\n"));
        assert_eq!(skill["name"], id);
        assert_eq!(skill["title"], if id == written { Value::Null } else { written.into() });
    }
}

#[test]
fn a_long_description_loads_whole_and_is_shortened_for_the_model() {
    let project = Project::with_replies([says("ok")]);
    project.write("skills/fits/SKILL.md", format!("name: fits\ndescription: {}", "字".repeat(1024)));
    project.write("skills/long/SKILL.md", format!("name: long\ndescription: {}", "字".repeat(1500)));
    let warnings = project.command(&["list"]).stderr;
    assert!(warnings.contains("long/SKILL.md:2: `description` has 1500 characters") && !warnings.contains("fits"));
    project.ask("hi");
    let sent = project.model.request(0).body["tools"][2]["function"]["description"].clone();
    assert_eq!(sent.as_str().unwrap().chars().count(), 1024);
}

#[test]
#[ignore = "needs SKILLDECK_TEST_DATA"]
fn shared_third_party_skills_load_as_expected_or_are_reported() {
    let corpus = shared_data("skills");
    let expected = std::fs::read_to_string(corpus.join("expected.jsonl")).unwrap();
    assert!(expected.lines().count() > 100);
    for line in expected.lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        let document = std::fs::read(corpus.join(case["path"].as_str().unwrap())).unwrap();
        if case["description"].is_null() {
            assert_has!(refusal(document), "SKILL.md:1: no front matter");
            continue;
        }
        let (skill, _) = shown(document);
        assert_eq!(skill["description"], case["description"], "{}", case["path"]);
        assert!(skill["name"] == case["name"] || skill["title"] == case["name"], "{}", case["path"]);
        assert_eq!(skill["kind"], "instructions");
    }
}

#[test]
#[ignore = "needs SKILLDECK_TEST_DATA"]
fn shared_dialect_samples_run() {
    let project = Project::new();
    project.configure(&format!("[skills]\ndirs = [{:?}]", shared_data("dialects")));
    assert_eq!(
        project.run("loan_payment", json!({"amount": 1200}))["data"],
        json!({"payment": 103.28, "currency": "CNY"})
    );
    assert_eq!(
        project.run("shipping_fee", json!({"weight_kg": 1, "express": true}))["data"],
        json!([{"by": "air", "fee": 20}])
    );
    assert_eq!(project.command(&["check"]).code, 0);
}
