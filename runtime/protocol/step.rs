//! One step of a workflow at a time. Nothing waits between steps: the caller keeps the earlier outcomes.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use strum::Display;

use super::CallError;

#[derive(Clone, Debug, Default)]
pub struct OneStep {
    /// `None` means the first step that is not in `earlier`.
    pub id: Option<String>,
    /// By step id.
    pub earlier: BTreeMap<String, StepOutcome>,
}

/// What later steps see of a step, as `step1.output`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct StepOutcome {
    pub status: StepStatus,
    pub output: Value,
    pub error: Option<CallError>,
    /// Under `for_each`: each item, with its own `status`, `output` and `error`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub results: Option<Vec<Value>>,
}

#[derive(Clone, Copy, Debug, Default, Display, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum StepStatus {
    #[default]
    Success,
    /// Any failure that `on_error: continue` let pass, a timeout included.
    Error,
    Skipped,
}

/// The `data` of a call that ran one step.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StepReport {
    pub step: String,
    pub outcome: StepOutcome,
    /// `None` once the workflow is over.
    pub next: Option<String>,
    /// The workflow's own result, once it is over.
    pub result: Value,
}
