//! Python packages, installed for real from wheels that the tests make.

use std::process::Command;

use serde_json::json;

use crate::support::*;

const VERSION: &str = "import greeting\ndef run(): return greeting.VERSION";
const MAKE_WHEELS: &str = r#"
import zipfile
for version in ("1.0", "2.0"):
    with zipfile.ZipFile(f"greeting-{version}-py3-none-any.whl", "w") as wheel:
        wheel.writestr("greeting.py", f"VERSION = '{version}'")
        about = f"greeting-{version}.dist-info/"
        wheel.writestr(about + "METADATA", f"Metadata-Version: 2.1\nName: greeting\nVersion: {version}\n")
        wheel.writestr(about + "WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(about + "RECORD", "")
"#;

/// Its installers see only versions 1.0 and 2.0 of the package `greeting`.
fn with_wheels() -> Project {
    let project = Project::new();
    project.write("wheels/make.py", MAKE_WHEELS);
    assert!(Command::new("python3").arg("make.py").current_dir(project.path("wheels")).status().unwrap().success());
    let wheels = project.path("wheels").display().to_string();
    project.write(".env", format!("PIP_NO_INDEX=1\nPIP_FIND_LINKS={wheels}\nUV_OFFLINE=1\nUV_FIND_LINKS={wheels}"));
    project
}

/// The text of each environment's `pyvenv.cfg`.
fn environments(project: &Project) -> Vec<String> {
    let folders = std::fs::read_dir(project.path("../home/.cache/skilldeck/environments")).unwrap().flatten();
    folders.filter_map(|folder| std::fs::read_to_string(folder.path().join("pyvenv.cfg")).ok()).collect()
}

fn clashing_versions_both_work() -> Project {
    let project = with_wheels();
    project.python("old", "script: {dependencies: ['greeting<2']}", VERSION);
    project.python("header", "", &format!("# /// script\n# dependencies = [\"greeting<2\"]\n# ///\n{VERSION}"));
    project.python("new", "", VERSION);
    project.write("skills/new/requirements.txt", "\u{feff}# pinned\r\ngreeting==2.0\r\n");
    let first = project.command(&["run", "old"]);
    assert_has!(first.stderr, "Installing greeting<2 for old");
    let replies = project.run_all(&["old", "new", "header"]);
    assert_eq!(replies.iter().map(|reply| &reply["data"]).collect::<Vec<_>>(), ["1.0", "2.0", "1.0"], "{replies:?}");
    assert_eq!(project.command(&["run", "new"]).stderr, "", "an environment is built once");
    assert_eq!(environments(&project).len(), 2);
    project
}

#[test]
fn each_skill_has_the_version_that_it_asks_for() {
    clashing_versions_both_work();
}

#[test]
#[ignore = "needs uv"]
fn uv_builds_the_environments_when_it_is_installed() {
    assert!(environments(&clashing_versions_both_work()).iter().all(|settings| settings.contains("uv = ")));
}

#[test]
fn installing_is_outside_the_timeout_and_a_failure_is_tried_again() {
    let project = with_wheels();
    let slow = "#!/bin/sh\n[ -e \"$HOME/online\" ] || { echo 'error: no route to the index' >&2; exit 1; }\n\
                [ $1 = venv ] && sleep 4 && python3 -m venv --without-pip \"$5\"; exit 0";
    project.write("bin/uv", slow);
    std::fs::set_permissions(project.path("bin/uv"), std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    project.python("s", "timeout: 3\ndependencies: [greeting]", "def run(): return 'ran'");
    project.plain("flow", "timeout: 3\nworkflow: [{skill: s}]");
    let path = format!("{}:{}", project.path("bin").display(), project.environment()[0].1);
    let run = || finish(project.binary(&["run", "flow"]).env("PATH", &path), "").json();
    assert_has!(run()["error"], "cannot install greeting", "no route to the index");
    project.write("../home/online", "");
    assert_eq!(run()["data"], "ran");
}

#[test]
fn without_its_own_a_skill_uses_the_projects_packages_or_the_active_virtualenv() {
    let project = with_wheels();
    project.python("s", "", VERSION);
    assert_has!(project.failure("s", json!({})), "No module named 'greeting'", "`script.dependencies`");

    let venv = project.path("venv");
    assert!(Command::new("python3").args(["-m", "venv", "--without-pip"]).arg(&venv).status().unwrap().success());
    let packages = std::fs::read_dir(venv.join("lib")).unwrap().next().unwrap().unwrap().path().join("site-packages");
    std::fs::write(packages.join("greeting.py"), "VERSION = 'active'").unwrap();
    let run = || finish(project.binary(&["run", "s"]).env("VIRTUAL_ENV", &venv), "").json()["data"].take();
    assert_eq!(run(), "active");
    project.write("requirements.txt", "greeting==1.0");
    assert_eq!(run(), "1.0");
}

#[test]
fn a_skill_that_lacks_something_is_not_offered_nor_is_a_workflow_that_needs_it() {
    let project = Project::with_replies([says("Hello.")]);
    project.plain("keyless", "secrets: [API_KEY]\nhttp: http://127.0.0.1:1/");
    project.skill("toolless", "script: {command: [no-such-program]}");
    project.plain("flow", "workflow: [{skill: keyless}]");
    project.ask("hello");
    assert_eq!(project.model.request(0).tools(), ["add", "ping"]);
    let listed = project.command(&["list", "--json"]).stdout;
    assert_has!(listed, "API_KEY is not set", "`no-such-program` is not installed", "step `step1` needs `keyless`");
}
