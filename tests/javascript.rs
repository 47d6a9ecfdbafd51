//! JavaScript skills.

use serde_json::json;

use crate::support::*;

fn javascript(project: &Project, name: &str, keys: &str, code: &str) {
    project.write(&format!("skills/{name}/run.js"), code);
    project.skill(name, keys);
}

#[test]
#[ignore = "needs node"]
fn both_module_systems_run_warm_with_their_siblings() {
    let project = Project::new();
    javascript(
        &project,
        "esm",
        "",
        "import { n } from './lib.mjs';\nlet calls = 0;\nexport async function run({ text }) { return [n, ++calls, text]; }",
    );
    project.write("skills/esm/lib.mjs", "export const n = 1;");
    javascript(
        &project,
        "cjs",
        "",
        "const n = require('./lib');\nmodule.exports = { run: () => [n, new Date(0), new Set([1]), new Map([['a', 1]]), NaN, 2n ** 70n, undefined] };",
    );
    project.write("skills/cjs/lib.js", "module.exports = 2;");
    let replies = project.run_all(&["esm", r#"esm {"text": "天\u2028"}"#, "cjs"]);
    assert_has!(project.run("esm", json!({"text": 1234567890123456789_u64}))["error"], "send it as a string");
    assert_eq!(replies[1]["data"], json!([1, 2, "天\u{2028}"]));
    assert_eq!(
        replies[2]["data"],
        json!([2, "1970-01-01T00:00:00.000Z", [1], {"a": 1}, null, "1180591620717411303424", null])
    );
}

#[test]
#[ignore = "needs node"]
fn each_way_of_going_wrong_costs_one_call() {
    let project = Project::new();
    let code = "exports.run = ({ how }) => {
        if (how === 'throw') throw new TypeError('nope');
        if (how === 'exit') process.exit(5);
        if (how === 'spin') for (;;);
        if (how === 'late') return new Promise(() => setTimeout(() => { throw new Error('too late'); }));
        if (how === 'huge') return 'x'.repeat(50e6);
        console.log('y'.repeat(300000), 'the end');
        return 'fine';
    }";
    javascript(&project, "s", "timeout: 5", code);
    let replies =
        project.run_all(&["s how=throw", "s how=exit", "s how=spin", "s how=late", "s how=huge", "s how=well"]);
    assert_eq!(replies[0]["error"]["message"], "TypeError: nope");
    assert_has!(project.record(&replies[0])["traceback"], "run.js:2");
    assert_has!(replies[1]["error"], "exited with status 5");
    assert_eq!(replies[2]["status"], "timeout");
    assert_has!(replies[3]["error"], "too late");
    assert_eq!(replies[4]["truncated"], true);
    assert_eq!(replies[5]["data"], "fine");
    assert!(project.record(&replies[5])["printed"].as_str().unwrap().ends_with("the end\n"));
}

#[test]
#[ignore = "needs node"]
fn check_and_reload_read_javascript_too() {
    let project = Project::new();
    assert_eq!(project.command(&["new", "made", "--kind", "javascript"]).code, 0);
    assert_eq!(project.command(&["check"]).code, 0);
    javascript(
        &project,
        "s",
        "parameters: {city: str}",
        "export const run = async ({ town = 'a,b', ...rest }) => process.env.MAP_KEY ?? 1;",
    );
    assert_has!(project.command(&["check"]).stdout, "reads MAP_KEY", "`run` takes `town`");
    project.write("skills/s/run.js", "export const run = 1;\nconst = 2;");
    let outcome = project.command(&["run", "s"]);
    assert_has!(outcome.stderr, "run.js:2: SyntaxError", "still serving");
    assert_eq!(outcome.json()["data"], 1);
}

#[test]
#[ignore = "needs node"]
fn execute_calls_other_skills_together_and_throws_their_errors() {
    let project = Project::with_replies([]);
    let code = "export async function run(_, { execute: given }) {
        const sums = await Promise.all([...Array(20).keys()].map((a) => execute('add', { a, b: 1 })));
        return [sums[19].sum, await given('nothing').catch((error) => error.code)];
    }";
    javascript(&project, "flow", "", code);
    assert_eq!(project.data("flow", json!({})), json!([20, "not_found"]));
}

#[test]
#[ignore = "needs node and npm"]
fn two_skills_have_their_own_versions_of_one_package() {
    let project = Project::new();
    let archive = |version: &str| {
        project.write("package/package.json", json!({"name": "greeting", "version": version}).to_string());
        project.write("package/index.js", format!("exports.version = '{version}';"));
        let file = project.path(&format!("greeting-{version}.tgz"));
        let tar = std::process::Command::new("tar")
            .arg("czf")
            .arg(&file)
            .arg("package")
            .current_dir(project.path(""))
            .status();
        assert!(tar.unwrap().success());
        format!("file:{}", file.display())
    };
    let keys = format!("dependencies: ['{}']", archive("1.0.0"));
    javascript(&project, "old", &keys, "import { version } from 'greeting';\nexport const run = () => version;");
    javascript(&project, "new", "", "exports.run = () => require('greeting').version;");
    project.write("skills/new/package.json", json!({"dependencies": {"greeting": archive("2.0.0")}}).to_string());
    javascript(&project, "none", "", "exports.run = () => require('greeting').version;");
    let replies = project.run_all(&["old", "new", "none"]);
    assert_eq!([&replies[0]["data"], &replies[1]["data"]], ["1.0.0", "2.0.0"], "{replies:?}");
    assert_has!(replies[2]["error"], "`greeting`", "script.dependencies");
}
