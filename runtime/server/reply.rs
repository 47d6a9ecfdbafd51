//! What handlers return.

use poem::http::{StatusCode, header};
use poem::{IntoResponse, Response};
use poem_openapi::registry::{MetaHeader, MetaMediaType, MetaResponse, MetaSchemaRef};
use poem_openapi::types::Type;
use schemars::JsonSchema;
use serde::Serialize;

use super::extract::JSON;
use super::fault::{Fault, error_response};
use super::spec;
use super::upload::BYTES;
use crate::app::actor::SkillDetail;
use crate::protocol::Envelope;

pub type Handled<T> = Result<T, Fault>;

pub const PLAIN_TEXT: &str = "text/plain; charset=utf-8";

pub fn json_response(status: StatusCode, body: &impl Serialize) -> Response {
    match serde_json::to_vec(body) {
        Ok(json) => Response::builder().status(status).content_type(JSON).body(json),
        Err(error) => Fault::new(crate::protocol::ErrorCode::Internal, error.to_string()).into_response(),
    }
}

pub fn described(
    status: u16,
    description: &'static str,
    content: impl IntoIterator<Item = (&'static str, MetaSchemaRef)>,
) -> MetaResponse {
    let content = content.into_iter().map(|(content_type, schema)| MetaMediaType { content_type, schema }).collect();
    MetaResponse { description, status: Some(status), status_range: None, content, headers: Vec::new() }
}

fn with_header(mut response: MetaResponse, name: &str, description: &str) -> MetaResponse {
    let (name, description) = (name.to_owned(), Some(description.to_owned()));
    response.headers.push(MetaHeader {
        name,
        description,
        required: true,
        deprecated: false,
        schema: String::schema_ref(),
    });
    response
}

/// Implements `ApiResponse` with these responses. Schemas are registered by `spec`.
macro_rules! documented {
    (impl[$($generics:tt)*] $reply:ty => $($response:expr),+) => {
        impl<$($generics)*> poem_openapi::ApiResponse for $reply {
            fn meta() -> poem_openapi::registry::MetaResponses {
                poem_openapi::registry::MetaResponses { responses: vec![$($response),+] }
            }

            fn register(_: &mut poem_openapi::registry::Registry) {}
        }
    };
}
pub(super) use documented;

pub struct Reply<T, const STATUS: u16 = 200>(pub T);

documented!(impl[T: JsonSchema, const STATUS: u16] Reply<T, STATUS> => described(STATUS, "Done.", [(JSON, spec::as_written::<T>())]));

impl<T: Serialize + Send, const STATUS: u16> IntoResponse for Reply<T, STATUS> {
    fn into_response(self) -> Response {
        json_response(StatusCode::from_u16(STATUS).unwrap_or_default(), &self.0)
    }
}

pub struct Gone;

documented!(impl[] Gone => described(204, "Done.", []));

impl IntoResponse for Gone {
    fn into_response(self) -> Response {
        StatusCode::NO_CONTENT.into_response()
    }
}

pub struct Text(pub String);

documented!(impl[] Text => described(200, "Done.", [(PLAIN_TEXT, String::schema_ref())]));

impl IntoResponse for Text {
    fn into_response(self) -> Response {
        Response::builder().content_type(PLAIN_TEXT).body(self.0)
    }
}

const ABOUT_ETAG: &str = "Send it as If-Match, so that an edit is refused if another has come first.";

/// A skill, with its digest as the ETag.
pub struct Tagged<const STATUS: u16 = 200>(pub SkillDetail);

documented!(impl[const STATUS: u16] Tagged<STATUS> => with_header(described(STATUS, "The skill.", [(JSON, spec::as_written::<SkillDetail>())]), "ETag", ABOUT_ETAG));

impl<const STATUS: u16> IntoResponse for Tagged<STATUS> {
    fn into_response(self) -> Response {
        let etag = format!("\"{}\"", self.0.digest);
        Reply::<_, STATUS>(self.0).with_header(header::ETAG, etag).into_response()
    }
}

pub struct File {
    pub content: Vec<u8>,
    pub digest: String,
}

documented!(impl[] File => with_header(described(200, "The file.", [(PLAIN_TEXT, String::schema_ref()), (BYTES, String::schema_ref())]), "ETag", ABOUT_ETAG));

/// Never as its own type, so that a browser runs none of it.
impl IntoResponse for File {
    fn into_response(self) -> Response {
        let kind = if std::str::from_utf8(&self.content).is_ok() { PLAIN_TEXT } else { BYTES };
        Response::builder().content_type(kind).header(header::ETAG, format!("\"{}\"", self.digest)).body(self.content)
    }
}

/// The envelope, with the status that goes with it.
pub struct Called(pub Envelope);

documented!(impl[] Called =>
    described(200, "The call succeeded.", [(JSON, spec::as_written::<Envelope>())]),
    with_header(described(202, "It is `running` or `awaiting_approval`.", [(JSON, spec::as_written::<Envelope>())]), "Location", "Its record.")
);

impl IntoResponse for Called {
    fn into_response(self) -> Response {
        let Self(envelope) = self;
        match &envelope.error {
            Some(error) => error_response(error, &envelope),
            None if envelope.status.is_final() => json_response(StatusCode::OK, &envelope),
            None => {
                let record = format!("/api/executions/{}", envelope.execution_id);
                json_response(StatusCode::ACCEPTED, &envelope).with_header(header::LOCATION, record).into_response()
            }
        }
    }
}
