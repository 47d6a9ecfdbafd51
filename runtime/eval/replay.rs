//! A model's replies, kept under `eval/replies/` so that CI can score the same without a key.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{EvalError, append_json_line, read_json_lines};
use crate::config::{EndpointConfig, ModelConfig};
use crate::model::{ChatModel, ChatRequest, ModelError, OnDelta, Profile, Reply};

#[derive(Serialize, Deserialize)]
struct Entry {
    /// A hash of all that the model was sent, without its name or address.
    request: String,
    model: String,
    reply: Reply,
}

pub struct Replay {
    file: PathBuf,
    profile: Profile,
    settings: String,
    /// Or why the model cannot be asked.
    model: Result<Arc<dyn ChatModel>, String>,
    replies: Mutex<HashMap<String, Reply>>,
    /// Set by the first request that neither the file nor the model could answer.
    unanswerable: Mutex<Option<String>>,
}

impl Replay {
    /// With no model configured, as in a CI job that has no key, the replies of the last model used are taken.
    pub fn open(
        eval_dir: &Path,
        alias: &str,
        config: &ModelConfig,
        mut model: Result<Arc<dyn ChatModel>, String>,
    ) -> Result<Self, EvalError> {
        let file = eval_dir.join("replies").join(format!("{}.jsonl", alias.replace(['/', '.'], "_")));
        let entries: Vec<(usize, Entry)> = read_json_lines(&file)?;
        let mut config = config.clone();
        if let Some((_, last)) =
            entries.last().filter(|(_, last)| config.is_fallback() && last.model != Profile::of(&config).name)
        {
            config =
                ModelConfig::Endpoint(EndpointConfig { name: Some(last.model.clone()), ..Default::default() }.into());
            model = Err(format!("the replies there are from {}, and no model is configured", last.model));
        }
        let profile = Profile::of(&config);
        let settings = match config {
            ModelConfig::Endpoint(config) => {
                json!([format!("{:?}", config.tools), config.temperature, config.max_tokens, config.extra])
            }
            ModelConfig::Embedded(config) => json!([config.max_tokens]),
        };
        let own = entries.into_iter().filter(|(_, entry)| entry.model == profile.name);
        Ok(Self {
            replies: Mutex::new(own.map(|(_, entry)| (entry.request, entry.reply)).collect()),
            settings: settings.to_string(),
            unanswerable: Mutex::default(),
            file,
            profile,
            model,
        })
    }

    pub fn name(&self) -> &str {
        &self.profile.name
    }

    pub(super) fn check(&self, prompt: &str) -> Result<(), EvalError> {
        self.unanswerable.lock().clone().map_or(Ok(()), |reason| {
            Err(EvalError::Setup(format!("at \"{}\": {reason}", crate::protocol::text::shorten(prompt, 60))))
        })
    }

    fn give_up(&self, reason: &impl std::fmt::Display) -> ModelError {
        let file = crate::config::Paths::shown(&self.file).display();
        let message = format!("a reply is not in {file}, and the model cannot be asked: {reason}");
        ModelError::Setup(self.unanswerable.lock().get_or_insert(message).clone())
    }
}

/// One of several runs of the same cases, each with replies of its own.
pub(super) struct Repetition<'a>(pub &'a Replay, pub usize);

#[async_trait]
impl ChatModel for Repetition<'_> {
    fn profile(&self) -> &Profile {
        &self.0.profile
    }

    async fn complete(&self, request: ChatRequest<'_>, on_delta: OnDelta<'_>) -> Result<Reply, ModelError> {
        let Self(replay, repetition) = self;
        let tools: Vec<&str> = request.tools.iter().map(|tool| tool.definition.get()).collect();
        let sent = json!([replay.settings, repetition, request.system, request.messages, tools, request.schema]);
        let key = blake3::hash(sent.to_string().as_bytes()).to_hex()[..32].to_owned();
        if let Some(reply) = replay.replies.lock().get(&key) {
            return Ok(reply.clone());
        }
        let model = replay.model.as_ref().map_err(|reason| replay.give_up(reason))?;
        let reply = model.complete(request, on_delta).await.map_err(|error| match &error {
            ModelError::Unreachable { .. } | ModelError::Setup(_) => replay.give_up(&error),
            ModelError::Status { status, .. } if matches!(status.as_u16(), 401 | 403 | 404) => replay.give_up(&error),
            _ => error,
        })?;
        // If the same request was in flight twice, both go on from the reply that a replay will find.
        let mut replies = replay.replies.lock();
        if !replies.contains_key(&key) {
            let entry = Entry { request: key.clone(), model: replay.profile.name.clone(), reply: reply.clone() };
            append_json_line(&replay.file, &entry).map_err(|error| replay.give_up(&error))?;
        }
        Ok(replies.entry(key).or_insert(reply).clone())
    }
}
