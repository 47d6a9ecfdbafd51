//! The one path of a call. Nothing else runs a skill, and nothing else decides who may:
//!
//! version → status and permission → defaults and validation → rate limit → approval → executor
//! → output check → redaction → record → reply

mod admit;
mod attempt;
pub(crate) mod bundled;
mod files;
mod limits;
mod readiness;
mod redact;

use std::sync::Arc;

use async_trait::async_trait;
use jiff::Timestamp;
use serde_json::Value;
use tokio_util::task::TaskTracker;

use limits::Limiters;
use redact::Redactor;

use crate::config::Config;
use crate::executor::Executor;
use crate::protocol::text::shorten;
use crate::protocol::{
    CallContext, CallError, CallRequest, CallSkill, Envelope, ErrorCode, Execution, ExecutionId, Lineage, Status,
    milliseconds,
};
use crate::registry::Registry;
use crate::skill::Skill;
use crate::store::Store;

/// A name that matches no skill is recorded up to this length.
const MAX_RECORDED_NAME_CHARS: usize = 128;

#[derive(Clone)]
pub struct Gateway(Arc<Inner>);

struct Inner {
    config: Arc<Config>,
    registry: Arc<Registry>,
    executor: Executor,
    store: Store,
    limiters: Limiters,
    calls: TaskTracker,
}

impl Gateway {
    pub fn new(config: Arc<Config>, registry: Arc<Registry>, executor: Executor, store: Store) -> Self {
        Self(Arc::new(Inner {
            config,
            registry,
            executor,
            store,
            limiters: Limiters::default(),
            calls: TaskTracker::new(),
        }))
    }

    /// Why `skill` cannot run on this machine, if it cannot.
    pub fn readiness(&self, skill: &Skill) -> Result<(), String> {
        self.0.readiness(skill)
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
        // In a task of its own, a call whose caller walks away is cancelled and still gets its record.
        let mut context = CallContext { cancel: context.cancel.child_token(), ..context.clone() };
        if context.lineage.ancestors.is_empty() {
            context.lineage = Lineage::default();
        }
        let _cancel_if_dropped = context.cancel.clone().drop_guard();
        let gateway = self.0.clone();
        let call = self.0.calls.spawn(async move { gateway.call(id, request, &context).await });
        call.await.unwrap_or_else(|error| Envelope::failed(id, CallError::new(ErrorCode::Internal, error.to_string())))
    }
}

/// A call on its way through.
struct Call<'a> {
    context: &'a CallContext,
    record: Execution,
    redactor: Redactor,
}

impl Inner {
    async fn call(self: &Arc<Self>, id: ExecutionId, request: CallRequest, context: &CallContext) -> Envelope {
        let record = new_record(id, &request, context);
        let (clock, redactor) = (&context.lineage.tree, Redactor::of(None, &context.lineage, &self.config.environment));
        let (start, mut call) = (clock.now(), Call { context, record, redactor });
        let outcome = match self.admit(request, &mut call).await {
            Ok(admitted) => self.execute(&admitted, &mut call).await,
            Err(refusal) => Err(refusal),
        };
        let Call { mut record, redactor, .. } = call;
        match outcome {
            Ok(()) => record.status = Status::Success,
            Err(error) => record.fail(error),
        }
        redactor.record(&mut record);
        record.duration_ms = milliseconds(clock.now() - start);

        let record = Arc::new(record);
        let saved = self.store.finish_execution(record.clone()).await;
        let mut record = Arc::unwrap_or_clone(record);
        if let Err(error) = saved {
            let ran = if record.attempts > 0 {
                "the skill ran, but its record could not be saved"
            } else {
                "the skill did not run"
            };
            record.fail(CallError::new(ErrorCode::Internal, format!("{ran}: {error}")));
        }
        record.into()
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
        step: context.lineage.step.clone().or_else(|| request.step.as_ref()?.id.clone()),
        conversation: context.conversation,
        status: Status::Running,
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

fn cancelled() -> CallError {
    CallError::new(ErrorCode::Cancelled, "the call was cancelled")
}
