//! A skill's history, and which version serves.

use poem_openapi::OpenApi;
use poem_openapi::param::{Header, Path};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{Tag, VersionName, digest_in};
use crate::app::actor::{NewCanary, Release};
use crate::protocol::{VersionInfo, VersionRef};
use crate::server::extract::{Auth, Body, Search};
use crate::server::reply::{Gone, Handled, Reply, Tagged};
use crate::skill::Diff;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Compared {
    /// By default the serving version, or else the one before `to`.
    from: Option<String>,
    /// By default the open draft, or else the serving version.
    to: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(example = json!({"version": 1}))]
struct Rollback {
    /// By default the approved version before the serving one.
    version: Option<VersionName>,
}

pub struct Api;

#[OpenApi(prefix_path = "/api/skills", tag = "Tag::Versions")]
impl Api {
    /// List a skill's versions
    ///
    /// Scope `edit`. Newest first, also for a deleted skill. A call pins one with `version`.
    #[oai(path = "/:name/versions", method = "get", operation_id = "list_versions")]
    async fn list(&self, auth: Auth, name: Path<String>) -> Handled<Reply<Vec<VersionInfo>>> {
        Ok(Reply(auth.versions(&name).await?))
    }

    /// Read one version
    ///
    /// Scope `edit`.
    #[oai(path = "/:name/versions/:number", method = "get", operation_id = "get_version")]
    async fn get(&self, auth: Auth, name: Path<String>, number: Path<u32>) -> Handled<Tagged> {
        Ok(Tagged(auth.skill(&name, Some(&VersionRef::Number(number.0))).await?))
    }

    /// Compare two versions
    ///
    /// Scope `edit`. Key by key and line by line, with the changes that break callers flagged.
    #[oai(path = "/:name/diff", method = "get", operation_id = "diff")]
    async fn diff(&self, auth: Auth, name: Path<String>, Search(compared): Search<Compared>) -> Handled<Reply<Diff>> {
        let [from, to] = [compared.from, compared.to].map(|version| version.as_deref().map(VersionRef::from));
        Ok(Reply(auth.diff(&name, from.as_ref(), to.as_ref()).await?))
    }

    /// Approve a version, and serve it
    ///
    /// Scope `admin`. Its files are written to the skill's folder. A number always means the same files.
    #[oai(path = "/:name/versions/:number/publish", method = "post", operation_id = "publish")]
    async fn publish(
        &self,
        auth: Auth,
        name: Path<String>,
        number: Path<u32>,
        Body(release): Body<Release>,
    ) -> Handled<Tagged> {
        Ok(Tagged(auth.publish(&name, number.0, &release).await?))
    }

    /// Serve an earlier version again
    ///
    /// Scope `admin`. This also brings back a deleted skill. If-Match is the ETag of the serving version.
    #[oai(path = "/:name/rollback", method = "post", operation_id = "rollback")]
    async fn rollback(
        &self,
        auth: Auth,
        name: Path<String>,
        #[oai(name = "If-Match")] if_match: Header<Option<String>>,
        Body(rollback): Body<Rollback>,
    ) -> Handled<Tagged> {
        Ok(Tagged(auth.roll_back(&name, rollback.version.map(Into::into).as_ref(), digest_in(&if_match)).await?))
    }

    /// Revoke a version for good
    ///
    /// Scope `admin`. No pin, canary, queued call or rollback reaches it again.
    #[oai(path = "/:name/versions/:number/revoke", method = "post", operation_id = "revoke_version")]
    async fn revoke(&self, auth: Auth, name: Path<String>, number: Path<u32>) -> Handled<Reply<VersionInfo>> {
        Ok(Reply(auth.revoke(&name, number.0).await?))
    }

    /// Discard the open draft
    ///
    /// Scope `edit` for one's own, and `admin` for another's. It stays in the history.
    #[oai(path = "/:name/draft", method = "delete", operation_id = "discard_draft")]
    async fn discard(&self, auth: Auth, name: Path<String>) -> Handled<Gone> {
        Ok(auth.discard_draft(&name).await.map(|()| Gone)?)
    }

    /// Send a share of calls to another version
    ///
    /// Scope `admin`. It must have the same parameters and side effect. A conversation keeps to one version.
    #[oai(path = "/:name/canary", method = "put", operation_id = "set_canary")]
    async fn set_canary(&self, auth: Auth, name: Path<String>, Body(canary): Body<NewCanary>) -> Handled<Tagged> {
        Ok(Tagged(auth.set_canary(&name, Some(canary)).await?))
    }

    /// End the canary
    ///
    /// Scope `admin`. Publishing and rolling back end it too.
    #[oai(path = "/:name/canary", method = "delete", operation_id = "end_canary")]
    async fn end_canary(&self, auth: Auth, name: Path<String>) -> Handled<Tagged> {
        Ok(Tagged(auth.set_canary(&name, None).await?))
    }
}
