//! Something wrong with a skill's files, and where.

use std::fmt;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;
use strum::Display;

#[derive(Clone, Copy, Debug, Display, Hash, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Severity {
    /// Advice. `check` passes.
    Note,
    /// The skill loads, but `check` fails.
    Warning,
    /// The folder's present files do not serve.
    Error,
}

#[derive(Clone, Debug, Hash, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Problem {
    pub severity: Severity,
    /// The skill that it concerns; the folder's name when the file gives none.
    pub skill: String,
    pub path: PathBuf,
    /// Counted from 1.
    pub line: usize,
    pub message: String,
    /// The last good version, when this fault has left it serving.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub still_serving: Option<u32>,
}

impl Problem {
    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}: {}", self.path.display(), self.line, self.message)?;
        match self.still_serving {
            Some(version) => write!(f, "; version {version} of `{}`, the last good one, is still serving", self.skill),
            None => Ok(()),
        }
    }
}
