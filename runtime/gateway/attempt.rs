//! Runs an admitted call under its deadline, its cancel token and its retries, and checks the result.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use super::admit::Admitted;
use super::{Call, Gateway, Inner, bundled, cancelled};
use crate::executor::{Children, Code, Failure, MAX_OUTPUT_BYTES, Output, Trace, workflow};
use crate::protocol::text::shorten;
use crate::protocol::{Ancestor, CallContext, CallError, ErrorCode, SideEffect, SkillKind};
use crate::skill::Skill;

const MAX_PROVIDER_WAIT: Duration = Duration::from_secs(3600);
const LAST_WORDS_LINES: usize = 4;
const LAST_WORDS_CHARS: usize = 600;

impl Inner {
    /// Leaves the result, or the details of the failure, in the call's record.
    pub(super) async fn execute(self: &Arc<Self>, admitted: &Admitted, call: &mut Call<'_>) -> Result<(), CallError> {
        let (skill, context) = (&admitted.version.skill, call.context);
        if call.record.mock {
            call.record.output = Some(skill.mock_result(&call.record.input));
            return Ok(());
        }
        let preparing = context.cancel.run_until_cancelled(self.prepare(admitted, &call.record.input, context));
        let code = preparing.await.ok_or_else(cancelled)?.map_err(|failure| failure.error)?;
        let waited_too_long =
            |_| format!("`{}` was busy with other calls until the timeout, and did not start", skill.name);
        let turn = self.limiters.wait_for_turn(skill, &context.lineage, call.was_queued);
        // Nobody is waiting for a queued call's answer, so its time starts with its turn.
        let _turn = match call.was_queued {
            true => context.cancel.run_until_cancelled(turn).await.ok_or_else(cancelled)??,
            false => within_limits(context, skill, turn, waited_too_long).await??,
        };

        let provider = self.executor.wait_for_provider(skill);
        let _room = match skill.kind() {
            SkillKind::Prompt => {
                within(context, context.time_left().min(MAX_PROVIDER_WAIT), provider, waited_too_long).await?
            }
            _ => None,
        };

        let (may_write, mut trace) = (admitted.side_effect > SideEffect::Readonly, Trace::default());
        let result = self.attempt_with_retries(admitted, code.as_ref(), call, &mut trace).await;
        call.record.printed = call.redactor.printed(trace.printed);
        (call.record.model, call.record.usage, call.record.mock) = (trace.model, trace.usage, trace.mock);
        match result {
            Ok(output) => accept(output, admitted, call),
            Err(Failure { mut error, traceback, wants_last_words, advice }) => {
                call.record.traceback = traceback.map(String::from);
                if let Some(words) = last_words(&call.record.printed).filter(|_| wants_last_words) {
                    error.message = format!("{}; it printed: {words}", error.message);
                }
                // A workflow's step says this for itself.
                if may_write
                    && skill.workflow().is_none()
                    && matches!(error.code, ErrorCode::Timeout | ErrorCode::Cancelled)
                {
                    error.message.push_str("; it had started, so its outcome is unknown");
                }
                error.message.extend(advice.map(|advice| format!("; {advice}")));
                Err(error)
            }
        }
    }

