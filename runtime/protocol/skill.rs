//! The words that describe a skill.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

/// What running a skill can do, from the least risky to the most.
#[derive(
    Clone, Copy, Debug, Display, EnumString, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum SideEffect {
    /// Runs without asking.
    Readonly,
    /// Needs a confirmation, which may be given in advance.
    Write,
    /// Needs a person each time.
    Dangerous,
}

/// How a skill runs.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum SkillKind {
    Script,
    Http,
    Prompt,
    Workflow,
    Mcp,
    Instructions,
    Native,
}

/// Whether a skill is in service.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum SkillStatus {
    /// It lives only in the store, until an admin publishes it.
    Draft,
    /// A draft that has passed a try.
    Tested,
    Active,
    /// It can be called, and is no longer offered to a model.
    Deprecated,
    Disabled,
    /// It was deleted. A rollback brings it back.
    Archived,
}
