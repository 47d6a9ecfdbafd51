//! Rewrites whatever a server calls a stream as strict server-sent events, one JSON value each.
//!
//! async-openai's reader would lose an `error:` field, a bare JSON body and a last event with no blank
//! line after it, would panic on a byte-order mark, and does not tell whether `[DONE]` came.

use futures_util::{StreamExt, stream};
use reqwest::Response;
use serde::de::IgnoredAny;
use serde_json::json;

/// Stands for `[DONE]`, which async-openai keeps to itself.
pub const DONE_KEY: &str = "skilldeck_done";
const MAX_EVENT_BYTES: usize = 16 << 20;

pub fn normalise(response: Response) -> Response {
    let mut framer = Framer::default();
    let pieces = response.bytes_stream().map(Some).chain(stream::iter([None]));
    let events = pieces.map(move |piece| match piece {
        Some(bytes) => bytes.map(|bytes| framer.push(&bytes)),
        None => Ok(framer.finish()),
    });
    http::Response::new(reqwest::Body::wrap_stream(events)).into()
}

#[derive(Default)]
pub struct Framer {
    line: Vec<u8>,
    /// The lines of a value that is not whole yet.
    pending: String,
    is_error: bool,
    is_framed: bool,
    events: String,
}

impl Framer {
    pub fn push(&mut self, bytes: &[u8]) -> String {
        for piece in bytes.split_inclusive(|&byte| matches!(byte, b'\n' | b'\r')) {
            self.line.extend(piece);
            if piece.ends_with(b"\n") || piece.ends_with(b"\r") {
                self.end_line();
            }
        }
        if self.line.len() + self.pending.len() > MAX_EVENT_BYTES {
            *self = Self::default();
            self.emit_error(&format!("one event is over the limit of {} MB", MAX_EVENT_BYTES >> 20));
        }
        std::mem::take(&mut self.events)
    }

    pub fn finish(&mut self) -> String {
        self.end_line();
        // Half of a framed value is a stream that was cut, which the missing finish will show.
        if !self.pending.is_empty() && (!self.is_framed || self.is_error) {
            let what = if self.pending.starts_with('<') { "a web page; check `base_url`" } else { &self.pending };
            self.emit_error(&format!("it is not a chat completion, but {what}"));
        }
        std::mem::take(&mut self.events)
    }

    fn end_line(&mut self) {
        let bytes = std::mem::take(&mut self.line);
        let line = String::from_utf8_lossy(&bytes);
        let line = line.trim_start_matches('\u{feff}').trim_end();
        let (field, value) = line.split_once(':').unwrap_or_default();
        let value = match field {
            "data" | "error" => value.trim_start(),
            "event" => return self.is_error = value.trim() == "error",
            "id" | "retry" => return,
            _ if line.is_empty() || line.starts_with(':') => return,
            _ => return self.add(line, !line.starts_with(char::is_whitespace)),
        };
        self.is_framed = true;
        self.is_error |= field == "error";
        if value == "[DONE]" {
            self.emit(&json!({DONE_KEY: true}).to_string());
            self.events.push_str("data: [DONE]\n\n");
        } else if self.is_error && self.pending.is_empty() && !value.starts_with(['{', '[']) {
            self.emit_error(value);
        } else if !self.pending.is_empty() || value.starts_with(['{', '[']) {
            self.add(value, true);
        }
    }

    fn add(&mut self, text: &str, may_end_value: bool) {
        self.pending.push_str(text);
        if !may_end_value || !self.pending.starts_with(['{', '[']) {
            return;
        }
        match serde_json::from_str::<IgnoredAny>(&self.pending) {
            Err(error) if error.is_eof() => {}
            // Going on would drop a piece of the reply, perhaps from the middle of a call's arguments.
            Err(error) => {
                self.pending.clear();
                self.emit_error(&format!("it sent broken JSON ({error})"));
            }
            Ok(_) => {
                let value = std::mem::take(&mut self.pending);
                let event = if std::mem::take(&mut self.is_error) { format!(r#"{{"error":{value}}}"#) } else { value };
                self.emit(&event);
            }
        }
    }

    fn emit_error(&mut self, message: &str) {
        self.emit(&json!({"error": {"message": message}}).to_string());
    }

    fn emit(&mut self, json: &str) {
        self.events.extend(["data: ", json, "\n\n"]);
    }
}
