//! An eval that was run through the API, as a line of its history.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct EvalRun {
    pub id: u32,
    #[schemars(with = "String")]
    pub at: Timestamp,
    pub author: String,
    /// `router` or `model:ALIAS`.
    pub mode: String,
    /// No regression, and no case that could not be scored.
    pub passed: bool,
    pub cases: u32,
    pub cases_passed: u32,
}
