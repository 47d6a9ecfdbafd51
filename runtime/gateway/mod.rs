//! The one path of a call. Nothing else runs a skill, and nothing else decides who may:
//!
//! known request id? → version → status and permission → defaults and validation → rate limit → approval
//! → claim request id → executor → output check → redaction → record → reply

mod admit;
mod attempt;
mod awaiting;
pub(crate) mod bundled;
mod files;
mod limits;
mod permission;
mod policy;
mod readiness;
mod redact;
mod start;
mod version;

use std::sync::Arc;

use async_trait::async_trait;
use jiff::Timestamp;
use serde_json::Value;
use tokio::sync::{Notify, oneshot};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use limits::Limiters;
use policy::CachedPolicy;
pub use policy::POLICY_LEASE;
use redact::Redactor;

use crate::config::Config;
use crate::executor::Executor;
use crate::protocol::text::shorten;
use crate::protocol::{
    CallContext, CallError, CallRequest, CallSkill, Envelope, ErrorCode, Execution, ExecutionId, Job, Key, Lineage,
    Status, VersionRef, milliseconds,
};
use crate::registry::Registry;
use crate::skill::Skill;
use crate::store::{Store, StoreError};

/// A name that matches no skill is recorded up to this length.
const MAX_RECORDED_NAME_CHARS: usize = 128;

#[derive(Clone)]
pub struct Gateway(Arc<Inner>);

struct Inner {
    config: Arc<Config>,
    registry: Arc<Registry>,
    executor: Executor,
    store: Store,
    policy: CachedPolicy,
    limiters: Limiters,
    calls: TaskTracker,
    /// Rung when a call joins the queue.
    queued: Notify,
}

impl Gateway {
    pub async fn open(
        config: Arc<Config>,
        registry: Arc<Registry>,
        executor: Executor,
        store: Store,
    ) -> Result<Self, StoreError> {
        Ok(Self(Arc::new(Inner {
            policy: CachedPolicy::read(&store).await?,
            limiters: Limiters::new(config.workers.max.get()),
            calls: TaskTracker::new(),
            queued: Notify::new(),
            config,
            registry,
            executor,
            store,
        })))
    }

    /// Runs a call that was taken from the queue, with the rights that its key has now.
    pub async fn resume(&self, record: Execution, job: Job, cancel: CancellationToken) {
        let gateway = self.0.clone();
        let resumed = async move {
            let policy = gateway.policy().await.unwrap_or_else(|_| gateway.policy.last());
            let mut context = CallContext::of_key(policy.key(&job.key), record.origin.clone());
            (context.mode, context.cancel, context.rights.is_approved) =
                (record.mode, cancel, record.approved_by.is_some());
            let (skill, version) = (record.skill.clone(), record.version.map(VersionRef::Number));
            let request = CallRequest { skill, version, params: job.params, step: job.step, ..CallRequest::default() };
            let call = Call { context: &context, record, redactor: Redactor::default(), was_queued: true, reply: None };
            gateway.see_through(request, call).await;
        };
        let _ = self.0.calls.spawn(resumed).await;
    }

    pub fn queued(&self) -> &Notify {
        &self.0.queued
    }

    /// How many calls of `skill` may run at once.
    pub fn concurrency(&self, skill: &Skill) -> usize {
        self.0.limiters.concurrency(skill)
    }

    /// Counts something other than a call against the key's rate limit.
    pub fn count_against(&self, key: &Key) -> Result<(), CallError> {
        self.0.limiters.count_call(None, Some(key))
    }

    pub fn calls_under_way(&self) -> usize {
        self.0.calls.len()
    }

    /// Waits for the calls under way to be recorded, then stops the workers.
    pub async fn shut_down(&self) {
        self.0.calls.close();
        self.0.calls.wait().await;
        self.0.executor.scripts.shut_down().await;
    }
}

