//! Keys, allow-lists and the audit log.

use poem_openapi::OpenApi;
use poem_openapi::param::Path;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::Tag;
use crate::app::actor::{IssuedKey, NewKey, Page};
use crate::protocol::{AllowList, AuditEntry, Key};
use crate::server::extract::{Auth, Body, Search};
use crate::server::reply::{Handled, Reply};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(example = json!({"keys": ["support-bot"]}))]
struct NewAllowList {
    /// Names of keys; `admin` for the admin token, or `*` for all.
    keys: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct AuditQuery {
    skill: Option<String>,
    cursor: Option<String>,
    /// 50 by default.
    #[schemars(range(min = 1, max = 1000))]
    limit: Option<u32>,
}

pub struct Api;

#[OpenApi(prefix_path = "/api", tag = "Tag::Access")]
impl Api {
    /// Whose token this is
    #[oai(path = "/me", method = "get", operation_id = "me")]
    async fn me(&self, auth: Auth) -> Handled<Reply<Key>> {
        Ok(Reply(auth.key().clone()))
    }

    /// List keys
    ///
    /// Scope `admin`.
    #[oai(path = "/keys", method = "get", operation_id = "list_keys")]
    async fn list(&self, auth: Auth) -> Handled<Reply<Vec<Key>>> {
        Ok(Reply(auth.keys().await?))
    }

    /// Make a key
    ///
    /// Scope `admin`. Its token is shown once, and only its hash is stored.
    #[oai(path = "/keys", method = "post", operation_id = "add_key")]
    async fn add(&self, auth: Auth, Body(new): Body<NewKey>) -> Handled<Reply<IssuedKey, 201>> {
        Ok(Reply(auth.add_key(new).await?))
    }

    /// Revoke a key
    ///
    /// Scope `admin`. Its queued calls and its schedules are refused from then on too.
    #[oai(path = "/keys/:name", method = "delete", operation_id = "revoke_key")]
    async fn revoke(&self, auth: Auth, name: Path<String>) -> Handled<Reply<Key>> {
        Ok(Reply(auth.revoke_key(&name).await?))
    }

    /// Read a skill's allow-list
    ///
    /// Scope `admin`.
    #[oai(path = "/skills/:name/allow", method = "get", operation_id = "get_allow_list")]
    async fn allow_list(&self, auth: Auth, name: Path<String>) -> Handled<Reply<AllowList>> {
        Ok(Reply(auth.allow_list(&name).await?))
    }

    /// Set a skill's allow-list
    ///
    /// Scope `admin`. These keys may call a `write` skill, or ask to call a `dangerous` one.
    #[oai(path = "/skills/:name/allow", method = "put", operation_id = "set_allow_list")]
    async fn set_allow_list(
        &self,
        auth: Auth,
        name: Path<String>,
        Body(list): Body<NewAllowList>,
    ) -> Handled<Reply<AllowList>> {
        Ok(Reply(auth.set_allow_list(&name, list.keys).await?))
    }

    /// Read the audit log
    ///
    /// Scope `admin`. Every change with its author, newest first.
    #[oai(path = "/audit", method = "get", operation_id = "list_audit")]
    async fn audit(&self, auth: Auth, Search(query): Search<AuditQuery>) -> Handled<Reply<Page<AuditEntry>>> {
        Ok(Reply(auth.audit(query.skill, query.cursor.as_deref(), query.limit).await?))
    }
}
