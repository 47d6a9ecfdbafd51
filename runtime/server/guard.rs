//! What every request passes first and last: the checks of Host and Origin, and the form of an error.

use std::net::IpAddr;
use std::sync::Arc;

use poem::endpoint::BoxEndpoint;
use poem::http::header::{self, HeaderName, HeaderValue};
use poem::http::{Method, StatusCode, Uri};
use poem::{Endpoint, IntoResponse, Request, Response};

use super::fault::Fault;
use super::{State, spec};
use crate::protocol::ErrorCode;
use crate::protocol::text::shorten;

const ON_EVERY_REPLY: [(HeaderName, &str); 2] =
    [(header::X_CONTENT_TYPE_OPTIONS, "nosniff"), (header::CACHE_CONTROL, "no-store")];
const FOR_OTHER_SITES: [(HeaderName, &str); 4] = [
    (header::ACCESS_CONTROL_ALLOW_HEADERS, "authorization, content-type, if-match, idempotency-key, traceparent"),
    (header::ACCESS_CONTROL_ALLOW_METHODS, "GET, POST, PUT, PATCH, DELETE"),
    (header::ACCESS_CONTROL_EXPOSE_HEADERS, "etag, location, retry-after"),
    (header::VARY, "origin"),
];

pub struct Guarded {
    state: Arc<State>,
    routes: BoxEndpoint<'static>,
}

impl Guarded {
    pub(super) fn new(state: Arc<State>, routes: BoxEndpoint<'static>) -> Self {
        Self { state, routes }
    }

    /// A page on another site can point its own name at this machine, but cannot make that name an address.
    fn check_host(&self, host: &str) -> Result<(), Fault> {
        let name = host.rsplit_once(':').filter(|(_, port)| !port.ends_with(']')).map_or(host, |(name, _)| name);
        let is_listed =
            || self.state.runtime.config().server.hosts.iter().any(|known| known.eq_ignore_ascii_case(name));
        let address = name.trim_matches(['[', ']']).parse::<IpAddr>();
        let is_own = address.is_ok_and(|it| it.is_loopback() || it.is_unspecified() || !self.state.is_on_loopback);
        if is_own || name.eq_ignore_ascii_case("localhost") || is_listed() {
            return Ok(());
        }
        let message =
            format!("`{}` is not a name of this server; list it under `hosts` in [server]", shorten(name, 100));
        Err(Fault::new(ErrorCode::Forbidden, message).at("Host"))
    }

    /// Returns the origin if it is another site's that may call.
    fn check_origin(&self, request: &Request, host: &str) -> Result<Option<HeaderValue>, Fault> {
        let Some(header) = request.headers().get(header::ORIGIN) else { return Ok(None) };
        let (origin, config) = (header.to_str().unwrap_or_default(), &self.state.runtime.config().server);
        // A proxy may have replaced Host with this server's address.
        let is_own = |site: &str| site.eq_ignore_ascii_case(host) || config.hosts.iter().any(|name| name == site);
        match origin.split_once("://") {
            Some((_, site)) if is_own(site) => Ok(None),
            _ if config.origins.iter().any(|known| known == origin) => Ok(Some(header.clone())),
            _ => {
                let message = format!(
                    "pages of `{}` may not call this server; list it under `origins` in [server]",
                    shorten(origin, 100)
                );
                Err(Fault::new(ErrorCode::Forbidden, message).at("Origin"))
            }
        }
    }

    async fn answer(&self, mut request: Request) -> Result<Response, Fault> {
        let host = host_of(&request);
        // A load balancer's probe names the server as it likes, and learns nothing.
        if request.uri().path() != "/healthz" {
            self.check_host(host)?;
        }
        let other_site = self.check_origin(&request, host)?;
        if let Some(uri) = with_file_as_one_segment(request.uri()) {
            *request.uri_mut() = uri;
        }
        let uri = request.uri().clone();
        request.extensions_mut().insert(self.state.clone());
        let mut response = match other_site.is_some() && request.method() == Method::OPTIONS {
            true => StatusCode::NO_CONTENT.into_response(),
            false => self.routes.call(request).await.unwrap_or_else(|error| Fault::of_framework(error).into_response()),
        };
        if response.status() == StatusCode::METHOD_NOT_ALLOWED {
            response.headers_mut().extend(spec::methods_of(uri.path()).parse().map(|methods| (header::ALLOW, methods)));
        }
        if let Some(origin) = other_site {
            response.headers_mut().insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin);
            response.headers_mut().extend(FOR_OTHER_SITES.map(|(name, value)| (name, HeaderValue::from_static(value))));
        }
        Ok(response)
    }
}

impl Endpoint for Guarded {
    type Output = Response;

    async fn call(&self, request: Request) -> poem::Result<Response> {
        let mut response = self.answer(request).await.unwrap_or_else(IntoResponse::into_response);
        response.headers_mut().extend(ON_EVERY_REPLY.map(|(name, value)| (name, HeaderValue::from_static(value))));
        Ok(response)
    }
}

/// HTTP/2 has it in the address.
pub fn host_of(request: &Request) -> &str {
    request
        .header(header::HOST)
        .or_else(|| request.uri().authority().map(|authority| authority.as_str()))
        .unwrap_or_default()
}

/// OpenAPI has no parameter that spans segments, but people write `files/scripts/a.py`.
fn with_file_as_one_segment(uri: &Uri) -> Option<Uri> {
    let (skill, rest) = uri.path().strip_prefix("/api/skills/")?.split_once('/')?;
    let file = rest.strip_prefix("files/").filter(|file| file.contains('/'))?;
    format!("/api/skills/{skill}/files/{}?{}", file.replace('/', "%2F"), uri.query().unwrap_or_default()).parse().ok()
}
