//! What changed between two versions, key by key and line by line, and whether that breaks callers.

use std::collections::BTreeSet;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use super::{Skill, edit, is_required};
use crate::protocol::{Bundle, Object, one_or_many};

/// Past this the diff is still right, but not the shortest.
const PATIENCE: Duration = Duration::from_secs(1);
const MAX_DIFFED_BYTES: usize = 1 << 20;

#[derive(Debug, Serialize, JsonSchema)]
pub struct Diff {
    pub from: Option<u32>,
    pub to: u32,
    /// Whether any of `fields` is.
    pub breaking: bool,
    pub fields: Vec<FieldChange>,
    pub files: Vec<FileChange>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct FieldChange {
    /// A key of SKILL.md, or one parameter as `parameters.NAME`.
    pub field: String,
    pub before: Value,
    pub after: Value,
    /// Why a call that worked may now fail.
    pub breaking: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct FileChange {
    pub path: String,
    /// `added`, `removed` or `changed`.
    pub change: &'static str,
    /// A unified diff. Null for a file that is binary or over 1 MB.
    pub diff: Option<String>,
}

/// A version's number, meaning and files.
pub(crate) type Side<'a> = (u32, &'a Skill, &'a Bundle);

impl Diff {
    pub(crate) fn between(before: Option<Side<'_>>, (to, skill, bundle): Side<'_>) -> Self {
        let nothing = Bundle::default();
        let old_files = before.map_or(&nothing, |(_, _, bundle)| bundle);
        let (old, new) =
            (before.map(|(_, skill, bundle)| fields_of(skill, bundle)).unwrap_or_default(), fields_of(skill, bundle));
        let change = |field: &String| {
            let [was, is] = [&old, &new].map(|fields| fields.get(field).cloned().unwrap_or_default());
            let breaking = before.and_then(|(_, earlier, _)| breaking(field, &was, &is, earlier, skill));
            (was != is).then(|| FieldChange { field: field.clone(), before: was, after: is, breaking })
        };
        let fields: Vec<FieldChange> =
            new.keys().chain(old.keys().filter(|key| !new.contains_key(*key))).filter_map(change).collect();
        let paths: BTreeSet<&str> = old_files.files.iter().chain(&bundle.files).map(|file| &*file.path).collect();
        Self {
            from: before.map(|(number, ..)| number),
            to,
            breaking: fields.iter().any(|field| field.breaking.is_some()),
            files: paths
                .into_iter()
                .filter_map(|path| file_change(path, old_files.get(path), bundle.get(path)))
                .collect(),
            fields,
        }
    }
}

/// Schemas and the side effect are taken as they are meant, so that another spelling is no change.
fn fields_of(skill: &Skill, bundle: &Bundle) -> Object {
    let (mut fields, schema) = (edit::header(bundle.document()), skill.parameters.json());
    let mut rest = schema.as_object().cloned().unwrap_or_default();
    rest.retain(|keyword, _| !matches!(&**keyword, "properties" | "required" | "type"));
    fields.insert("parameters".into(), if rest.is_empty() { Value::Null } else { rest.into() });
    for (name, property) in skill.parameters.properties() {
        let mut property = property.as_object().cloned().unwrap_or_default();
        let inner_required = property.insert("required".into(), is_required(schema, name).into());
        property.extend(inner_required.map(|names| ("required_fields".into(), names)));
        fields.insert(format!("parameters.{name}"), property.into());
    }
    fields.insert("output".into(), skill.output.as_ref().map(|output| output.json().clone()).unwrap_or_default());
    fields.insert("side_effect".into(), json!(skill.side_effect()));
    fields.insert("body".into(), Some(&*skill.body).filter(|body| !body.is_empty()).into());
    fields
}

fn breaking(field: &str, was: &Value, is: &Value, earlier: &Skill, later: &Skill) -> Option<String> {
    let (old, new) = (earlier.parameters.json(), later.parameters.json());
    match field.strip_prefix("parameters.") {
        Some(name) => property_narrows(old, new, name),
        None if field == "parameters" => narrows(was, is),
        None if field == "output" => {
            let lost = was["properties"].as_object()?.keys().find(|name| {
                is["properties"][name]["type"] != was["properties"][name]["type"]
                    || is["properties"].get(name).is_none()
            })?;
            Some(format!("the result's `{lost}` is gone, or has another type"))
        }
        None if field == "side_effect" && later.side_effect() > earlier.side_effect() => {
            Some("callers need more rights".into())
        }
        None => None,
    }
}

fn property_narrows(old: &Value, new: &Value, name: &str) -> Option<String> {
    let is_needed = |schema: &Value| is_required(schema, name) && schema["properties"][name].get("default").is_none();
    match (old["properties"].get(name), new["properties"].get(name)) {
        _ if is_needed(new) && !is_needed(old) => Some(format!("`{name}` is now required")),
        (Some(_), None) => Some(format!("`{name}` is gone")),
        (Some(was), Some(is)) => narrows(was, is).map(|how| format!("`{name}`: {how}")),
        (None, _) => None,
    }
}

/// Why a value that fits `was` may not fit `is`. Where that cannot be told, it is taken to be so.
fn narrows(was: &Value, is: &Value) -> Option<String> {
    let includes = |wide: &Value, narrow: &Value| {
        let has = |item: &Value| {
            one_or_many(wide).iter().any(|known| known == item || (known == "number" && item == "integer"))
        };
        !narrow.is_null() && one_or_many(narrow).iter().all(has)
    };
    let is_tighter = |(keyword, now): &(&String, &Value)| {
        let (before, bounds) = (&was[keyword], was[keyword].as_f64().zip(now.as_f64()));
        match keyword.as_str() {
            _ if before == *now => false,
            "type" | "enum" => !includes(now, before),
            "minimum" | "exclusiveMinimum" | "minLength" | "minItems" | "minProperties" => {
                bounds.is_none_or(|(before, now)| now > before)
            }
            "maximum" | "exclusiveMaximum" | "maxLength" | "maxItems" | "maxProperties" => {
                bounds.is_none_or(|(before, now)| now < before)
            }
            "additionalProperties" => **now != true,
            "items" => narrows(before, now).is_some(),
            other => matches!(
                other,
                "pattern"
                    | "format"
                    | "const"
                    | "multipleOf"
                    | "uniqueItems"
                    | "anyOf"
                    | "oneOf"
                    | "allOf"
                    | "not"
                    | "$ref"
                    | "$defs"
                    | "definitions"
            ),
        }
    };
    let own = is.as_object()?.iter().find(is_tighter).map(|(keyword, _)| format!("`{keyword}` allows less"));
    let mut names = [was, is].into_iter().filter_map(|schema| schema["properties"].as_object()).flat_map(Object::keys);
    own.or_else(|| names.find_map(|name| property_narrows(was, is, name)))
}

fn file_change(path: &str, before: Option<&[u8]>, after: Option<&[u8]>) -> Option<FileChange> {
    let change = match (before, after) {
        _ if before == after => return None,
        (None, _) => "added",
        (_, None) => "removed",
        _ => "changed",
    };
    let [old, new] = [before, after]
        .map(|bytes| std::str::from_utf8(bytes.unwrap_or_default()).ok().filter(|text| text.len() <= MAX_DIFFED_BYTES));
    let unified = |(old, new): (&str, &str)| {
        let lines = similar::TextDiff::configure().timeout(PATIENCE).diff_lines(old, new);
        lines.unified_diff().header(&format!("a/{path}"), &format!("b/{path}")).to_string()
    };
    Some(FileChange { path: path.to_owned(), change, diff: old.zip(new).map(unified) })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn breaks(before: &str, after: &str) -> bool {
        let [before, after] = [before, after].map(|keys| {
            let text = format!("description: d\n{keys}");
            (Skill::parse(&text, "s", Vec::new()).unwrap().0, Bundle::of_texts([(Bundle::DOCUMENT, &*text)]))
        });
        Diff::between(Some((1, &before.0, &before.1)), (2, &after.0, &after.1)).breaking
    }

    #[test]
    fn a_change_breaks_callers_in_one_direction_only() {
        for (wide, narrow) in [
            ("{a: {type: number}}", "{a: {type: integer}}"),
            ("{a: {type: int}}", "{a: {type: int, required: true}}"),
            ("{a: {type: int}, b: {type: int}}", "{a: {type: int}}"),
            ("{a: {enum: [x, y]}}", "{a: {enum: [x]}}"),
            ("{a: {type: int, maximum: 9}}", "{a: {type: int, maximum: 5}}"),
            ("{a: {type: string}}", "{a: {type: string, pattern: x}}"),
            ("{a: {type: list}}", "{a: {type: 'list[str]'}}"),
            ("{a: {type: object, properties: {z: {}}}}", "{a: {type: object, properties: {z: {}}, required: [z]}}"),
        ] {
            let (wide, narrow) = (format!("parameters: {wide}"), format!("parameters: {narrow}"));
            assert_eq!((breaks(&wide, &narrow), breaks(&narrow, &wide)), (true, false), "{wide} to {narrow}");
        }
        assert!(breaks("side_effect: readonly", "side_effect: write") && !breaks("timeout: 1", "timeout: 2"));
    }
}
