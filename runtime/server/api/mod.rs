//! The operations, a file for each tag. Their comments are their text in the OpenAPI document.

mod access;
mod calls;
mod chat;
mod schedules;
mod selection;
mod skills;
mod statistics;
mod tools;
mod versions;

use poem_openapi::{OpenApi, Tags};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::protocol::VersionRef;

pub const TAG_ORDER: [&str; 8] =
    ["Calls", "Agents", "Skills", "Versions", "Access", "Schedules", "Statistics", "Selection"];

pub fn all() -> impl OpenApi {
    (
        calls::Api,
        tools::Api,
        chat::Api,
        skills::Api,
        versions::Api,
        access::Api,
        schedules::Api,
        statistics::Api,
        selection::Api,
    )
}

#[derive(Tags)]
enum Tag {
    /// Call a skill, and follow the call.
    Calls,
    /// Skills as a model's tools, and a chat over them.
    Agents,
    /// Find, create and edit.
    Skills,
    /// Publish, compare and roll back.
    Versions,
    /// Keys, allow-lists and the audit log.
    Access,
    /// Calls at set times.
    Schedules,
    /// How the skills are doing.
    Statistics,
    /// How well skills are chosen.
    Selection,
}

/// A version's number or label, or `draft`.
#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a version is a number, a label or \"draft\"")]
enum VersionName {
    Number(#[schemars(range(max = u32::MAX))] u32),
    Text(String),
}

impl From<VersionName> for VersionRef {
    fn from(name: VersionName) -> Self {
        match name {
            VersionName::Number(number) => Self::Number(number),
            VersionName::Text(text) => text.as_str().into(),
        }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Paging {
    cursor: Option<String>,
    /// 50 by default.
    #[schemars(range(min = 1, max = 1000))]
    limit: Option<u32>,
}

/// The digest in an `If-Match`. Proxies that compress make an ETag weak.
fn digest_in(if_match: &Option<String>) -> Option<&str> {
    if_match
        .as_deref()
        .map(|etag| etag.trim().trim_start_matches("W/").trim_matches('"'))
        .filter(|digest| *digest != "*")
}
