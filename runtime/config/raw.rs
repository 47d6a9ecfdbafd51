//! `config.toml` as written. A mistyped key stops start-up instead of selecting a default.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::{AgentConfig, ConfigError, Prices, ToolStyle};
use crate::protocol::Object;
use crate::protocol::text::{did_you_mean, quoted_list};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub model: Option<Model>,
    pub models: BTreeMap<String, Model>,
    pub agent: Agent,
    pub agents: BTreeMap<String, AgentConfig>,
    pub skills: Skills,
    pub workers: Workers,
    pub router: Router,
    pub eval: Eval,
    pub server: Server,
    pub store: Store,
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Server {
    pub listen: String,
    pub hosts: Vec<String>,
    pub origins: Vec<String>,
    pub drain_seconds: f64,
}

impl Default for Server {
    fn default() -> Self {
        Self { listen: "127.0.0.1:8600".into(), hosts: Vec::new(), origins: Vec::new(), drain_seconds: 30.0 }
    }
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Store {
    pub retention_days: u16,
}

impl Default for Store {
    fn default() -> Self {
        Self { retention_days: 90 }
    }
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Router {
    pub embedder: String,
    pub abstain_below: f32,
}

impl Default for Router {
    fn default() -> Self {
        Self { embedder: "auto".into(), abstain_below: 0.3 }
    }
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Eval {
    pub tolerance: f64,
    pub concurrency: NonZeroUsize,
}

impl Default for Eval {
    fn default() -> Self {
        Self { tolerance: 0.0, concurrency: const { NonZeroUsize::new(4).unwrap() } }
    }
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Model {
    pub base_url: Option<String>,
    pub embedded: Option<String>,
    pub name: Option<String>,
    pub api_key_env: Option<String>,
    pub tools: Option<ToolStyle>,
    pub context_tokens: Option<NonZeroUsize>,
    pub max_tokens: Option<NonZeroUsize>,
    pub temperature: Option<f64>,
    pub timeout: Option<f64>,
    pub retries: Option<u8>,
    pub concurrency: Option<NonZeroUsize>,
    pub prices: Option<Prices>,
    #[serde(default)]
    pub extra: Object,
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Agent {
    pub max_steps: NonZeroUsize,
    pub max_reselections: usize,
    pub tool_tokens: NonZeroUsize,
}

impl Default for Agent {
    fn default() -> Self {
        Self {
            max_steps: const { NonZeroUsize::new(12).unwrap() },
            max_reselections: 2,
            tool_tokens: const { NonZeroUsize::new(6000).unwrap() },
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Skills {
    pub dirs: Option<Vec<PathBuf>>,
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Workers {
    pub max: NonZeroUsize,
    pub idle_seconds: f64,
}

impl Default for Workers {
    fn default() -> Self {
        Self { max: const { NonZeroUsize::new(32).unwrap() }, idle_seconds: 120.0 }
    }
}

pub fn parse(text: &str, path: &Path) -> Result<Config, ConfigError> {
    // Only the message is kept: toml's own report quotes the line, which may hold a pasted key.
    toml::from_str(text).map_err(|error| {
        let offset = error.span().map_or(0, |span| span.start);
        ConfigError::Syntax {
            path: path.to_owned(),
            line: text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1,
            message: explain_unknown_key(error.message()).unwrap_or_else(|| error.message().to_owned()),
        }
    })
}

/// serde says ``unknown field `x`, expected one of `a`, `b` ``.
fn explain_unknown_key(message: &str) -> Option<String> {
    let mut quoted = message.strip_prefix("unknown field ")?.split('`').skip(1).step_by(2);
    let key = quoted.next()?;
    let known: Vec<&str> = quoted.collect();
    let hint = match key {
        "api_key" | "key" if known.contains(&"api_key_env") => {
            "; put the key in .env and name its variable with `api_key_env`".to_owned()
        }
        "model" if known.contains(&"name") => "; did you mean `name`?".to_owned(),
        _ => did_you_mean(key, known.iter().copied()),
    };
    Some(match hint.is_empty() {
        true => format!("unknown key `{key}`; the keys here are {}", quoted_list(known)),
        false => format!("unknown key `{key}`{hint}"),
    })
}
