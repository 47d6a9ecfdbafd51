//! Settings: `config.toml` parsed, then resolved against the environment into values that cannot
//! be wrong. No other module reads the environment.

mod environment;
mod model;
mod paths;
mod raw;
mod router;
mod server;

use std::collections::BTreeMap;
use std::io;
use std::num::{NonZeroU16, NonZeroUsize};
use std::path::{Path, PathBuf};
use std::time::Duration;

pub use environment::Environment;
pub use model::{
    ApiKey, DEFAULT_EMBEDDED_MODEL, EmbeddedConfig, EndpointConfig, ModelConfig, Prices, ToolStyle, Weights,
};
pub(crate) use model::{ENDPOINT_ADVICE, parse_base_url};
pub use paths::Paths;
pub use router::{EmbedderChoice, EvalConfig, HubConfig, RouterConfig};
pub use server::{ServerConfig, parse_listen};

use crate::protocol::text::did_you_mean;

pub const CONFIG_FILE: &str = "config.toml";

/// The name by which `[model]` is chosen where an alias is expected.
pub const DEFAULT_MODEL: &str = "default";

#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error("cannot read {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("{}:{line}: {message}", path.display())]
    Syntax { path: PathBuf, line: usize, message: String },
    #[error("{0}")]
    Invalid(String),
}

#[derive(Clone, Debug)]
pub struct Config {
    pub paths: Paths,
    pub environment: Environment,
    /// By alias. `[model]`, or else the one that the environment names, or else the embedded one, is [`DEFAULT_MODEL`].
    pub models: BTreeMap<String, ModelConfig>,
    pub limits: TurnLimits,
    pub agents: BTreeMap<String, AgentConfig>,
    /// In order of precedence.
    pub skill_dirs: Vec<SkillDir>,
    pub workers: WorkerLimits,
    pub router: RouterConfig,
    pub eval: EvalConfig,
    pub hub: HubConfig,
    pub server: ServerConfig,
    /// How long a server keeps records and conversations; `None` is for ever.
    pub retention_days: Option<NonZeroU16>,
}

#[derive(Clone, Copy, Debug)]
pub struct TurnLimits {
    pub max_steps: NonZeroUsize,
    pub max_reselections: usize,
    /// The most tokens that skill definitions may take in one request.
    pub tool_tokens: NonZeroUsize,
}

#[derive(Clone, Debug, Default, serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AgentConfig {
    /// Names and `tag:` selectors; `None` means every skill.
    pub skills: Option<Vec<String>>,
    pub persona: Option<String>,
    pub model: Option<String>,
}

impl AgentConfig {
    /// Whether the skill with this name and these tags is one of the agent's.
    pub fn includes(&self, name: &str, tags: &[String]) -> bool {
        self.skills
            .as_ref()
            .is_none_or(|selectors| selectors.iter().any(|selector| Self::selects(selector, name, tags)))
    }

    pub(crate) fn selects(selector: &str, name: &str, tags: &[String]) -> bool {
        match selector.strip_prefix("tag:") {
            Some(tag) => tags.iter().any(|own| own.to_lowercase() == tag.trim().to_lowercase()),
            None => selector == name,
        }
    }
}

#[derive(Clone, Debug)]
pub struct SkillDir {
    pub path: PathBuf,
    /// Named in the config, so its absence is worth a warning.
    pub expected: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct WorkerLimits {
    pub max: NonZeroUsize,
    pub idle: Duration,
}

impl Config {
    /// Reads `file`, and the `.env` beside it.
    pub fn load(file: impl AsRef<Path>) -> Result<Self, ConfigError> {
        let file = file.as_ref();
        let unreadable = |cause| ConfigError::Unreadable { path: file.to_owned(), cause };
        let text = std::fs::read_to_string(file).map_err(unreadable)?;
        let raw = raw::parse(&text, file)?;
        let file = std::path::absolute(file).map_err(unreadable)?;
        let paths = Paths::of(&file)?;
        let environment = Environment::with_dotenv(&paths.root.join(".env"))?;
        Self::resolve(raw, paths, environment)
            .map_err(|message| ConfigError::Invalid(format!("{}: {message}", Paths::shown(&file).display())))
    }

    fn resolve(raw: raw::Config, paths: Paths, environment: Environment) -> Result<Self, String> {
        let mut models = BTreeMap::new();
        for (alias, model) in raw.models {
            if alias == DEFAULT_MODEL {
                return Err("[models.default] is reserved; write it as [model]".into());
            }
            let model = ModelConfig::resolve(model, &environment, &paths);
            models.insert(alias.clone(), model.map_err(|fault| format!("[models.{alias}] {fault}"))?);
        }
        let default = match raw.model {
            Some(model) => {
                ModelConfig::resolve(model, &environment, &paths).map_err(|fault| format!("[model] {fault}"))?
            }
            None => ModelConfig::unconfigured(&environment)?,
        };
        models.insert(DEFAULT_MODEL.to_owned(), default);

        for (name, agent) in &raw.agents {
            if let Some(alias) = agent.model.as_ref().filter(|alias| !models.contains_key(*alias)) {
                let hint = did_you_mean(alias, models.keys().map(String::as_str));
                return Err(format!("[agents.{name}] names a model, but there is no [models.{alias}]{hint}"));
            }
        }

        let expected = raw.skills.dirs.is_some();
        let defaults = || ["skills", ".agents/skills", ".claude/skills"].map(PathBuf::from).to_vec();
        let dirs = raw.skills.dirs.unwrap_or_else(defaults);
        let skill_dirs = dirs.iter().map(|dir| SkillDir {
            // `init` writes the default list out, and most projects have only its first entry.
            expected: expected && !defaults().contains(dir),
            path: paths.resolve(dir),
        });
        Ok(Self {
            skill_dirs: skill_dirs.collect(),
            limits: TurnLimits {
                max_steps: raw.agent.max_steps,
                max_reselections: raw.agent.max_reselections,
                tool_tokens: raw.agent.tool_tokens,
            },
            workers: WorkerLimits {
                max: raw.workers.max,
                idle: seconds(raw.workers.idle_seconds).ok_or("[workers] `idle_seconds` must be above 0")?,
            },
            router: RouterConfig::resolve(raw.router, &models, &paths)?,
            eval: EvalConfig::resolve(raw.eval)?,
            hub: HubConfig::of(&environment, &paths),
            server: ServerConfig::resolve(raw.server)?,
            retention_days: NonZeroU16::new(raw.store.retention_days),
            agents: raw.agents,
            paths,
            environment,
            models,
        })
    }

    /// Variables that belong to the runtime, which no skill may ask for as a secret.
    pub fn is_reserved_variable(name: &str) -> bool {
        name.to_ascii_uppercase().starts_with("SKILLDECK_")
    }
}

/// A positive number of seconds, up to a year.
pub(crate) fn seconds(value: f64) -> Option<Duration> {
    (value > 0.0 && value <= 365.0 * 86_400.0).then(|| Duration::from_secs_f64(value))
}
