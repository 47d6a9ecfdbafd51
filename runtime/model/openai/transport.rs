//! HTTP under async-openai: the key, deadlines, bounded backoff, and what each status means.

use std::hash::BuildHasher;
use std::sync::Arc;
use std::time::Duration;

use async_openai::error::OpenAIError;
use async_openai::middleware::HttpRequestFactory;
use http::header::{AUTHORIZATION, CONTENT_TYPE, LOCATION, RETRY_AFTER};
use http::{HeaderMap, HeaderValue, StatusCode};
use reqwest::Response;
use secrecy::{ExposeSecret, SecretString};
use url::{Host, Url};

use super::framing;
use crate::config::{ApiKey, EndpointConfig};
use crate::model::ModelError;
use crate::model::error::ServerFault;
use crate::protocol::parse_retry_after;
use crate::protocol::text::root_cause;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const FIRST_BACKOFF: Duration = Duration::from_millis(400);
const MAX_BACKOFF: Duration = Duration::from_secs(8);
/// A server that asks for a longer wait is reported instead of waited for.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(20);
const MAX_ERROR_BYTES: usize = 64 << 10;

pub type Client = async_openai::Client<Endpoint>;

/// Stands in for `OpenAIConfig`, which would send `OPENAI_API_KEY` to any address.
pub struct Endpoint {
    base: Url,
    headers: HeaderMap,
    /// The trait asks for it, but only `headers` is sent.
    unused_key: SecretString,
}

impl async_openai::config::Config for Endpoint {
    fn headers(&self) -> HeaderMap {
        self.headers.clone()
    }

    fn url(&self, path: &str) -> String {
        let mut url = self.base.clone();
        url.set_path(&format!("{}{path}", self.base.path().trim_end_matches('/')));
        url.into()
    }

    fn query(&self) -> Vec<(&str, &str)> {
        Vec::new()
    }

    fn api_base(&self) -> &str {
        self.base.as_str()
    }

    fn api_key(&self) -> &SecretString {
        &self.unused_key
    }
}

pub fn client(config: &EndpointConfig) -> Result<Client, ModelError> {
    let mut headers = HeaderMap::new();
    if let Some(ApiKey { variable, value }) = &config.api_key {
        let unset =
            || ModelError::Setup(format!("{variable} is not set, and {} needs it; add it to .env", config.endpoint()));
        let bearer = HeaderValue::from_str(&format!("Bearer {}", value.as_ref().ok_or_else(unset)?.expose_secret()));
        let mut bearer =
            bearer.map_err(|_| ModelError::Setup(format!("{variable} holds characters that a key cannot have")))?;
        bearer.set_sensitive(true);
        headers.insert(AUTHORIZATION, bearer);
    }
    let http = http_client(&config.base_url)
        .map_err(|error| ModelError::Setup(format!("cannot set up HTTP: {}", root_cause(&error))))?;
    let transport = Arc::new(Transport { http: http.clone(), config: config.clone() });
    let service = tower::service_fn(move |request| {
        let transport = transport.clone();
        async move { transport.send(&request).await.map_err(|error| OpenAIError::Boxed(error.into())) }
    });
    let endpoint = Endpoint { base: config.base_url.clone(), headers, unused_key: SecretString::default() };
    Ok(Client::build(http, endpoint).with_http_service(service))
}

fn http_client(base: &Url) -> reqwest::Result<reqwest::Client> {
    // A redirect would carry the conversation, and perhaps the key, somewhere that nobody configured.
    let mut builder = reqwest::Client::builder()
        .no_gzip()
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(CONNECT_TIMEOUT)
        .user_agent(concat!("skilldeck/", env!("CARGO_PKG_VERSION")));
    let is_local = match base.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    };
    if is_local {
        builder = builder.no_proxy();
    }
    if is_local && base.scheme() == "http" {
        // Loading the system's certificates would be the slowest part of starting.
        builder = builder.tls_certs_only([]);
    }
    builder.build()
}

struct Transport {
    http: reqwest::Client,
    config: EndpointConfig,
}

struct Setback {
    error: ModelError,
    worth_retrying: bool,
    retry_after: Option<Duration>,
}

impl Transport {
    async fn send(&self, request: &HttpRequestFactory) -> Result<Response, ModelError> {
        let mut backoff = FIRST_BACKOFF;
        let mut retries_left = self.config.retries;
        loop {
            let setback = match self.attempt(request).await {
                Ok(response) => return Ok(response),
                Err(setback) => setback,
            };
            // Jitter keeps clients that failed together from coming back together.
            let jitter = (std::hash::RandomState::new().hash_one(()) % 256) as f64 / 1024.0;
            let wait = setback.retry_after.unwrap_or(backoff.mul_f64(0.75 + jitter));
            if !setback.worth_retrying || retries_left == 0 || wait > MAX_RETRY_AFTER {
                return Err(setback.error);
            }
            tokio::time::sleep(wait).await;
            retries_left -= 1;
            backoff = (backoff * 2).min(MAX_BACKOFF);
        }
    }

