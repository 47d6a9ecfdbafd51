//! A call's arguments, from text. JSON is parsed, never repaired: closing a brace on cut-off
//! arguments makes a call that is valid and wrong.

use serde_json::Value;

use crate::protocol::{Object, ToolCall};

pub const CUT_OFF: &str = "its arguments were cut off";

/// Usually one call. Different objects joined in one text are a call each; a repeat, or an empty
/// placeholder beside real arguments, is none.
pub fn calls(name: &str, text: &str) -> Vec<ToolCall> {
    let values = serde_json::Deserializer::from_str(text).into_iter::<Value>();
    let parsed: Result<Vec<Object>, String> = values.map(|value| value.map_err(describe).and_then(object)).collect();
    let objects = match parsed {
        Ok(objects) => objects,
        Err(reason) => return vec![ToolCall::new(name, Err(reason))],
    };
    let mut distinct: Vec<Object> = Vec::new();
    for arguments in objects {
        if !arguments.is_empty() && !distinct.contains(&arguments) {
            distinct.push(arguments);
        }
    }
    if distinct.is_empty() {
        distinct.push(Object::new());
    }
    distinct.into_iter().map(|arguments| ToolCall::new(name, Ok(arguments))).collect()
}

pub fn describe(error: serde_json::Error) -> String {
    if error.is_eof() { CUT_OFF.to_owned() } else { format!("its arguments are not valid JSON ({error})") }
}

/// Arguments that were encoded twice are unwrapped once.
pub fn object(value: Value) -> Result<Object, String> {
    let value = match value {
        Value::String(text) if text.trim().is_empty() => Value::Null,
        Value::String(text) => serde_json::from_str(&text).map_err(describe)?,
        other => other,
    };
    match value {
        Value::Object(arguments) => Ok(arguments),
        Value::Null => Ok(Object::new()),
        _ => Err("its arguments are not a JSON object".into()),
    }
}

/// The calls of one reply may depend on each other, so half of a plan is not run.
pub fn void_all_if_one_is_cut(mut calls: Vec<ToolCall>) -> Vec<ToolCall> {
    if calls.iter().any(|call| call.malformed.as_deref() == Some(CUT_OFF)) {
        for call in &mut calls {
            call.malformed.get_or_insert_with(|| "another call in the same reply was cut off".into());
        }
    }
    calls
}
