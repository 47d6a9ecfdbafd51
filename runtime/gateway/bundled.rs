//! The built-in skills, and above all the two through which a model uses an instruction skill's own files.

use std::path::Path;

use serde_json::{Value, json};

use crate::executor::{Failure, Output};
use crate::protocol::text::{did_you_mean, quoted_list};
use crate::protocol::{Bundle, ErrorCode};
use crate::skill::{Run, Skill};

pub const READ_FILE: &str = "read_skill_file";
pub const RUN_SCRIPT: &str = "run_skill_script";
const GET_RESULT: &str = "get_call_result";
pub const DOCUMENTS: [&str; 3] = [
    include_str!("../../prompts/read_skill_file.md"),
    include_str!("../../prompts/run_skill_script.md"),
    include_str!("../../prompts/get_call_result.md"),
];

/// How much of a file one read returns.
const PAGE_CHARS: usize = 20_000;
const MAX_FILES_LISTED: usize = 20;

pub fn is_built_in(skill: &Skill) -> bool {
    skill.run == Run::Native && [READ_FILE, RUN_SCRIPT, GET_RESULT].contains(&&*skill.name)
}

pub(super) fn fetches_results(skill: &Skill) -> bool {
    is_built_in(skill) && skill.name == GET_RESULT
}

/// Whether a model that is offered `skill` needs `built_in` beside it.
pub fn goes_with(built_in: &Skill, skill: &Skill) -> bool {
    match fetches_results(built_in) {
        true => skill.background,
        false => skill.run == Run::Instructions && !skill.files.is_empty(),
    }
}

/// The skill whose files a call to `skill` is about, if `skill` is one of the two.
pub(super) fn subject_name<'a>(skill: &Skill, params: &'a Value) -> Option<&'a str> {
    (is_built_in(skill) && !fetches_results(skill)).then(|| params["skill"].as_str().unwrap_or_default())
}

fn path(params: &Value) -> &str {
    params["path"].as_str().unwrap_or_default().trim_start_matches("./")
}

/// A path is looked up in the version's list of files, never on disk, so it cannot lead outside.
pub(super) fn check_file(subject: &Skill, params: &Value) -> Result<(), String> {
    let (name, path) = (&subject.name, path(params));
    if subject.run != Run::Instructions {
        return Err(format!("`{name}` is not an instruction skill, so its files are its own; call it directly"));
    }
    if path == Bundle::DOCUMENT || subject.files.iter().any(|file| file == path) {
        return Ok(());
    }
    let hint = match did_you_mean(path, subject.files.iter().map(String::as_str)) {
        hint if hint.is_empty() && !subject.files.is_empty() => {
            format!("; it has {}", quoted_list(subject.files.iter().take(MAX_FILES_LISTED)))
        }
        hint => hint,
    };
    Err(format!("`{name}` has no file `{path}`{hint}"))
}

/// The file that a call to `skill` runs, if it is the one of the two that runs any.
pub(super) fn script<'a>(skill: &Skill, params: &'a Value) -> Option<&'a str> {
    (is_built_in(skill) && skill.name == RUN_SCRIPT).then(|| path(params))
}

/// The script and its arguments.
pub(super) fn words(params: &Value) -> Vec<String> {
    let arguments = params["args"].as_array().into_iter().flatten().filter_map(Value::as_str);
    [path(params)].into_iter().chain(arguments).map(str::to_owned).collect()
}

pub(super) async fn read(snapshot: &Path, params: &Value) -> Result<Output, Failure> {
    let path = path(params);
    let unreadable = |cause| Failure::new(ErrorCode::SkillError, format!("cannot read `{path}` as text: {cause}"));
    let text = tokio::fs::read_to_string(snapshot.join(path)).await.map_err(unreadable)?;
    let offset = params["offset"].as_u64().and_then(|offset| usize::try_from(offset).ok()).unwrap_or_default();
    let mut rest = text.chars().skip(offset);
    let mut page = json!({"path": path, "text": rest.by_ref().take(PAGE_CHARS).collect::<String>()});
    if rest.next().is_some() {
        page["next_offset"] = (offset + PAGE_CHARS).into();
    }
    Ok(Output::Whole(page))
}
