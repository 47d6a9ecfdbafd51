//! What goes into a call, and the trait that makes one.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use strum::{Display, EnumString};
use tokio_util::sync::CancellationToken;

use super::{Envelope, ExecutionId, Key, KeyScope, Lineage, OneStep, Origin, SideEffect, VersionRef};

/// Calls a skill. Whatever goes wrong is told in the envelope.
#[async_trait]
pub trait CallSkill: Send + Sync {
    async fn call(&self, request: CallRequest, context: &CallContext) -> Envelope;
}

#[derive(Clone, Debug, Default)]
pub struct CallRequest {
    pub skill: String,
    /// `None` means the version that is serving.
    pub version: Option<VersionRef>,
    pub params: Value,
    /// For a workflow: run only this much of it.
    pub step: Option<OneStep>,
    /// One id from one caller runs at most once. A repeat gets the first call's envelope.
    pub request_id: Option<String>,
    /// Whether the reply comes at once, as `running`. `None` leaves that to the skill's `background` key.
    pub background: Option<bool>,
}

impl CallRequest {
    /// `skill` is a name, or `name@version`.
    pub fn new(skill: &str, params: Value) -> Self {
        let (name, version) = match skill.split_once('@') {
            Some((name, version)) => (name, Some(version.into())),
            None => (skill, None),
        };
        Self { skill: name.to_owned(), version, params, ..Self::default() }
    }
}

#[derive(Clone, Copy, Debug, Default, Display, EnumString, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Mode {
    #[default]
    Live,
    /// Only `readonly` skills really run; the others use their `test_url`, or return a mock.
    Test,
}

/// Who is calling, and on what terms. A call's children inherit all of it.
#[derive(Clone)]
pub struct CallContext {
    /// Shown in the record.
    pub caller: String,
    pub rights: Rights,
    pub mode: Mode,
    /// The skill's own timeout applies as well.
    pub deadline: Option<Instant>,
    pub cancel: CancellationToken,
    pub parent: Option<ExecutionId>,
    pub origin: Origin,
    pub lineage: Lineage,
}

impl CallContext {
    /// A caller that may run `readonly` skills and no others.
    pub fn new(caller: impl Into<String>) -> Self {
        Self {
            caller: caller.into(),
            rights: Rights::default(),
            mode: Mode::Live,
            deadline: None,
            cancel: CancellationToken::new(),
            parent: None,
            origin: Origin::default(),
            lineage: Lineage::default(),
        }
    }

    /// A caller whose rights are those of a key: allow-lists stand in for confirmations.
    pub(crate) fn of_key(key: Arc<Key>, origin: Origin) -> Self {
        let origin = Origin { agent: key.agent.clone().or(origin.agent), ..origin };
        let context = Self::new(key.caller());
        let rights = Rights { runs_drafts: key.scope == KeyScope::Admin, key: Some(key), ..Rights::default() };
        Self { rights, origin, ..context }
    }

    /// Confirms `write` skills in advance, as `--yes` does.
    #[must_use]
    pub fn allow_writes(mut self) -> Self {
        self.rights.writes_confirmed = true;
        self
    }

    /// Names the person to ask before a `write` or `dangerous` skill runs.
    #[must_use]
    pub fn confirm_with(mut self, person: Arc<dyn Confirm>) -> Self {
        self.rights.person = Some(person);
        self
    }

    pub(crate) fn time_left(&self) -> Duration {
        self.deadline.map_or(Duration::MAX, |deadline| deadline.saturating_duration_since(self.lineage.tree.now()))
    }
}

#[derive(Clone, Default)]
pub struct Rights {
    /// The only skills that may be called; `None` means all.
    pub skills: Option<Arc<HashSet<String>>>,
    pub writes_confirmed: bool,
    pub person: Option<Arc<dyn Confirm>>,
    /// A version that nobody has approved may be named, and really runs.
    pub runs_drafts: bool,
    pub(crate) key: Option<Arc<Key>>,
    /// An admin has approved the key's call, with the dangerous calls that it is made of.
    pub(crate) is_approved: bool,
}

impl Rights {
    pub fn reach(&self, skill: &str) -> bool {
        self.skills.as_ref().is_none_or(|skills| skills.contains(skill))
    }
}

/// Asks a person whether a call may go ahead.
#[async_trait]
pub trait Confirm: Send + Sync {
    /// The future is dropped if the call is cancelled meanwhile.
    async fn confirm(&self, question: Confirmation<'_>) -> bool;

    /// Only someone at this machine may hand over its files, so a stand-in for a remote caller leaves this as it is.
    async fn share(&self, _request: FileRequest<'_>) -> bool {
        false
    }
}

/// A `format: path` argument that lies outside what its skill may reach.
#[derive(Clone, Copy, Debug)]
pub struct FileRequest<'a> {
    pub skill: &'a str,
    /// With links resolved.
    pub path: &'a Path,
    pub may_write: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Confirmation<'a> {
    pub skill: &'a str,
    pub side_effect: SideEffect,
    /// `false` when the skill is taken to write only because its SKILL.md does not say.
    pub declared: bool,
    /// What the skill will receive, defaults included.
    pub params: &'a Value,
}
