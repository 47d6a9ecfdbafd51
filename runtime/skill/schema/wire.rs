//! A schema on its way to a model, and arguments on their way back.

use serde_json::{Value, json};

use super::Schema;
use super::normalise::walk;

impl Schema {
    /// Reduced to what every provider accepts. Calls are still validated against the whole schema.
    pub fn for_model(&self) -> Value {
        let mut schema = self.json.clone();
        walk(&mut schema, &mut |keywords| {
            keywords.retain(|keyword, _| {
                !keyword.starts_with("ui:")
                    && !matches!(&**keyword, "$schema" | "$id" | "$comment" | "additionalProperties")
            });
            if keywords.get("format").is_some_and(|format| format == "path") {
                keywords.shift_remove("format");
            }
            if let Some(only) = keywords.shift_remove("const") {
                keywords.insert("enum".into(), json!([only]));
            }
            let is_array =
                |kind: &Value| kind == "array" || kind.as_array().is_some_and(|kinds| kinds.contains(&"array".into()));
            if keywords.get("type").is_some_and(is_array) {
                keywords.entry("items").or_insert(json!({}));
            }
        });
        schema
    }

    /// Without what only describes.
    pub(crate) fn contract(&self) -> Value {
        let mut schema = self.json.clone();
        let describes =
            |keyword: &str| keyword.starts_with("ui:") || matches!(keyword, "description" | "title" | "examples");
        walk(&mut schema, &mut |keywords| keywords.retain(|keyword, _| !describes(keyword)));
        schema
    }

    /// For use inside a larger document, where it stands at the pointer `place`.
    pub fn placed_at(&self, place: &str) -> Value {
        let mut schema = self.json.clone();
        walk(&mut schema, &mut |keywords| {
            keywords.retain(|keyword, _| !keyword.starts_with("ui:") && !matches!(&**keyword, "$schema" | "$id"));
            if let Some(Value::String(target)) = keywords.get_mut("$ref") {
                *target = target.replacen('#', place, 1);
            }
        });
        schema
    }

    /// For decoding under constraint, where an object that names its properties must not run on past them.
    pub fn closed(&self) -> Value {
        let mut schema = self.for_model();
        walk(&mut schema, &mut |keywords| {
            if keywords.get("properties").and_then(Value::as_object).is_some_and(|named| !named.is_empty()) {
                keywords.insert("additionalProperties".into(), false.into());
            }
        });
        schema
    }

    /// `value` if it is right for the parameter `name`, or the allowed value that differs from it only in case.
    pub(crate) fn fitted(&self, name: &str, value: &Value) -> Option<Value> {
        let is_like =
            |choice: &&Value| choice.as_str().zip(value.as_str()).is_some_and(|(a, b)| a.eq_ignore_ascii_case(b));
        let choices = self.json["properties"].get(name)?["enum"].as_array();
        let value = choices.into_iter().flatten().find(is_like).unwrap_or(value);
        let alone = json!({ name: value });
        let mut faults = self.validator().ok()?.iter_errors(&alone);
        faults.all(|fault| fault.instance_path().as_str().is_empty()).then(|| value.clone())
    }

    /// Some models send lists, objects and numbers as JSON inside a string. Each is decoded only
    /// where the schema asks for that type and would not take a string.
    pub(crate) fn decode_strings(&self, arguments: &mut Value) {
        self.decode(&self.json, arguments);
    }

    fn decode(&self, schema: &Value, value: &mut Value) {
        let schema = self.follow(schema);
        if let Some(text) = value.as_str().filter(|_| !self.allows(schema, "string")) {
            let text = match text.trim() {
                "True" => "true",
                "False" => "false",
                "None" => "null",
                other => other,
            };
            let fits = |decoded: &Value| match decoded {
                Value::Array(_) => self.allows(schema, "array"),
                Value::Object(_) => self.allows(schema, "object"),
                Value::Number(_) => self.allows(schema, "number") || self.allows(schema, "integer"),
                Value::Bool(_) => self.allows(schema, "boolean"),
                Value::Null => self.allows(schema, "null"),
                Value::String(_) => false,
            };
            if let Some(decoded) = serde_json::from_str(text).ok().filter(fits) {
                *value = decoded;
            }
        }
        match value {
            Value::Object(given) => {
                given.iter_mut().for_each(|(name, value)| self.decode(&schema["properties"][name], value))
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.decode(&schema["items"], item)),
            _ => {}
        }
    }
}