#[async_trait]
impl CallSkill for Gateway {
    async fn call(&self, request: CallRequest, context: &CallContext) -> Envelope {
        let id = ExecutionId::now_v7();
        let mut context = CallContext { cancel: context.cancel.child_token(), ..context.clone() };
        let is_outermost = context.lineage.ancestors.is_empty();
        if is_outermost {
            context.lineage = Lineage::default();
        }
        // A call whose caller walks away is cancelled, unless that may be a dropped connection and the caller will be back.
        let outlives_caller = request.request_id.is_some() || (is_outermost && context.rights.key.is_some());
        let cancel_if_dropped = (!outlives_caller).then(|| context.cancel.clone().drop_guard());
        let (gateway, (reply, replied)) = (self.0.clone(), oneshot::channel());
        // In a task of its own, it gets its record either way.
        self.0.calls.spawn(async move {
            let record = new_record(id, &request, &context);
            let redactor = Redactor::of(None, &context.lineage, &gateway.config.environment);
            gateway
                .see_through(
                    request,
                    Call { context: &context, record, redactor, was_queued: false, reply: Some(reply) },
                )
                .await;
        });
        let envelope = replied
            .await
            .unwrap_or_else(|_| Envelope::failed(id, internal("the runtime failed in the middle of this call")));
        cancel_if_dropped.map(|guard| guard.disarm());
        envelope
    }
}

/// A call on its way through.
struct Call<'a> {
    context: &'a CallContext,
    record: Execution,
    redactor: Redactor,
    was_queued: bool,
    /// `None` once the caller has its answer, which may be before the call ends.
    reply: Option<oneshot::Sender<Envelope>>,
}

impl Call<'_> {
    fn answer(&mut self, envelope: Envelope) {
        if let Some(reply) = self.reply.take() {
            let _ = reply.send(envelope);
        }
    }
}

impl Inner {
    async fn see_through(self: &Arc<Self>, request: CallRequest, mut call: Call<'_>) {
        let clock = &call.context.lineage.tree;
        let start = clock.now();
        match self.pass(request, &mut call).await {
            Ok(Some(of_another_time)) => return call.answer(of_another_time),
            Ok(None) => call.record.status = Status::Success,
            Err(error) => call.record.fail(error),
        }
        let Call { mut record, redactor, was_queued, reply, .. } = call;
        redactor.record(&mut record);
        record.duration_ms = milliseconds(clock.now() - start);
        // A call that never started does not use its id up, unless its caller was told that it had been taken on.
        if record.attempts == 0 && !record.mock && !was_queued && reply.is_some() {
            record.request_id = None;
        }

        let record = Arc::new(record);
        let saved = self.store.finish_execution(record.clone()).await;
        let mut record = Arc::unwrap_or_clone(record);
        if let Err(error) = saved {
            let ran = if record.attempts > 0 {
                "the skill ran, but its record could not be saved"
            } else {
                "the skill did not run"
            };
            record.fail(internal(format!("{ran}: {error}")));
        }
        if let Some(reply) = reply {
            let _ = reply.send(record.into());
        }
    }
}

fn new_record(id: ExecutionId, request: &CallRequest, context: &CallContext) -> Execution {
    Execution {
        id,
        skill: shorten(&request.skill, MAX_RECORDED_NAME_CHARS).into_owned(),
        version: None,
        caller: context.caller.clone(),
        mode: context.mode,
        parent: context.parent,
        step: context
            .lineage
            .step
            .clone()
            .or_else(|| Some(shorten(request.step.as_ref()?.id.as_ref()?, MAX_RECORDED_NAME_CHARS).into())),
        origin: context.origin.clone(),
        request_id: None,
        approved_by: None,
        status: Status::Running,
        queued: false,
        input: Value::Null,
        output: None,
        mock: false,
        truncated: false,
        error: None,
        traceback: None,
        printed: String::new(),
        model: None,
        usage: None,
        attempts: 0,
        started_at: Timestamp::now(),
        duration_ms: 0.0,
    }
}

pub fn cancelled() -> CallError {
    CallError::new(ErrorCode::Cancelled, "the call was cancelled")
}

fn internal(error: impl ToString) -> CallError {
    CallError::new(ErrorCode::Internal, error.to_string())
}
