//! From a request to a running call: at most once for each request id, now or from the queue, and under a lease.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::json;

use super::admit::Admitted;
use super::{Call, Inner, internal};
use crate::protocol::{CallContext, CallError, CallRequest, Envelope, ErrorCode, ExecutionId, Job, SideEffect, Status};
use crate::store::{LEASE, MAX_QUEUED_OF_SKILL, Start, Started};

/// How soon a cancel that was given in any process takes effect.
const CANCEL_POLL: Duration = Duration::from_millis(200);
const QUEUE_RETRY_SECONDS: f64 = 5.0;

struct Claim {
    request_id: String,
    /// Of the skill, the mode and the parameters.
    hash: String,
}

impl Inner {
    /// Runs the call. Or returns the envelope of one that does not run now: it is queued, or has been made before.
    pub(super) async fn pass(
        self: &Arc<Self>,
        request: CallRequest,
        call: &mut Call<'_>,
    ) -> Result<Option<Envelope>, CallError> {
        let (context, id) = (call.context, call.record.id);
        let claim = Claim::of(&request, context);
        if let Some(first) = self.first_call(claim.as_ref(), context).await? {
            return Ok(Some(first));
        }
        let admitted = self.admit(request, call).await?;
        let is_leased =
            call.was_queued || claim.is_some() || admitted.is_deferred || admitted.side_effect > SideEffect::Readonly;
        if is_leased
            && !call.was_queued
            && let Some(envelope) = self.record_start(&admitted, claim, call).await?
        {
            return Ok(Some(envelope));
        }
        tokio::select! {
            biased;
            ran = self.execute(&admitted, call) => ran?,
            never = self.keep_lease(id, context), if is_leased => never,
        }
        if admitted.is_draft && call.record.attempts > 0 && admitted.step.is_none() {
            // The call stands even if this mark is lost.
            let _ = self.store.mark_tested(call.record.skill.clone(), admitted.version.number).await;
        }
        Ok(None)
    }

    async fn first_call(&self, claim: Option<&Claim>, context: &CallContext) -> Result<Option<Envelope>, CallError> {
        let Some(claim) = claim else { return Ok(None) };
        match self.store.first_call(&context.caller, &claim.request_id).await.map_err(internal)? {
            Some((id, hash)) if hash == claim.hash => {
                Ok(self.store.execution(id).await.map_err(internal)?.map(Envelope::from))
            }
            Some((id, _)) => {
                let message =
                    format!("this `request_id` was used for call {id}, with another skill, mode or parameters");
                Err(CallError::new(ErrorCode::Conflict, message).at("request_id"))
            }
            None => Ok(None),
        }
    }

    async fn record_start(
        &self,
        admitted: &Admitted,
        claim: Option<Claim>,
        call: &mut Call<'_>,
    ) -> Result<Option<Envelope>, CallError> {
        let mut execution = call.record.clone();
        call.redactor.record(&mut execution);
        execution.request_id = claim.as_ref().map(|claim| claim.request_id.clone());
        if admitted.awaits_approval {
            execution.status = Status::AwaitingApproval;
        }
        let taken_on = Envelope { status: execution.status, ..Envelope::pending(execution.id, execution.version) };
        // Only a key's rights can be looked up again later. Any other caller's background call stays in this process.
        let key = call.context.rights.key.as_ref().filter(|_| admitted.is_deferred);
        let job = key.map(|key| Job {
            key: key.name.clone(),
            params: call.record.input.clone(),
            step: admitted.step.clone(),
        });
        let is_synced = admitted.is_deferred || (admitted.side_effect > SideEffect::Readonly && !call.record.mock);
        let start = Start { execution, request_hash: claim.as_ref().map(|claim| claim.hash.clone()), job, is_synced };

        match self.store.start_execution(start).await.map_err(internal)? {
            Started::Yes if key.is_some() => {
                self.queued.notify_one();
                return Ok(Some(taken_on));
            }
            Started::Yes => call.record.request_id = claim.map(|claim| claim.request_id),
            Started::Duplicate => {
                let gone = || {
                    CallError::new(
                        ErrorCode::Conflict,
                        "a call with this `request_id` has just been refused; send it again",
                    )
                };
                return self.first_call(claim.as_ref(), call.context).await?.ok_or_else(gone).map(Some);
            }
            Started::QueueFull => {
                let message = format!(
                    "the queue is full; it holds {MAX_QUEUED_OF_SKILL} calls of one skill, and ten times that in all"
                );
                return Err(CallError::new(ErrorCode::Overloaded, message).retry_after(QUEUE_RETRY_SECONDS));
            }
        }
        if admitted.is_deferred {
            call.answer(taken_on);
        }
        Ok(None)
    }

    /// If the store is failing, saving the result will say so.
    async fn keep_lease<Never>(&self, id: ExecutionId, context: &CallContext) -> Never {
        let mut renewed = Instant::now();
        loop {
            tokio::time::sleep(CANCEL_POLL).await;
            if self.store.is_cancelling(id).await.unwrap_or(false) {
                context.cancel.cancel();
            }
            if renewed.elapsed() > LEASE / 3 && self.store.renew_lease(id).await.is_ok() {
                renewed = Instant::now();
            }
        }
    }
}

impl Claim {
    fn of(request: &CallRequest, context: &CallContext) -> Option<Self> {
        let request_id = request.request_id.clone()?;
        let mut asked = json!([request.skill, context.mode, request.params, request.step]);
        asked.sort_all_objects();
        Some(Self { request_id, hash: blake3::hash(asked.to_string().as_bytes()).to_hex().to_string() })
    }
}
