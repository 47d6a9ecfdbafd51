//! A request's token, query and body. Each type is read by serde and described by schemars, so that it is declared once.

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use poem::error::ReadBodyError;
use poem::http::header;
use poem::{Request, RequestBody};
use poem_openapi::registry::{MetaMediaType, MetaParamIn, MetaRequest, MetaSchemaRef, MetaSecurityScheme, Registry};
use poem_openapi::{ApiExtractor, ApiExtractorType, ExtractParamOptions};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::fault::Fault;
use super::{State, spec};
use crate::app::actor::Actor;
use crate::protocol::ErrorCode;
use crate::protocol::text::{punctuation, shorten};

pub const JSON: &str = "application/json";
const MAX_BODY_BYTES: usize = 8 << 20;
const MAX_DEPTH: usize = 64;
const BODY_TIMEOUT: Duration = Duration::from_secs(60);
const SCHEME: &str = "token";

/// It comes first in a handler, so that a stranger's body is never read.
pub struct Auth {
    actor: Actor,
    pub(super) state: Arc<State>,
}

impl Deref for Auth {
    type Target = Actor;

    fn deref(&self) -> &Actor {
        &self.actor
    }
}

impl<'a> ApiExtractor<'a> for Auth {
    const TYPES: &'static [ApiExtractorType] = &[ApiExtractorType::SecurityScheme];
    type ParamType = ();
    type ParamRawType = ();

    fn register(registry: &mut Registry) {
        let scheme = MetaSecurityScheme {
            ty: "http",
            description: Some("The admin token, which `skilldeck token` prints, or a key's."),
            scheme: Some("bearer"),
            name: None,
            key_in: None,
            bearer_format: None,
            flows: None,
            openid_connect_url: None,
        };
        registry.create_security_scheme(SCHEME, scheme);
    }

    fn security_schemes() -> Vec<&'static str> {
        vec![SCHEME]
    }

    async fn from_request(request: &'a Request, _: &mut RequestBody, _: ExtractParamOptions<()>) -> poem::Result<Self> {
        let refused = |fault: &str| {
            let how = "send the header `Authorization: Bearer TOKEN`. `skilldeck token` prints the admin's, and `skilldeck key add NAME` makes one for an agent";
            Fault::new(ErrorCode::Unauthorized, format!("{fault}; {how}")).at("Authorization")
        };
        let state = request
            .data::<Arc<State>>()
            .cloned()
            .ok_or_else(|| Fault::new(ErrorCode::Internal, "this route is not guarded"))?;
        let sent = request.header(header::AUTHORIZATION).and_then(|value| value.split_once(' '));
        let (_, token) = sent
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
            .ok_or_else(|| refused("there is no token"))?;
        let actor = state.runtime.authenticate(token.trim()).await.map_err(Fault::from)?;
        Ok(Self { actor: actor.ok_or_else(|| refused("the token is wrong, or has been revoked"))?, state })
    }
}

/// The whole query. `spec` lists its fields as parameters.
pub struct Search<T>(pub T);

impl<'a, T: DeserializeOwned + JsonSchema + Send> ApiExtractor<'a> for Search<T> {
    const TYPES: &'static [ApiExtractorType] = &[ApiExtractorType::Parameter];
    type ParamType = ();
    type ParamRawType = ();

    fn param_in() -> Option<MetaParamIn> {
        Some(MetaParamIn::Query)
    }

    fn param_schema_ref() -> Option<MetaSchemaRef> {
        Some(spec::as_read::<T>())
    }

    async fn from_request(request: &'a Request, _: &mut RequestBody, _: ExtractParamOptions<()>) -> poem::Result<Self> {
        let pairs = url::form_urlencoded::parse(request.uri().query().unwrap_or_default().as_bytes());
        Ok(Self(serde_path_to_error::deserialize(serde_urlencoded::Deserializer::new(pairs)).map_err(misfit)?))
    }
}

/// A JSON object. No body at all is an empty one.
pub struct Body<T>(pub T);

impl<'a, T: DeserializeOwned + JsonSchema + Send> ApiExtractor<'a> for Body<T> {
    const TYPES: &'static [ApiExtractorType] = &[ApiExtractorType::RequestObject];
    type ParamType = ();
    type ParamRawType = ();

    fn request_meta() -> Option<MetaRequest> {
        Some(request_of([(JSON, spec::as_read::<T>())]))
    }

