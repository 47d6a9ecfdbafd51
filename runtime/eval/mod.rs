//! Selection evals: cases go through the selector that serves a chat, and are scored against labels and
//! a baseline. What it reads and writes is all under the project's `eval/`, and meant to be committed.

pub mod baseline;
mod case;
pub(crate) mod examples;
pub(crate) mod lessons;
mod matching;
pub mod metrics;
mod recorder;
mod replay;
pub mod report;
mod run;
pub(crate) mod suite;

use std::io::Write;
use std::path::Path;

pub(crate) use case::Case;
pub use case::Outcome;
pub(crate) use replay::Replay;
pub(crate) use run::Harness;

#[derive(Debug, thiserror::Error)]
pub enum EvalError {
    /// A file or a setting must be mended before anything can be scored.
    #[error("{0}")]
    Setup(String),
    #[error(
        "{0}. An eval does not go on without its embedder; to score without one, set `embedder = \"none\"` under [router]"
    )]
    NoEmbedder(String),
}

impl EvalError {
    fn in_file(path: &Path, fault: impl std::fmt::Display) -> Self {
        Self::Setup(format!("{}: {fault}", crate::config::Paths::shown(path).display()))
    }

    fn at_line(path: &Path, line: usize, fault: impl std::fmt::Display) -> Self {
        Self::Setup(format!("{}:{line}: {fault}", crate::config::Paths::shown(path).display()))
    }
}

/// `None` if there is no such file.
fn read_text(path: &Path) -> Result<Option<String>, EvalError> {
    const MAX_BYTES: u64 = 256 << 20;
    if path.metadata().is_ok_and(|file| file.len() > MAX_BYTES) {
        return Err(EvalError::in_file(path, format!("it is over the limit of {} MB", MAX_BYTES >> 20)));
    }
    match std::fs::read_to_string(path) {
        Ok(text) => Ok(Some(text.trim_start_matches('\u{feff}').to_owned())),
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(EvalError::in_file(path, error)),
    }
}

fn read_json<T: serde::de::DeserializeOwned>(path: &Path) -> Result<Option<T>, EvalError> {
    read_text(path)?
        .map(|text| serde_json::from_str(&text).map_err(|error| EvalError::in_file(path, error)))
        .transpose()
}

/// Each line that is not blank, with its number.
fn read_json_lines<T: serde::de::DeserializeOwned>(path: &Path) -> Result<Vec<(usize, T)>, EvalError> {
    let parse = |(line, number): (&str, usize)| {
        let fault = |error: serde_json::Error| {
            EvalError::at_line(
                path,
                number,
                format!("each line must be one JSON object: {error}").replace(" at line 1 ", " at "),
            )
        };
        serde_json::from_str(line).map(|value| (number, value)).map_err(fault)
    };
    read_text(path)?
        .unwrap_or_default()
        .lines()
        .zip(1..)
        .filter(|(line, _)| !line.trim().is_empty())
        .map(parse)
        .collect()
}

fn write_json(path: &Path, value: &impl serde::Serialize) -> Result<(), EvalError> {
    let text = serde_json::to_string_pretty(value).map_err(|error| EvalError::in_file(path, error))? + "\n";
    crate::skill::edit::replace_file(path, &text).map_err(|error| EvalError::in_file(path, error))
}

/// In one write, so that two processes do not mix their lines.
fn append_json_line(path: &Path, value: &impl serde::Serialize) -> Result<(), EvalError> {
    use std::os::unix::fs::FileExt;
    let append = || {
        std::fs::create_dir_all(path.parent().unwrap_or(path))?;
        let mut file = std::fs::OpenOptions::new().create(true).read(true).append(true).open(path)?;
        let mut last = [b'\n'];
        file.read_at(&mut last, file.metadata()?.len().saturating_sub(1))?;
        let gap = if last == [b'\n'] { "" } else { "\n" };
        file.write_all(format!("{gap}{}\n", serde_json::to_string(value)?).as_bytes())
    };
    append().map_err(|error: std::io::Error| EvalError::in_file(path, error))
}
