//! Suites in their three forms: YAML that people write, JSONL with perhaps its own skills, and the
//! `query` and `should_trigger` JSON of skill-creator.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::case::{Case, ExpectedCall};
use super::{EvalError, read_json, read_json_lines, read_text};
use crate::protocol::text::did_you_mean;
use crate::protocol::{Object, one_or_many};
use crate::registry::{Catalog, Version};
use crate::skill::{Skill, yaml};

const OWN_SKILLS: &str = "skills.jsonl";
const OWN_CASES: &str = "cases.jsonl";
/// What else lies under `eval/`.
const NOT_SUITES: [&str; 5] = ["baseline", "replies", "calibration.json", OWN_SKILLS, "confirmed.jsonl"];
const CASE_KEYS: [&str; 13] = [
    "prompt",
    "prompts",
    "request",
    "expect",
    "reject",
    "candidates",
    "arguments",
    "calls",
    "answer",
    "result",
    "tag",
    "note",
    "id",
];

pub struct Suite {
    pub name: String,
    pub agent: Option<String>,
    pub cases: Vec<Case>,
    /// The suite's own skills, in place of the project's.
    pub catalog: Option<Catalog>,
}

/// The files of the `named` suites, each a path or a name under `eval_dir`; or of all that are there.
pub fn find(named: &[PathBuf], eval_dir: &Path) -> Result<Vec<PathBuf>, EvalError> {
    if named.is_empty() {
        return Ok(files_under(eval_dir));
    }
    let files_of = |name: &PathBuf| {
        let inside = eval_dir.join(name);
        let with_ending = ["yaml", "yml", "jsonl", "json"].map(|ending| inside.with_added_extension(ending));
        match [name.clone()].into_iter().chain(with_ending).chain([inside]).find(|path| path.exists()) {
            Some(dir) if dir.is_dir() => Ok(files_under(&dir)),
            Some(file) => Ok(vec![file]),
            None => Err(EvalError::in_file(name, "there is no such suite")),
        }
    };
    Ok(named.iter().map(files_of).collect::<Result<Vec<_>, _>>()?.concat())
}

pub(super) fn files_under(dir: &Path) -> Vec<PathBuf> {
    let mut entries: Vec<_> = std::fs::read_dir(dir).into_iter().flatten().flatten().collect();
    entries.retain(|entry| {
        entry.file_name().to_str().is_none_or(|name| !NOT_SUITES.contains(&name) && !name.starts_with('.'))
    });
    entries.sort_by_key(std::fs::DirEntry::file_name);
    let expand = |entry: std::fs::DirEntry| match entry.path() {
        dir if entry.file_type().is_ok_and(|kind| kind.is_dir()) => files_under(&dir),
        file if ["yaml", "yml", "jsonl", "json"].contains(&&*ending(&file)) => vec![file],
        _ => Vec::new(),
    };
    entries.into_iter().flat_map(expand).collect()
}

