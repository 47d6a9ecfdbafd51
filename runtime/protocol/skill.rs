//! The words that describe a skill.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

/// What running a skill can do, from the least risky to the most.
#[derive(Clone, Copy, Debug, Display, EnumString, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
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
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, Serialize)]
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
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum SkillStatus {
    Active,
    Disabled,
}
