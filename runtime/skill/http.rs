//! The `http` key: the request that a skill makes.

use http::{HeaderName, Method};
use serde_json::{Value, json};

use super::document::flag;
use super::keys::{Keys, list};
use crate::template::{Shape, Text};

const KEYS: [&str; 8] = ["method", "url", "headers", "query", "body", "result", "test_url", "allow_private"];
const METHODS: [Method; 7] =
    [Method::GET, Method::HEAD, Method::POST, Method::PUT, Method::PATCH, Method::DELETE, Method::OPTIONS];

#[derive(Clone, Debug, PartialEq)]
pub struct Http {
    pub(crate) method: Method,
    pub(crate) url: Text,
    pub(crate) test_url: Option<Text>,
    pub(crate) headers: Vec<(HeaderName, Shape)>,
    pub(crate) query: Option<Shape>,
    pub(crate) body: Option<Shape>,
    /// Reshapes the `reply`.
    pub(crate) result: Option<Shape>,
    pub(crate) allow_private: PrivateHosts,
}

/// The hosts inside the user's own network that an argument may name.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum PrivateHosts {
    Any,
    /// Each is `host` or `host:port`.
    Only(Vec<String>),
}

impl Http {
    pub(super) fn parse(written: Value) -> Result<Self, String> {
        let written = if written.is_string() { json!({ "url": written }) } else { written };
        let mut keys = Keys::new("http", written, &KEYS)?;
        let named = |value: &Value| {
            METHODS.into_iter().find(|method| value.as_str().is_some_and(|it| it.eq_ignore_ascii_case(method.as_str())))
        };
        let method = keys.read("method", "GET, HEAD, POST, PUT, PATCH, DELETE or OPTIONS", named)?;
        let body = keys.shape("body")?;
        let hosts = |value: &Value| match flag(value) {
            Some(true) => Some(PrivateHosts::Any),
            Some(false) => Some(PrivateHosts::Only(Vec::new())),
            None => list(value).map(PrivateHosts::Only),
        };
        let headers: Vec<_> = match keys.shape("headers")? {
            Some(Shape::Map(headers)) => headers.into_iter().map(header).collect::<Result<_, _>>()?,
            Some(_) => return Err("`http.headers` must be a map from each name to its value".into()),
            None => Vec::new(),
        };
        let is_multipart = |(name, value): &(HeaderName, Shape)| {
            name == http::header::CONTENT_TYPE
                && value.texts().iter().any(|kind| kind.source().starts_with("multipart/"))
        };
        if !matches!(body, Some(Shape::Text(_))) && headers.iter().any(is_multipart) {
            return Err("`http.body` cannot be made into a multipart form; write its text out, or use a script".into());
        }
        let query = keys.shape("query")?;
        if query.as_ref().is_some_and(|query| !matches!(query, Shape::Map(_))) {
            return Err("`http.query` must be a map from each key to its value".into());
        }
        Ok(Self {
            method: method.unwrap_or(if body.is_some() { Method::POST } else { Method::GET }),
            url: address(&mut keys, "url")?.ok_or("`http` needs a `url`")?,
            test_url: address(&mut keys, "test_url")?,
            result: keys.shape("result")?,
            allow_private: (keys.read("allow_private", "true, or a list of hosts", hosts)?)
                .unwrap_or(PrivateHosts::Only(Vec::new())),
            headers,
            query,
            body,
        })
    }

    pub(crate) fn only_reads(&self) -> bool {
        self.method == Method::GET || self.method == Method::HEAD
    }

    /// Those of the request and of `result`.
    pub(crate) fn variables(&self) -> impl Iterator<Item = &str> {
        let shapes = self
            .headers
            .iter()
            .map(|(_, value)| value)
            .chain([&self.query, &self.body, &self.result].into_iter().flatten());
        [&self.url].into_iter().chain(&self.test_url).flat_map(Text::variables).chain(shapes.flat_map(Shape::variables))
    }
}

fn address(keys: &mut Keys, key: &str) -> Result<Option<Text>, String> {
    let is_web =
        |url: &Text| ["http://", "https://", "{"].iter().any(|start| url.source().to_lowercase().starts_with(start));
    match keys.text(key)? {
        Some(url) if !is_web(&url) => Err(format!("`{}` must start with http:// or https://", keys.path(key))),
        url => Ok(url),
    }
}

fn header((name, value): (String, Shape)) -> Result<(HeaderName, Shape), String> {
    Ok((name.parse().map_err(|_| format!("`http.headers` has `{name}`, which cannot be a header's name"))?, value))
}
