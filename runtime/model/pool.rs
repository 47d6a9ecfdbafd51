//! A project's chat models by alias, each connected when it is first used.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use url::Origin;

use super::openai::OpenAiModel;
use super::{ChatModel, ModelError};
use crate::config::{Config, ModelConfig};
use crate::protocol::OnProgress;
use crate::protocol::text::did_you_mean;
use crate::template::Prompts;

/// Requests at once to one provider, unless an alias of it says otherwise.
const DEFAULT_CONCURRENCY: usize = 8;

pub struct Models {
    #[cfg(feature = "local")]
    embedded_needs: (Arc<Config>, OnProgress),
    prompts: Prompts,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    configs: BTreeMap<String, ModelConfig>,
    connected: HashMap<String, Arc<dyn ChatModel>>,
    /// `None` is this process, which runs one embedded request at a time.
    providers: HashMap<Option<Origin>, Arc<Semaphore>>,
}

impl Models {
    #[cfg_attr(not(feature = "local"), expect(unused_variables, reason = "only an embedded model downloads"))]
    pub fn new(config: &Arc<Config>, prompts: Prompts, progress: &OnProgress) -> Self {
        Self {
            #[cfg(feature = "local")]
            embedded_needs: (config.clone(), progress.clone()),
            prompts,
            state: Mutex::new(State { configs: config.models.clone(), ..State::default() }),
        }
    }

    pub fn config(&self, alias: &str) -> Result<ModelConfig, ModelError> {
        let configs = &self.state.lock().configs;
        configs.get(alias).cloned().ok_or_else(|| {
            let hint = did_you_mean(alias, configs.keys().map(String::as_str));
            ModelError::Setup(format!("there is no [models.{alias}] in the config{hint}"))
        })
    }

    pub fn get(&self, alias: &str) -> Result<Arc<dyn ChatModel>, ModelError> {
        if let Some(model) = self.state.lock().connected.get(alias) {
            return Ok(model.clone());
        }
        let model = self.connect(self.config(alias)?)?;
        Ok(self.state.lock().connected.entry(alias.to_owned()).or_insert(model).clone())
    }

    pub fn replace(&self, alias: &str, config: ModelConfig) {
        let mut state = self.state.lock();
        state.configs.insert(alias.to_owned(), config);
        state.connected.remove(alias);
    }

    /// Why the model cannot reply without a key or a download. It connects to nothing.
    pub fn readiness(&self, alias: &str) -> Result<(), String> {
        let fault = match self.config(alias).map_err(|error| error.to_string())? {
            ModelConfig::Endpoint(endpoint) => (endpoint.api_key.filter(|key| key.value.is_none()))
                .map(|key| format!("its model's key {} is not set; add it to .env", key.variable)),
            ModelConfig::Embedded(_) => {
                (self.get(alias).map_err(|error| error.to_string())?.pending_download()).map(|_| {
                    format!("its model is not downloaded; run `skilldeck pull {alias}`, or name a server in the config")
                })
            }
        };
        fault.map_or(Ok(()), Err)
    }

    /// Waits for room at the provider. Aliases on one host and port share the lowest `concurrency` among them.
    pub async fn wait_for_turn(&self, alias: &str) -> Option<OwnedSemaphorePermit> {
        let endpoint = |config: &ModelConfig| match config {
            ModelConfig::Endpoint(endpoint) => (Some(endpoint.base_url.origin()), endpoint.concurrency),
            ModelConfig::Embedded(_) => (None, Some(1)),
        };
        let turns = {
            let State { configs, providers, .. } = &mut *self.state.lock();
            let (provider, _) = endpoint(configs.get(alias)?);
            let limits = configs.values().map(endpoint).filter(|(other, _)| *other == provider);
            let limit = limits.filter_map(|(_, limit)| limit).min().unwrap_or(DEFAULT_CONCURRENCY);
            providers
                .entry(provider)
                .or_insert_with(|| Semaphore::new(limit.min(Semaphore::MAX_PERMITS)).into())
                .clone()
        };
        turns.acquire_owned().await.ok()
    }

    fn connect(&self, config: ModelConfig) -> Result<Arc<dyn ChatModel>, ModelError> {
        match config {
            ModelConfig::Endpoint(endpoint) => Ok(Arc::new(OpenAiModel::new(*endpoint, self.prompts.clone())?)),
            #[cfg(feature = "local")]
            ModelConfig::Embedded(model) => {
                let (config, progress) = &self.embedded_needs;
                Ok(Arc::new(super::embedded::EmbeddedModel::new(&model, config, progress.clone())))
            }
            #[cfg(not(feature = "local"))]
            ModelConfig::Embedded(_) => Err(ModelError::Setup(format!(
                "no server is configured, and this build lacks the `local` feature for an embedded model.\n\n{}",
                crate::config::ENDPOINT_ADVICE
            ))),
        }
    }
}
