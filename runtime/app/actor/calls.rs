//! Making calls as a key, and following, cancelling and approving them.

use std::time::Duration;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio_util::sync::CancellationToken;

use super::{Actor, Page, conflict, invalid, page_size, parse_cursor};
use crate::app::{Error, Traced};
use crate::gateway;
use crate::protocol::{
    CallContext, CallError, CallRequest, Conversation, Envelope, ErrorCode, Execution, ExecutionFilter, Key, KeyScope,
    Mode, Origin, Status, Turn,
};
use crate::store::Whose;

const MAX_LABEL_CHARS: usize = 200;
/// For a running call to stop and be recorded.
const CANCEL_PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone, Debug, Default)]
pub struct CallOptions {
    pub mode: Mode,
    pub origin: Origin,
    pub cancel: CancellationToken,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ExecutionQuery {
    pub skill: Option<String>,
    #[schemars(range(max = u32::MAX))]
    pub version: Option<u32>,
    pub status: Option<Status>,
    pub mode: Option<Mode>,
    /// Such as `key:support-bot`.
    pub caller: Option<String>,
    pub agent: Option<String>,
    pub conversation: Option<String>,
    pub user: Option<String>,
    /// Such as 2027-01-31T09:00:00Z.
    #[schemars(with = "Option<String>")]
    pub since: Option<Timestamp>,
    #[schemars(with = "Option<String>")]
    pub until: Option<Timestamp>,
    /// Leaves out the calls that another call made.
    pub outermost: Option<bool>,
    pub cursor: Option<String>,
    /// 50 by default.
    #[schemars(range(min = 1, max = 1000))]
    pub limit: Option<u32>,
}

impl Actor {
    /// With the key's rights: an allow-list stands in for a confirmation, and a dangerous call awaits approval.
    pub fn context(&self, CallOptions { mode, mut origin, cancel }: CallOptions) -> Result<CallContext, Error> {
        for (field, label) in [("agent", &origin.agent), ("conversation", &origin.conversation), ("user", &origin.user)]
        {
            check_label(field, label.as_deref())?;
        }
        origin.traceparent = origin.valid_traceparent().map(str::to_owned);
        Ok(CallContext { mode, cancel, ..CallContext::of_key(self.key.clone(), origin) })
    }

    pub async fn call(&self, request: CallRequest, options: CallOptions) -> Result<Envelope, Error> {
        check_label("request_id", request.request_id.as_deref())?;
        Ok(self.runtime.call(request, &self.context(options)?).await)
    }

    /// Newest first, and abridged. Below admin, only the key's own.
    pub async fn executions(&self, query: ExecutionQuery) -> Result<Page<Execution>, Error> {
        let ExecutionQuery { skill, version, status, mode, caller, agent, conversation, user, since, until, .. } =
            query;
        let (limit, before, own) =
            (page_size(query.limit)?, parse_cursor(query.cursor.as_deref())?, self.only_caller());
        if own.is_some() && caller.is_some() && own != caller {
            return Ok(Page::of(Vec::new(), limit, |_| String::new()));
        }
        let (caller, outermost) = (own.or(caller), query.outermost.unwrap_or_default());
        let filter = ExecutionFilter {
            id: None,
            skill,
            version,
            status,
            mode,
            caller,
            agent,
            conversation,
            user,
            since,
            until,
            before,
            outermost,
            abridged: true,
            limit: limit + 1,
        };
        Ok(Page::of(self.store().executions(filter).await?, limit, |record| record.id.to_string()))
    }

    /// Waits up to `patience` for the call to end.
    pub async fn execution(&self, id: &str, patience: Duration) -> Result<Traced, Error> {
        let execution = self.runtime.0.gateway.wait_for(self.record(id).await?, patience).await?;
        Ok(Traced { children: self.store().call_tree(execution.id).await?, execution })
    }

    /// A call that has ended is left as it is.
    pub async fn cancel(&self, id: &str) -> Result<Traced, Error> {
        let record = self.record(id).await?;
        self.store().cancel(record.id, gateway::cancelled()).await?;
        self.execution(&record.id.to_string(), CANCEL_PATIENCE).await
    }

