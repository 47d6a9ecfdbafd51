//! How a request was routed, and how a turn came to its skills.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::Display;

/// What the router makes of one request.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Route {
    /// The best ten.
    pub ranked: Vec<Ranked>,
    /// The probability that the first is the right skill.
    pub confidence: f32,
    /// The probability that some skill fits.
    pub in_scope: f32,
    /// The router's own answer is "no skill".
    pub abstains: bool,
    /// `lexical` when there was none.
    pub embedder: String,
    /// Why the configured embedder was not used.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fallback: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Ranked {
    pub skill: String,
    /// A logit: one point more is about 2.7 times as likely.
    pub score: f32,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Selection {
    /// The skills that could not be offered at all. Only the first hundred are kept.
    pub excluded: Vec<Excluded>,
    pub offered: Vec<String>,
    /// How many skills did not fit and could be reached only by search.
    pub withheld: usize,
    #[serde(flatten)]
    pub route: Route,
    /// The skill that the model was pointed to, because the router was sure.
    pub hint: Option<String>,
    /// In a staged turn: the request was taken to change the last turn's call.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub follows_up: bool,
    /// What a staged model took the request to need, when the router was unsure.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub second_opinion: Option<String>,
    /// Every skill that the model named, in order, whether or not it ran.
    pub chosen: Vec<String>,
    pub reselections: Vec<Reselection>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Excluded {
    pub skill: String,
    pub stage: Stage,
    pub reason: String,
}

/// How far a skill got in a turn.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Stage {
    NotLoaded,
    /// It is not one of the agent's skills, or it is a persona.
    NotInAgent,
    Disabled,
    Deprecated,
    ManualOnly,
    NotReady,
    NotShortlisted,
    NotChosen,
    /// The model chose it, and thought again before it ran.
    Reselected,
    Refused,
    Failed,
    Ran,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Reselection {
    /// The choice that was doubted; `None` when the model chose no skill.
    pub skill: Option<String>,
    pub doubt: Doubt,
    pub reason: String,
}

/// Why confidence in a choice was low.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Doubt {
    RouterDisagrees,
    NoSkillChosen,
    /// An unknown skill, or arguments that do not fit.
    InvalidCall,
    /// The request does not give a value that the skill requires.
    MissingValue,
    CallFailed,
    EmptyResult,
    UnrelatedResult,
}

/// A request with the skills that a person says it needs; none, if the list is empty.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Correction {
    pub prompt: String,
    pub expect: Vec<String>,
}
