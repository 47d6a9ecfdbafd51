//! Waiting for a call that runs in the background, in this process or another.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{Gateway, Inner, internal};
use crate::executor::{Failure, Output};
use crate::protocol::{CallContext, Envelope, ErrorCode, Execution, ExecutionId};
use crate::store::StoreError;

const POLL: Duration = Duration::from_millis(50);

impl Gateway {
    /// The record once it is final, or as it stands after `patience`.
    pub async fn wait_for(&self, record: Execution, patience: Duration) -> Result<Execution, StoreError> {
        self.0.wait_for(record, patience).await
    }
}

impl Inner {
    async fn wait_for(&self, mut record: Execution, patience: Duration) -> Result<Execution, StoreError> {
        let start = Instant::now();
        while !record.status.is_final() && start.elapsed() < patience {
            tokio::time::sleep(POLL).await;
            record = self.store.execution(record.id).await?.unwrap_or(record);
        }
        Ok(record)
    }

    /// The built-in skill with which a model fetches a result.
    pub(super) async fn result_of(&self, params: &Value, context: &CallContext) -> Result<Output, Failure> {
        let id =
            params["execution_id"].as_str().and_then(|id| id.trim().parse::<ExecutionId>().ok()).unwrap_or_default();
        // At one machine, a conversation may be begun with `ask` and resumed in the console.
        let is_own = |record: &Execution| {
            let in_conversation =
                record.origin.conversation.is_some() && record.origin.conversation == context.origin.conversation;
            record.caller == context.caller || (context.rights.key.is_none() && in_conversation)
        };
        let record = self.store.execution(id).await.map_err(internal)?.filter(is_own);
        let record =
            record.ok_or_else(|| Failure::new(ErrorCode::InvalidParams, "no call of yours has this `execution_id`"))?;
        let patience = Duration::from_secs(params["wait_seconds"].as_u64().unwrap_or_default());
        Ok(Output::Whole(json!(Envelope::from(self.wait_for(record, patience).await.map_err(internal)?))))
    }
}
