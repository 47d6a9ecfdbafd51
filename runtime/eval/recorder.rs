//! Stands where the gateway would, and notes what comes back.

use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::Value;

use crate::agent::Selector;
use crate::protocol::{CallContext, CallRequest, CallSkill, Envelope, ExecutionId, Status};

pub struct Recorder<'a> {
    pub selector: &'a Selector,
    /// With none, executors are off: a call is validated as the gateway would, and goes no further.
    pub gateway: Option<&'a dyn CallSkill>,
    pub last_result: Mutex<Option<Value>>,
}

#[async_trait]
impl CallSkill for Recorder<'_> {
    async fn call(&self, mut request: CallRequest, context: &CallContext) -> Envelope {
        if let Some(gateway) = self.gateway {
            let envelope = gateway.call(request, context).await;
            self.last_result.lock().clone_from(&envelope.data);
            return envelope;
        }
        let skill = self.selector.skill(&request.skill);
        let accepted = skill.map_or(Ok(()), |skill| skill.accept(&mut request.params));
        let id = ExecutionId::nil();
        match accepted {
            Ok(()) => {
                Envelope { status: Status::Success, data: Some(Value::Null), mock: true, ..Envelope::pending(id, None) }
            }
            Err(error) => Envelope::failed(id, error),
        }
    }
}
