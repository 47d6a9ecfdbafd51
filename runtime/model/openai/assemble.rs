//! Joins a stream's chunks into one reply. Every field is optional, and an empty string means absent.

use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::framing::DONE_KEY;
use crate::model::error::ServerFault;
use crate::model::reply::{ReplyText, arguments};
use crate::model::{ModelError, OnDelta, Reply, Tool};
use crate::protocol::{Object, ToolCall, Usage};

const MAX_REPLY_BYTES: usize = 16 << 20;
const MAX_CALLS: usize = 256;

pub struct Assembler<'a> {
    tools: &'a [&'a Tool],
    text: ReplyText<'a>,
    calls: Vec<PartialCall>,
    echo: Object,
    usage: Usage,
    finish_reason: Option<String>,
    done: bool,
    bytes: usize,
}

#[derive(Default)]
struct PartialCall {
    id: Option<String>,
    index: Option<u64>,
    name: String,
    arguments: String,
    /// Where the last piece of `arguments` starts, while every piece has repeated the one before.
    cumulative_from: Option<usize>,
    echo: Object,
}

struct CallDelta<'a> {
    id: Option<&'a str>,
    index: Option<u64>,
    name: Option<&'a str>,
    arguments: String,
}

fn present(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

impl<'a> Assembler<'a> {
    pub fn new(tools: &'a [&'a Tool], asked_for_json: bool) -> Self {
        Self {
            tools,
            text: ReplyText::new(tools, asked_for_json),
            calls: Vec::new(),
            echo: Object::new(),
            usage: Usage::default(),
            finish_reason: None,
            done: false,
            bytes: 0,
        }
    }

    pub fn has_finished(&self) -> bool {
        self.finish_reason.is_some()
    }

    pub fn push(&mut self, chunk: &Value, on_delta: OnDelta<'_>) -> Result<(), ModelError> {
        let chunk = chunk.get(0).unwrap_or(chunk);
        let choice = &chunk["choices"][0];
        let is_bare_error = chunk["object"] == "error"
            || (chunk["choices"].is_null() && (chunk["message"].is_string() || chunk["detail"].is_string()));
        if let Some(report) = [&chunk["error"], &choice["error"]]
            .into_iter()
            .find(|error| !error.is_null())
            .or(is_bare_error.then_some(chunk))
        {
            let fault = ServerFault::read(&report.to_string());
            return Err(fault.overflow().unwrap_or(ModelError::InStream(fault.message)));
        }
        self.done |= chunk[DONE_KEY] == true;
        for (total, key) in
            [(&mut self.usage.input_tokens, "prompt_tokens"), (&mut self.usage.output_tokens, "completion_tokens")]
        {
            *total = chunk["usage"][key].as_u64().unwrap_or(*total);
        }
        // A second finish chunk must not turn a cut reply into a whole one.
        if let Some(reason) =
            present(&choice["finish_reason"]).filter(|_| self.finish_reason.as_deref().is_none_or(is_orderly))
        {
            self.finish_reason = Some(reason.to_lowercase());
        }

        // A server that ignores `stream` sends one whole message.
        let delta = choice.get("delta").filter(|delta| !delta.is_null()).unwrap_or(&choice["message"]);
        let parts = delta["content"].as_array().into_iter().flatten().map(|part| &part["text"]);
        for text in [&delta["content"], &delta["refusal"]].into_iter().chain(parts).filter_map(present) {
            self.bytes += text.len();
            self.text.push(text, on_delta);
        }
        self.keep_echo(delta);
        let legacy = delta.get("function_call").filter(|call| call.is_object()).map(|call| json!({ "function": call }));
        let lone = Some(&delta["tool_calls"]).filter(|calls| calls.is_object());
        for call in delta["tool_calls"].as_array().into_iter().flatten().chain(lone).chain(&legacy) {
            self.push_call(call);
        }
        match self.bytes > MAX_REPLY_BYTES || self.calls.len() > MAX_CALLS {
            true => Err(ModelError::CutOff(format!(
                "it passed the limit of {} MB or {MAX_CALLS} calls",
                MAX_REPLY_BYTES >> 20
            ))),
            false => Ok(()),
        }
    }

    fn keep_echo(&mut self, delta: &Value) {
        for key in ["reasoning_content", "reasoning_details", "extra_content"] {
            let Some(piece) = delta.get(key).filter(|piece| !piece.is_null()) else { continue };
            self.bytes += piece.as_str().map_or_else(|| piece.to_string().len(), str::len);
            match (self.echo.get_mut(key), piece) {
                (Some(Value::String(so_far)), Value::String(more)) => so_far.push_str(more),
                (Some(Value::Array(so_far)), Value::Array(more)) => so_far.extend(more.iter().cloned()),
                _ => drop(self.echo.insert(key.into(), piece.clone())),
            }
        }
    }

    fn push_call(&mut self, wire: &Value) {
        let function = wire.get("function").unwrap_or(wire);
        let arguments = match &function["arguments"] {
            Value::Null => String::new(),
            Value::String(text) => text.clone(),
            whole => whole.to_string(),
        };
        self.bytes += arguments.len();
        let delta = CallDelta {
            id: present(&wire["id"]),
            index: wire["index"].as_u64(),
            name: present(&function["name"]),
            arguments,
        };
        let at = self.continued_by(&delta).unwrap_or_else(|| {
            self.calls.push(PartialCall { index: delta.index, ..PartialCall::default() });
            self.calls.len() - 1
        });
        let call = &mut self.calls[at];
        call.id = call.id.take().or(delta.id.map(str::to_owned));
        match delta.name {
            Some(name) if name.starts_with(&call.name) => name.clone_into(&mut call.name),
            Some(piece) => call.name.push_str(piece),
            None => {}
        }
        if !delta.arguments.is_empty() {
            let repeats = |from: &usize| delta.arguments.starts_with(&call.arguments[*from..]);
            let is_cumulative = call.arguments.is_empty() || call.cumulative_from.as_ref().is_some_and(repeats);
            call.cumulative_from = is_cumulative.then_some(call.arguments.len());
            call.arguments.push_str(&delta.arguments);
        }
        let is_extra = |(key, value): &(&String, &Value)| {
            !value.is_null() && !["id", "index", "type", "function", "name", "arguments"].contains(&key.as_str())
        };
        call.echo.extend(
            wire.as_object().into_iter().flatten().filter(is_extra).map(|(key, value)| (key.clone(), value.clone())),
        );
    }

    /// The call that `delta` adds to, or `None` if it starts one. An index is a key, not a position.
    fn continued_by(&self, delta: &CallDelta<'_>) -> Option<usize> {
        let same_index =
            |call: &PartialCall| delta.index.is_none() || call.index.is_none() || call.index == delta.index;
        let by_id = self
            .calls
            .iter()
            .rposition(|call| delta.id.is_some() && call.id.as_deref() == delta.id && same_index(call));
        let Some(at) = by_id.or_else(|| self.calls.iter().rposition(same_index)) else {
            // Some servers number the chunks, not the calls.
            let last = self.calls.len().checked_sub(1)?;
            return (delta.id.is_none() && delta.name.is_none() && !self.calls[last].has_whole_arguments())
                .then_some(last);
        };
        let call = &self.calls[at];
        let has_new_id = by_id.is_none() && delta.id.is_some() && call.id.is_some();
        let starts_another = match delta.name {
            None => has_new_id && call.has_whole_arguments() && delta.arguments.is_empty(),
            Some(_) if has_new_id => true,
            // With the same name, another set of arguments is told apart when they are parsed.
            Some(name) if name == call.name || call.name.is_empty() => false,
            Some(name) => {
                let offered = |wanted: &str| self.tools.iter().any(|tool| tool.name == wanted);
                !call.arguments.is_empty()
                    || (offered(&call.name) && offered(name) && !offered(&format!("{}{name}", call.name)))
            }
        };
        (!starts_another).then_some(at)
    }

    pub fn finish(self, on_delta: OnDelta<'_>) -> Result<Reply, ModelError> {
        let cut = |why: &str| Err(ModelError::CutOff(why.into()));
        let ended_by_limit = matches!(self.finish_reason.as_deref(), Some("length" | "max_tokens" | "model_length"));
        match self.finish_reason.as_deref() {
            None if self.bytes == 0 && self.calls.is_empty() => return Err(ModelError::Empty),
            None if !self.done || self.calls.iter().any(|call| !call.has_whole_arguments()) => {
                return cut("the stream ended early");
            }
            Some(reason) if !is_orderly(reason) && !ended_by_limit => {
                return cut(&format!("the server's reason is `{reason}`"));
            }
            _ => {}
        }
        let has_native_calls = self.calls.iter().any(|call| !call.name.is_empty());
        let (text, written_calls) = self.text.finish(on_delta);
        let calls = if has_native_calls { finish_calls(self.calls) } else { written_calls };
        if ended_by_limit && (!calls.is_empty() || text.is_empty()) {
            return cut("it reached its limit of tokens");
        }
        if calls.is_empty() && text.is_empty() {
            return Err(ModelError::Empty);
        }
        Ok(Reply {
            text,
            calls: arguments::void_all_if_one_is_cut(calls),
            echo: self.echo,
            usage: self.usage,
            cut_short: ended_by_limit,
            certainty: None,
        })
    }
}

