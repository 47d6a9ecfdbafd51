//! A value built from a schema, to stand in for a result.

use serde_json::{Value, json};

use super::Schema;

/// Ends a schema that contains itself.
const MAX_DEPTH: usize = 6;
const MAX_LENGTH: u64 = 100;

impl Schema {
    pub(crate) fn sample(&self) -> Value {
        self.sample_of(&self.json, "text", MAX_DEPTH)
    }

    fn sample_of(&self, schema: &Value, name: &str, depth: usize) -> Value {
        let (schema, Some(depth)) = (self.follow(schema), depth.checked_sub(1)) else { return Value::Null };
        let written =
            [&schema["const"], &schema["examples"][0], &schema["example"], &schema["default"], &schema["enum"][0]];
        if let Some(value) = written.into_iter().find(|value| !value.is_null()) {
            return value.clone();
        }
        if let Some(first) = ["anyOf", "oneOf", "allOf"].into_iter().find_map(|key| schema[key].get(0)) {
            return self.sample_of(first, name, depth);
        }
        let is = |kind| self.allows(schema, kind);
        let at_least = |key: &str, usual| schema[key].as_u64().unwrap_or(usual).min(MAX_LENGTH) as usize;
        let at_most = |key: &str| schema[key].as_u64().unwrap_or(MAX_LENGTH) as usize;
        if is("object") || schema["properties"].is_object() {
            let properties = schema["properties"].as_object().into_iter().flatten();
            properties.map(|(name, property)| (name.clone(), self.sample_of(property, name, depth))).collect()
        } else if is("array") {
            let length = at_least("minItems", 0).max(usize::from(depth > 1)).min(at_most("maxItems"));
            vec![self.sample_of(&schema["items"], name, depth); length].into()
        } else if is("integer") || is("number") {
            number(schema, is("number"))
        } else if is("boolean") {
            true.into()
        } else if schema["type"] == "null" {
            Value::Null
        } else if let Some(text) = schema["format"].as_str().and_then(formatted) {
            text.into()
        } else {
            let text = format!("{:x<1$}", format!("mock {name}"), at_least("minLength", 0));
            text.chars().take(at_most("maxLength")).collect::<String>().into()
        }
    }
}

/// 1, or the nearest that the bounds allow.
fn number(schema: &Value, may_be_fraction: bool) -> Value {
    let bound = |key: &str| schema[key].as_f64();
    let (low, high) = (bound("minimum").or(bound("exclusiveMinimum")), bound("maximum").or(bound("exclusiveMaximum")));
    if let Some((low, high)) = low.zip(high).filter(|_| may_be_fraction) {
        return json!((low + high) / 2.0);
    }
    let low = bound("minimum").map(f64::ceil).or(low.map(|low| low.floor() + 1.0));
    let high = bound("maximum").map(f64::floor).or(high.map(|high| high.ceil() - 1.0));
    json!(low.unwrap_or(1.0).max(1.0).min(high.unwrap_or(f64::MAX)) as i64)
}

fn formatted(format: &str) -> Option<&'static str> {
    Some(match format {
        "date" => "2000-01-01",
        "date-time" => "2000-01-01T00:00:00Z",
        "time" => "00:00:00Z",
        "email" => "mock@example.com",
        "uri" | "url" => "https://example.com/",
        "hostname" => "example.com",
        "ipv4" => "192.0.2.1",
        "uuid" => "00000000-0000-0000-0000-000000000000",
        _ => return None,
    })
}
