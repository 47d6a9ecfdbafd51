//! Creating and editing skills. What is saved is a draft, which lives only in the store.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::skills::History;
use super::{Actor, Release, SkillDetail, conflict, invalid};
use crate::app::Error;
use crate::protocol::text::did_you_mean;
use crate::protocol::{Bundle, CallError, ErrorCode, Import, KeyScope, Object, VersionStatus};
use crate::skill::{Run, edit, known_keys, scaffold};

/// Changes to a skill. Any other field is a key of SKILL.md, such as `description` or `parameters`, and null removes it.
/// What is left out stays as it is, comments too.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(example = json!({
    "name": "greet",
    "description": "Use when the user wants someone greeted.",
    "parameters": {"name": {"type": "string", "required": true}},
    "side_effect": "readonly",
    "files": {"run.py": "def run(name):\n    return f'Hello, {name}!'\n"},
}))]
pub struct Edit {
    /// A whole SKILL.md, in place of the present one.
    pub document: Option<String>,
    /// The Markdown after the keys.
    pub body: Option<String>,
    /// By path. Null deletes a file.
    pub files: BTreeMap<String, Option<Content>>,
    /// Keys of SKILL.md that Skilldeck does not read.
    pub other_keys: Object,
    /// For an admin: publishes it as well.
    pub publish: bool,
    #[serde(flatten)]
    pub keys: Object,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields, expecting = "a file is its text, or {\"base64\": ...}")]
pub enum Content {
    Text(String),
    Encoded {
        base64: String,
    },
    #[serde(skip)]
    Bytes(Vec<u8>),
}

impl Edit {
    pub fn of_file(path: &str, content: Option<Vec<u8>>) -> Self {
        Self { files: [(path.to_owned(), content.map(Content::Bytes))].into(), ..Self::default() }
    }

    pub(super) fn apply_to(self, mut bundle: Bundle) -> Result<Bundle, Error> {
        if let Some(key) = self.keys.keys().find(|key| known_keys().all(|known| known != *key)) {
            let hint = did_you_mean(key, known_keys().chain(["document", "body", "files", "publish"]));
            return Err(invalid(
                key,
                format!("`{key}` is not a key that Skilldeck reads{hint} (others go under `other_keys`)"),
            ));
        }
        for (path, content) in self.files {
            let bytes = content.map(|content| match content {
                Content::Text(text) => Ok(text.into_bytes()),
                Content::Bytes(bytes) => Ok(bytes),
                Content::Encoded { base64 } => BASE64_STANDARD.decode(base64),
            });
            let bytes = bytes
                .transpose()
                .map_err(|error| invalid(&format!("files.{path}"), format!("`{path}` is not base64: {error}")))?;
            bundle.set(if path.eq_ignore_ascii_case(Bundle::DOCUMENT) { Bundle::DOCUMENT } else { &path }, bytes);
        }
        let stored = bundle.get(Bundle::DOCUMENT).map(|bytes| String::from_utf8(bytes.to_vec())).transpose();
        let stored = stored.map_err(|_| invalid("document", "SKILL.md is not UTF-8; save it as UTF-8"))?;
        let mut keys = self.keys.into_iter().chain(self.other_keys);
        let text = match self.document.or(stored) {
            Some(text) => {
                let text = keys.try_fold(text, |text, (key, value)| {
                    edit::with_value(&text, &key, &value).map_err(|fault| invalid(&key, fault))
                })?;
                self.body
                    .iter()
                    .try_fold(text, |text, body| edit::with_body(&text, body))
                    .map_err(|fault| invalid("body", fault))?
            }
            None => scaffold::document(
                &keys.filter(|(_, value)| !value.is_null()).collect(),
                &self.body.unwrap_or_default(),
            ),
        };
        bundle.set(Bundle::DOCUMENT, Some(text.into_bytes()));
        Ok(bundle)
    }
}

impl Actor {
    pub async fn create(&self, edit: Edit) -> Result<SkillDetail, Error> {
        self.create_from(Bundle::default(), edit).await
    }

    /// A draft with the files of the serving version.
    pub async fn duplicate(&self, name: &str, new_name: &str) -> Result<SkillDetail, Error> {
        let history = self.history(name).await?;
        let number = history.serving_number().map_or_else(|| history.latest().map(|info| info.number), Ok)?;
        let edit = Edit { keys: Object::from_iter([("name".into(), Value::from(new_name))]), ..Edit::default() };
        self.create_from(self.store().bundle(&history.name, number).await?, edit).await
    }