/// Servers invent their own words for an ordinary end, so the bad endings are the ones listed.
fn is_orderly(reason: &str) -> bool {
    const BAD: [&str; 10] = [
        "length",
        "max_tokens",
        "model_length",
        "content_filter",
        "error",
        "abort",
        "sensitive",
        "safety",
        "network_error",
        "insufficient_system_resource",
    ];
    !BAD.contains(&reason)
}

impl PartialCall {
    fn has_whole_arguments(&self) -> bool {
        !self.arguments.is_empty()
            && serde_json::Deserializer::from_str(&self.arguments).into_iter::<IgnoredAny>().all(|value| value.is_ok())
    }
}

fn finish_calls(partial: Vec<PartialCall>) -> Vec<ToolCall> {
    let mut calls: Vec<ToolCall> = Vec::new();
    for call in partial.into_iter().filter(|call| !call.name.is_empty()) {
        let last_piece = call.cumulative_from.filter(|_| !call.has_whole_arguments());
        let mut split = arguments::calls(&call.name, &call.arguments[last_piece.unwrap_or(0)..]);
        if let Some(first) = split.first_mut() {
            first.echo = call.echo;
            if let Some(id) = call.id.filter(|id| calls.iter().all(|earlier| earlier.id != *id)) {
                first.id = id;
            }
        }
        calls.extend(split);
    }
    calls
}