    async fn attempt(&self, request: &HttpRequestFactory) -> Result<Response, Setback> {
        let lasting = |error| Setback { error, worth_retrying: false, retry_after: None };
        let request = request.build().await.map_err(|error| lasting(ModelError::Setup(error.to_string())))?;
        let is_chat = request.url().path().ends_with("/chat/completions");
        let exchange = async {
            let response = self.http.execute(request).await.map_err(|error| self.unreachable(&error))?;
            match response.status().is_success() {
                true if is_chat => Ok(framing::normalise(response)),
                true => Ok(response),
                false => Err(self.refusal(response).await),
            }
        };
        let silent = |_| {
            lasting(ModelError::Silent { endpoint: self.config.endpoint().to_owned(), waited: self.config.timeout })
        };
        tokio::time::timeout(self.config.timeout, exchange).await.map_err(silent)?
    }

    fn unreachable(&self, error: &reqwest::Error) -> Setback {
        let root = root_cause(error);
        let refused = root
            .downcast_ref::<std::io::Error>()
            .is_some_and(|error| error.kind() == std::io::ErrorKind::ConnectionRefused);
        let cause = if refused { "connection refused; is the server running?".to_owned() } else { root.to_string() };
        Setback {
            error: ModelError::Unreachable { endpoint: self.config.endpoint().to_owned(), cause },
            // A pooled connection that the server has closed works at the second try. A wrong address never does.
            worth_retrying: !error.is_connect(),
            retry_after: None,
        }
    }

    async fn refusal(&self, mut response: Response) -> Setback {
        let status = response.status();
        let header = |name| response.headers().get(name).and_then(|value| value.to_str().ok()).map(str::to_owned);
        let (location, retry_after) =
            (header(LOCATION), header(RETRY_AFTER).and_then(|value| parse_retry_after(&value)));
        let is_page = header(CONTENT_TYPE).is_some_and(|kind| kind.contains("html"));
        let mut body = Vec::new();
        while let (true, Ok(Some(bytes))) = (body.len() < MAX_ERROR_BYTES, response.chunk().await) {
            body.extend(bytes);
        }
        let body = mask_key(&String::from_utf8_lossy(&body), &self.config);
        let fault = ServerFault::read(if is_page && body.trim_start().starts_with('<') {
            "a web page, not an API's reply"
        } else {
            &body
        });
        if let Some(error) = fault.overflow().filter(|_| status != StatusCode::TOO_MANY_REQUESTS) {
            return Setback { error, worth_retrying: false, retry_after: None };
        }
        let out_of_credit = fault.mentions(&["insufficient_quota", "insufficient balance"]);
        let advice = match (status.as_u16(), &self.config.api_key) {
            _ if out_of_credit => "; the account is out of credit".to_owned(),
            (401 | 403, Some(key)) => format!("; check the API key in {}", key.variable),
            (401 | 403, None) => {
                "; no API key was sent, so name its variable with `api_key_env`, under [model] or its own alias"
                    .to_owned()
            }
            (404 | 405, _) => {
                "; check the model's `name`, and that `base_url` is the API's root, which usually ends in /v1"
                    .to_owned()
            }
            (429, _) => match retry_after {
                Some(wait) => format!("; this is a rate limit, so try again in {} s", wait.as_secs_f64().ceil()),
                None => "; this is a rate limit, so try again later".to_owned(),
            },
            (300..=399, _) => {
                format!("; it redirects to {}, so set `base_url` to where the API is", location.unwrap_or_default())
            }
            _ => String::new(),
        };
        let passing = matches!(status.as_u16(), 408 | 429 | 500 | 502..=504 | 520..=529);
        Setback {
            worth_retrying: passing && !out_of_credit && !super::request::rejects_tools(&fault.message),
            error: ModelError::Status {
                endpoint: self.config.endpoint().to_owned(),
                status,
                message: fault.message,
                advice,
            },
            retry_after,
        }
    }
}

/// Servers quote a key back when they refuse it, and errors are stored.
fn mask_key(text: &str, config: &EndpointConfig) -> String {
    /// Local servers take placeholders such as `x` or `none`, which are no secret.
    const SHORTEST_KEY: usize = 8;
    let key = config.api_key.as_ref().and_then(|key| key.value.as_ref()).map(ExposeSecret::expose_secret);
    key.filter(|key| key.len() >= SHORTEST_KEY).map_or_else(|| text.to_owned(), |key| text.replace(key, "[redacted]"))
}

pub fn without_key(error: ModelError, config: &EndpointConfig) -> ModelError {
    match error {
        ModelError::InStream(message) => ModelError::InStream(mask_key(&message, config)),
        other => other,
    }
}
