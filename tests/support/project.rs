//! A throwaway project, and the binary run inside it with a clean environment.

use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use serde_json::Value;
use skilldeck::config::Config;
use skilldeck::{Runtime, RuntimeBuilder};
use tempfile::TempDir;

use super::{Reply, ScriptedServer};

/// With the real Python first, since a version manager's shim is several times slower to start.
static PATH: LazyLock<String> = LazyLock::new(|| {
    let script = "import os, sys; print(os.path.dirname(sys.executable))";
    let folder = Command::new("python3").args(["-c", script]).output().unwrap().stdout;
    format!("{}:{}", String::from_utf8(folder).unwrap().trim(), std::env::var("PATH").unwrap())
});

pub struct Project {
    dir: TempDir,
    pub model: ScriptedServer,
}

pub struct Outcome {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("not JSON: {}\n{}", self.stdout, self.stderr))
    }
}

impl Project {
    pub fn new() -> Self {
        let project = Self { dir: TempDir::new().unwrap(), model: ScriptedServer::start() };
        project.configure("");
        project
    }

    pub fn with_starters() -> Self {
        let project = Self::new();
        assert_eq!(project.command(&["init"]).code, 0);
        project
    }

    /// Has `add` and `ping`, and a model that gives these replies in order.
    pub fn with_replies(replies: impl IntoIterator<Item = Reply>) -> Self {
        let project = Self::new();
        let integers = "parameters:\n  a: {type: int, required: true}\n  b: {type: int, required: true}";
        project.python("add", integers, "def run(a, b): return {'sum': a + b}");
        project.python("ping", "", "def run(): return 'pong'");
        project.model.queue(replies);
        project
    }

    /// `more` follows the keys of `[model]`, so it may add to them before it opens another table.
    pub fn configure(&self, more: &str) {
        let router = if more.contains("[router]") { "" } else { "[router]\nembedder = 'none'" };
        self.write(
            "config.toml",
            format!("[model]\nbase_url = \"{}\"\nname = \"scripted\"\n{more}\n{router}", self.model.url()),
        );
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.dir.path().canonicalize().unwrap().join("project").join(relative)
    }

    pub fn write(&self, relative: &str, content: impl AsRef<[u8]>) {
        let path = self.path(relative);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }

    pub fn read(&self, relative: &str) -> String {
        std::fs::read_to_string(self.path(relative)).unwrap_or_default()
    }

    /// It is `readonly` unless `keys` say otherwise.
    pub fn skill(&self, name: &str, keys: &str) {
        let description =
            if keys.contains("description: Use") { String::new() } else { format!("description: The {name} skill.\n") };
        let side_effect = if keys.contains("side_effect") { "" } else { "side_effect: readonly\n" };
        self.write(
            &format!("skills/{name}/SKILL.md"),
            format!("---\nname: {name}\n{description}{side_effect}{keys}\n---\n"),
        );
    }

    pub fn python(&self, name: &str, keys: &str, code: &str) {
        self.write(&format!("skills/{name}/run.py"), code);
        self.skill(name, keys);
    }

    /// With no `side_effect` unless `keys` have one.
    pub fn plain(&self, name: &str, keys: &str) {
        self.write(
            &format!("skills/{name}/SKILL.md"),
            format!("---\ndescription: The {name} skill.\nname: {name}\n{keys}\n---\n"),
        );
    }

    pub fn environment(&self) -> Vec<(&'static str, String)> {
        // Offline, so that no test downloads a model by accident.
        vec![
            ("PATH", PATH.clone()),
            ("HF_HUB_OFFLINE", "1".into()),
            ("HOME", self.dir.path().join("home").display().to_string()),
        ]
    }

    pub fn binary(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_skilldeck"));
        command.args(args).current_dir(self.path("")).env_clear().envs(self.environment());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn command(&self, args: &[&str]) -> Outcome {
        finish(&mut self.binary(args), "")
    }

    pub fn piped(&self, args: &[&str], input: &str) -> Outcome {
        finish(&mut self.binary(args), input)
    }

    /// The envelope.
    #[track_caller]
    pub fn run(&self, skill: &str, params: Value) -> Value {
        self.piped(&["run", skill, "-"], &params.to_string()).json()
    }

    /// The result of a call that must succeed.
    #[track_caller]
    pub fn data(&self, skill: &str, params: Value) -> Value {
        let mut envelope = self.run(skill, params);
        assert_eq!(envelope["status"], "success", "{envelope}");
        envelope["data"].take()
    }

    /// `code: message`, of a call that must fail.
    #[track_caller]
    pub fn failure(&self, skill: &str, params: Value) -> String {
        let envelope = self.run(skill, params);
        let part = |key: &str| envelope["error"][key].as_str().unwrap_or_else(|| panic!("no error: {envelope}"));
        format!("{}: {}", part("code"), part("message"))
    }

    /// Several calls in one process, so that they share its workers.
    pub fn run_all(&self, calls: &[&str]) -> Vec<Value> {
        let lines: String = calls.iter().map(|call| format!("/run {call}\n")).collect();
        self.piped(&["chat"], &lines).stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    #[track_caller]
    pub fn record(&self, envelope: &Value) -> Value {
        self.command(&["log", "--json", envelope["execution_id"].as_str().unwrap()]).json()
    }

    /// The turn.
    #[track_caller]
    pub fn ask(&self, request: &str) -> Value {
        self.command(&["ask", "--json", request]).json()
    }

    pub fn names(&self) -> Vec<String> {
        let listed = self.command(&["list", "--json"]).json();
        listed.as_array().unwrap().iter().map(|skill| skill["name"].as_str().unwrap().to_owned()).collect()
    }

    pub fn builder(&self) -> RuntimeBuilder {
        let mut config = Config::load(self.path("config.toml")).unwrap();
        config.paths.cache = self.dir.path().join("cache");
        config.paths.data = self.dir.path().join("data");
        config.environment.set("PATH", PATH.clone());
        Runtime::builder().config(config)
    }

    pub async fn runtime(&self) -> Runtime {
        self.builder().build().await.unwrap()
    }
}

pub fn finish(command: &mut Command, input: &str) -> Outcome {
    let mut child = command.spawn().unwrap();
    let (mut stdin, input) = (child.stdin.take().unwrap(), input.to_owned());
    std::thread::spawn(move || stdin.write_all(input.as_bytes()));
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Outcome { code: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr) }
}
