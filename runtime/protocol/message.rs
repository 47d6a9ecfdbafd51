//! A conversation as a model sees it, in no provider's wire format.

use serde::{Deserialize, Serialize};

use super::Object;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "role", rename_all = "snake_case")]
pub enum Message {
    User {
        text: String,
    },
    Assistant {
        text: String,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        calls: Vec<ToolCall>,
        /// Fields that the provider wants back unchanged, such as its reasoning.
        #[serde(default, skip_serializing_if = "Object::is_empty")]
        echo: Object,
    },
    /// The result of one call. Every call has exactly one.
    Tool {
        call_id: String,
        text: String,
    },
}

impl Message {
    pub fn user(text: impl Into<String>) -> Self {
        Self::User { text: text.into() }
    }

    pub fn assistant(text: impl Into<String>) -> Self {
        Self::Assistant { text: text.into(), calls: Vec::new(), echo: Object::new() }
    }

    pub fn calls(&self) -> &[ToolCall] {
        match self {
            Self::Assistant { calls, .. } => calls,
            _ => &[],
        }
    }

    /// Neither a call nor a result.
    pub(crate) fn is_talk(&self) -> bool {
        self.calls().is_empty() && !matches!(self, Self::Tool { .. })
    }

    pub fn text(&self) -> &str {
        let (Self::User { text } | Self::Assistant { text, .. } | Self::Tool { text, .. }) = self;
        text
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    pub arguments: Object,
    /// Why the arguments could not be read. Such a call is never run, and goes back to the
    /// provider with no arguments, because broken JSON in a history gets it refused.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub malformed: Option<String>,
    /// Fields that the provider wants back on this call, such as a signature.
    #[serde(default, skip_serializing_if = "Object::is_empty")]
    pub echo: Object,
}

impl ToolCall {
    pub fn new(name: impl Into<String>, arguments: Result<Object, String>) -> Self {
        let (arguments, malformed) = match arguments {
            Ok(arguments) => (arguments, None),
            Err(reason) => (Object::new(), Some(reason)),
        };
        Self { id: Self::fresh_id(), name: name.into(), arguments, malformed, echo: Object::new() }
    }

    pub(crate) fn asks_the_same_as(&self, other: &Self) -> bool {
        self.name == other.name && self.arguments == other.arguments
    }

    /// Nine letters and digits: the only form that Mistral accepts, and one that all others do.
    pub(crate) fn fresh_id() -> String {
        let random_tail = uuid::Uuid::now_v7().as_u128() & 0xf_ffff_ffff;
        format!("{random_tail:09x}")
    }
}