    pub async fn approve(&self, id: &str) -> Result<Traced, Error> {
        self.key.require(KeyScope::Admin)?;
        let record = self.record(id).await?;
        // A call of `cli` that awaits approval is a schedule's, so the person at the terminal is another party.
        if record.caller == self.key.caller() && self.key.name != Key::LOCAL {
            let message = format!(
                "a call cannot be approved by the key that made it; use another admin key, or `skilldeck approve {}`",
                record.id
            );
            return Err(CallError::new(ErrorCode::Forbidden, message).into());
        }
        let deed = self.deed("approve_call").on(&record.skill, record.version).about(record.id);
        self.store().approve_job(record.id, deed).await?.ok_or_else(|| not_awaiting(&record))?;
        self.runtime.0.gateway.queued().notify_one();
        self.execution(&record.id.to_string(), Duration::ZERO).await
    }

    pub async fn deny(&self, id: &str) -> Result<Traced, Error> {
        self.key.require(KeyScope::Admin)?;
        let record = self.record(id).await?;
        let error = CallError::new(ErrorCode::Declined, format!("an admin declined to run `{}`", record.skill));
        let deed = self.deed("deny_call").on(&record.skill, record.version).about(record.id);
        self.store().deny_job(record.id, error, deed).await?.ok_or_else(|| not_awaiting(&record))?;
        self.execution(&record.id.to_string(), Duration::ZERO).await
    }

    /// The most recently used first. Below admin, only the key's own.
    pub async fn conversations(&self, cursor: Option<&str>, limit: Option<u32>) -> Result<Page<Conversation>, Error> {
        let limit = page_size(limit)?;
        let found = self.store().conversations(self.whose(), None, parse_cursor(cursor)?, limit + 1).await?;
        Ok(Page::of(found, limit, |conversation| conversation.updated_at.to_string()))
    }

    /// Each has its selection trace.
    pub async fn turns(&self, conversation: &str) -> Result<Vec<Turn>, Error> {
        Ok(self.store().turns(self.conversation(conversation).await?.id).await?)
    }

    pub(super) async fn conversation(&self, id: &str) -> Result<Conversation, Error> {
        match <[_; 1]>::try_from(self.store().conversations(self.whose(), Some(id), None, 2).await?) {
            Ok([found]) => Ok(found),
            Err(_) => Err(Error::NotFound(format!("there is no conversation `{id}`"))),
        }
    }

    /// At the command line, the end of an id is enough.
    async fn record(&self, id: &str) -> Result<Execution, Error> {
        let found = match id.parse() {
            Ok(id) => self.store().execution(id).await?,
            Err(_) if self.key.name == Key::LOCAL => {
                let filter = ExecutionFilter { id: Some(id.to_owned()), limit: 2, ..ExecutionFilter::default() };
                <[Execution; 1]>::try_from(self.store().executions(filter).await?).ok().map(|[only]| only)
            }
            Err(_) => None,
        };
        let is_visible = |record: &Execution| self.only_caller().is_none_or(|own| own == record.caller);
        found.filter(is_visible).ok_or_else(|| Error::NotFound(format!("`{id}` is not the id of an execution")))
    }

    fn only_caller(&self) -> Option<String> {
        (!self.is(KeyScope::Admin)).then(|| self.key.caller())
    }

    fn whose(&self) -> Whose {
        self.only_caller().map_or(Whose::Anyones, |own| Whose::Only(Some(own)))
    }
}

fn check_label(field: &str, label: Option<&str>) -> Result<(), Error> {
    match label.is_some_and(|label| label.is_empty() || label.chars().nth(MAX_LABEL_CHARS).is_some()) {
        true => Err(invalid(field, format!("`{field}` must have 1 to {MAX_LABEL_CHARS} characters"))),
        false => Ok(()),
    }
}

fn not_awaiting(record: &Execution) -> Error {
    conflict(format!("call {} is not awaiting approval; its status is `{}`", record.id, record.status))
}
