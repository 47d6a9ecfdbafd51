//! The record of one call.

use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

use super::{CallError, ConversationId, Envelope, Mode, Status};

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

/// Selects executions, newest first.
#[derive(Clone, Debug)]
pub struct ExecutionFilter {
    /// A whole id, or its end.
    pub id: Option<String>,
    pub skill: Option<String>,
    pub status: Option<Status>,
    pub limit: u32,
}

impl Default for ExecutionFilter {
    fn default() -> Self {
        Self { id: None, skill: None, status: None, limit: 20 }
    }
}