    /// `seen` is the digest of the version that the edit was made against.
    pub async fn update(&self, name: &str, seen: Option<&str>, edit: Edit) -> Result<SkillDetail, Error> {
        self.key.require(if edit.publish { KeyScope::Admin } else { KeyScope::Edit })?;
        let _alone = self.begin_edit().await?;
        let history = self.history(name).await?;
        let head = history.latest()?;
        match seen {
            Some(seen) if seen != head.digest => return Err(stale(&history.name, head.number)),
            // Otherwise a small edit, saved and published in one, would carry a stranger's unread code with it.
            None if history.draft.is_some() && head.author != self.key.caller() => {
                let message =
                    format!("{} has a draft of `{name}` open; read it, and send its ETag as If-Match", head.author);
                return Err(CallError::new(ErrorCode::PreconditionRequired, message).at("If-Match").into());
            }
            // Clients echo an ETag without reading the files behind it.
            _ if edit.publish && history.draft.is_some() && head.author != self.key.caller() => {
                let message = format!(
                    "this would publish {}'s draft of `{name}` too; save it without `publish`, read the diff, and publish it by number",
                    head.author
                );
                return Err(CallError::new(ErrorCode::Conflict, message).at("publish").into());
            }
            _ if history.serving.as_ref().is_some_and(|serving| serving.skill.run == Run::Native) => {
                return Err(conflict(format!("`{name}` is built into the program, and cannot be edited")));
            }
            _ => {}
        }
        let publish = edit.publish;
        let bundle = edit.apply_to(self.store().bundle(&history.name, head.number).await?)?;
        self.save(Some(history), bundle, publish).await
    }

    /// Its version stays in the history. Below admin, a key discards only its own, and none that has been approved.
    pub async fn discard_draft(&self, name: &str) -> Result<(), Error> {
        let _alone = self.begin_edit().await?;
        let history = self.history(name).await?;
        let draft = history.find(&"draft".into())?;
        if draft.author != self.key.caller() || draft.status == VersionStatus::Approved {
            self.key.require(KeyScope::Admin)?;
        }
        self.store().discard_draft(history.name.clone(), self.deed("discard").on(&history.name, None)).await?;
        self.take_effect().await
    }

    /// One edit at a time, each on the folders as they are now.
    pub(super) async fn begin_edit(&self) -> Result<tokio::sync::MutexGuard<'_, ()>, Error> {
        self.key.require(KeyScope::Edit)?;
        let alone = self.runtime.0.editing.lock().await;
        self.runtime.refresh().await.map(|_| alone)
    }

    async fn create_from(&self, base: Bundle, edit: Edit) -> Result<SkillDetail, Error> {
        self.key.require(if edit.publish { KeyScope::Admin } else { KeyScope::Edit })?;
        let (publish, _alone) = (edit.publish, self.begin_edit().await?);
        self.save(None, edit.apply_to(base)?, publish).await
    }

    /// With no `history` it is a new skill.
    async fn save(&self, history: Option<History>, bundle: Bundle, publish: bool) -> Result<SkillDetail, Error> {
        let examined = self.examine(history.as_ref().map(|history| &*history.name), &bundle).await?;
        let version = examined.usable(publish)?;
        let name = &version.skill.name;
        let history = match history {
            Some(history) => history,
            None => {
                Some(self.history_if_any(name).await?).filter(|history| history.head().is_none()).ok_or_else(|| {
                    Error::from(
                        CallError::new(ErrorCode::Conflict, format!("there is already a skill named `{name}`"))
                            .at("name"),
                    )
                })?
            }
        };
        let folder_label = self.runtime.0.registry.folder_label(name).await;
        let digest = bundle.digest(folder_label.as_deref());
        let known = history.versions.iter().find(|info| info.digest == digest);
        let number = match known {
            Some(info) if info.status == VersionStatus::Revoked => {
                return Err(conflict(format!(
                    "these are the files of version {}, which has been revoked",
                    info.number
                )));
            }
            Some(info) if Some(info.number) == history.serving_number() => {
                self.store().discard_draft(name.clone(), self.deed("discard").on(name, None)).await?;
                info.number
            }
            Some(info) if Some(info.number) == history.draft => info.number,
            _ => {
                let base = history
                    .draft
                    .map_or(Ok(history.serving_number()), |draft| history.numbered(draft).map(|info| info.base))?;
                let label = folder_label.or_else(|| version.label.clone());
                let import = Import { folder: None, fingerprint: None, skill: name.clone(), label, digest, bundle };
                let saved =
                    self.store().save_draft(import, history.draft, base, self.deed("draft").on(name, None)).await?;
                saved.ok_or_else(|| conflict(format!("another edit of `{name}` was saved in the same moment")))?
            }
        };
        if publish {
            self.release(&self.history(name).await?, number, &Release::default()).await?;
        }
        let mut saved = self.skill(name, None).await?;
        saved.internals.iter_mut().for_each(|internals| internals.problems.clone_from(&examined.problems));
        Ok(saved)
    }
}

pub(super) fn stale(name: &str, now: u32) -> Error {
    let message = format!("`{name}` has changed since it was read, and is now at version {now}; read it again");
    CallError::new(ErrorCode::Stale, message).at("If-Match").into()
}
