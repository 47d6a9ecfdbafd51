//! Keys, and what admins have decided about who may call which skill and version.

use std::collections::{HashMap, HashSet};
use std::num::NonZeroU32;
use std::sync::Arc;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

use super::{CallError, ErrorCode, SideEffect};

/// Each scope includes those before it.
#[derive(
    Clone, Copy, Debug, Default, Display, EnumString, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum KeyScope {
    #[default]
    Execute,
    Edit,
    Admin,
}

/// Whoever acts through the API, or at the command line.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Key {
    pub name: String,
    pub scope: KeyScope,
    /// It reaches only the skills of this agent.
    pub agent: Option<String>,
    /// Calls and chat turns a minute.
    pub rate_limit: Option<NonZeroU32>,
    #[schemars(with = "String")]
    pub created_at: Timestamp,
    #[schemars(with = "Option<String>")]
    pub revoked_at: Option<Timestamp>,
}

impl Key {
    /// The holder of the admin token.
    pub const ADMIN: &str = "admin";
    /// Whoever can run commands in the project.
    pub const LOCAL: &str = "cli";
    /// On an allow-list, this stands for every key.
    pub const EVERY: &str = "*";

    pub(crate) fn built_in(name: &str) -> Arc<Self> {
        let created_at = Timestamp::UNIX_EPOCH;
        Arc::new(Self {
            name: name.into(),
            scope: KeyScope::Admin,
            agent: None,
            rate_limit: None,
            created_at,
            revoked_at: None,
        })
    }

    pub(crate) fn is_built_in(name: &str) -> bool {
        [Self::ADMIN, Self::LOCAL].contains(&name)
    }

    /// As records name it. The prefix keeps a key from passing for a caller of the embedding program.
    pub fn caller(&self) -> String {
        if Self::is_built_in(&self.name) { self.name.clone() } else { format!("key:{}", self.name) }
    }

    pub(crate) fn require(&self, scope: KeyScope) -> Result<(), CallError> {
        let refusal = || format!("this needs the scope `{scope}`, and the key `{}` has `{}`", self.name, self.scope);
        (self.scope >= scope).then_some(()).ok_or_else(|| CallError::new(ErrorCode::Forbidden, refusal()))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct AllowList {
    /// Names of keys, or `*` for all.
    pub keys: Vec<String>,
    /// What the list was made for. A skill that has since become `dangerous` is closed until the list is set again.
    pub side_effect: SideEffect,
}

/// A share of a skill's calls goes to another version.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct Canary {
    pub version: u32,
    pub percent: u8,
}

/// All of it at one moment, small enough for every process to hold.
#[derive(Debug, Default)]
pub(crate) struct Policy {
    /// Goes up with every change.
    pub revision: i64,
    /// By name, revoked ones too.
    pub keys: HashMap<String, Arc<Key>>,
    /// The names of those in force, by the hash of their secret.
    pub names: HashMap<String, String>,
    pub allow_lists: HashMap<String, AllowList>,
    pub canaries: HashMap<String, Canary>,
    pub revoked: HashMap<String, HashSet<u32>>,
}

impl Policy {
    /// A name that was never a key's counts as revoked.
    pub fn key(&self, name: &str) -> Arc<Key> {
        self.keys.get(name).cloned().unwrap_or_else(|| Key::built_in(name))
    }

    /// It may have been revoked since its call began.
    pub fn has_revoked(&self, key: &Key) -> bool {
        !Key::is_built_in(&key.name) && self.keys.get(&key.name).is_none_or(|key| key.revoked_at.is_some())
    }

    pub fn lists(&self, key: &Key, skill: &str, side_effect: SideEffect) -> bool {
        let list = self.allow_lists.get(skill).filter(|list| list.side_effect >= side_effect);
        list.is_some_and(|list| list.keys.iter().any(|name| *name == key.name || name == Key::EVERY))
    }

    pub fn is_revoked(&self, skill: &str, version: u32) -> bool {
        self.revoked.get(skill).is_some_and(|versions| versions.contains(&version))
    }
}
