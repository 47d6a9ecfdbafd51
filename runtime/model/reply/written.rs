//! Calls that a model wrote into its text because the server did not parse them. Text that only
//! shows or explains a call is never one.

use serde_json::Value;

use super::arguments::{self, CUT_OFF};
use crate::model::Tool;
use crate::protocol::text::ends_in_code;
use crate::protocol::{Object, ToolCall, one_or_many};

const TAG: &str = "<tool_call>";
const END_TAG: &str = "</tool_call>";
const MISTRAL: &str = "[TOOL_CALLS]";
const LLAMA: &str = "<|python_tag|>";
const FUNCTION: &str = "<function=";
const END_FUNCTION: &str = "</function>";
pub const MARKERS: [&str; 4] = [TAG, MISTRAL, LLAMA, FUNCTION];

/// Whether a reply that starts like this may be bare or fenced JSON; `None` if it is too soon to say.
pub fn opens_like_json(opening: &str) -> Option<bool> {
    let inside = match opening.strip_prefix("```") {
        Some(fenced) => {
            let rest = fenced.trim_start_matches(|next: char| next.is_ascii_alphabetic() || next == '_');
            rest.trim_start()
        }
        None if "```".starts_with(opening) => return None,
        None => opening,
    };
    inside.strip_prefix('[').unwrap_or(inside).trim_start().chars().next().map(|first| first == '{')
}

/// Whether what follows `before` stands in a code block, a code span or a JSON string.
pub fn is_quoted(before: &str) -> bool {
    let (earlier, line) = before.rsplit_once('\n').unwrap_or(("", before));
    let quotes = line.matches('"').count() - line.matches("\\\"").count();
    ends_in_code(earlier)
        || line.matches('`').count() % 2 == 1
        || (quotes % 2 == 1 && (line.contains("\":") || line.ends_with('"')))
}

/// The prose before the calls, and the calls; `None` if `text` is an ordinary answer.
pub fn calls<'a>(text: &'a str, tools: &[&Tool], asked_for_json: bool) -> Option<(&'a str, Vec<ToolCall>)> {
    let offered = |call: &ToolCall| tools.iter().any(|tool| tool.name == call.name);
    let whole = unfenced(text);
    if let Some((calls, "")) = json_calls(whole, asked_for_json) {
        // A model that was told to write JSON and got the name wrong should hear so.
        let are_calls = calls.iter().any(offered) || (asked_for_json && !tools.is_empty());
        return are_calls.then_some(("", calls));
    }
    if let Some(call) = broken_call(whole).filter(|call| offered(call) && call.malformed.as_deref() == Some(CUT_OFF)) {
        return Some(("", vec![call]));
    }

    let text_if_not_fenced = if MARKERS.iter().any(|marker| whole.starts_with(marker)) { whole } else { text };
    let start = first_marker(text_if_not_fenced)?;
    let (prose, mut rest) = text_if_not_fenced.split_at(start);
    let mut calls = Vec::new();
    while let Some((more, after)) = marked_calls(rest) {
        calls.extend(more);
        rest = &after[first_marker(after).unwrap_or(0)..];
    }
    let is_explanation = !prose.trim().is_empty() && !rest.trim().is_empty();
    // A marked call to a tool that does not exist runs nothing, but the model should hear of it.
    (!is_explanation && !calls.is_empty()).then_some((prose, calls))
}

/// Reasoning in the middle of a reply is skipped, like anything quoted.
fn first_marker(text: &str) -> Option<usize> {
    let in_reasoning = |before: &str| before.rfind(super::THINK) > before.rfind(super::END_THINK);
    let starts = text.match_indices(['<', '[']).map(|(at, _)| at);
    starts
        .filter(|&at| MARKERS.iter().any(|marker| text[at..].starts_with(marker)))
        .find(|&at| !is_quoted(&text[..at]) && !in_reasoning(&text[..at]))
}

/// The inside of a code block that is the whole text, or else the text.
fn unfenced(text: &str) -> &str {
    let inside = text.strip_prefix("```").and_then(|fenced| fenced.strip_suffix("```"));
    inside
        .map_or(text, |inside| inside.trim_start_matches(|next: char| next.is_ascii_alphabetic() || next == '_').trim())
}

