//! Which code a script skill runs.

use serde_json::{Value, json};

use super::keys::Keys;
use super::{Run, Surroundings, surroundings};
use crate::protocol::text::{did_you_mean, quoted_list};

const ENTRY_FILES: [&str; 4] = ["run.py", "run.js", "run.mjs", "run.cjs"];
const KEYS: [&str; 5] = ["file", "module", "function", "command", "isolation"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Language {
    Python,
    JavaScript,
}

impl Language {
    pub fn of_file(path: &str) -> Option<Self> {
        match path.rsplit_once('.')?.1 {
            "py" => Some(Self::Python),
            "js" | "mjs" | "cjs" => Some(Self::JavaScript),
            _ => None,
        }
    }

    pub fn interpreter(self) -> &'static str {
        match self {
            Self::Python => "python3",
            Self::JavaScript => "node",
        }
    }
}

/// A Python or JavaScript function, run in a worker process.
#[derive(Clone, Debug, PartialEq)]
pub struct Function {
    pub language: Language,
    pub entry: Entry,
    /// The first of these that the code defines is called.
    pub names: Vec<String>,
    /// `isolation: process`
    pub fresh_process: bool,
}

#[derive(Clone, Debug, PartialEq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    /// Relative to the skill's folder.
    File(String),
    /// A dotted Python module of the project.
    Module(String),
}

#[derive(Default, PartialEq)]
struct Declared {
    file: Option<String>,
    module: Option<String>,
    function: Option<String>,
    command: Option<Value>,
    fresh_process: bool,
}

pub fn declared(
    written: Value,
    skill: &str,
    has_parameters: bool,
    files: &[String],
) -> Result<(Run, Surroundings), String> {
    let written = if written.is_string() { json!({ "file": written }) } else { written };
    let mut keys = Keys::new("script", written, &[&KEYS[..], &surroundings::KEYS].concat())?;
    let isolation = |value: &Value| ["worker", "process"].iter().position(|word| value == word).map(|at| at == 1);
    let declared = Declared {
        file: keys.string("file")?,
        module: keys.string("module")?,
        function: keys.string("function")?,
        command: keys.take("command"),
        fresh_process: keys.read("isolation", "`worker` or `process`", isolation)?.unwrap_or(false),
    };
    // Instructions may say what their bundled scripts need, and stay instructions.
    let run = match declared == Declared::default() {
        true => by_convention(skill, has_parameters, files),
        false => resolve(declared, skill, files).map_err(|fault| format!("`script` {fault}"))?,
    };
    Ok((run, Surroundings::parse(&mut keys)?))
}

/// With no `script` key: `run.py` or `run.js`; failing that, a skill with parameters has some other script.
pub fn by_convention(skill: &str, has_parameters: bool, files: &[String]) -> Run {
    if !has_parameters && !files.iter().any(|file| ENTRY_FILES.contains(&&**file)) {
        return Run::Instructions;
    }
    resolve(Declared::default(), skill, files).unwrap_or_else(Run::NoCode)
}

fn resolve(declared: Declared, skill: &str, files: &[String]) -> Result<Run, String> {
    let (language, entry) = match (declared.file, declared.module, declared.command) {
        (None, None, Some(command)) => return command_words(&command).map(Run::Command),
        (None, Some(module), None) => {
            let is_identifier =
                |part: &str| !part.is_empty() && part.chars().all(|next| next.is_alphanumeric() || next == '_');
            if !module.split('.').all(is_identifier) {
                return Err(format!("has `module: {module}`, which must be a dotted name such as `shop.orders`"));
            }
            (Language::Python, Entry::Module(module))
        }
        (file, None, None) => {
            let file = match file.map_or_else(|| find_entry(files), |file| named_entry(&file, files)) {
                Ok(file) => file,
                Err(reason) => return Ok(Run::NoCode(reason)),
            };
            match Language::of_file(&file) {
                Some(language) => (language, Entry::File(file)),
                None => return Ok(Run::Command(vec![file])),
            }
        }
        _ => return Err("takes only one of `file`, `module` and `command`".into()),
    };
    let names = declared.function.map_or_else(|| vec!["run".to_owned(), skill.replace('-', "_")], |name| vec![name]);
    Ok(Run::Function(Function { language, entry, names, fresh_process: declared.fresh_process }))
}

/// A text is split as a shell would, but no shell runs it.
fn command_words(command: &Value) -> Result<Vec<String>, String> {
    let word = |item: &Value| item.as_str().map_or_else(|| item.to_string(), str::to_owned);
    let words = match command {
        Value::String(line) => shlex::split(line),
        Value::Array(items) => Some(items.iter().map(word).collect()),
        _ => None,
    };
    words.filter(|words| !words.is_empty()).ok_or_else(|| "needs `command` to be a program and its arguments".into())
}

fn named_entry(file: &str, files: &[String]) -> Result<String, String> {
    let file = file.trim_start_matches("./");
    files.iter().find(|known| *known == file).cloned().ok_or_else(|| {
        format!("`{file}` is not in the skill's folder{}", did_you_mean(file, files.iter().map(String::as_str)))
    })
}

fn find_entry(files: &[String]) -> Result<String, String> {
    if let Some(usual) = ENTRY_FILES.iter().find(|usual| files.iter().any(|file| file == *usual)) {
        return Ok((*usual).to_owned());
    }
    fn stem(path: &str) -> &str {
        let name = path.rsplit('/').next().unwrap_or(path);
        name.rsplit_once('.').map_or(name, |(stem, _)| stem)
    }
    let is_support =
        |path: &str| stem(path) == "__init__" || stem(path).starts_with("test_") || path.starts_with("tests/");
    let scripts: Vec<&String> =
        files.iter().filter(|path| Language::of_file(path).is_some() && !is_support(path)).collect();
    let newest = scripts.iter().filter_map(|path| Some((version_numbers(stem(path), '_')?, *path))).max();
    match (newest, &scripts[..]) {
        (Some((_, path)), _) | (None, &[path]) => Ok(path.clone()),
        (None, []) => {
            Err("it has no code; add a run.py or run.js beside its SKILL.md, or a `prompt`, `http` or `workflow` key"
                .into())
        }
        (None, _) => {
            Err(format!("it has several scripts ({}); name one with `script: {{file: ...}}`", quoted_list(scripts)))
        }
    }
}

/// `v1.10.0` is `[1, 10, 0]`, which sorts after `[1, 9, 0]`.
pub fn version_numbers(name: &str, separator: char) -> Option<Vec<u64>> {
    name.strip_prefix(['v', 'V'])?.split(separator).map(|part| part.parse().ok()).collect()
}
