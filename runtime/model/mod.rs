//! Chat and embedding back ends. Whatever a server's habits, a [`Reply`] comes out clean: reasoning
//! apart from the answer, and calls whole or marked as malformed. Nothing here knows what a skill is.

pub mod embed;
#[cfg(feature = "local")]
mod embedded;
mod error;
#[cfg(feature = "networks")]
mod hub;
#[cfg(feature = "networks")]
mod math;
mod openai;
#[cfg(feature = "networks")]
mod pins;
mod pool;
mod reply;

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use async_trait::async_trait;
use serde_json::value::RawValue;
use serde_json::{Value, json};

pub use error::ModelError;
pub use openai::EndpointEmbedder;
pub use pool::Models;

use crate::config::{EmbeddedConfig, EndpointConfig, ModelConfig, ToolStyle};
use crate::protocol::text::estimate_tokens;
use crate::protocol::{Download, Message, Object, ToolCall, Usage};

#[async_trait]
pub trait ChatModel: Send + Sync {
    fn profile(&self) -> &Profile;

    /// What must be downloaded before this model can reply.
    fn pending_download(&self) -> Option<Download> {
        None
    }

    /// Downloads what is pending, and returns the model's file if it has one.
    async fn fetch(&self) -> Result<Option<&Path>, ModelError> {
        Ok(None)
    }

    /// Does now what the first reply would otherwise wait for.
    async fn load(&self) -> Result<(), ModelError> {
        Ok(())
    }

    /// Dropping the future stops the generation.
    async fn complete(&self, request: ChatRequest<'_>, on_delta: OnDelta<'_>) -> Result<Reply, ModelError>;
}

pub type OnDelta<'a> = &'a mut (dyn FnMut(Delta<'_>) + Send);

#[derive(Clone, Copy, Debug)]
pub enum Delta<'a> {
    Text(&'a str),
    /// The text so far was reasoning after all.
    Withdrawn,
}

#[derive(Debug)]
pub struct Profile {
    pub name: String,
    /// `None` for a model in this process.
    pub endpoint: Option<String>,
    /// The model cannot be trusted to choose among tools, so the router chooses for it.
    pub staged: bool,
    /// Its words in any other language are not worth showing.
    pub english_only: bool,
    /// Tokens to leave free for the reply, if the config says.
    pub reply_tokens: Option<usize>,
    context_tokens: AtomicUsize,
}

impl Profile {
    pub fn of(config: &ModelConfig) -> Self {
        match config {
            ModelConfig::Endpoint(config) => Self::of_endpoint(config),
            ModelConfig::Embedded(config) => Self::of_embedded(config),
        }
    }

    fn of_endpoint(config: &EndpointConfig) -> Self {
        Self {
            name: config.name.clone().unwrap_or_else(|| "the server's model".into()),
            endpoint: Some(config.endpoint().to_owned()),
            staged: config.tools == ToolStyle::Staged,
            english_only: false,
            reply_tokens: config.max_tokens,
            context_tokens: config.context_tokens.into(),
        }
    }

    fn of_embedded(config: &EmbeddedConfig) -> Self {
        Self {
            english_only: config.name().to_lowercase().contains("smol"),
            name: config.name(),
            endpoint: None,
            staged: true,
            reply_tokens: Some(config.max_tokens),
            context_tokens: config.context_tokens.into(),
        }
    }

    pub fn context_tokens(&self) -> usize {
        self.context_tokens.load(Ordering::Relaxed)
    }

    /// Remembers that the context is smaller than was configured.
    pub fn limit_context(&self, tokens: usize) {
        self.context_tokens.fetch_min(tokens, Ordering::Relaxed);
    }
}

#[derive(Clone, Copy)]
pub struct ChatRequest<'a> {
    pub system: &'a str,
    pub messages: &'a [&'a Message],
    pub tools: &'a [&'a Tool],
    /// The reply must be JSON that fits this schema.
    pub schema: Option<&'a Value>,
    pub settings: Settings,
}

/// Where set, these win over the model's own.
#[derive(Clone, Copy, Default)]
pub struct Settings {
    pub temperature: Option<f64>,
    pub max_tokens: Option<usize>,
}

/// A function that a model may call. It is serialised once, since every request carries it.
#[derive(Debug)]
pub struct Tool {
    pub name: String,
    /// `{"name", "description", "parameters"}`
    pub definition: Box<RawValue>,
    pub tokens: usize,
}

impl Tool {
    pub fn new(name: String, description: &str, parameters: &Value) -> Self {
        /// What wraps each definition in a request.
        const WRAPPING_TOKENS: usize = 10;
        let definition = json!({"name": name, "description": description, "parameters": parameters});
        let definition = serde_json::value::to_raw_value(&definition).unwrap_or_default();
        Self { tokens: estimate_tokens(definition.get()) + WRAPPING_TOKENS, name, definition }
    }
}

#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
#[serde(default)]
pub struct Reply {
    pub text: String,
    pub calls: Vec<ToolCall>,
    pub echo: Object,
    pub usage: Usage,
    /// The token limit ended the text.
    pub cut_short: bool,
    /// The probability of this text among all that its schema allows, from a model that can tell.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub certainty: Option<f32>,
}

impl Reply {
    pub fn to_message(&self) -> Message {
        // Providers want their reasoning back only with calls, and some refuse it otherwise.
        let echo = if self.calls.is_empty() { Object::new() } else { self.echo.clone() };
        Message::Assistant { text: self.text.clone(), calls: self.calls.clone(), echo }
    }
}
