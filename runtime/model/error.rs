//! Why a model gave no usable reply, in words that say what to do.

use std::time::Duration;

use serde_json::Value;

use crate::protocol::text::{one_line, shorten};
use crate::template::TemplateError;

const MAX_SERVER_MESSAGE_CHARS: usize = 500;

#[derive(Debug, thiserror::Error)]
pub enum ModelError {
    #[error("{0}")]
    Setup(String),
    #[error("cannot reach {endpoint}: {cause}")]
    Unreachable { endpoint: String, cause: String },
    #[error("{endpoint} sent nothing for {} s; if the model is just slow, raise `timeout` under [model]", waited.as_secs_f64())]
    Silent { endpoint: String, waited: Duration },
    #[error("{endpoint} answered {status}: {message}{advice}")]
    Status { endpoint: String, status: http::StatusCode, message: String, advice: String },
    #[error("the request does not fit the model's context: {message}; shorten it, or give the server a larger context")]
    ContextOverflow { limit: Option<usize>, message: String },
    #[error("the model's server failed in the middle of its reply: {0}")]
    InStream(String),
    #[error("the model's reply was cut off ({0}), so nothing was run")]
    CutOff(String),
    #[error("the model's reply was empty; some servers do this when the request overflows their context")]
    Empty,
    #[error(
        "this is too long for the embedded model, at about {size} tokens where {limit} fit; shorten it, or raise `context_tokens` under [model]"
    )]
    #[cfg(feature = "local")]
    TooLong { size: usize, limit: usize },
    #[error("the embedded model failed: {0}")]
    #[cfg(feature = "local")]
    Embedded(String),
    #[error("the model's reply cannot be used: {0}")]
    Unusable(String),
    #[error(transparent)]
    Prompt(#[from] TemplateError),
}

/// An error as a server reports it, in any of the usual shapes.
pub struct ServerFault {
    pub message: String,
    /// The whole report in lower case, for recognising its kind.
    report: String,
    context_limit: Option<usize>,
}

impl ServerFault {
    pub fn read(body: &str) -> Self {
        let parsed: Value = serde_json::from_str(body).unwrap_or_default();
        let outer = parsed.get(0).unwrap_or(&parsed);
        let inner = outer.get("error").unwrap_or(outer);
        let message = [&inner["message"], inner, &inner["detail"]].into_iter().find_map(Value::as_str).unwrap_or(body);
        let message = shorten(&one_line(message), MAX_SERVER_MESSAGE_CHARS).into_owned();
        let report = body.to_lowercase();
        let stated = ["maximum context length is ", "context length of ", "context size (", "tokens > "]
            .iter()
            .find_map(|lead| {
                let after = &report[report.find(lead)? + lead.len()..];
                after.split(|next: char| !next.is_ascii_digit()).next()?.parse().ok()
            });
        let context_limit = inner["n_ctx"].as_u64().and_then(|tokens| tokens.try_into().ok()).or(stated);
        Self { message: if message.is_empty() { "no reason given".into() } else { message }, report, context_limit }
    }

    pub fn mentions(&self, words: &[&str]) -> bool {
        words.iter().any(|word| self.report.contains(word))
    }

    pub fn overflow(&self) -> Option<ModelError> {
        const SIGNS: &[&str] = &[
            "context_length",
            "context length",
            "context_size",
            "context size",
            "context window",
            "prompt is too long",
            "input is too long",
            "too many tokens",
            "exceeds the maximum number of tokens",
            "range of input length",
            "exceeded model token limit",
        ];
        self.mentions(SIGNS)
            .then(|| ModelError::ContextOverflow { limit: self.context_limit, message: self.message.clone() })
    }
}
