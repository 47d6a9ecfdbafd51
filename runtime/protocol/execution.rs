//! The record of one call.

use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

use super::{CallError, ConversationId, Envelope, Mode, Status, Usage};

/// A UUIDv7, so ids sort by time.
pub type ExecutionId = uuid::Uuid;

#[derive(Clone, Debug, Serialize)]
pub struct Execution {
    #[serde(rename = "execution_id")]
    pub id: ExecutionId,
    pub skill: String,
    /// `None` when no version was found.
    pub version: Option<u32>,
    pub caller: String,
    pub mode: Mode,
    pub parent: Option<ExecutionId>,
    /// The step of its parent that it is, as `fetch[2]`; or the one step that it ran.
    pub step: Option<String>,
    pub conversation: Option<ConversationId>,
    pub status: Status,
    pub input: Value,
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
#[derive(Clone, Debug, Serialize)]
pub struct CallNode {
    pub execution_id: ExecutionId,
    pub step: Option<String>,
    pub skill: String,
    pub version: Option<u32>,
    pub status: Status,
    pub mock: bool,
    pub error: Option<CallError>,
    pub usage: Option<Usage>,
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
    pub status: Option<Status>,
    /// Leaves out the calls that belong to another's tree.
    pub outermost: bool,
    pub limit: u32,
}

impl Default for ExecutionFilter {
    fn default() -> Self {
        Self { id: None, skill: None, status: None, outermost: false, limit: 20 }
    }
}
