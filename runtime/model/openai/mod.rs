//! Any server that speaks OpenAI's chat completions, streamed.

mod assemble;
mod embeddings;
mod framing;
mod request;
mod transport;

use std::time::Duration;

use async_openai::error::OpenAIError;
use async_trait::async_trait;
use futures_util::StreamExt;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::OnceCell;

use assemble::Assembler;
pub use embeddings::EndpointEmbedder;
use request::Dialect;
use transport::Client;

use super::{ChatModel, ChatRequest, ModelError, OnDelta, Profile, Reply};
use crate::config::{EndpointConfig, ToolStyle};
use crate::protocol::text::quoted_list;
use crate::template::Prompts;

/// A reply may take this many times the silence that `timeout` allows, however steadily it comes.
const TIMEOUTS_PER_REPLY: u32 = 15;
const LISTING_TIMEOUT: Duration = Duration::from_secs(10);

pub struct OpenAiModel {
    config: EndpointConfig,
    profile: Profile,
    prompts: Prompts,
    client: Client,
    name: OnceCell<String>,
    /// What this server has turned out to need.
    dialect: Mutex<Dialect>,
}

impl OpenAiModel {
    pub fn new(config: EndpointConfig, prompts: Prompts) -> Result<Self, ModelError> {
        let profile = Profile::of_endpoint(&config);
        let dialect = Dialect { tools_in_prompt: config.tools == ToolStyle::Prompt, ..Dialect::default() };
        Ok(Self {
            client: transport::client(&config)?,
            name: OnceCell::new_with(config.name.clone()),
            dialect: Mutex::new(dialect),
            config,
            profile,
            prompts,
        })
    }

    /// With no name in the config, the server must have only one model.
    async fn only_model(&self) -> Result<String, ModelError> {
        let listing = tokio::time::timeout(LISTING_TIMEOUT, self.client.models().list_byot::<Value>()).await;
        let listing = listing.ok().and_then(Result::ok).unwrap_or_default();
        let names: Vec<&str> =
            listing["data"].as_array().into_iter().flatten().filter_map(|model| model["id"].as_str()).collect();
        match names[..] {
            // A server that cannot list its models ignores the name, or says what it wants.
            [] => Ok("default".into()),
            [only] => Ok(only.to_owned()),
            _ => Err(ModelError::Setup(format!(
                "{} has several models ({}); choose one with `name` under [model], or OPENAI_MODEL",
                self.config.endpoint(),
                quoted_list(names.iter().take(8))
            ))),
        }
    }

    async fn stream(
        &self,
        name: &str,
        dialect: Dialect,
        request: ChatRequest<'_>,
        on_delta: OnDelta<'_>,
    ) -> Result<Reply, ModelError> {
        let body = request::body(&self.config, name, dialect, request, &self.prompts)?;
        let mut chunks = self.client.chat().create_stream_byot::<_, Value>(body).await.map_err(unwrap_error)?;
        let mut assembler = Assembler::new(request.tools, dialect.tools_in_prompt);
        loop {
            match tokio::time::timeout(self.config.timeout, chunks.next()).await {
                Ok(Some(Ok(chunk))) => assembler.push(&chunk, on_delta)?,
                Ok(None) => break,
                // Only usage comes after the finish, and some servers just hang up or linger instead.
                _ if assembler.has_finished() => break,
                Ok(Some(Err(_))) => return Err(ModelError::CutOff("the connection broke".into())),
                Err(_) => {
                    return Err(ModelError::Silent {
                        endpoint: self.config.endpoint().to_owned(),
                        waited: self.config.timeout,
                    });
                }
            }
        }
        let mut reply = assembler.finish(on_delta)?;
        let usage = &mut reply.usage;
        usage.cost = self.config.prices.map(|prices| {
            (usage.input_tokens as f64 * prices.input + usage.output_tokens as f64 * prices.output) / 1e6
        });
        Ok(reply)
    }
}

#[async_trait]
impl ChatModel for OpenAiModel {
    fn profile(&self) -> &Profile {
        &self.profile
    }

    async fn complete(&self, request: ChatRequest<'_>, on_delta: OnDelta<'_>) -> Result<Reply, ModelError> {
        let name = self.name.get_or_try_init(|| self.only_model()).await?;
        let deadline = self.config.timeout * TIMEOUTS_PER_REPLY;
        loop {
            let dialect = *self.dialect.lock();
            let result = tokio::time::timeout(deadline, self.stream(name, dialect, request, on_delta)).await;
            let result = result.unwrap_or_else(|_| {
                Err(ModelError::CutOff(format!("it had not ended after {} s", deadline.as_secs_f64())))
            });
            // Each adaptation is made once, so this ends.
            match result.as_ref().err().and_then(|error| dialect.adapted_to(error, &self.config, request)) {
                Some(adapted) => *self.dialect.lock() = adapted,
                None => return result.map_err(|error| transport::without_key(error, &self.config)),
            }
        }
    }
}

/// The transport's own errors travel through async-openai in a box.
fn unwrap_error(error: OpenAIError) -> ModelError {
    match error {
        OpenAIError::Boxed(boxed) => {
            boxed.downcast().map_or_else(|other| ModelError::Setup(other.to_string()), |error| *error)
        }
        other => ModelError::Setup(other.to_string()),
    }
}
