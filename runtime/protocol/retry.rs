//! When a failed call is worth another try, and after how long.

use std::time::Duration;

use super::{CallError, ErrorCode};

const FIRST_DELAY: Duration = Duration::from_millis(100);
const MAX_DELAY: Duration = Duration::from_secs(5);

impl CallError {
    /// The wait before another attempt. `None` if that would only fail in the same way.
    pub(crate) fn retry_delay(&self, attempts_made: u32) -> Option<Duration> {
        use ErrorCode::{
            Crashed, ModelError, Overloaded, RateLimited, SkillError, Timeout, Unreachable, UpstreamError,
        };
        let may_pass = match self.code {
            UpstreamError => matches!(self.upstream_status, Some(408 | 425 | 429 | 500 | 502..=504 | 520..=529)),
            code => {
                matches!(code, SkillError | Crashed | Timeout | Unreachable | ModelError | RateLimited | Overloaded)
            }
        };
        let backoff = (FIRST_DELAY * 2_u32.pow(attempts_made.saturating_sub(1).min(16))).min(MAX_DELAY);
        may_pass.then(|| self.retry_after.and_then(|wait| Duration::try_from_secs_f64(wait).ok()).unwrap_or(backoff))
    }
}

/// A `Retry-After` header: seconds, whole or not, or an HTTP date.
pub fn parse_retry_after(value: &str) -> Option<Duration> {
    let until_date = || {
        let date = jiff::fmt::rfc2822::parse(value).ok()?.timestamp();
        Some(date.duration_since(jiff::Timestamp::now()).try_into().unwrap_or_default())
    };
    value.trim().parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()).or_else(until_date)
}
