//! The body of a chat request, in the dialect that this server needs.

use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::config::{EndpointConfig, ToolStyle};
use crate::model::{ChatRequest, ModelError};
use crate::protocol::{Message, Object, ToolCall};
use crate::template::{Prompt, Prompts};

#[derive(Clone, Copy, Debug, Default)]
pub struct Dialect {
    pub tools_in_prompt: bool,
    pub max_completion_tokens: bool,
    pub no_stream_options: bool,
}

impl Dialect {
    /// The dialect to try next, if `error` is the server objecting to this one.
    pub fn adapted_to(self, error: &ModelError, config: &EndpointConfig, request: ChatRequest<'_>) -> Option<Self> {
        let ModelError::Status { message, status, .. } = error else { return None };
        let is_objection = matches!(status.as_u16(), 400 | 422);
        if is_objection
            && !self.max_completion_tokens
            && request.settings.max_tokens.or(config.max_tokens).is_some()
            && message.contains("max_completion_tokens")
        {
            Some(Self { max_completion_tokens: true, ..self })
        } else if is_objection && !self.no_stream_options && message.contains("stream_options") {
            Some(Self { no_stream_options: true, ..self })
        } else if !self.tools_in_prompt
            && config.tools == ToolStyle::Auto
            && !request.tools.is_empty()
            && rejects_tools(message)
        {
            Some(Self { tools_in_prompt: true, ..self })
        } else {
            None
        }
    }
}

/// How Ollama, llama.cpp, vLLM, OpenRouter and others say that a model has no tools.
pub fn rejects_tools(message: &str) -> bool {
    const SIGNS: [&str; 9] = [
        "not support",
        "unsupported",
        "n't support",
        "not enabled",
        "requires --",
        "no endpoints found",
        "unrecognized",
        "unknown parameter",
        "不支持",
    ];
    let message = message.to_lowercase();
    ["tool", "function call", "工具"].iter().any(|word| message.contains(word))
        && SIGNS.iter().any(|sign| message.contains(sign))
}

#[derive(Serialize)]
pub struct Body<'a> {
    #[serde(flatten)]
    settings: Object,
    messages: Vec<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<WireTool<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct WireTool<'a> {
    function: &'a RawValue,
}

pub fn body<'a>(
    config: &EndpointConfig,
    model: &str,
    dialect: Dialect,
    request: ChatRequest<'a>,
    prompts: &Prompts,
) -> Result<Body<'a>, ModelError> {
    let limit_key = if dialect.max_completion_tokens { "max_completion_tokens" } else { "max_tokens" };
    let format = |schema| json!({"type": "json_schema", "json_schema": {"name": "arguments", "schema": schema}});
    let optional = [
        ("stream_options", (!dialect.no_stream_options).then(|| json!({"include_usage": true}))),
        (limit_key, request.settings.max_tokens.or(config.max_tokens).map(Value::from)),
        ("temperature", request.settings.temperature.or(config.temperature).map(Value::from)),
        ("response_format", request.schema.map(format)),
    ];
    let mut settings = Object::from_iter([("model".into(), model.into())]);
    settings.extend(optional.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))));
    settings.extend(config.extra.clone());
    settings.retain(|key, _| key != "messages" && key != "tools");
    settings.insert("stream".into(), true.into());

    if dialect.tools_in_prompt {
        return Ok(Body { settings, messages: as_plain_text(request, prompts)?, tools: Vec::new() });
    }
    let messages = system(request.system).into_iter().chain(request.messages.iter().map(|message| native(message)));
    let tools = request.tools.iter().map(|tool| WireTool { function: &tool.definition });
    Ok(Body { settings, messages: messages.collect(), tools: tools.collect() })
}

fn system(text: &str) -> Option<Value> {
    (!text.is_empty()).then(|| json!({"role": "system", "content": text}))
}

fn native(message: &Message) -> Value {
    let with_echo = |mut wire: Value, echo: &Object| {
        echo.iter().for_each(|(key, value)| wire[key] = value.clone());
        wire
    };
    let call = |call: &ToolCall| {
        let function = json!({"name": call.name, "arguments": json!(call.arguments).to_string()});
        with_echo(json!({"id": call.id, "type": "function", "function": function}), &call.echo)
    };
    match message {
        Message::User { text } => json!({"role": "user", "content": text}),
        Message::Tool { call_id, text } => json!({"role": "tool", "tool_call_id": call_id, "content": text}),
        Message::Assistant { text, calls, .. } if calls.is_empty() => json!({"role": "assistant", "content": text}),
        Message::Assistant { text, calls, echo } => {
            let content = Some(text).filter(|text| !text.is_empty());
            with_echo(
                json!({"role": "assistant", "content": content, "tool_calls": calls.iter().map(call).collect::<Value>()}),
                echo,
            )
        }
    }
}

/// For a model without tools: the catalogue joins the system prompt, a call is the JSON that the
/// model was asked to write, and a result comes from the user's side.
fn as_plain_text(request: ChatRequest<'_>, prompts: &Prompts) -> Result<Vec<Value>, ModelError> {
    let mut instructions = request.system.to_owned();
    if !request.tools.is_empty() {
        let tools: Vec<&str> = request.tools.iter().map(|tool| tool.definition.get()).collect();
        instructions = format!("{instructions}\n\n{}", prompts.render(Prompt::Catalogue, json!({ "tools": tools }))?);
    }
    let mut lines: Vec<(&str, String)> = Vec::new();
    let mut open_calls: &[ToolCall] = &[];
    for message in request.messages {
        let (role, text) = match message {
            Message::User { text } => ("user", text.clone()),
            Message::Assistant { text, calls, .. } if calls.is_empty() => ("assistant", text.clone()),
            Message::Assistant { calls, .. } => {
                open_calls = calls;
                let written =
                    calls.iter().map(|call| json!({"name": call.name, "arguments": call.arguments}).to_string());
                ("assistant", written.collect::<Vec<_>>().join("\n"))
            }
            Message::Tool { call_id, text } => {
                let skill = open_calls.iter().find(|call| call.id == *call_id).map_or("", |call| &call.name);
                ("user", prompts.render(Prompt::ToolResult, json!({"skill": skill, "result": text}))?)
            }
        };
        // Such models' templates often insist that the roles alternate.
        match lines.last_mut().filter(|(last, _)| *last == role) {
            Some((_, earlier)) => *earlier = format!("{earlier}\n\n{text}"),
            None => lines.push((role, text)),
        }
    }
    let lines = lines.into_iter().map(|(role, content)| json!({"role": role, "content": content}));
    Ok(system(instructions.trim()).into_iter().chain(lines).collect())
}
