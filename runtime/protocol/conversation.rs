//! Conversations, their turns, and what a turn reports while it runs.

use std::ops::AddAssign;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use strum::{Display, EnumString};

use super::{CallError, Envelope, ExecutionId, Message, Reselection, Selection, Status};

pub type ConversationId = uuid::Uuid;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Conversation {
    pub id: ConversationId,
    /// The start of its first request.
    pub title: String,
    pub agent: Option<String>,
    /// The caller whose key started it; null for one from the console.
    pub owner: Option<String>,
    pub turns: u32,
    #[schemars(with = "String")]
    pub updated_at: Timestamp,
}

/// One request and all that followed from it.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Turn {
    pub answer: String,
    pub calls: Vec<TurnCall>,
    pub stop: Stop,
    /// Why the turn failed, when `stop` is `failed`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    pub request: String,
    pub conversation: ConversationId,
    pub model: String,
    pub selection: Selection,
    pub usage: Usage,
    #[schemars(with = "String")]
    pub started_at: Timestamp,
    pub duration_ms: f64,
    /// What this turn adds to the model's history.
    #[serde(skip)]
    pub messages: Vec<Message>,
}

#[derive(Clone, Copy, Debug, Display, EnumString, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Stop {
    Answered,
    /// The model ran out of tokens in the middle of its answer.
    Length,
    StepLimit,
    /// The model still wanted a skill after its last re-selection.
    ReselectionLimit,
    /// An eval wanted only the choice, and has it.
    Selected,
    Cancelled,
    Failed,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct TurnCall {
    pub skill: String,
    pub params: Value,
    pub status: Status,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub mock: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<CallError>,
    pub execution_id: ExecutionId,
    pub duration_ms: f64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Usage {
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// Known when the model has prices in the config.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost: Option<f64>,
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input_tokens += other.input_tokens;
        self.output_tokens += other.output_tokens;
        if let Some(cost) = other.cost {
            *self.cost.get_or_insert(0.0) += cost;
        }
    }
}

/// What a turn reports as it goes.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// The model has been asked, and its reply begins.
    Asking,
    /// The next piece of the reply.
    Text(&'a str),
    /// The reply so far turned out not to be the answer.
    Withdrawn,
    CallStarted {
        id: &'a str,
        skill: &'a str,
        params: &'a Value,
    },
    CallFinished {
        id: &'a str,
        envelope: &'a Envelope,
    },
    Reselecting(&'a Reselection),
    /// Skills are ranked by words alone in this turn, for this reason.
    WithoutEmbedder(&'a str),
}