/// The calls after the marker that `text` starts with, and what follows them.
fn marked_calls(text: &str) -> Option<(Vec<ToolCall>, &str)> {
    if text.starts_with(FUNCTION) {
        return xml_call(text).map(|(call, rest)| (vec![call], rest));
    }
    let body = MARKERS.iter().find_map(|marker| text.strip_prefix(marker))?.trim_start();
    let parsed = if body.starts_with(FUNCTION) {
        marked_calls(body)
    } else if text.starts_with(MISTRAL) && !body.starts_with(['[', '{']) {
        named_call(body)
    } else {
        let body = body.trim_start_matches("```json").trim_start();
        json_calls(body, true)
            .or_else(|| Some((vec![broken_call(body)?], body.split_once(END_TAG).map_or("", |(_, rest)| rest))))
    };
    let (calls, rest) = parsed?;
    let rest = rest.trim_start().trim_start_matches("```").trim_start();
    Some((calls, rest.strip_prefix(END_TAG).unwrap_or(rest).trim_start_matches("<|eom_id|>")))
}

fn leading_json(text: &str) -> Option<Result<(Value, &str), serde_json::Error>> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<Value>();
    Some(values.next()?.map(|value| (value, &text[values.byte_offset()..])))
}

/// One or more JSON calls, or lists of them, and what follows. Unless the text is `known` to be a
/// call, a name alone is just data.
fn json_calls(text: &str, known: bool) -> Option<(Vec<ToolCall>, &str)> {
    let (mut calls, mut rest) = (Vec::new(), text);
    while rest.starts_with(['{', '[']) && !rest.starts_with(MISTRAL) {
        let (value, after) = leading_json(rest)?.ok()?;
        let listed = value.get("tool_calls").unwrap_or(&value);
        for item in one_or_many(listed) {
            calls.push(json_call(item, known)?);
        }
        rest = after.trim_start().trim_start_matches([';', ',']).trim_start();
    }
    (!calls.is_empty()).then_some((calls, rest))
}

fn json_call(value: &Value, known: bool) -> Option<ToolCall> {
    let keys = value.get("function").filter(|inner| inner.is_object()).unwrap_or(value).as_object()?;
    let name = ["name", "tool", "skill", "function"].iter().find_map(|key| keys.get(*key)?.as_str())?;
    // A tool's definition has `parameters` too.
    if keys.contains_key("description") {
        return None;
    }
    match ["arguments", "parameters", "params", "args"].iter().find_map(|key| keys.get(*key)) {
        Some(given) if known || !given.is_array() => Some(ToolCall::new(name, arguments::object(given.clone()))),
        None if known && keys.len() == 1 && keys.contains_key("name") => Some(ToolCall::new(name, Ok(Object::new()))),
        _ => None,
    }
}

/// `{"name": "add", "arguments": ` followed by something that is not JSON.
fn broken_call(text: &str) -> Option<ToolCall> {
    let error = leading_json(text.split(END_TAG).next()?)?.err()?;
    let after_key = text.strip_prefix('{')?.trim_start().strip_prefix("\"name\"")?.trim_start().strip_prefix(':')?;
    let (name, rest) = leading_json(after_key)?.ok()?;
    let has_arguments = rest.contains("\"arguments\"") || rest.contains("\"parameters\"");
    has_arguments.then_some(ToolCall::new(name.as_str()?, Err(arguments::describe(error))))
}

/// Mistral's `name[ARGS]{..}`, where a call id may stand before `[ARGS]`.
fn named_call(text: &str) -> Option<(Vec<ToolCall>, &str)> {
    let (head, _) = text.split_once('{')?;
    let name = head.split('[').next()?.trim();
    Some(match leading_json(&text[head.len()..])? {
        Ok((value, rest)) => (vec![ToolCall::new(name, arguments::object(value))], rest),
        Err(error) => (vec![ToolCall::new(name, Err(arguments::describe(error)))], ""),
    })
}

/// Qwen's `<function=name><parameter=key>value</parameter></function>`, or Llama's with JSON inside.
/// The values stay text here; the skill's schema gives them their types.
fn xml_call(text: &str) -> Option<(ToolCall, &str)> {
    let (name, rest) = text.strip_prefix(FUNCTION)?.split_once('>')?;
    let name = name.trim().trim_matches('"');
    let Some((body, rest)) = rest.split_once(END_FUNCTION) else {
        return Some((ToolCall::new(name, Err(CUT_OFF.into())), ""));
    };
    if body.trim_start().starts_with('{') {
        return Some((ToolCall::new(name, arguments::object(body.into())), rest));
    }
    let parameter = |part: &str| {
        let (key, value) = part.split_once('>')?;
        let value = value.rsplit_once("</parameter>").map_or(value, |(value, _)| value);
        // One line break on each side is the format's; any more are the value's.
        let value = value.strip_prefix('\n').unwrap_or(value);
        Some((key.trim().trim_matches('"').to_owned(), value.strip_suffix('\n').unwrap_or(value).into()))
    };
    let parameters: Option<Object> = body.split("<parameter=").skip(1).map(parameter).collect();
    Some((ToolCall::new(name, parameters.ok_or_else(|| "its parameters are not well formed".into())), rest))
}
