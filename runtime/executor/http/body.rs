//! A request's body, with each value escaped for the body's type.

use serde_json::Value;

use crate::protocol::one_or_many;
use crate::protocol::text::percent_encoded;
use crate::template::{Origin, Piece, Scope, Shape, as_text};

pub const JSON: &str = "application/json";
const TEXT: &str = "text/plain; charset=utf-8";
const FORM: &str = "x-www-form-urlencoded";

/// `declared_type` is the author's `Content-Type`, in lower case. Returns the type to send if there is none.
pub fn render(shape: &Shape, declared_type: Option<&str>, scope: &Scope) -> Result<(String, &'static str), String> {
    let text = match shape {
        Shape::Text(text) if !text.is_expression() => text,
        _ => return Ok((of_value(&shape.render(scope, "http.body")?.unwrap_or_default(), declared_type), JSON)),
    };
    let pieces = text.pieces(scope).map_err(|fault| format!("`http.body`: {fault}"))?;
    let opens_json = pieces
        .first()
        .is_some_and(|first| first.origin == Origin::Author && first.text.trim_start().starts_with(['{', '[']));
    let escape: fn(&str) -> String = match declared_type.unwrap_or(if opens_json { JSON } else { TEXT }) {
        kind if kind.contains("json") => return Ok((json_text(&pieces), JSON)),
        kind if kind.contains(FORM) => percent_encoded,
        kind if kind.contains("xml") || kind.contains("html") => markup_escaped,
        _ => str::to_owned,
    };
    let escaped = |piece: Piece| {
        if piece.origin == Origin::Author || piece.is_url_encoded { piece.text } else { escape(&piece.text) }
    };
    Ok((pieces.into_iter().map(escaped).collect(), TEXT))
}

pub fn of_value(value: &Value, declared_type: Option<&str>) -> String {
    match declared_type {
        Some(kind) if kind.contains(FORM) && value.is_object() => pairs(value).join("&"),
        Some(kind) if !kind.contains("json") => as_text(value).into_owned(),
        _ => value.to_string(),
    }
}

/// `key=value`, for a query or a form. A list repeats its key, and a null leaves it out.
pub fn pairs(fields: &Value) -> Vec<String> {
    let fields = fields.as_object().into_iter().flatten();
    let values = fields.flat_map(|(key, value)| one_or_many(value).iter().map(move |value| (key, value)));
    let pair =
        |(key, value): (&String, &Value)| format!("{}={}", percent_encoded(key), percent_encoded(&as_text(value)));
    values.filter(|(_, value)| !value.is_null()).map(pair).collect()
}

/// Inside the author's quotes a value is escaped, and outside them it is one whole JSON value.
fn json_text(pieces: &[Piece]) -> String {
    let (mut text, mut in_string, mut after_backslash) = (String::new(), false, false);
    for piece in pieces {
        let quoted = || Value::from(&*piece.text).to_string();
        match piece.origin {
            Origin::Author => {
                for next in piece.text.chars() {
                    in_string ^= next == '"' && !after_backslash;
                    after_backslash = next == '\\' && !after_backslash;
                }
                text += &piece.text;
            }
            _ if in_string => {
                text += quoted().strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or_default()
            }
            _ if piece.is_json => text += &piece.text,
            _ => text += &quoted(),
        }
    }
    text
}

fn markup_escaped(text: &str) -> String {
    let entities = [('&', "&amp;"), ('<', "&lt;"), ('>', "&gt;"), ('"', "&quot;"), ('\'', "&#39;")];
    entities.into_iter().fold(text.to_owned(), |text, (mark, entity)| text.replace(mark, entity))
}