    async fn from_request(
        request: &'a Request,
        body: &mut RequestBody,
        _: ExtractParamOptions<()>,
    ) -> poem::Result<Self> {
        let bytes = read(request, body).await?;
        match is_json(request) || bytes.is_empty() {
            true => Ok(Self(parse(&bytes)?)),
            false => Err(unsupported(JSON).into()),
        }
    }
}

pub fn request_of(content: impl IntoIterator<Item = (&'static str, MetaSchemaRef)>) -> MetaRequest {
    let content = content.into_iter().map(|(content_type, schema)| MetaMediaType { content_type, schema }).collect();
    MetaRequest { description: None, content, required: false }
}

/// `curl -d` calls whatever it sends a form.
pub fn is_json(request: &Request) -> bool {
    let is_meant = |kind: mime::Mime| {
        kind.subtype() == mime::JSON || kind.suffix() == Some(mime::JSON) || kind.subtype() == mime::WWW_FORM_URLENCODED
    };
    request.content_type().is_none_or(|kind| kind == JSON || kind.parse().is_ok_and(is_meant))
}

pub fn unsupported(wanted: &str) -> Fault {
    Fault::new(ErrorCode::UnsupportedMediaType, format!("the body must be {wanted}")).at("Content-Type")
}

pub async fn read(request: &Request, body: &mut RequestBody) -> Result<Vec<u8>, Fault> {
    let too_large =
        || Fault::new(ErrorCode::TooLarge, format!("the body is over the limit of {} MB", MAX_BODY_BYTES >> 20));
    let unread =
        |cause: &dyn std::fmt::Display| Fault::new(ErrorCode::InvalidRequest, format!("cannot read the body: {cause}"));
    if request.header(header::CONTENT_LENGTH).and_then(|length| length.parse::<u64>().ok())
        > Some(MAX_BODY_BYTES as u64)
    {
        return Err(too_large());
    }
    let reading = body.take().map_err(|error| unread(&error))?.into_bytes_limit(MAX_BODY_BYTES);
    match tokio::time::timeout(BODY_TIMEOUT, reading).await.map_err(|error| unread(&error))? {
        Ok(bytes) => Ok(bytes.into()),
        Err(ReadBodyError::PayloadTooLarge) => Err(too_large()),
        Err(error) => Err(unread(&error)),
    }
}

pub fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T, Fault> {
    let invalid = |message: String| Fault::new(ErrorCode::InvalidRequest, message);
    let json = Some(body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body).trim_ascii())
        .filter(|json| !json.is_empty())
        .unwrap_or(b"{}");
    if is_too_deep(json) {
        return Err(invalid(format!("the body is nested more than {MAX_DEPTH} deep")));
    }
    if !json.starts_with(b"{") {
        return Err(invalid("the body must be a JSON object".into()));
    }
    // Keeping track of the path takes time, so it is done only for a body that is known to be at fault.
    serde_json::from_slice(json).map_err(|error| {
        match serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_slice(json)) {
            Err(located) if error.is_data() => misfit(located),
            _ => invalid(format!("the body is not JSON: {error}")),
        }
    })
}

fn is_too_deep(json: &[u8]) -> bool {
    let mut depth = 0_usize;
    punctuation(json).any(|mark| {
        depth = (depth + usize::from(b"{[".contains(&mark))).saturating_sub(usize::from(b"}]".contains(&mark)));
        depth > MAX_DEPTH
    })
}

fn misfit<E: std::fmt::Display>(error: serde_path_to_error::Error<E>) -> Fault {
    let cause = error.inner().to_string();
    let cause = shorten(cause.rsplit_once(" at line ").map_or(&*cause, |(cause, _)| cause), 600);
    // The path ends at the object that lacks a field, and only the message names that.
    let missing = cause.strip_prefix("missing field `").and_then(|rest| rest.split('`').next());
    let field = [&error.path().to_string(), missing.unwrap_or_default()].join(".").trim_matches('.').to_owned();
    match &*shorten(&field, 200) {
        "" => Fault::new(ErrorCode::InvalidRequest, cause),
        field if missing.is_some() => Fault::new(ErrorCode::InvalidRequest, format!("`{field}` is required")).at(field),
        field => Fault::new(ErrorCode::InvalidRequest, format!("`{field}`: {cause}")).at(field),
    }
}
