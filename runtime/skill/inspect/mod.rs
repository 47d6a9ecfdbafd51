//! Reads a skill's code without running it, using the language's own parser: its syntax, its
//! function's signature and the environment variables that it reads.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::io::AsyncWriteExt;

use super::folder::package_roots;
use super::{Entry, Function, Language, Remark};
use crate::config::Environment;
use crate::protocol::Problem;
use crate::protocol::text::quoted_list;

const TIMEOUT: Duration = Duration::from_secs(120);

#[derive(Debug, Serialize)]
pub struct Job {
    #[serde(skip)]
    pub language: Language,
    pub entry: Entry,
    /// Where the entry and its own imports are looked for.
    pub roots: Vec<PathBuf>,
    /// Empty means any public function.
    pub names: Vec<String>,
}

impl Job {
    pub fn new(function: &Function, folder: &Path, project: &Path) -> Self {
        let mut roots = vec![folder.to_owned()];
        if matches!(function.entry, Entry::Module(_)) {
            roots.extend(package_roots(project));
        }
        Self { language: function.language, entry: function.entry.clone(), roots, names: function.names.clone() }
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Report {
    /// The entry first, then the local files that it imports.
    pub files: Vec<PathBuf>,
    pub syntax_error: Option<Located>,
    /// Whether one of the names is defined, if only by an import or an assignment.
    pub defined: bool,
    /// Present when the definition is plain enough to read.
    pub signature: Option<Signature>,
    pub public_functions: Vec<String>,
    /// `text` is the variable's name.
    pub variables: Vec<Located>,
}

#[derive(Debug, Deserialize)]
pub struct Located {
    pub file: PathBuf,
    pub line: usize,
    pub text: String,
    /// For a variable: the code does without it.
    #[serde(default)]
    pub has_default: bool,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Signature {
    pub name: String,
    pub line: usize,
    pub summary: String,
    pub parameters: Vec<Parameter>,
    /// `**kwargs`, or a JavaScript function that takes the whole object.
    pub takes_any: bool,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Parameter {
    pub name: String,
    pub required: bool,
    /// From the type hint, the default and the docstring.
    pub schema: Value,
}

impl Report {
    /// Why this code cannot possibly run.
    pub fn fault(&self, skill: &str, function: &Function, document: &Path) -> Option<Problem> {
        if let Some(Located { file, line, text, .. }) = &self.syntax_error {
            return Some(Remark::error(*line, text).at(skill, file));
        }
        let Some(entry) = self.files.first() else {
            let (Entry::File(name) | Entry::Module(name)) = &function.entry;
            return Some(Remark::error(1, format!("cannot find the code of `{name}`")).at(skill, document));
        };
        let verb = if function.language == Language::Python { "defines" } else { "exports" };
        let others = match &self.public_functions[..] {
            [] => String::new(),
            names => format!("; it has {}, so set `script: {{function: ...}}`", quoted_list(names)),
        };
        let wanted = function.names.first().map_or("run", String::as_str);
        (!self.defined)
            .then(|| Remark::error(1, format!("this file {verb} no function `{wanted}`{others}")).at(skill, entry))
    }
}

/// One report for each job, or `None` where the language's interpreter is not to be had.
pub async fn all(jobs: &[Job], environment: &Environment) -> Vec<Option<Report>> {
    let in_language = async |language| {
        let batch: Vec<&Job> = jobs.iter().filter(|job| job.language == language).collect();
        if batch.is_empty() {
            return Vec::new().into_iter();
        }
        let reports = tokio::time::timeout(TIMEOUT, run_batch(language, &batch, environment)).await;
        reports.ok().flatten().unwrap_or_default().into_iter()
    };
    let (mut python, mut javascript) = tokio::join!(in_language(Language::Python), in_language(Language::JavaScript));
    let next_report = |job: &Job| if job.language == Language::Python { python.next() } else { javascript.next() };
    jobs.iter().map(next_report).map(Option::flatten).collect()
}

async fn run_batch(language: Language, jobs: &[&Job], environment: &Environment) -> Option<Vec<Option<Report>>> {
    let arguments: &[&str] = match language {
        Language::Python => &["-I", "-S", "-c", include_str!("inspect_python.py")],
        Language::JavaScript => {
            &["--experimental-vm-modules", "--input-type=module", "-e", include_str!("inspect_javascript.mjs")]
        }
    };
    let mut child = tokio::process::Command::new(environment.find_program(language.interpreter())?)
        .args(arguments)
        .env_clear()
        .envs(environment.for_scripts())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .kill_on_drop(true)
        .spawn()
        .ok()?;
    // Both helpers read all of their input before they write.
    child.stdin.take()?.write_all(&serde_json::to_vec(jobs).ok()?).await.ok()?;
    serde_json::from_slice(&child.wait_with_output().await.ok()?.stdout).ok()
}
