//! Calls that run later: queued ones, and those of a schedule.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{ExecutionId, OneStep};

/// What a queued call needs besides its record, which holds its parameters only in redacted form.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Job {
    /// The name of the key that asked.
    pub key: String,
    pub params: Value,
    pub step: Option<OneStep>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Schedule {
    pub name: String,
    /// A name, or `name@version`.
    pub skill: String,
    pub params: Value,
    pub cron: String,
    pub zone: String,
    /// After runs were missed, one run makes up for them.
    pub catch_up: bool,
    pub paused: bool,
    /// The key as which it acts.
    pub creator: String,
    #[schemars(with = "Option<String>")]
    pub next_run: Option<Timestamp>,
    pub last_execution: Option<ExecutionId>,
    /// Runs that did not happen, since it was last run by hand.
    pub missed: u32,
    #[schemars(with = "Option<String>")]
    pub last_missed: Option<Timestamp>,
}
