//! A small chat model in this process, for a machine with no key and no server. Nothing is downloaded or
//! loaded until a reply is needed.

mod engine;
mod gguf;
mod install;
mod llama;
mod quantise;
#[cfg(target_arch = "x86_64")]
mod tiles;
mod vocabulary;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use tokio::sync::{Mutex, OnceCell, mpsc};

use super::hub::Fault;
use super::{ChatModel, ChatRequest, Delta, ModelError, OnDelta, Profile, Reply};
use crate::config::{Config, ENDPOINT_ADVICE, EmbeddedConfig, Weights};
use crate::protocol::{Download, OnProgress};
use engine::{Engine, Job};
use install::Install;

pub struct EmbeddedModel {
    profile: Profile,
    max_tokens: usize,
    file: PathBuf,
    /// `None` for the user's own file.
    install: Option<Install>,
    progress: OnProgress,
    /// One reply at a time, since each uses every core.
    engine: OnceCell<Arc<Mutex<Engine>>>,
}

impl EmbeddedModel {
    pub fn new(model: &EmbeddedConfig, config: &Config, progress: OnProgress) -> Self {
        let (file, install) = match &model.weights {
            Weights::File(file) => (file.clone(), None),
            Weights::Hub(id) => {
                let install = Install::new(id, config.hub.clone(), &config.paths.cache);
                (install.file.clone(), Some(install))
            }
        };
        Self {
            profile: Profile::of_embedded(model),
            max_tokens: model.max_tokens,
            file,
            install,
            progress,
            engine: OnceCell::new(),
        }
    }

    async fn engine(&self) -> Result<&Arc<Mutex<Engine>>, ModelError> {
        let load = async || {
            let file = self.fetch().await?.map(Path::to_owned).unwrap_or_default();
            let loaded = tokio::task::spawn_blocking(move || Engine::load(&file)).await;
            let engine = loaded.map_err(Fault::from).flatten().map_err(|fault| {
                let remedy = if self.install.is_some() { "; delete it, and it will be fetched again" } else { "" };
                ModelError::Setup(format!("cannot use the model in {}: {fault}{remedy}", self.file.display()))
            })?;
            Ok(Arc::new(Mutex::new(engine)))
        };
        self.engine.get_or_try_init(load).await
    }
}

#[async_trait]
impl ChatModel for EmbeddedModel {
    fn profile(&self) -> &Profile {
        &self.profile
    }

    fn pending_download(&self) -> Option<Download> {
        self.install.as_ref()?.pending().filter(|_| !self.engine.initialized())
    }

    async fn fetch(&self) -> Result<Option<&Path>, ModelError> {
        if let Some(install) = &self.install {
            install.run(&self.progress).await.map_err(|fault| {
                ModelError::Setup(format!(
                    "cannot get the embedded model {}: {fault}.\n\n{ENDPOINT_ADVICE}",
                    self.profile.name
                ))
            })?;
        }
        Ok(Some(&self.file))
    }

    async fn load(&self) -> Result<(), ModelError> {
        self.engine().await.map(drop)
    }

    async fn complete(&self, request: ChatRequest<'_>, on_delta: OnDelta<'_>) -> Result<Reply, ModelError> {
        let mut engine = self.engine().await?.clone().lock_owned().await;
        let job = Job {
            dialogue: vocabulary::dialogue(request),
            schema: request.schema.cloned(),
            context_tokens: self.profile.context_tokens(),
            max_tokens: request.settings.max_tokens.unwrap_or(self.max_tokens).min(self.profile.context_tokens() / 2),
        };
        // Dropping this future closes the channel, which is what stops the engine.
        let (sender, mut pieces) = mpsc::unbounded_channel::<String>();
        let work = move || {
            candle_core::utils::with_threadpool(|| {
                engine.complete(&job, &|piece| sender.send(piece.to_owned()).is_ok())
            })
        };
        let reply = tokio::task::spawn_blocking(work);
        while let Some(piece) = pieces.recv().await {
            if !piece.is_empty() {
                on_delta(Delta::Text(&piece));
            }
        }
        reply.await.map_err(|error| ModelError::Embedded(error.to_string()))?
    }
}
