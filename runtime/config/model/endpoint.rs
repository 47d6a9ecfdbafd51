//! One chat model's endpoint and settings.

use std::time::Duration;

use secrecy::SecretString;
use serde::Deserialize;
use url::Url;

use crate::config::{Environment, raw, seconds};
use crate::protocol::Object;

const OPENAI_URL: &str = "https://api.openai.com/v1";
const OPENAI_DEFAULT_MODEL: &str = "gpt-4o-mini";
const DEFAULT_CONTEXT_TOKENS: usize = 32_768;
const DEFAULT_TIMEOUT_SECONDS: f64 = 120.0;
const DEFAULT_RETRIES: u8 = 3;

/// How skills are put before a model.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolStyle {
    /// `native`, then `prompt` if the server says that it has no tools.
    #[default]
    Auto,
    Native,
    /// The catalogue goes in the prompt and the model answers in JSON.
    Prompt,
    /// The router chooses, and the model fills in arguments under the skill's schema.
    Staged,
}

/// For a million tokens, in any one currency.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Prices {
    pub input: f64,
    pub output: f64,
}

#[derive(Clone, Debug)]
pub struct ApiKey {
    pub variable: String,
    /// An unset key is an error only for a command that uses this model.
    pub value: Option<SecretString>,
}

#[derive(Clone, Debug)]
pub struct EndpointConfig {
    pub base_url: Url,
    /// `None` means the only model that the server has.
    pub name: Option<String>,
    pub api_key: Option<ApiKey>,
    pub tools: ToolStyle,
    pub context_tokens: usize,
    pub max_tokens: Option<usize>,
    pub temperature: Option<f64>,
    /// The longest that the server may stay silent.
    pub timeout: Duration,
    pub retries: u8,
    /// The requests that prompt skills may have open at this server. `None` leaves it to other aliases, or the default.
    pub concurrency: Option<usize>,
    pub prices: Option<Prices>,
    /// Added to the body of every request.
    pub extra: Object,
}

/// OpenAI's address, with no key.
impl Default for EndpointConfig {
    fn default() -> Self {
        Self {
            #[expect(clippy::expect_used, reason = "a constant that every test of a default model parses")]
            base_url: Url::parse(OPENAI_URL).expect("a valid address"),
            name: None,
            api_key: None,
            tools: ToolStyle::Auto,
            context_tokens: DEFAULT_CONTEXT_TOKENS,
            max_tokens: None,
            temperature: None,
            timeout: Duration::from_secs_f64(DEFAULT_TIMEOUT_SECONDS),
            retries: DEFAULT_RETRIES,
            concurrency: None,
            prices: None,
            extra: Object::new(),
        }
    }
}

impl EndpointConfig {
    pub(super) fn resolve(raw: raw::Model, environment: &Environment) -> Result<Self, String> {
        let api_key = match raw.api_key_env {
            // Not quoted back: what stands here instead of a name is usually the key itself.
            Some(variable) if !Environment::is_variable_name(&variable) => {
                return Err("`api_key_env` must be the name of a variable; put the key itself in .env".into());
            }
            Some(variable) => Some(ApiKey { value: environment.get(&variable).map(|key| key.trim().into()), variable }),
            None => None,
        };
        Ok(Self {
            base_url: endpoint(
                &raw.base_url.ok_or("needs `base_url` for a server, or `embedded` for a model in this process")?,
            )
            .map_err(|fault| format!("`base_url` {fault}"))?,
            name: raw.name,
            api_key,
            tools: raw.tools.unwrap_or_default(),
            context_tokens: raw.context_tokens.map_or(DEFAULT_CONTEXT_TOKENS, usize::from),
            max_tokens: raw.max_tokens.map(usize::from),
            temperature: raw.temperature,
            timeout: seconds(raw.timeout.unwrap_or(DEFAULT_TIMEOUT_SECONDS)).ok_or("`timeout` must be above 0")?,
            retries: raw.retries.unwrap_or(DEFAULT_RETRIES),
            concurrency: raw.concurrency.map(usize::from),
            prices: raw.prices,
            extra: raw.extra,
        })
    }

    /// The model that the `OPENAI_*` variables name, if they name one.
    pub(super) fn from_environment(environment: &Environment) -> Result<Option<Self>, String> {
        let base_url = environment.get("OPENAI_BASE_URL");
        let has_key = environment.get("OPENAI_API_KEY").is_some();
        if base_url.is_none() && !has_key {
            return Ok(None);
        }
        let base_url = base_url.unwrap_or(OPENAI_URL);
        let usual_name = base_url.starts_with(OPENAI_URL).then_some(OPENAI_DEFAULT_MODEL);
        let raw = raw::Model {
            base_url: Some(base_url.to_owned()),
            name: environment.get("OPENAI_MODEL").or(usual_name).map(str::to_owned),
            api_key_env: has_key.then(|| "OPENAI_API_KEY".to_owned()),
            ..raw::Model::default()
        };
        let model = Self::resolve(raw, environment);
        model.map(Some).map_err(|fault| fault.replace("`base_url`", "there is no [model], and OPENAI_BASE_URL"))
    }

    /// The endpoint as people should see it: a query may hold a token.
    pub fn endpoint(&self) -> &str {
        self.base_url[..url::Position::AfterPath].trim_end_matches('/')
    }
}

pub fn endpoint(text: &str) -> Result<Url, &'static str> {
    let mut url = Url::parse(text.trim())
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"))
        .ok_or("must be an http:// or https:// address, such as http://127.0.0.1:11434/v1")?;
    if url.password().is_some() || !url.username().is_empty() {
        return Err("must not hold a user name or password; name a key with `api_key_env`");
    }
    // Providers' docs often show the whole route, and people paste it.
    let path = url.path().trim_end_matches('/').trim_end_matches("/chat/completions").to_owned();
    url.set_path(&path);
    Ok(url)
}
