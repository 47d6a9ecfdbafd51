//! `[router]` and `[eval]`, and where models are downloaded from and to.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use super::{Environment, ModelConfig, Paths, raw};
use crate::protocol::text::did_you_mean;

#[derive(Clone, Debug, PartialEq)]
pub enum EmbedderChoice {
    /// Lexical signals only.
    None,
    /// The English or the multilingual MiniLM, whichever the text needs.
    Auto,
    /// `owner/name` on Hugging Face, perhaps with `@commit`.
    Hub(String),
    Folder(PathBuf),
    /// The alias of one of `[models]`.
    Endpoint(String),
}

#[derive(Clone, Debug)]
pub struct RouterConfig {
    pub embedder: EmbedderChoice,
    /// The router says "no skill" when it finds a request less likely than this to need one.
    pub abstain_below: f32,
}

#[derive(Clone, Copy, Debug)]
pub struct EvalConfig {
    /// The share of the baseline's passing cases that may be lost without failing the gate.
    pub tolerance: f64,
    /// Requests to a model at once.
    pub concurrency: NonZeroUsize,
}

impl RouterConfig {
    pub(super) fn resolve(
        raw: raw::Router,
        models: &BTreeMap<String, ModelConfig>,
        paths: &Paths,
    ) -> Result<Self, String> {
        let written = raw.embedder.trim();
        let folder = paths.resolve(Path::new(written));
        let embedder = match written {
            "none" => EmbedderChoice::None,
            "auto" => EmbedderChoice::Auto,
            alias if matches!(models.get(alias), Some(ModelConfig::Endpoint(_))) => {
                EmbedderChoice::Endpoint(alias.to_owned())
            }
            _ if !written.is_empty() && folder.is_dir() => EmbedderChoice::Folder(folder),
            id if is_hub_id(id) => EmbedderChoice::Hub(id.to_owned()),
            path if path.contains('/') => EmbedderChoice::Folder(folder),
            other => {
                let hint = did_you_mean(other, ["auto", "none"].into_iter().chain(models.keys().map(String::as_str)));
                return Err(format!(
                    "[router] `embedder` must be \"auto\", \"none\", a model id such as \"owner/name\", a folder, or one of [models]{hint}"
                ));
            }
        };
        match (0.0..=1.0).contains(&raw.abstain_below) {
            true => Ok(Self { embedder, abstain_below: raw.abstain_below }),
            false => Err("[router] `abstain_below` must be from 0 to 1".into()),
        }
    }
}

/// `owner/name`, perhaps with `@commit`.
pub(super) fn is_hub_id(text: &str) -> bool {
    let is_part = |part: &str| {
        !part.is_empty()
            && !part.starts_with('.')
            && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.@".contains(&byte))
    };
    text.split_once('/').is_some_and(|(owner, name)| is_part(owner) && is_part(name))
}

impl EvalConfig {
    pub(super) fn resolve(raw: raw::Eval) -> Result<Self, String> {
        match (0.0..1.0).contains(&raw.tolerance) {
            true => Ok(Self { tolerance: raw.tolerance, concurrency: raw.concurrency }),
            false => Err("[eval] `tolerance` is a share from 0 to below 1, such as 0.02".into()),
        }
    }
}

/// Hugging Face's own settings, read as its libraries read them, so that one download serves all.
#[derive(Clone, Debug)]
pub struct HubConfig {
    pub endpoint: String,
    pub cache: PathBuf,
    pub offline: bool,
}

impl HubConfig {
    pub(super) fn of(environment: &Environment, paths: &Paths) -> Self {
        let folder = |name| environment.get(name).map(|path| paths.resolve(Path::new(path)));
        let home = folder("HF_HOME").unwrap_or_else(|| paths.cache.with_file_name("huggingface"));
        Self {
            endpoint: environment
                .get("HF_ENDPOINT")
                .unwrap_or("https://huggingface.co")
                .trim()
                .trim_end_matches('/')
                .to_owned(),
            cache: folder("HF_HUB_CACHE").unwrap_or_else(|| home.join("hub")),
            offline: environment
                .get("HF_HUB_OFFLINE")
                .is_some_and(|flag| ["1", "true", "yes", "on"].contains(&&*flag.to_lowercase())),
        }
    }
}
