//! From a server's reply to a result, in bounded memory.

use encoding_rs::{Encoding, UTF_8};
use http::header::{CONTENT_TYPE, RETRY_AFTER};
use mime::Mime;
use reqwest::Response;
use serde_json::{Value, json};

use super::address::host_of;
use super::html;
use crate::executor::capture::Capped;
use crate::executor::{MAX_OUTPUT_BYTES, Output};
use crate::protocol::text::{one_line, punctuation, root_cause};
use crate::protocol::{CallError, ErrorCode, parse_retry_after};

/// Above the limit on a result, since a page is much larger than its text, and `result` may keep only a part.
const MAX_REPLY_BYTES: usize = 16 << 20;
/// Parsed, a value takes a few hundred bytes of memory, however short its text.
const MAX_JSON_VALUES: usize = 500_000;
const MAX_ERROR_BYTES: usize = 64 << 10;
/// Where HTML and XML must declare their encoding.
const DECLARATION_BYTES: usize = 1024;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Json,
    Html,
    Text,
    Binary,
}

/// JSON that is over the limit on a result is parsed only if `is_reshaped`, so that a part of it may be kept.
pub async fn read(mut response: Response, is_reshaped: bool) -> Result<Output, CallError> {
    let (status, url) = (response.status(), response.url().clone());
    let host = host_of(&url).to_owned();
    let header = |name| response.headers().get(name).and_then(|value| value.to_str().ok());
    let (mime, retry_after) =
        (header(CONTENT_TYPE).and_then(|it| it.parse::<Mime>().ok()), header(RETRY_AFTER).and_then(parse_retry_after));
    let too_large = || {
        CallError::new(
            ErrorCode::OutputTooLarge,
            format!("the reply from {host} is over the limit of {} MB", MAX_REPLY_BYTES >> 20),
        )
    };
    if status.is_success() && response.content_length().is_some_and(|length| length > MAX_REPLY_BYTES as u64) {
        return Err(too_large());
    }
    let mut body = Capped::new(if status.is_success() { MAX_REPLY_BYTES } else { MAX_ERROR_BYTES });
    while !body.overflowed {
        match response.chunk().await {
            Ok(Some(bytes)) => body.push(&bytes),
            Err(error) if status.is_success() => {
                let message = format!("the reply from {host} was cut off: {}", root_cause(&error.without_url()));
                return Err(CallError::new(ErrorCode::Unreachable, message));
            }
            Ok(None) | Err(_) => break,
        }
    }
    if status.is_success() && body.overflowed {
        return Err(too_large());
    }
    let value = match kind_of(mime.as_ref(), &body.bytes) {
        _ if body.bytes.is_empty() => Ok(Value::Null),
        Kind::Binary => Ok(json!({"content_type": mime.as_ref().map(Mime::essence_str), "bytes": body.bytes.len()})),
        Kind::Html => html::main_text(decode(&body.bytes, mime.as_ref()), &url).await.map(Value::from),
        Kind::Text => Ok(decode(&body.bytes, mime.as_ref()).into()),
        Kind::Json if !is_reshaped && body.bytes.len() > MAX_OUTPUT_BYTES => {
            return Ok(Output::Prefix(decode(&body.bytes[..MAX_OUTPUT_BYTES], mime.as_ref())));
        }
        Kind::Json if count_values(&body.bytes) > MAX_JSON_VALUES => {
            let message = format!("the reply from {host} is over the limit of {MAX_JSON_VALUES} JSON values");
            return Err(CallError::new(ErrorCode::OutputTooLarge, message));
        }
        Kind::Json => serde_json::from_str(&decode(&body.bytes, mime.as_ref()))
            .map_err(|error| format!("says that it is JSON, and is not: {error}")),
    };
    if status.is_success() {
        return value
            .map(Output::Whole)
            .map_err(|fault| CallError::new(ErrorCode::InvalidOutput, format!("the reply from {host} {fault}")));
    }
    let said = value.unwrap_or_else(|_| decode(&body.bytes, mime.as_ref()).into());
    let wait =
        retry_after.map(|wait| format!(" and asks for a wait of {} s", wait.as_secs_f64().ceil())).unwrap_or_default();
    Err(CallError {
        upstream_status: Some(status.as_u16()),
        retry_after: retry_after.map(|wait| wait.as_secs_f64()),
        ..CallError::new(ErrorCode::UpstreamError, format!("{host} answered {status}{wait}{}", reason(&said)))
    })
}

/// Each value but the outermost follows a comma or an opening bracket.
fn count_values(json: &[u8]) -> usize {
    punctuation(json).filter(|mark| b",[{".contains(mark)).count()
}

/// It is not cut here: that comes after redaction, so that no half of a secret is left.
fn reason(said: &Value) -> String {
    match said {
        Value::Null => String::new(),
        Value::String(text) => format!(": {}", one_line(text)),
        json => format!(": {json}"),
    }
}

fn kind_of(mime: Option<&Mime>, body: &[u8]) -> Kind {
    let Some(mime) = mime else { return if std::str::from_utf8(body).is_ok() { Kind::Text } else { Kind::Binary } };
    match (mime.type_().as_str(), mime.subtype().as_str(), mime.suffix().map(|suffix| suffix.as_str())) {
        (_, "json", _) | (_, _, Some("json")) => Kind::Json,
        (_, "html" | "xhtml", _) => Kind::Html,
        ("text", ..) | (_, _, Some("xml" | "yaml")) => Kind::Text,
        (_, "xml" | "javascript" | "yaml" | "x-yaml" | "toml" | "x-ndjson" | "jsonl" | "x-www-form-urlencoded", _) => {
            Kind::Text
        }
        _ => Kind::Binary,
    }
}

/// In the charset of the header, or else the one that a page declares in its own first lines.
fn decode(body: &[u8], mime: Option<&Mime>) -> String {
    let in_markup = || {
        let start = String::from_utf8_lossy(&body[..body.len().min(DECLARATION_BYTES)]).to_lowercase();
        let tags = start.split('<').filter(|tag| tag.starts_with("meta") || tag.starts_with("?xml"));
        let labels = tags.filter_map(|tag| tag.split_once("charset=").or_else(|| tag.split_once("encoding=")));
        let mut labels =
            labels.filter_map(|(_, rest)| rest.split(['"', '\'', ' ', ';', '>', '/']).find(|word| !word.is_empty()));
        labels.find_map(|label| Encoding::for_label(label.as_bytes())).map(Encoding::output_encoding)
    };
    let is_markup = mime.is_some_and(|mime| mime.essence_str().ends_with("ml"));
    let in_header = mime.and_then(|mime| Encoding::for_label(mime.get_param(mime::CHARSET)?.as_str().as_bytes()));
    in_header.or_else(|| is_markup.then(in_markup)?).unwrap_or(UTF_8).decode(body).0.into_owned()
}
