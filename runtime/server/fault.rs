//! Every error, as JSON with a stable code. This is the one mapping from a code to a status.

use poem::error::ResponseError;
use poem::http::{StatusCode, header};
use poem::{IntoResponse, Response};
use poem_openapi::ApiResponse;
use poem_openapi::error::{ParseParamError, ParsePathError};
use poem_openapi::registry::{MetaResponses, Registry};
use schemars::JsonSchema;
use serde::Serialize;

use super::reply::json_response;
use crate::app::Error;
use crate::protocol::{CallError, ErrorCode, Status};

#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct Fault(#[from] pub CallError);

/// The body of every error. That of a call is its whole envelope, with the id of its record.
#[derive(Serialize, JsonSchema)]
pub struct Failure<'a> {
    status: Status,
    error: &'a CallError,
}

impl Fault {
    pub fn new(code: ErrorCode, message: impl Into<String>) -> Self {
        Self(CallError::new(code, message))
    }

    pub fn at(self, field: impl Into<String>) -> Self {
        Self(self.0.at(field))
    }

    pub fn failure(&self) -> Failure<'_> {
        Failure { status: self.0.code.status(), error: &self.0 }
    }

    /// For the refusals that the framework makes itself.
    pub fn of_framework(error: poem::Error) -> Self {
        if let Some(ParseParamError { name, reason }) = error.downcast_ref() {
            return Self::new(ErrorCode::InvalidRequest, format!("`{name}`: {reason}")).at(*name);
        }
        // It has no name for the parameter, and in any path only `number` is not text.
        if error.is::<ParsePathError>() {
            return Self::new(ErrorCode::InvalidRequest, "`number` must be a whole number").at("number");
        }
        error.downcast().unwrap_or_else(|error: poem::Error| match error.status() {
            StatusCode::NOT_FOUND => Self::new(ErrorCode::NotFound, "there is no such route; /docs lists them"),
            StatusCode::METHOD_NOT_ALLOWED => {
                Self::new(ErrorCode::MethodNotAllowed, "this route does not take that method")
            }
            status if status.is_client_error() => Self::new(ErrorCode::InvalidRequest, error.to_string()),
            _ => Self::new(ErrorCode::Internal, error.to_string()),
        })
    }
}

/// A skill's own failure is 424 and not 5xx, which clients and proxies would send again though it may have written.
pub fn status_of(code: ErrorCode) -> StatusCode {
    use ErrorCode::*;
    match code {
        InvalidRequest => StatusCode::BAD_REQUEST,
        Unauthorized => StatusCode::UNAUTHORIZED,
        Forbidden | ConfirmationRequired | Declined => StatusCode::FORBIDDEN,
        NotFound => StatusCode::NOT_FOUND,
        MethodNotAllowed => StatusCode::METHOD_NOT_ALLOWED,
        Conflict | Disabled | NotReady | Cancelled => StatusCode::CONFLICT,
        Stale => StatusCode::PRECONDITION_FAILED,
        TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
        UnsupportedMediaType => StatusCode::UNSUPPORTED_MEDIA_TYPE,
        InvalidParams | InvalidSkill => StatusCode::UNPROCESSABLE_ENTITY,
        SkillError | Crashed | UpstreamError | Unreachable | ModelError | TemplateError | StepFailed
        | InvalidOutput | OutputTooLarge | Interrupted => StatusCode::FAILED_DEPENDENCY,
        PreconditionRequired => StatusCode::PRECONDITION_REQUIRED,
        RateLimited => StatusCode::TOO_MANY_REQUESTS,
        Internal => StatusCode::INTERNAL_SERVER_ERROR,
        Overloaded => StatusCode::SERVICE_UNAVAILABLE,
        Timeout => StatusCode::GATEWAY_TIMEOUT,
    }
}

pub fn error_response(error: &CallError, body: &impl Serialize) -> Response {
    let mut response = json_response(status_of(error.code), body);
    if let Some(seconds) = error.retry_after {
        response.headers_mut().insert(header::RETRY_AFTER, (seconds.ceil() as u64).into());
    }
    if error.code == ErrorCode::Unauthorized {
        response.headers_mut().insert(header::WWW_AUTHENTICATE, header::HeaderValue::from_static("Bearer"));
    }
    response
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        match error {
            Error::Refused(error) => Self(error),
            Error::Invalid(message) => Self::new(ErrorCode::InvalidRequest, message),
            Error::NotFound(message) => Self::new(ErrorCode::NotFound, message),
            other => Self::new(ErrorCode::Internal, other.to_string()),
        }
    }
}

impl IntoResponse for Fault {
    fn into_response(self) -> Response {
        error_response(&self.0, &self.failure())
    }
}

impl ResponseError for Fault {
    fn status(&self) -> StatusCode {
        status_of(self.0.code)
    }
}

/// Which errors an operation can have follows from its shape, so `spec` adds them.
impl ApiResponse for Fault {
    fn meta() -> MetaResponses {
        MetaResponses { responses: Vec::new() }
    }

    fn register(registry: &mut Registry) {
        super::spec::reserve_names(registry);
    }
}
