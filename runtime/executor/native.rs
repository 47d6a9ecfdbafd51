//! A Rust async function of the embedding program.

use std::fmt::Display;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::capture::{MAX_OUTPUT_BYTES, parse_output};
use super::{Failure, Output};
use crate::protocol::ErrorCode;

/// Returns the result as JSON text, which is what the size limit is measured on.
type Erased = dyn Fn(Value) -> BoxFuture<'static, Result<Vec<u8>, Failure>> + Send + Sync;

pub struct Handler(Box<Erased>);

impl Handler {
    pub fn new<F, Fut, P, R, E>(function: F) -> Self
    where
        F: Fn(P) -> Fut + Send + Sync + 'static,
        Fut: Future<Output = Result<R, E>> + Send,
        P: DeserializeOwned + Send,
        R: Serialize,
        E: Display,
    {
        let function = Arc::new(function);
        Self(Box::new(move |params| {
            let function = function.clone();
            Box::pin(async move {
                let params = serde_json::from_value(params)
                    .map_err(|error| Failure::new(ErrorCode::InvalidParams, error.to_string()))?;
                let result = function(params)
                    .await
                    .map_err(|error| Failure::new(ErrorCode::SkillError, format!("{error:#}")))?;
                serde_json::to_vec(&result).map_err(|error| Failure::new(ErrorCode::InvalidOutput, error.to_string()))
            })
        }))
    }

    pub(super) async fn call(&self, params: Value) -> Result<Output, Failure> {
        let json = AssertUnwindSafe((self.0)(params)).catch_unwind().await.unwrap_or_else(|panic| {
            let reason = panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref().copied());
            Err(Failure::new(ErrorCode::Crashed, format!("the skill panicked: {}", reason.unwrap_or("no message"))))
        })?;
        parse_output(&json[..json.len().min(MAX_OUTPUT_BYTES)], json.len() > MAX_OUTPUT_BYTES)
    }
}