fn ending(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// `skill` is the one that a skill-creator file is about, if the file does not tell.
pub fn load(path: &Path, eval_dir: &Path, project: &Catalog, skill: Option<&str>) -> Result<Suite, EvalError> {
    let real = path.canonicalize().map_err(|error| EvalError::in_file(path, error))?;
    let named_by =
        if real.ends_with(OWN_CASES) { real.parent().unwrap_or(&real).to_owned() } else { real.with_extension("") };
    let inner = named_by.strip_prefix(eval_dir).ok().filter(|inner| !inner.as_os_str().is_empty());
    let name = inner.map_or(named_by.file_name().unwrap_or_default(), Path::as_os_str).to_string_lossy().into_owned();
    let mut suite = Suite { name, agent: None, cases: Vec::new(), catalog: None };

    if ending(path) == "jsonl" {
        for (line, keys) in read_json_lines::<Object>(path)? {
            suite.cases.extend(cases_of(&keys, true).map_err(|fault| EvalError::at_line(path, line, fault))?);
        }
        let skills = real.with_file_name(OWN_SKILLS);
        suite.catalog = skills.exists().then(|| own_catalog(&skills)).transpose()?;
        return Ok(suite);
    }
    let whole = match &*ending(path) {
        "json" => read_json(path)?.unwrap_or_default(),
        _ => yaml::parse(&read_text(path)?.unwrap_or_default())
            .map_err(|fault| EvalError::at_line(path, fault.line + 1, fault.cause))?,
    };
    let listed = [&whole, &whole["cases"], &whole["evals"], &whole["queries"]].into_iter().find_map(Value::as_array);
    let listed =
        listed.ok_or_else(|| EvalError::in_file(path, "a suite is a list of cases, or has one under `cases`"))?;
    let has_triggers = listed.iter().any(|item| item.get("should_trigger").is_some());
    if let Some(key) = whole
        .as_object()
        .into_iter()
        .flat_map(Object::keys)
        .find(|key| !has_triggers && !["cases", "agent", "name", "description"].contains(&key.as_str()))
    {
        return Err(EvalError::in_file(path, format!("unknown key `{key}`{}", did_you_mean(key, ["cases", "agent"]))));
    }
    suite.agent = whole["agent"].as_str().map(str::to_owned);
    let about = skill.or(whole["skill_name"].as_str()).map(str::to_owned).or_else(|| skill_around(&real, project));
    for (item, number) in listed.iter().zip(1..) {
        let cases = match item.as_object() {
            Some(_) if has_triggers => trigger_case(item, about.as_deref()).map(|case| vec![case]),
            Some(keys) => cases_of(keys, false),
            None => Err("it must have a `prompt` and an `expect`".into()),
        };
        suite.cases.extend(cases.map_err(|fault| EvalError::in_file(path, format!("case {number}: {fault}")))?);
    }
    Ok(suite)
}

/// The skill whose folder holds `file`, or that the file or its folder is named after.
fn skill_around(file: &Path, project: &Catalog) -> Option<String> {
    let holds = |version: &&std::sync::Arc<Version>| {
        version.path.as_deref().and_then(Path::parent).is_some_and(|dir| file.starts_with(dir))
    };
    let named = || file.ancestors().take(2).find_map(|path| project.get(path.file_stem()?.to_str()?));
    project.versions().iter().find(holds).or_else(named).map(|version| version.skill.name.clone())
}

fn trigger_case(item: &Value, skill: Option<&str>) -> Result<Case, String> {
    let skill = skill.ok_or("say which skill it is about with --skill, or name the file after the skill")?.to_owned();
    let prompt = item["query"].as_str().ok_or("it has no `query`")?.to_owned();
    Ok(match item["should_trigger"].as_bool().ok_or("`should_trigger` must be true or false")? {
        true => Case { prompt, expect: vec![skill], ..Case::default() },
        false => Case { prompt, reject: vec![skill], ..Case::default() },
    })
}

/// In JSONL an argument is a list of accepted values. In YAML it is a value, or `{one_of: [...]}`.
fn cases_of(keys: &Object, is_jsonl: bool) -> Result<Vec<Case>, String> {
    if let Some(key) = keys.keys().find(|key| !is_jsonl && !CASE_KEYS.contains(&key.as_str())) {
        return Err(format!("unknown key `{key}`{}", did_you_mean(key, CASE_KEYS)));
    }
    let get = |key| keys.get(key).filter(|value| !value.is_null());
    let prompts = ["prompt", "request", "prompts"]
        .into_iter()
        .filter_map(get)
        .map(texts)
        .collect::<Result<Vec<_>, _>>()?
        .concat();
    if prompts.is_empty() {
        return Err("it has no `prompt`".into());
    }
    if prompts.iter().any(|prompt| prompt.trim().is_empty()) {
        return Err("a prompt is empty".into());
    }
    let mut case = Case {
        expect: get("expect").map(skill_names).transpose()?.unwrap_or_default(),
        reject: get("reject").map(skill_names).transpose()?.unwrap_or_default(),
        candidates: get("candidates").map(skill_names).transpose()?,
        answer: get("answer").map(texts).transpose()?.unwrap_or_default(),
        result: get("result").cloned(),
        ..Case::default()
    };
    let call = |skill: &str, arguments: &Value| {
        let accepted =
            |value: &Value| match (value.get("one_of").unwrap_or(value), is_jsonl || value.get("one_of").is_some()) {
                (Value::Array(values), true) => values.clone(),
                (value, _) => vec![value.clone()],
            };
        let arguments = arguments.as_object().ok_or("`arguments` must map each parameter to its value")?;
        let arguments = arguments.iter().map(|(name, value)| (name.clone(), accepted(value))).collect();
        Ok::<_, String>(ExpectedCall { skill: skill.to_owned(), arguments, exhaustive: is_jsonl })
    };
    for listed in get("calls").map(one_or_many).unwrap_or_default() {
        case.calls.push(call(
            listed["name"].as_str().or(listed["skill"].as_str()).ok_or("each of `calls` needs a `name`")?,
            &listed["arguments"],
        )?);
    }
    match (get("arguments"), &case.expect[..]) {
        (Some(arguments), [skill]) => case.calls.push(call(skill, arguments)?),
        (Some(_), _) => return Err("`arguments` needs exactly one skill in `expect`; for several, use `calls`".into()),
        (None, _) if get("expect").is_some() || !case.reject.is_empty() => {}
        (None, _) if !case.calls.is_empty() => case.expect = case.calls.iter().map(|call| call.skill.clone()).collect(),
        (None, _) => return Err("it has no `expect`; write `expect: none` if no skill is needed".into()),
    }
    let mut seen = std::collections::HashSet::new();
    case.expect.retain(|name| seen.insert(name.clone()));
    Ok(prompts.into_iter().map(|prompt| Case { prompt, ..case.clone() }).collect())
}

fn texts(value: &Value) -> Result<Vec<String>, String> {
    let text = |item: &Value| match item {
        Value::String(text) => Ok(text.clone()),
        Value::Number(_) | Value::Bool(_) => Ok(item.to_string()),
        _ => Err(format!("{item} is not text; put a line that has a colon in quotes")),
    };
    one_or_many(value).iter().map(text).collect()
}

fn skill_names(value: &Value) -> Result<Vec<String>, String> {
    let written = texts(value)?;
    let names = written.iter().flat_map(|text| text.split([',', '，', '、'])).map(str::trim);
    Ok(names.filter(|name| !matches!(*name, "" | "none" | "None" | "NONE" | "无")).map(str::to_owned).collect())
}

fn own_catalog(path: &Path) -> Result<Catalog, EvalError> {
    let version = |(line, mut header): (usize, Object)| {
        header.entry("side_effect").or_insert("readonly".into());
        let skill = Skill::from_header(header).map_err(|fault| EvalError::at_line(path, line, fault.message))?;
        Ok(Version::new(skill, 1, String::new(), None, None))
    };
    let catalog = Catalog::new(read_json_lines(path)?.into_iter().map(version).collect::<Result<_, _>>()?, Vec::new());
    let repeated = catalog.names().zip(catalog.names().skip(1)).find(|(a, b)| a == b).map(|(name, _)| name.to_owned());
    match repeated {
        Some(name) => Err(EvalError::in_file(path, format!("two skills are named `{name}`"))),
        None => Ok(catalog),
    }
}
