//! From the ways people write a schema to JSON Schema proper.

use serde_json::{Value, json};

use crate::protocol::Object;
use crate::protocol::text::closest;
use crate::skill::document::flag;

const KEYWORDS: &[&str] = &[
    "type",
    "description",
    "title",
    "default",
    "enum",
    "const",
    "required",
    "properties",
    "items",
    "format",
    "pattern",
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
    "uniqueItems",
    "minProperties",
    "maxProperties",
    "additionalProperties",
    "prefixItems",
    "anyOf",
    "oneOf",
    "allOf",
    "examples",
    "example",
];

const TYPES: [&str; 7] = ["string", "integer", "number", "boolean", "array", "object", "null"];

pub fn canonical_type(name: &str) -> &str {
    match &*name.trim().to_lowercase() {
        "string" | "str" | "text" | "字符串" => "string",
        "integer" | "int" | "整数" => "integer",
        "number" | "float" | "double" | "数字" | "浮点数" => "number",
        "boolean" | "bool" | "布尔" | "布尔值" => "boolean",
        "array" | "list" | "列表" | "数组" => "array",
        "object" | "dict" | "map" | "对象" | "字典" => "object",
        "null" | "none" => "null",
        _ => name,
    }
}

/// Visits `schema` and then every schema inside it. A property may be named like a keyword, so
/// only the places where a schema can stand are entered.
pub fn walk(schema: &mut Value, visit: &mut impl FnMut(&mut Object)) {
    let Value::Object(keywords) = schema else { return };
    visit(keywords);
    for (keyword, inner) in keywords {
        match (keyword.as_str(), inner) {
            ("properties" | "patternProperties" | "$defs" | "definitions", Value::Object(named)) => {
                named.values_mut().for_each(|schema| walk(schema, visit));
            }
            ("anyOf" | "oneOf" | "allOf" | "prefixItems" | "items", Value::Array(listed)) => {
                listed.iter_mut().for_each(|schema| walk(schema, visit));
            }
            ("items" | "additionalProperties" | "not" | "if" | "then" | "else" | "contains", inner) => {
                walk(inner, visit)
            }
            _ => {}
        }
    }
}

pub fn parameters(written: Value) -> Result<Value, String> {
    let mut schema = match written {
        Value::Object(keys) if is_object_schema(&keys) => Value::Object(keys),
        Value::Object(short) => json!({"type": "object", "properties": short}),
        Value::Array(listed) => json!({"type": "object", "properties": by_name(listed)?}),
        _ => return Err("must be a JSON Schema, or a map from each name to its type and description".into()),
    };
    schema["type"] = "object".into();
    if schema["properties"].is_null() {
        schema["properties"] = json!({});
    }
    expand(schema)
}

pub fn output(written: Value) -> Result<Value, String> {
    let is_schema = |keys: &Object| {
        keys.get("type").is_some_and(|name| !name.is_object())
            || ["properties", "anyOf", "oneOf", "allOf", "$ref", "enum"].iter().any(|key| keys.contains_key(*key))
            || keys.keys().all(|key| key == "description")
    };
    expand(match written {
        Value::Object(keys) if is_schema(&keys) => Value::Object(keys),
        Value::Object(short) => json!({"type": "object", "properties": short}),
        Value::String(name) if TYPES.contains(&canonical_type(&name)) => json!({ "type": name }),
        Value::String(prose) => json!({ "description": prose }),
        _ => return Err("must be a JSON Schema".into()),
    })
}

/// A short map may itself have a parameter called `type` or `properties`.
fn is_object_schema(keys: &Object) -> bool {
    let holds_schemas =
        |properties: &Value| properties.as_object().is_some_and(|all| all.values().all(Value::is_object));
    match keys.get("type") {
        Some(name) => name.as_str().is_some_and(|name| canonical_type(name) == "object"),
        None => keys.get("properties").is_some_and(holds_schemas),
    }
}

/// `[{name: city, type: string}]`
fn by_name(listed: Vec<Value>) -> Result<Object, String> {
    let named = |mut item: Value| {
        let name = item.as_object_mut()?.shift_remove("name")?;
        Some((name.as_str()?.to_owned(), item))
    };
    listed.into_iter().map(named).collect::<Option<_>>().ok_or_else(|| "is a list, so each item needs a `name`".into())
}

fn expand(mut schema: Value) -> Result<Value, String> {
    let mut result = Ok(());
    walk(&mut schema, &mut |keywords| {
        expand_type(keywords);
        if let Err(fault) = expand_properties(keywords) {
            result = Err(fault);
        }
    });
    result.map(|()| schema)
}

fn expand_type(keywords: &mut Object) {
    if let Some(items) = keywords.get_mut("items").filter(|items| items.is_string()) {
        *items = json!({ "type": items });
    }
    match keywords.get_mut("type") {
        Some(Value::String(name)) if name.eq_ignore_ascii_case("any") => drop(keywords.shift_remove("type")),
        Some(Value::String(name)) => {
            // `list[str]` and `string[]`
            let inner = name.split_once(['[', '<']).map(|(outer, inner)| match inner.trim_end_matches([']', '>']) {
                "" => ("array", outer),
                inner => (canonical_type(outer), inner),
            });
            match inner {
                Some(("array", item)) => {
                    let items = json!({ "type": item });
                    *name = "array".into();
                    keywords.entry("items").or_insert(items);
                }
                _ => *name = canonical_type(name).to_owned(),
            }
        }
        // In `[string, null]` YAML reads the second word as a value.
        Some(Value::Array(names)) => {
            names.iter_mut().for_each(|name| *name = canonical_type(name.as_str().unwrap_or("null")).into());
        }
        _ => {}
    }
}

/// Expands `city: string`, and moves each `required: true` to the object's own list.
fn expand_properties(keywords: &mut Object) -> Result<(), String> {
    let Some(Value::Object(properties)) = keywords.get_mut("properties") else { return Ok(()) };
    let mut required = Vec::new();
    for (name, property) in properties {
        match property {
            Value::String(_) => *property = json!({ "type": property }),
            Value::Null => *property = json!({}),
            _ => {}
        }
        let Some(property) = property.as_object_mut() else { continue };
        if property.get("required").is_some_and(|required| !required.is_array()) {
            let written = property.shift_remove("required").unwrap_or_default();
            if flag(&written).ok_or_else(|| format!("has `required: {written}` for `{name}`; write true or false"))? {
                required.push(Value::from(name.as_str()));
            }
        }
    }
    if !required.is_empty()
        && let Value::Array(listed) = keywords.entry("required").or_insert(json!([]))
    {
        required.retain(|name| !listed.contains(name));
        listed.extend(required);
    }
    Ok(())
}

pub fn misspelt_keywords(mut schema: Value) -> Vec<(String, &'static str)> {
    let mut found = Vec::new();
    walk(&mut schema, &mut |keywords| {
        for written in keywords.keys().filter(|written| !KEYWORDS.contains(&written.as_str())) {
            let meant = match written.as_str() {
                "min" => Some("minimum"),
                "max" => Some("maximum"),
                "choices" | "options" => Some("enum"),
                _ => closest(written, KEYWORDS.iter().copied()),
            };
            found.extend(meant.map(|meant| (written.clone(), meant)));
        }
    });
    found
}
