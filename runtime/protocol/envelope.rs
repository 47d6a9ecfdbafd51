//! What comes out of a call.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use strum::{Display, EnumString};

use super::ExecutionId;

#[derive(Clone, Copy, Debug, Display, EnumString, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Status {
    Success,
    Error,
    Timeout,
    Cancelled,
    /// The process that ran it died, so its outcome is unknown.
    Interrupted,
    Running,
}

#[derive(Clone, Copy, Debug, Display, EnumString, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorCode {
    NotFound,
    Disabled,
    NotReady,
    Forbidden,
    InvalidParams,
    RateLimited,
    /// The skill needs a confirmation and nobody can give one.
    ConfirmationRequired,
    Declined,
    /// The skill's code raised an error, or its command exited with one.
    SkillError,
    /// The skill's process died without an answer.
    Crashed,
    /// An HTTP skill's server answered with a status other than 2xx.
    UpstreamError,
    /// An HTTP skill's server could not be reached, or hung up.
    Unreachable,
    /// A prompt skill's model gave no usable reply.
    ModelError,
    /// A template used something undefined, or called `fail`.
    TemplateError,
    /// A step of a workflow failed. Earlier steps have run.
    StepFailed,
    InvalidOutput,
    OutputTooLarge,
    Timeout,
    Cancelled,
    Interrupted,
    /// The runtime itself failed, in its database or on its disk.
    Internal,
}

impl ErrorCode {
    pub fn status(self) -> Status {
        match self {
            Self::Timeout => Status::Timeout,
            Self::Cancelled => Status::Cancelled,
            Self::Interrupted => Status::Interrupted,
            _ => Status::Error,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct CallError {
    pub code: ErrorCode,
    pub message: String,
    /// What an HTTP skill's server answered.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub upstream_status: Option<u16>,
    /// Seconds to wait before trying again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry_after: Option<f64>,
}

impl CallError {
    pub fn new(code: ErrorCode, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), upstream_status: None, retry_after: None }
    }
}

/// The reply to a call. It has `data` or `error`, never both.
#[derive(Clone, Debug, Serialize)]
pub struct Envelope {
    pub status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<CallError>,
    pub duration_ms: f64,
    pub execution_id: ExecutionId,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<u32>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub mock: bool,
    /// `data` is a text prefix of a result that passed the size limit.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub truncated: bool,
}

impl Envelope {
    /// For a call that failed before it had a record.
    pub(crate) fn failed(execution_id: ExecutionId, error: CallError) -> Self {
        let status = error.code.status();
        Self {
            status,
            data: None,
            error: Some(error),
            duration_ms: 0.0,
            execution_id,
            version: None,
            mock: false,
            truncated: false,
        }
    }

    pub fn is_success(&self) -> bool {
        self.status == Status::Success
    }
}
