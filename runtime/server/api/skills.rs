//! Finding, creating and editing skills.

use poem_openapi::OpenApi;
use poem_openapi::param::{Header, Path};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{Tag, digest_in};
use crate::app::actor::{Edit, Page, Preview, SkillQuery, SkillSummary, Validation};
use crate::protocol::{Problem, SkillStatus, VersionRef};
use crate::server::extract::{Auth, Body, Search};
use crate::server::reply::{File, Gone, Handled, Reply, Tagged};
use crate::server::upload::{FileBody, Upload};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Which {
    /// A number, a label, `serving` or `draft`. It needs the scope `edit`.
    version: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Saving {
    /// For an admin: publishes it as well.
    publish: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(example = json!({"name": "greet_copy"}))]
struct NewName {
    name: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(example = json!({"status": "disabled"}))]
struct NewStatus {
    /// `active`, `deprecated` or `disabled`.
    status: SkillStatus,
}

impl Which {
    fn wanted(&self) -> Option<VersionRef> {
        self.version.as_deref().map(Into::into)
    }
}

impl Saving {
    fn with(self, edit: Edit) -> Edit {
        Edit { publish: edit.publish || self.publish == Some(true), ..edit }
    }
}

pub struct Api;

#[OpenApi(prefix_path = "/api", tag = "Tag::Skills")]
impl Api {
    /// Search the skills
    ///
    /// By name. A key with the scope `execute` sees only those that it may call.
    #[oai(path = "/skills", method = "get", operation_id = "list_skills")]
    async fn list(&self, auth: Auth, Search(query): Search<SkillQuery>) -> Handled<Reply<Page<SkillSummary>>> {
        Ok(Reply(auth.search(&query).await?))
    }

    /// Create a skill
    ///
    /// Scope `edit`. From JSON, from a SKILL.md as the body, or from a form with its files. It starts as a draft.
    #[oai(path = "/skills", method = "post", operation_id = "create_skill")]
    async fn create(&self, auth: Auth, Search(saving): Search<Saving>, Upload(edit): Upload) -> Handled<Tagged<201>> {
        Ok(Tagged(auth.create(saving.with(edit)).await?))
    }

    /// Read a skill
    ///
    /// A key that may edit gets the open draft, if there is one; `serving` is then the version that calls reach.
    #[oai(path = "/skills/:name", method = "get", operation_id = "get_skill")]
    async fn get(&self, auth: Auth, name: Path<String>, Search(which): Search<Which>) -> Handled<Tagged> {
        Ok(Tagged(auth.skill(&name, which.wanted().as_ref()).await?))
    }

    /// Edit a skill
    ///
    /// Scope `edit`. It makes a draft, and the old version goes on serving. Whatever is left out stays as it is.
    #[oai(path = "/skills/:name", method = "patch", operation_id = "edit_skill")]
    async fn edit(
        &self,
        auth: Auth,
        name: Path<String>,
        Search(saving): Search<Saving>,
        #[oai(name = "If-Match")] if_match: Header<Option<String>>,
        Upload(edit): Upload,
    ) -> Handled<Tagged> {
        Ok(Tagged(auth.update(&name, digest_in(&if_match), saving.with(edit)).await?))
    }

    /// Edit a skill, as PATCH does
    #[oai(path = "/skills/:name", method = "put", operation_id = "put_skill")]
    async fn put(
        &self,
        auth: Auth,
        name: Path<String>,
        saving: Search<Saving>,
        #[oai(name = "If-Match")] if_match: Header<Option<String>>,
        edit: Upload,
    ) -> Handled<Tagged> {
        self.edit(auth, name, saving, if_match, edit).await
    }

    /// Delete a skill
    ///
    /// Scope `admin`. It is refused while workflows or schedules use the skill. Its versions and records stay.
    #[oai(path = "/skills/:name", method = "delete", operation_id = "delete_skill")]
    async fn delete(
        &self,
        auth: Auth,
        name: Path<String>,
        #[oai(name = "If-Match")] if_match: Header<Option<String>>,
    ) -> Handled<Gone> {
        Ok(auth.delete(&name, digest_in(&if_match)).await.map(|()| Gone)?)
    }

    /// Read one of its files
    ///
    /// Scope `edit`.
    #[oai(path = "/skills/:name/files/:path", method = "get", operation_id = "get_file")]
    async fn get_file(
        &self,
        auth: Auth,
        name: Path<String>,
        path: Path<String>,
        Search(which): Search<Which>,
    ) -> Handled<File> {
        let (content, digest) = auth.file(&name, which.wanted().as_ref(), &path).await?;
        Ok(File { content, digest })
    }

    /// Write one of its files
    ///
    /// Scope `edit`. It makes a draft.
    #[oai(path = "/skills/:name/files/:path", method = "put", operation_id = "put_file")]
    async fn put_file(
        &self,
        auth: Auth,
        name: Path<String>,
        path: Path<String>,
        Search(saving): Search<Saving>,
        #[oai(name = "If-Match")] if_match: Header<Option<String>>,
        FileBody(content): FileBody,
    ) -> Handled<Tagged> {
        Ok(Tagged(auth.update(&name, digest_in(&if_match), saving.with(Edit::of_file(&path, Some(content)))).await?))
    }

    /// Delete one of its files
    ///
    /// Scope `edit`. It makes a draft.
    #[oai(path = "/skills/:name/files/:path", method = "delete", operation_id = "delete_file")]
    async fn delete_file(
        &self,
        auth: Auth,
        name: Path<String>,
        path: Path<String>,
        Search(saving): Search<Saving>,
        #[oai(name = "If-Match")] if_match: Header<Option<String>>,
    ) -> Handled<Tagged> {
        auth.file(&name, None, &path).await?;
        Ok(Tagged(auth.update(&name, digest_in(&if_match), saving.with(Edit::of_file(&path, None))).await?))
    }

    /// Duplicate a skill
    ///
    /// Scope `edit`. The copy is a draft.
    #[oai(path = "/skills/:name/duplicate", method = "post", operation_id = "duplicate_skill")]
    async fn duplicate(&self, auth: Auth, name: Path<String>, Body(copy): Body<NewName>) -> Handled<Tagged<201>> {
        Ok(Tagged(auth.duplicate(&name, &copy.name).await?))
    }

    /// Validate an edit, without saving it
    ///
    /// Scope `edit`. It finds all that `skilldeck check` does, and compares a script's signature with `parameters`. No
    /// code is run, and the skill need not exist yet.
    #[oai(path = "/skills/:name/validate", method = "post", operation_id = "validate_skill")]
    async fn validate(&self, auth: Auth, name: Path<String>, Upload(edit): Upload) -> Handled<Reply<Validation>> {
        Ok(Reply(auth.validate(&name, edit).await?))
    }

    /// Preview an edit's effect on the eval suites
    ///
    /// Scope `edit`. Which cases would flip, and to which skill. With no body it previews the open draft.
    #[oai(path = "/skills/:name/preview", method = "post", operation_id = "preview_skill")]
    async fn preview(&self, auth: Auth, name: Path<String>, Upload(edit): Upload) -> Handled<Reply<Preview>> {
        Ok(Reply(auth.preview(&name, edit).await?))
    }

    /// Enable, deprecate or disable a skill
    ///
    /// Scope `admin`.
    #[oai(path = "/skills/:name/status", method = "put", operation_id = "set_status")]
    async fn set_status(&self, auth: Auth, name: Path<String>, Body(new): Body<NewStatus>) -> Handled<Tagged> {
        Ok(Tagged(auth.set_status(&name, new.status).await?))
    }

    /// Why folders did not load
    ///
    /// Scope `edit`.
    #[oai(path = "/problems", method = "get", operation_id = "list_problems")]
    async fn problems(&self, auth: Auth) -> Handled<Reply<Vec<Problem>>> {
        Ok(Reply(auth.problems()?))
    }
}