    /// Lays out the code and installs the packages of whatever script the call will start.
    async fn prepare<'a>(
        &self,
        admitted: &'a Admitted,
        params: &Value,
        context: &CallContext,
    ) -> Result<Option<Code<'a>>, Failure> {
        let skill = &admitted.version.skill;
        let (version, file) = match (&admitted.subject, bundled::script(skill, params)) {
            (Some(subject), Some(file)) => (subject, Some(file)),
            _ if skill.kind() == SkillKind::Script => (&admitted.version, None),
            _ => return Ok(None),
        };
        let snapshot = self.registry.snapshot(version).await?;
        self.executor
            .scripts
            .prepare(&version.skill, snapshot, file, &admitted.shared, &context.lineage)
            .await
            .map(Some)
    }

    async fn attempt_with_retries(
        self: &Arc<Self>,
        admitted: &Admitted,
        code: Option<&Code<'_>>,
        call: &mut Call<'_>,
        trace: &mut Trace,
    ) -> Result<Output, Failure> {
        let (skill, gateway) = (&admitted.version.skill, Gateway(self.clone()));
        let timed_out = |limit: Duration| {
            format!("`{}` did not finish within {} s", skill.name, (limit.as_secs_f64() * 100.0).round() / 100.0)
        };
        loop {
            call.record.attempts += 1;
            let (params, context) = (&call.record.input, context_of_children(admitted, call));
            let children = Children { gateway: &gateway, context: &context };
            if let Some(steps) = skill.workflow() {
                // Its `retries` apply to each step, so that one which has written is never run again.
                return Ok(workflow::run(skill, steps, params, admitted.step.as_ref(), children, trace).await?);
            }
            let attempt = self.attempt(admitted, code, params, children, trace);
            let failure = match within_limits(call.context, skill, attempt, timed_out).await {
                Ok(Ok(output)) => return Ok(output),
                Ok(Err(failure)) => failure,
                Err(stopped) => stopped.into(),
            };
            // A server that asks for a longer wait than an attempt may take is reported instead of waited for.
            let patience =
                failure.error.retry_after.map_or(Duration::MAX, |_| skill.limits.timeout).min(call.context.time_left());
            let delay = failure.error.retry_delay(call.record.attempts).filter(|&delay| delay < patience);
            let Some(delay) = delay.filter(|_| call.record.attempts <= skill.limits.retries) else {
                return Err(failure);
            };
            call.context.cancel.run_until_cancelled(tokio::time::sleep(delay)).await.ok_or_else(cancelled)?;
        }
    }

    async fn attempt(
        &self,
        admitted: &Admitted,
        code: Option<&Code<'_>>,
        params: &Value,
        children: Children<'_>,
        trace: &mut Trace,
    ) -> Result<Output, Failure> {
        let scripts = &self.executor.scripts;
        match (&admitted.subject, code) {
            (Some(_), Some(code)) => scripts.run_bundled(code, &bundled::words(params), &mut trace.printed).await,
            (Some(subject), None) => bundled::read(&self.registry.snapshot(subject).await?, params).await,
            (None, Some(code)) => scripts.run(code, params, children, &mut trace.printed).await,
            (None, None) if bundled::fetches_results(&admitted.version.skill) => {
                self.result_of(params, children.context).await
            }
            (None, None) => {
                self.executor.run_in_process(&admitted.version.skill, params, children.context, trace).await
            }
        }
    }
}

/// They have the caller's rights and no others, and what is left of this attempt's time.
fn context_of_children(admitted: &Admitted, call: &Call<'_>) -> CallContext {
    let (skill, mut context) = (&admitted.version.skill, call.context.clone());
    context.parent = Some(call.record.id);
    context.deadline = Some(context.lineage.tree.now() + skill.limits.timeout.min(context.time_left()));
    context.rights.writes_confirmed |= admitted.was_confirmed;
    context.lineage.ancestors.push(Arc::new(Ancestor {
        skill: skill.name.clone(),
        side_effect: admitted.side_effect,
        is_script: skill.kind() == SkillKind::Script,
        secrets: skill.secrets.clone(),
    }));
    context
}

/// Drops `work` at the skill's timeout, the caller's deadline or a cancel, whichever is first.
async fn within_limits<T>(
    context: &CallContext,
    skill: &Skill,
    work: impl Future<Output = T>,
    timed_out: impl Fn(Duration) -> String,
) -> Result<T, CallError> {
    within(context, skill.limits.timeout.min(context.time_left()), work, timed_out).await
}

async fn within<T>(
    context: &CallContext,
    limit: Duration,
    work: impl Future<Output = T>,
    timed_out: impl Fn(Duration) -> String,
) -> Result<T, CallError> {
    let clock = &context.lineage.tree;
    let deadline = clock.now() + limit;
    let timeout = || CallError::new(ErrorCode::Timeout, timed_out(limit));
    if limit.is_zero() {
        return Err(timeout());
    }
    tokio::select! {
        biased;
        // A parent that runs out of time cancels its children in the same moment.
        () = context.cancel.cancelled() => Err(if context.time_left().is_zero() { timeout() } else { cancelled() }),
        result = work => Ok(result),
        () = clock.sleep_until(deadline) => Err(timeout()),
    }
}

fn accept(output: Output, admitted: &Admitted, call: &mut Call<'_>) -> Result<(), CallError> {
    let skill = &admitted.version.skill;
    let misfit = |fault| CallError::new(ErrorCode::InvalidOutput, format!("the result does not fit `output`: {fault}"));
    call.record.output = Some(match (output, &skill.output) {
        (Output::Whole(report), schema) if admitted.step.is_some() => {
            call.record.step = report["step"].as_str().map(str::to_owned);
            schema
                .iter()
                .filter(|_| report["next"].is_null())
                .try_for_each(|schema| schema.validate(&report["result"]))
                .map_err(misfit)?;
            report
        }
        (Output::Whole(value), None) => value,
        (Output::Whole(value), Some(schema)) => schema.validate(&value).map(|()| value).map_err(misfit)?,
        // Another skill would take the start of a result for all of it.
        (Output::Prefix(text), None) if call.context.lineage.ancestors.is_empty() => {
            call.record.truncated = true;
            call.redactor.start_of(&text).into()
        }
        (Output::Prefix(_), _) => {
            let message = format!("the result of `{}` is over the limit of {} MB", skill.name, MAX_OUTPUT_BYTES >> 20);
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
