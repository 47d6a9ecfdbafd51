//! On whose behalf a call is made, in the caller's own words. Its children inherit this.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Origin {
    pub agent: Option<String>,
    pub conversation: Option<String>,
    pub user: Option<String>,
    /// W3C Trace Context. It is passed on to HTTP skills as a header, and to scripts as `TRACEPARENT`.
    pub traceparent: Option<String>,
}

impl Origin {
    /// The standard says to ignore one that is malformed.
    pub(crate) fn valid_traceparent(&self) -> Option<&str> {
        let is_hex = |part: &&str| part.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
        self.traceparent.as_deref().filter(|header| {
            let parts: Vec<&str> = header.split('-').collect();
            parts.iter().map(|part| part.len()).eq([2, 32, 16, 2])
                && parts.iter().all(is_hex)
                && parts[1..3].iter().all(|id| id.bytes().any(|byte| byte != b'0'))
        })
    }
}
