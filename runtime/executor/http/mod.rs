//! An HTTP skill: its request, the redirects that follow, and the reply.

mod address;
mod body;
mod clients;
mod html;
mod private;
mod reply;
mod request;

use http::header::{ACCEPT, ACCEPT_LANGUAGE, CONTENT_TYPE, LOCATION, USER_AGENT};
use http::{Method, StatusCode};
use reqwest::Response;
use serde_json::Value;
use url::Url;

pub use clients::Clients;
use request::Request;

use super::capture::capped;
use super::{Failure, Output, scope_of, template_failed};
use crate::protocol::{CallError, ErrorCode};
use crate::skill::{Http, PrivateHosts, Skill};

const MAX_REDIRECTS: usize = 10;

pub struct Call<'a> {
    pub skill: &'a Skill,
    pub declared: &'a Http,
    pub params: &'a Value,
    pub secrets: Vec<(&'a str, &'a str)>,
    /// It goes to `test_url`.
    pub is_test: bool,
    pub traceparent: Option<&'a str>,
}

pub async fn run(clients: &Clients, call: Call<'_>) -> Result<Output, Failure> {
    let mut scope = scope_of(call.skill, call.params);
    scope.set("secrets", Value::from_iter(call.secrets.iter().map(|&(name, value)| (name, value.trim()))));
    let request = Request::build(&call, &mut scope)?;
    let named = |error: CallError| CallError { message: format!("`{}`: {error}", call.skill.name), ..error };
    let exchange = async { reply::read(follow(clients, request, &call).await?, call.declared.result.is_some()).await };
    let (reply, result) = match (exchange.await.map_err(named)?, &call.declared.result) {
        (Output::Whole(reply), Some(result)) => (reply, result),
        (Output::Whole(reply), None) => return Ok(capped(reply)),
        (prefix, _) => return Ok(prefix),
    };
    scope.set("reply", reply);
    let result = result.render(&scope, "http.result").map_err(|fault| template_failed(call.skill, fault))?;
    Ok(capped(result.unwrap_or_default()))
}

async fn follow(clients: &Clients, mut request: Request, call: &Call<'_>) -> Result<Response, CallError> {
    for _ in 0..=MAX_REDIRECTS {
        let must_be_public = !request.is_trusted && !allows(&call.declared.allow_private, &request.url);
        let response = clients.send(&request, must_be_public).await?;
        let status = response.status();
        let location = response.headers().get(LOCATION).filter(|_| matches!(status.as_u16(), 301..=303 | 307 | 308));
        let Some(location) = location else { return Ok(response) };
        let refused = |why: &str| CallError {
            upstream_status: Some(status.as_u16()),
            ..CallError::new(
                ErrorCode::UpstreamError,
                format!("{} answered {status}, {why}", address::host_of(&request.url)),
            )
        };
        let next = request.url.join(&String::from_utf8_lossy(location.as_bytes())).ok().filter(address::is_web);
        let next = next.ok_or_else(|| refused("redirecting to something that is not a web address"))?;
        let keeps_body = matches!(status, StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT)
            || (status != StatusCode::SEE_OTHER && request.method != Method::POST);
        if !keeps_body && request.method != Method::HEAD {
            // As a GET it would succeed without the write having been made. Only a 303 says that it was.
            if status != StatusCode::SEE_OTHER
                && next.path().trim_end_matches('/') == request.url.path().trim_end_matches('/')
            {
                return Err(refused("which would drop the body; write the address that it moved to in `url`"));
            }
            (request.method, request.body) = (Method::GET, None);
            request.headers.remove(CONTENT_TYPE);
        }
        if !is_same_server(&request.url, &next) {
            if (request.body.is_some() && request.body_has_secret) || holds_secret(&next, &call.secrets) {
                return Err(refused(&format!("which would take a secret to {}", address::host_of(&next))));
            }
            let harmless = [ACCEPT, ACCEPT_LANGUAGE, CONTENT_TYPE, USER_AGENT];
            let kept = request.headers.iter().filter(|(name, value)| harmless.contains(name) && !value.is_sensitive());
            request.headers = kept.map(|(name, value)| (name.clone(), value.clone())).collect();
            // A public server, even the author's, has no business pointing into the user's network.
            request.is_trusted = request.is_trusted && private::is_private_host(&request.url).await.unwrap_or(false);
        }
        request.url = next;
    }
    Err(CallError::new(ErrorCode::UpstreamError, format!("there were more than {MAX_REDIRECTS} redirects")))
}

fn allows(allowed: &PrivateHosts, url: &Url) -> bool {
    let PrivateHosts::Only(hosts) = allowed else { return true };
    let host = url.host_str().unwrap_or_default();
    let with_port = format!("{host}:{}", url.port_or_known_default().unwrap_or_default());
    hosts.iter().any(|allowed| allowed.eq_ignore_ascii_case(host) || allowed.eq_ignore_ascii_case(&with_port))
}

fn is_same_server(from: &Url, to: &Url) -> bool {
    let is_upgrade = from.scheme() == "http" && to.scheme() == "https" && from.port().or(to.port()).is_none();
    from.origin() == to.origin() || (is_upgrade && from.host() == to.host())
}

/// Servers often repeat the query in a redirect.
fn holds_secret(url: &Url, secrets: &[(&str, &str)]) -> bool {
    let decoded = percent_encoding::percent_decode_str(&url[url::Position::BeforePath..]).decode_utf8_lossy();
    let values: Vec<_> = url.query_pairs().map(|(_, value)| value).collect();
    secrets
        .iter()
        .flat_map(|&(_, secret)| {
            // A secret that is a whole address keeps its token in its query.
            let parts: Vec<String> = Url::parse(secret)
                .iter()
                .flat_map(|url| url.query_pairs())
                .map(|(_, part)| part.into_owned())
                .collect();
            parts.into_iter().filter(|part| part.len() >= 8).chain([secret.trim().to_owned()])
        })
        .any(|secret| values.iter().any(|value| *value == secret) || (secret.len() >= 6 && decoded.contains(&secret)))
}
