//! Who changed what.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct AuditEntry {
    pub id: i64,
    #[schemars(with = "String")]
    pub at: Timestamp,
    /// `admin`, `key:NAME`, `cli`, or `folder` for an edit made in the project's files.
    pub author: String,
    /// Such as `draft`, `publish`, `rollback` or `revoke_key`.
    pub action: String,
    pub skill: Option<String>,
    pub version: Option<u32>,
    pub detail: String,
}

/// An entry that is yet to be written, with the change that it tells of.
#[derive(Clone, Debug)]
pub(crate) struct Deed {
    pub author: String,
    pub action: &'static str,
    pub skill: Option<String>,
    pub version: Option<u32>,
    pub detail: String,
}

impl Deed {
    pub fn new(author: impl Into<String>, action: &'static str) -> Self {
        Self { author: author.into(), action, skill: None, version: None, detail: String::new() }
    }

    pub fn on(self, skill: &str, version: impl Into<Option<u32>>) -> Self {
        Self { skill: Some(skill.to_owned()), version: version.into(), ..self }
    }

    pub fn about(self, detail: impl ToString) -> Self {
        Self { detail: detail.to_string(), ..self }
    }
}
