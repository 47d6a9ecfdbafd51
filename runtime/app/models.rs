//! A project's chat models: connecting to one, fetching the embedded one, and naming a server in its place.

use std::fs::OpenOptions;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::project::keep_out_of_git;
use super::{Error, Runtime};
use crate::config::{Config, DEFAULT_MODEL, Environment, ModelConfig, parse_base_url};
use crate::model::{ChatModel, ModelError};
use crate::protocol::Download;
use crate::skill::edit::replace_file;

#[derive(Clone, Debug)]
pub struct ModelInfo {
    pub name: String,
    /// `None` for an embedded model.
    pub endpoint: Option<String>,
    /// It stands in for a model that nobody has configured.
    pub is_fallback: bool,
    pub pending_download: Option<Download>,
}

/// A server to write into the config as `[model]`.
pub struct NewEndpoint {
    pub base_url: String,
    pub name: Option<String>,
    /// The name of the key's variable, and the key to put in `.env` if that is not set yet.
    pub key: Option<(String, Option<String>)>,
}

impl Runtime {
    /// Downloads and loads nothing.
    pub fn model_info(&self, alias: &str) -> Result<ModelInfo, Error> {
        let model = self.model(alias)?;
        let profile = model.profile();
        Ok(ModelInfo {
            name: profile.name.clone(),
            endpoint: profile.endpoint.clone(),
            is_fallback: profile.endpoint.is_none()
                && self.config().models.get(alias).is_some_and(ModelConfig::is_fallback),
            pending_download: model.pending_download(),
        })
    }

    /// Downloads an embedded model unless it is in the cache, and returns its file. A server's model has none.
    pub async fn fetch_model(&self, alias: &str) -> Result<Option<PathBuf>, Error> {
        Ok(self.model(alias)?.fetch().await.map_err(unusable)?.map(Path::to_owned))
    }

    /// Fetches and loads an embedded model now, so that its first turn does not wait for that.
    pub async fn load_model(&self, alias: &str) -> Result<(), Error> {
        self.model(alias)?.load().await.map_err(unusable)
    }

    /// Adds `[model]` to a config that has none, and uses it from now on.
    pub fn set_endpoint(&self, endpoint: NewEndpoint) -> Result<(), Error> {
        let paths = &self.config().paths;
        parse_base_url(&endpoint.base_url).map_err(|fault| Error::Invalid(format!("the address {fault}")))?;
        if !Config::load(&paths.config)?.models.get(DEFAULT_MODEL).is_some_and(ModelConfig::is_fallback) {
            return Err(Error::Invalid(format!("{} names a model already", paths.config.display())));
        }
        if let Some((variable, Some(key))) = &endpoint.key {
            save_key(&paths.root, variable, key)?;
        }
        let variable = endpoint.key.map(|(variable, _)| variable);
        let mut text =
            std::fs::read_to_string(&paths.config).map_err(|cause| Error::file(&paths.config, cause))? + "\n[model]\n";
        for (key, value) in [("base_url", Some(endpoint.base_url)), ("name", endpoint.name), ("api_key_env", variable)]
        {
            text.extend(value.map(|value| format!("{key} = {}\n", toml::Value::String(value))));
        }
        replace_file(&paths.config, &text).map_err(|cause| Error::file(&paths.config, cause))?;
        let model = Config::load(&paths.config)?.models.remove(DEFAULT_MODEL);
        model.into_iter().for_each(|model| self.0.models.replace(DEFAULT_MODEL, model));
        self.model(DEFAULT_MODEL).map(drop)
    }

    pub(super) fn model(&self, alias: &str) -> Result<Arc<dyn ChatModel>, Error> {
        self.0.models.get(alias).map_err(unusable)
    }
}

fn unusable(error: ModelError) -> Error {
    Error::Invalid(error.to_string())
}

/// A new `.env` is readable by its owner alone, and git is told to ignore it first.
fn save_key(project: &Path, variable: &str, key: &str) -> Result<(), Error> {
    if !Environment::is_variable_name(variable) || !key.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\'') {
        return Err(Error::Invalid("that is not a key: it has a space, a quote or a character outside ASCII".into()));
    }
    let (ignore_file, file) = (project.join(".gitignore"), project.join(".env"));
    keep_out_of_git(&ignore_file).map_err(|cause| Error::file(ignore_file, cause))?;
    let env = OpenOptions::new().create(true).append(true).mode(0o600).open(&file);
    env.and_then(|mut env| writeln!(env, "\n{variable}='{key}'")).map_err(|cause| Error::file(file, cause))
}
