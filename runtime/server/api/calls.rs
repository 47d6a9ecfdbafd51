//! Calls and their records.

use std::time::Duration;

use poem_openapi::OpenApi;
use poem_openapi::param::{Header, Path};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{Tag, VersionName};
use crate::app::Traced;
use crate::app::actor::{CallOptions, ExecutionQuery, Page};
use crate::protocol::{CallRequest, ErrorCode, Execution, Mode, Object, OneStep, Origin};
use crate::server::extract::{Auth, Body, Search};
use crate::server::fault::Fault;
use crate::server::reply::{Called, Handled, Reply};

const MAX_WAIT_SECONDS: u64 = 60;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(example = json!({"skill_id": "calculator", "params": {"expression": "6 * 7"}}))]
struct Execute {
    /// The skill's name.
    skill_id: String,
    params: Option<Object>,
    /// Left out, it is the serving version or its canary.
    version: Option<VersionName>,
    /// One id from one caller runs at most once. A repeat gets the first call's envelope.
    #[schemars(length(min = 1, max = 200))]
    request_id: Option<String>,
    /// In `test` mode only a `readonly` skill really runs.
    mode: Option<Mode>,
    /// Answers at once with an id to poll. Left out, the skill's `background` key decides.
    #[serde(rename = "async")]
    is_async: Option<bool>,
    /// For a workflow: runs one step, given the outcomes of earlier ones.
    step: Option<OneStep>,
    #[serde(alias = "agent_id")]
    #[schemars(length(min = 1, max = 200))]
    agent: Option<String>,
    /// A canary keeps to one version for each.
    #[serde(alias = "conversation_id")]
    #[schemars(length(min = 1, max = 200))]
    conversation: Option<String>,
    #[serde(alias = "user_id")]
    #[schemars(length(min = 1, max = 200))]
    user: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Invoke {
    version: Option<String>,
    request_id: Option<String>,
    mode: Option<Mode>,
    #[serde(rename = "async")]
    is_async: Option<bool>,
    agent: Option<String>,
    conversation: Option<String>,
    user: Option<String>,
}

/// The skill's parameters.
#[derive(Deserialize, JsonSchema)]
#[schemars(example = json!({"expression": "6 * 7"}))]
struct Parameters(Object);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Wait {
    /// Seconds to wait for the call to end.
    #[schemars(range(max = 60))]
    wait: Option<u64>,
}

pub struct Api;

#[OpenApi(prefix_path = "/api", tag = "Tag::Calls")]
impl Api {
    /// Call a skill
    ///
    /// A `write` skill needs the key on its allow-list, and a `dangerous` one then awaits an admin's approval. A call
    /// that fails is never 2xx.
    #[oai(path = "/execute", method = "post", operation_id = "execute")]
    async fn execute(
        &self,
        auth: Auth,
        /// W3C Trace Context, which is kept and passed on.
        traceparent: Header<Option<String>>,
        /// The same as `request_id`.
        #[oai(name = "Idempotency-Key")]
        key: Header<Option<String>>,
        Body(call): Body<Execute>,
    ) -> Handled<Called> {
        let call = Execute { request_id: one_id(call.request_id, key.0)?, ..call };
        run(&auth, call, traceparent.0).await
    }

    /// Call a skill, with its parameters as the body
    ///
    /// For clients that take tools from an OpenAPI document. The query has the other fields of `/api/execute`.
    #[oai(path = "/skills/:name/invoke", method = "post", operation_id = "invoke")]
    async fn invoke(
        &self,
        auth: Auth,
        name: Path<String>,
        Search(terms): Search<Invoke>,
        traceparent: Header<Option<String>>,
        #[oai(name = "Idempotency-Key")] key: Header<Option<String>>,
        Body(params): Body<Parameters>,
    ) -> Handled<Called> {
        let Invoke { version, request_id, mode, is_async, agent, conversation, user } = terms;
        let (version, request_id) = (version.map(VersionName::Text), one_id(request_id, key.0)?);
        let call = Execute {
            skill_id: name.0,
            params: Some(params.0),
            version,
            request_id,
            mode,
            is_async,
            step: None,
            agent,
            conversation,
            user,
        };
        run(&auth, call, traceparent.0).await
    }

    /// List calls
    ///
    /// Newest first. Below `admin`, a key sees only its own. What was printed, and values over 2 KB, are left out.
    #[oai(path = "/executions", method = "get", operation_id = "list_executions")]
    async fn list(&self, auth: Auth, Search(query): Search<ExecutionQuery>) -> Handled<Reply<Page<Execution>>> {
        Ok(Reply(auth.executions(query).await?))
    }

    /// Read a call's record
    ///
    /// With the tree of calls that it made. Poll this for an async call.
    #[oai(path = "/executions/:id", method = "get", operation_id = "get_execution")]
    async fn get(&self, auth: Auth, id: Path<String>, Search(query): Search<Wait>) -> Handled<Reply<Traced>> {
        if query.wait > Some(MAX_WAIT_SECONDS) {
            return Err(
                Fault::new(ErrorCode::InvalidRequest, format!("`wait` is at most {MAX_WAIT_SECONDS}")).at("wait")
            );
        }
        let waiting = auth.execution(&id, Duration::from_secs(query.wait.unwrap_or_default()));
        Ok(Reply(match auth.state.stop.run_until_cancelled(waiting).await {
            Some(record) => record?,
            None => auth.execution(&id, Duration::ZERO).await?,
        }))
    }

    /// Cancel a call
    ///
    /// One that has ended is left as it is.
    #[oai(path = "/executions/:id/cancel", method = "post", operation_id = "cancel")]
    async fn cancel(&self, auth: Auth, id: Path<String>) -> Handled<Reply<Traced>> {
        Ok(Reply(auth.cancel(&id).await?))
    }

    /// Approve a dangerous call
    ///
    /// Scope `admin`, and never the key that made the call. List those that wait with `status=awaiting_approval`.
    #[oai(path = "/executions/:id/approve", method = "post", operation_id = "approve")]
    async fn approve(&self, auth: Auth, id: Path<String>) -> Handled<Reply<Traced>> {
        Ok(Reply(auth.approve(&id).await?))
    }

    /// Deny a dangerous call
    ///
    /// Scope `admin`.
    #[oai(path = "/executions/:id/deny", method = "post", operation_id = "deny")]
    async fn deny(&self, auth: Auth, id: Path<String>) -> Handled<Reply<Traced>> {
        Ok(Reply(auth.deny(&id).await?))
    }
}

fn one_id(field: Option<String>, header: Option<String>) -> Handled<Option<String>> {
    match (field, header) {
        (Some(field), Some(header)) if field != header => {
            Err(Fault::new(ErrorCode::InvalidRequest, "`request_id` and Idempotency-Key differ").at("request_id"))
        }
        (field, header) => Ok(field.or(header)),
    }
}

async fn run(auth: &Auth, call: Execute, traceparent: Option<String>) -> Handled<Called> {
    let Execute { skill_id, params, version, request_id, mode, is_async, step, agent, conversation, user } = call;
    let named = CallRequest::new(&skill_id, params.unwrap_or_default().into());
    let request = CallRequest {
        version: version.map(Into::into).or(named.version),
        request_id,
        background: is_async,
        step,
        ..named
    };
    let origin = Origin { agent, conversation, user, traceparent };
    Ok(Called(
        auth.call(request, CallOptions { mode: mode.unwrap_or_default(), origin, cancel: auth.state.abort.clone() })
            .await?,
    ))
}
