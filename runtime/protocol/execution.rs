//! The record of one call.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::{CallError, Envelope, Mode, Origin, Status, Usage};

/// A UUIDv7, so ids sort by time.
pub type ExecutionId = uuid::Uuid;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Execution {
    #[serde(rename = "execution_id")]
    pub id: ExecutionId,
    pub skill: String,
    /// Null when no version was found.
    pub version: Option<u32>,
    pub caller: String,
    pub mode: Mode,
    pub parent: Option<ExecutionId>,
    /// The step of its parent that it is, as `fetch[2]`; or the one step that it ran.
    pub step: Option<String>,
    #[serde(flatten)]
    pub origin: Origin,
    pub request_id: Option<String>,
    pub approved_by: Option<String>,
    pub status: Status,
    /// It is `running`, but has not started yet.
    pub queued: bool,
    pub input: Value,
    /// Named as in the envelope, so that a record can be read as one.
    #[serde(rename = "data")]
    pub output: Option<Value>,
    pub mock: bool,
    pub truncated: bool,
    pub error: Option<CallError>,
    pub traceback: Option<String>,
    /// What the skill wrote to stdout and stderr.
    pub printed: String,
    /// The model that a prompt skill asked, and what that took.
    pub model: Option<String>,
    pub usage: Option<Usage>,
    pub attempts: u32,
    #[schemars(with = "String")]
    pub started_at: Timestamp,
    pub duration_ms: f64,
}

impl Execution {
    pub(crate) fn fail(&mut self, error: CallError) {
        self.status = error.code.status();
        self.output = None;
        self.error = Some(error);
    }
}

impl From<Execution> for Envelope {
    fn from(execution: Execution) -> Self {
        Self {
            status: execution.status,
            data: execution.output,
            error: execution.error,
            duration_ms: execution.duration_ms,
            execution_id: execution.id,
            version: execution.version,
            mock: execution.mock,
            truncated: execution.truncated,
        }
    }
}

/// A call that another made, without its input and output.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct CallNode {
    pub execution_id: ExecutionId,
    pub step: Option<String>,
    pub skill: String,
    pub version: Option<u32>,
    pub status: Status,
    pub mock: bool,
    pub error: Option<CallError>,
    pub usage: Option<Usage>,
    #[schemars(with = "String")]
    pub started_at: Timestamp,
    pub duration_ms: f64,
    /// In the order in which they started.
    pub children: Vec<CallNode>,
}

/// Selects executions, newest first.
#[derive(Clone, Debug)]
pub struct ExecutionFilter {
    /// A whole id, or its end.
    pub id: Option<String>,
    pub skill: Option<String>,
    pub version: Option<u32>,
    pub status: Option<Status>,
    pub mode: Option<Mode>,
    pub caller: Option<String>,
    pub agent: Option<String>,
    pub conversation: Option<String>,
    pub user: Option<String>,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
    /// Only calls older than this one.
    pub before: Option<ExecutionId>,
    /// Leaves out what was printed, tracebacks, and inputs and outputs over 2 KB.
    pub abridged: bool,
    /// Leaves out the calls that belong to another's tree.
    pub outermost: bool,
    pub limit: u32,
}

impl Default for ExecutionFilter {
    fn default() -> Self {
        Self {
            id: None,
            skill: None,
            version: None,
            status: None,
            mode: None,
            caller: None,
            agent: None,
            conversation: None,
            user: None,
            since: None,
            until: None,
            before: None,
            abridged: false,
            outermost: false,
            limit: 20,
        }
    }
}
