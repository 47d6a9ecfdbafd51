//! One step of a workflow at a time. Nothing waits between steps: the caller keeps the earlier outcomes.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use strum::Display;

use super::CallError;

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct OneStep {
    /// Left out, it is the first step that is not in `earlier`.
    pub id: Option<String>,
    /// By step id.
    pub earlier: BTreeMap<String, StepOutcome>,
}

/// What later steps see of a step, as `step1.output`.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "StepOutcome")]
pub struct StepOutcome<V: Default = Value> {
    pub status: StepStatus,
    pub output: V,
    pub error: Option<CallError>,
    /// Under `for_each`: each item, with its own `status`, `output` and `error`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub results: Option<Vec<V>>,
}

impl<V: Default> StepOutcome<V> {
    pub(crate) fn try_map<W: Default, E>(&self, convert: impl Fn(&V) -> Result<W, E>) -> Result<StepOutcome<W>, E> {
        let results = self.results.as_ref().map(|results| results.iter().map(&convert).collect()).transpose()?;
        Ok(StepOutcome { status: self.status, output: convert(&self.output)?, error: self.error.clone(), results })
    }
}

#[derive(Clone, Copy, Debug, Default, Display, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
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
