//! [`Runtime`]: the wiring, and the API for programs that embed Skilldeck. The console and the
//! command line use nothing else.

pub mod actor;
mod authoring;
mod builder;
mod chat;
mod choices;
mod effect;
mod evaluate;
mod feedback;
mod log;
mod models;
mod native;
mod project;
mod suggest;
mod upkeep;

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

pub use builder::RuntimeBuilder;
pub use chat::{Chat, MAX_REQUEST_BYTES};
pub use evaluate::{EvalMode, EvalOptions};
pub use feedback::Explanation;
pub use log::{Log, Traced};
pub use models::{ModelInfo, NewEndpoint};
pub use native::NativeSkill;
pub use project::{Initialised, WORKFLOW_FILE, init_project, locate_config};
pub use suggest::{Draft, Suggestion};

use crate::config::{Config, ConfigError};
use crate::eval::EvalError;
use crate::gateway::{Gateway, bundled};
use crate::model::Models;
use crate::protocol::{CallContext, CallError, CallRequest, CallSkill, Conversation, Envelope, OnProgress, SkillKind};
use crate::registry::{Catalog, Change, FolderWatch, Registry, Version};
use crate::router::Embedders;
use crate::store::{Store, StoreError, Whose};
use crate::template::Prompts;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Store(#[from] StoreError),
    /// Something was asked for that cannot be: an unknown agent, say, or a name that is taken.
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    NotFound(String),
    /// It has a code, and perhaps the field at fault.
    #[error(transparent)]
    Refused(#[from] CallError),
    /// A model or an embedder did not do its part.
    #[error("{0}")]
    Failed(String),
    #[error("{}: {cause}", path.display())]
    File { path: PathBuf, cause: String },
}

impl From<EvalError> for Error {
    fn from(error: EvalError) -> Self {
        Self::Invalid(error.to_string())
    }
}

impl Error {
    fn file(path: impl Into<PathBuf>, cause: impl ToString) -> Self {
        Self::File { path: path.into(), cause: cause.to_string() }
    }
}

/// One project's skills, records and models. Clones share everything.
#[derive(Clone)]
pub struct Runtime(Arc<Parts>);

struct Parts {
    config: Arc<Config>,
    store: Store,
    registry: Arc<Registry>,
    gateway: Gateway,
    prompts: Prompts,
    embedders: Arc<Embedders>,
    progress: OnProgress,
    models: Arc<Models>,
    choices: choices::RecentChoices,
    editing: tokio::sync::Mutex<()>,
    evaluating: tokio::sync::Mutex<()>,
    admin_hash: OnceLock<blake3::Hash>,
}

impl Runtime {
    pub fn builder() -> RuntimeBuilder {
        RuntimeBuilder::default()
    }

    pub fn config(&self) -> &Config {
        &self.0.config
    }

    /// The skills as of the last refresh.
    pub fn catalog(&self) -> Arc<Catalog> {
        self.0.registry.catalog()
    }

    /// The project's and the program's skills, without the built-in helpers.
    pub fn skills(&self) -> Vec<Arc<Version>> {
        self.catalog().versions().iter().filter(|version| !bundled::is_built_in(&version.skill)).cloned().collect()
    }

    /// By name or title.
    pub fn skill(&self, name: &str) -> Result<Arc<Version>, Error> {
        self.catalog().find(name).cloned().map_err(Error::NotFound)
    }

    /// Why a skill cannot run on this machine, if it cannot.
    pub fn readiness(&self, version: &Version) -> Result<(), String> {
        self.0.gateway.readiness(version)
    }

    /// What this system cannot keep scripts from doing, if the project has any.
    pub fn sandbox_gaps(&self) -> Option<String> {
        let has_code =
            |version: &Arc<Version>| version.skill.kind() == SkillKind::Script || !version.skill.files.is_empty();
        crate::executor::sandbox_gaps().filter(|_| self.catalog().versions().iter().any(has_code))
    }

    /// Takes in edits, new folders and deletions.
    pub async fn refresh(&self) -> Result<Vec<Change>, Error> {
        Ok(self.0.registry.refresh().await?)
    }

    /// Refreshes whenever a skill's files change, until the future is dropped.
    pub async fn watch(&self, mut report: impl FnMut(Result<Vec<Change>, Error>)) -> std::convert::Infallible {
        let mut folders = FolderWatch::new();
        loop {
            folders.changed(&self.0.registry).await;
            report(self.refresh().await);
        }
    }

    /// Calls a skill with no model involved.
    pub async fn call(&self, request: CallRequest, context: &CallContext) -> Envelope {
        self.0.gateway.call(request, context).await
    }

    /// A new conversation, as the default agent or one of `[agents]`.
    pub fn chat(&self, agent: Option<&str>) -> Result<Chat, Error> {
        Chat::new(self.clone(), agent, None)
    }

    /// The most recently used first.
    pub async fn conversations(&self, limit: u32) -> Result<Vec<Conversation>, Error> {
        Ok(self.0.store.conversations(Whose::Anyones, None, None, limit).await?)
    }

    /// Background calls among them.
    pub fn calls_under_way(&self) -> usize {
        self.0.gateway.calls_under_way()
    }

    /// Waits for calls under way, and lets workers flush their files and exit. Merely dropping the
    /// runtime kills them.
    pub async fn shut_down(&self) {
        self.0.gateway.shut_down().await;
    }
}
