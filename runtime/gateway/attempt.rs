//! Runs an admitted call under its deadline, its cancel token and its retries, and checks the result.

use std::time::{Duration, Instant};

use serde_json::Value;

use super::admit::{Admitted, internal};
use super::{Call, Inner, bundled, cancelled};
use crate::executor::{Code, Executor, Failure, MAX_OUTPUT_BYTES, Output, Printed};
use crate::protocol::text::shorten;
use crate::protocol::{CallContext, CallError, ErrorCode, ExecutionId, SideEffect};
use crate::skill::Skill;
use crate::store::LEASE;

const FIRST_RETRY_DELAY: Duration = Duration::from_millis(100);
const MAX_RETRY_DELAY: Duration = Duration::from_secs(5);
const LAST_WORDS_LINES: usize = 4;
const LAST_WORDS_CHARS: usize = 600;

impl Inner {
    /// Leaves the result, or the details of the failure, in the call's record.
    pub(super) async fn execute(&self, admitted: &Admitted, call: &mut Call<'_>) -> Result<(), CallError> {
        let skill = &admitted.version.skill;
        if call.record.mock {
            call.record.output = Some(skill.mock.clone().unwrap_or_else(|| call.record.input.clone()));
            return Ok(());
        }
        let waited_too_long =
            |_| format!("`{}` was busy with other calls until the timeout, and did not start", skill.name);
        let _turn = within_limits(call.context, skill, self.limiters.wait_for_turn(skill), waited_too_long).await?;

        let may_write = admitted.side_effect > SideEffect::Readonly;
        if may_write {
            let mut started = call.record.clone();
            call.redactor.record(&mut started);
            self.store.start_execution(started).await.map_err(internal)?;
        }
        let (id, mut printed) = (call.record.id, Printed::default());
        let result = tokio::select! {
            result = self.attempt_with_retries(admitted, call, &mut printed) => result,
            never = self.keep_lease(id), if may_write => never,
        };
        call.record.printed = call.redactor.printed(printed);
        match result {
            Ok(output) => accept(output, skill, call),
            Err(Failure { mut error, traceback, wants_last_words }) => {
                call.record.traceback = traceback;
                if let Some(words) = last_words(&call.record.printed).filter(|_| wants_last_words) {
                    error.message = format!("{}; it printed: {words}", error.message);
                }
                if may_write && matches!(error.code, ErrorCode::Timeout | ErrorCode::Cancelled) {
                    error.message.push_str("; it had started, so its outcome is unknown");
                }
                Err(error)
            }
        }
    }

    async fn keep_lease<Never>(&self, id: ExecutionId) -> Never {
        loop {
            tokio::time::sleep(LEASE / 3).await;
            // If the store is failing, saving the result will say so.
            let _ = self.store.renew_lease(id).await;
        }
    }

    async fn attempt_with_retries(
        &self,
        admitted: &Admitted,
        call: &mut Call<'_>,
        printed: &mut Printed,
    ) -> Result<Output, Failure> {
        let skill = &admitted.version.skill;
        let timed_out = |limit: Duration| {
            format!("`{}` did not finish within {} s", skill.name, (limit.as_secs_f64() * 100.0).round() / 100.0)
        };
        let mut delay = FIRST_RETRY_DELAY;
        loop {
            call.record.attempts += 1;
            let attempt = self.attempt(admitted, &call.record.input, printed);
            let failure = match within_limits(call.context, skill, attempt, timed_out).await {
                Ok(Ok(output)) => return Ok(output),
                Ok(Err(failure)) => failure,
                Err(stopped) => stopped.into(),
            };
            let may_pass =
                matches!(failure.error.code, ErrorCode::SkillError | ErrorCode::Crashed | ErrorCode::Timeout);
            let has_time = call.context.deadline.is_none_or(|deadline| Instant::now() + delay < deadline);
            if !may_pass || !has_time || call.record.attempts > skill.limits.retries {
                return Err(failure);
            }
            call.context.cancel.run_until_cancelled(tokio::time::sleep(delay)).await.ok_or_else(cancelled)?;
            delay = (delay * 2).min(MAX_RETRY_DELAY);
        }
    }

    async fn attempt(&self, admitted: &Admitted, params: &Value, printed: &mut Printed) -> Result<Output, Failure> {
        let skill = &admitted.version.skill;
        if let Some(subject) = &admitted.subject {
            let code = Code { skill: &subject.skill, snapshot: &self.registry.snapshot(subject).await? };
            bundled::run(&self.executor, skill, code, params, printed).await
        } else if Executor::needs_snapshot(skill) {
            let code = Code { skill, snapshot: &self.registry.snapshot(&admitted.version).await? };
            self.executor.run_script(code, params, printed).await
        } else {
            self.executor.run_in_process(skill, params).await
        }
    }
}

/// Drops `work` at the skill's timeout, the caller's deadline or a cancel, whichever is first.
async fn within_limits<T>(
    context: &CallContext,
    skill: &Skill,
    work: impl Future<Output = T>,
    timed_out: impl Fn(Duration) -> String,
) -> Result<T, CallError> {
    let left = context.deadline.map_or(Duration::MAX, |deadline| deadline.saturating_duration_since(Instant::now()));
    let limit = skill.limits.timeout.min(left);
    let timeout = || CallError::new(ErrorCode::Timeout, timed_out(limit));
    if limit.is_zero() {
        return Err(timeout());
    }
    let finished = context.cancel.run_until_cancelled(tokio::time::timeout(limit, work)).await;
    finished.ok_or_else(cancelled)?.map_err(|_| timeout())
}

fn accept(output: Output, skill: &Skill, call: &mut Call<'_>) -> Result<(), CallError> {
    call.record.output = Some(match (output, &skill.output) {
        (Output::Whole(value), None) => value,
        (Output::Whole(value), Some(schema)) => {
            let misfit =
                |fault| CallError::new(ErrorCode::InvalidOutput, format!("the result does not fit `output`: {fault}"));
            schema.validate(&value).map_err(misfit)?;
            value
        }
        (Output::Prefix(text), None) => {
            call.record.truncated = true;
            call.redactor.start_of(&text).into()
        }
        (Output::Prefix(_), Some(_)) => {
            let message = format!("the result is over the limit of {} MB", MAX_OUTPUT_BYTES >> 20);
            return Err(CallError::new(ErrorCode::OutputTooLarge, message));
        }
    });
    Ok(())
}

/// The lines most likely to name the cause: from the last that mentions an error, or else the end.
fn last_words(printed: &str) -> Option<String> {
    let lines: Vec<&str> = printed.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    let start = lines.iter().rposition(|line| line.contains("Error:") || line.contains("error:"));
    let words: Vec<&str> = lines[start.unwrap_or(lines.len().saturating_sub(LAST_WORDS_LINES))..]
        .iter()
        .copied()
        .take(LAST_WORDS_LINES)
        .collect();
    (!words.is_empty()).then(|| shorten(&words.join(" | "), LAST_WORDS_CHARS).into_owned())
}
