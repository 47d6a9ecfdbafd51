//! Puts a [`Runtime`] together.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use super::native::{self, NativeSkill};
use super::{Error, Parts, Runtime, locate_config};
use crate::config::Config;
use crate::executor::Executor;
use crate::gateway::{Gateway, bundled};
use crate::model::Models;
use crate::protocol::OnProgress;
use crate::registry::Registry;
use crate::router::Embedders;
use crate::store::Store;
use crate::template::Prompts;

#[derive(Default)]
#[must_use]
pub struct RuntimeBuilder {
    source: Source,
    natives: Vec<NativeSkill>,
    progress: Option<OnProgress>,
}

#[derive(Default)]
enum Source {
    #[default]
    Nearest,
    File(PathBuf),
    Given(Box<Config>),
}

impl RuntimeBuilder {
    /// Without this, the project is found as the command line finds it; see [`locate_config`].
    pub fn config_file(self, path: impl Into<PathBuf>) -> Self {
        Self { source: Source::File(path.into()), ..self }
    }

    /// For a config that the program has loaded and adjusted.
    pub fn config(self, config: Config) -> Self {
        Self { source: Source::Given(config.into()), ..self }
    }

    /// Hears of downloads, indexing and evals as they go.
    pub fn on_progress(self, progress: OnProgress) -> Self {
        Self { progress: Some(progress), ..self }
    }

    /// A native skill wins over a folder of the same name.
    pub fn skill(mut self, skill: NativeSkill) -> Self {
        self.natives.push(skill);
        self
    }

    pub async fn build(self) -> Result<Runtime, Error> {
        let config = Arc::new(match self.source {
            Source::Nearest => Config::load(locate_config()?)?,
            Source::File(path) => Config::load(path)?,
            Source::Given(config) => *config,
        });
        let mut described = bundled::DOCUMENTS
            .iter()
            .map(|document| native::describe((*document).to_owned()))
            .collect::<Result<Vec<_>, _>>()?;
        let mut handlers = HashMap::new();
        for native in self.natives {
            let (skill, document) = native::describe(native.document())?;
            if described.iter().any(|(other, _)| other.name == skill.name) {
                return Err(Error::Invalid(format!("two native skills are named `{}`", skill.name)));
            }
            handlers.insert(skill.name.clone(), native.handler);
            described.push((skill, document));
        }

        let store = Store::open(&config.paths.state).await?;
        let registry = Arc::new(Registry::open(config.clone(), store.clone(), described).await?);
        let progress = self.progress.unwrap_or_else(|| Arc::new(|_| {}));
        let prompts = Prompts::new(&config.paths.root);
        let models = Arc::new(Models::new(&config, prompts.clone(), &progress));
        let project_id = store.project_id().await?;
        let executor =
            Executor::new(config.clone(), &project_id, handlers, models.clone(), prompts.clone(), progress.clone());
        Ok(Runtime(Arc::new(Parts {
            embedders: Arc::new(Embedders::new(config.clone(), progress.clone())),
            progress,
            gateway: Gateway::open(config.clone(), registry.clone(), executor, store.clone()).await?,
            choices: Default::default(),
            editing: Default::default(),
            evaluating: Default::default(),
            admin_hash: Default::default(),
            prompts,
            models,
            config,
            store,
            registry,
        })))
    }
}
