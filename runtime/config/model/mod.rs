//! Which chat model to use: one behind an endpoint, or one in this process.

mod endpoint;

use std::path::{Path, PathBuf};

pub use endpoint::{ApiKey, EndpointConfig, Prices, ToolStyle, endpoint as parse_base_url};

use super::router::is_hub_id;
use super::{Environment, Paths, raw};

pub const DEFAULT_EMBEDDED_MODEL: &str = "HuggingFaceTB/SmolLM2-1.7B-Instruct";
/// With the default model a token of context takes 0.4 MB.
const EMBEDDED_CONTEXT_TOKENS: usize = 2048;
const EMBEDDED_REPLY_TOKENS: usize = 384;

pub const ENDPOINT_ADVICE: &str = "To use Ollama, OpenAI, DeepSeek or any compatible server, add this to config.toml:

  [model]
  base_url = \"http://127.0.0.1:11434/v1\"   # or https://api.openai.com/v1, https://api.deepseek.com/v1
  name = \"qwen3\"                           # and, if it needs a key: api_key_env = \"MY_KEY\"

or set OPENAI_BASE_URL, OPENAI_API_KEY and OPENAI_MODEL.";

#[derive(Clone, Debug)]
pub enum ModelConfig {
    Endpoint(Box<EndpointConfig>),
    Embedded(EmbeddedConfig),
}

#[derive(Clone, Debug)]
pub struct EmbeddedConfig {
    pub weights: Weights,
    pub context_tokens: usize,
    pub max_tokens: usize,
    /// Neither the config nor the environment names any model.
    pub is_fallback: bool,
}

#[derive(Clone, Debug)]
pub enum Weights {
    /// `owner/name` on Hugging Face, perhaps with `@commit`.
    Hub(String),
    /// A GGUF file.
    File(PathBuf),
}

impl ModelConfig {
    pub(super) fn resolve(raw: raw::Model, environment: &Environment, paths: &Paths) -> Result<Self, String> {
        match &raw.embedded {
            Some(written) => EmbeddedConfig::resolve(written.trim(), &raw, paths).map(Self::Embedded),
            None => Ok(Self::Endpoint(EndpointConfig::resolve(raw, environment)?.into())),
        }
    }

    /// With no `[model]`: the one that the environment names, or else the embedded one.
    pub(super) fn unconfigured(environment: &Environment) -> Result<Self, String> {
        Ok(match EndpointConfig::from_environment(environment)? {
            Some(endpoint) => Self::Endpoint(endpoint.into()),
            None => Self::Embedded(EmbeddedConfig {
                weights: Weights::Hub(DEFAULT_EMBEDDED_MODEL.into()),
                context_tokens: EMBEDDED_CONTEXT_TOKENS,
                max_tokens: EMBEDDED_REPLY_TOKENS,
                is_fallback: true,
            }),
        })
    }

    pub fn is_fallback(&self) -> bool {
        matches!(self, Self::Embedded(EmbeddedConfig { is_fallback: true, .. }))
    }
}

impl EmbeddedConfig {
    fn resolve(written: &str, raw: &raw::Model, paths: &Paths) -> Result<Self, String> {
        let for_servers = [
            ("base_url", raw.base_url.is_some()),
            ("name", raw.name.is_some()),
            ("api_key_env", raw.api_key_env.is_some()),
            ("tools", raw.tools.is_some()),
            ("temperature", raw.temperature.is_some()),
            ("timeout", raw.timeout.is_some()),
            ("retries", raw.retries.is_some()),
            ("concurrency", raw.concurrency.is_some()),
            ("prices", raw.prices.is_some()),
            ("extra", !raw.extra.is_empty()),
        ];
        if let Some((key, _)) = for_servers.iter().find(|(_, is_set)| *is_set) {
            return Err(format!("`{key}` is for a server, and cannot go with `embedded`"));
        }
        let file = paths.resolve(Path::new(written));
        let weights = match written {
            _ if written.to_lowercase().ends_with(".gguf") || file.is_file() => Weights::File(file),
            id if is_hub_id(id) => Weights::Hub(id.to_owned()),
            _ => {
                return Err(format!(
                    "`embedded` must be a .gguf file, or a model id such as \"{DEFAULT_EMBEDDED_MODEL}\""
                ));
            }
        };
        Ok(Self {
            weights,
            context_tokens: raw.context_tokens.map_or(EMBEDDED_CONTEXT_TOKENS, usize::from),
            max_tokens: raw.max_tokens.map_or(EMBEDDED_REPLY_TOKENS, usize::from),
            is_fallback: false,
        })
    }

    /// The same on every machine.
    pub fn name(&self) -> String {
        match &self.weights {
            Weights::Hub(id) => id.split(['/', '@']).nth(1).unwrap_or(id).to_owned(),
            Weights::File(file) => file.file_stem().unwrap_or_default().to_string_lossy().into_owned(),
        }
    }
}
