//! What comes out of a call.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use strum::{Display, EnumString};

use super::ExecutionId;

#[derive(Clone, Copy, Debug, Display, EnumString, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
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
    /// It is queued or under way.
    Running,
    AwaitingApproval,
}

impl Status {
    pub fn is_final(self) -> bool {
        !matches!(self, Self::Running | Self::AwaitingApproval)
    }
}

#[derive(Clone, Copy, Debug, Display, EnumString, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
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
    /// Too many calls are waiting already.
    Overloaded,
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
    /// The token is missing, wrong or revoked.
    Unauthorized,
    InvalidRequest,
    /// The files of an edit are not a skill that can serve.
    InvalidSkill,
    /// The request does not fit the present state of things.
    Conflict,
    /// The skill has changed since the `If-Match` that was sent.
    Stale,
    /// The edit needs an `If-Match`.
    PreconditionRequired,
    TooLarge,
    UnsupportedMediaType,
    MethodNotAllowed,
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

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error, JsonSchema)]
#[error("{message}")]
pub struct CallError {
    pub code: ErrorCode,
    pub message: String,
    /// The parameter, or the field of the request, that is at fault.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
    /// What an HTTP skill's server answered.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub upstream_status: Option<u16>,
    /// Seconds to wait before trying again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry_after: Option<f64>,
}

impl CallError {
    pub fn new(code: ErrorCode, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), field: None, upstream_status: None, retry_after: None }
    }

    pub(crate) fn at(self, field: impl Into<String>) -> Self {
        Self { field: Some(field.into()), ..self }
    }

    pub(crate) fn retry_after(self, seconds: f64) -> Self {
        Self { retry_after: Some(seconds), ..self }
    }
}

/// The reply to a call. One that has ended has `data` or `error`, never both.
#[derive(Clone, Debug, Serialize, JsonSchema)]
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
    pub(crate) fn pending(execution_id: ExecutionId, version: Option<u32>) -> Self {
        let status = Status::Running;
        Self { status, data: None, error: None, duration_ms: 0.0, execution_id, version, mock: false, truncated: false }
    }

    /// For a call that failed before it had a record.
    pub(crate) fn failed(execution_id: ExecutionId, error: CallError) -> Self {
        Self { status: error.code.status(), error: Some(error), ..Self::pending(execution_id, None) }
    }

    pub fn is_success(&self) -> bool {
        self.status == Status::Success
    }
}
