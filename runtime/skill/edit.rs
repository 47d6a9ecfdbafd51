//! Changes one key of a SKILL.md, or its body, and leaves every other byte as its author wrote it.

use std::fs::Permissions;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde_json::Value;

use super::document::{self, Dialect, Field};
use super::folder::read_document;
use super::yaml;
use crate::protocol::Object;

/// Each value is one line of YAML; `None` removes the key.
pub fn set_keys(path: &Path, keys: &[(&str, Option<&str>)]) -> Result<(), String> {
    let before = read_document(path)?;
    let after = keys.iter().try_fold(before.clone(), |text, &(key, value)| with_key(&text, key, value))?;
    if after == before {
        return Ok(());
    }
    replace_file(path, &after).map_err(|error| format!("cannot write this file: {error}"))
}

fn with_key(text: &str, key: &str, value: Option<&str>) -> Result<String, String> {
    let entry = |dialect, _: &str| value.map(|value| format!("{}{value}\n", opening(dialect, key)));
    rewrite(text, key, entry, |field| field.map(|field| &*field.typed) == value)
}

/// Every key as it is written. Empty if the file cannot be read.
pub fn header(text: &str) -> Object {
    document::parse(text).into_iter().flat_map(|parsed| parsed.fields).map(|field| (field.key, field.value)).collect()
}

/// Null removes the key. One that has this value already keeps its spelling and its comments.
pub fn with_value(text: &str, key: &str, value: &Value) -> Result<String, String> {
    let is_as_meant = |found: Option<&Value>| found.unwrap_or(&Value::Null) == value;
    if is_as_meant(header(text).get(key)) {
        return Ok(text.to_owned());
    }
    let entry = |dialect, _: &str| match (dialect, value) {
        (_, Value::Null) => None,
        (Dialect::Yaml { .. }, _) => Some(yaml::write(&Object::from_iter([(key.to_owned(), value.clone())]))),
        (Dialect::Sections, Value::String(text)) => Some(format!("{}{text}\n", opening(dialect, key))),
        (Dialect::Sections, Value::Array(words)) if matches!(key, "tags" | "secrets") => Some(format!(
            "{}{}\n",
            opening(dialect, key),
            words.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(", ")
        )),
        (Dialect::Sections, _) => Some(format!("{}```json\n{value:#}\n```\n", opening(dialect, key))),
    };
    let lists_words = |field: &Field| {
        field.value.is_array() && document::words(&field.value).is_some_and(|words| *value == Value::from(words))
    };
    rewrite(text, key, entry, |field| is_as_meant(field.map(|field| &field.value)) || field.is_some_and(lists_words))
}

pub fn with_body(text: &str, body: &str) -> Result<String, String> {
    let parsed = document::parse(text).map_err(|fault| format!("line {}: {}", fault.line, fault.message))?;
    let end = match parsed.dialect {
        _ if parsed.body == body.trim_matches('\n') => return Ok(text.to_owned()),
        Dialect::Yaml { end } => end,
        Dialect::Sections => {
            return Err("the body of a file in sections lies between its keys; send the whole document".into());
        }
    };
    let header: String = text.split_inclusive('\n').take(end).collect();
    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let gap = if header.ends_with('\n') { "" } else { newline };
    Ok(body.lines().fold(format!("{header}{gap}---{newline}"), |text, line| text + line + newline))
}

pub fn with_description(text: &str, description: &str) -> Result<String, String> {
    let entry =
        |dialect, _: &str| Some(format!("{}{}\n", opening(dialect, "description"), spell(dialect, description)));
    rewrite(text, "description", entry, |field| field.is_some_and(|field| field.value == description))
}

/// Adds requests after the examples that are there, in their style.
pub fn with_examples(text: &str, requests: &[String]) -> Result<String, String> {
    let before =
        document::parse(text).ok().and_then(|parsed| parsed.fields.into_iter().find(|field| field.key == "examples"));
    let before = match before.map(|field| field.value).unwrap_or_default() {
        Value::Array(items) => items,
        Value::Null => Vec::new(),
        single => vec![single],
    };
    let entry = |dialect, existing: &str| {
        let item = existing.lines().find(|line| line.trim_start().starts_with("- "));
        let lead = match (dialect, item) {
            (Dialect::Sections, _) if existing.contains("###") || existing.contains("Input:") => {
                "\n### Example\nRequest: ".to_owned()
            }
            (_, Some(item)) => format!("{}- ", &item[..item.len() - item.trim_start().len()]),
            (Dialect::Sections, None) => "- ".to_owned(),
            (Dialect::Yaml { .. }, None) => "  - ".to_owned(),
        };
        let kept = match item.is_some() || lead.contains("###") {
            true => existing.to_owned(),
            false => before.iter().fold(format!("{}\n", opening(dialect, "examples").trim_end()), |text, item| {
                format!("{text}{lead}{item}\n")
            }),
        };
        let spelling = if lead.contains("###") { Dialect::Sections } else { Dialect::Yaml { end: 0 } };
        Some(requests.iter().fold(kept, |text, request| format!("{text}{lead}{}\n", spell(spelling, request))))
    };
    let has_all = |items: &Vec<Value>| items.starts_with(&before) && items.len() == before.len() + requests.len();
    rewrite(text, "examples", entry, |field| field.and_then(|field| field.value.as_array()).is_some_and(has_all))
}

fn opening(dialect: Dialect, key: &str) -> String {
    if dialect == Dialect::Sections { format!("\n## {}\n", key.to_uppercase()) } else { format!("{key}: ") }
}

/// One line of text, in quotes if YAML needs them.
fn spell(dialect: Dialect, text: &str) -> String {
    let is_plain = dialect == Dialect::Sections || yaml::parse(&format!("- {text}")).is_ok_and(|list| list[0] == text);
    if is_plain { text.to_owned() } else { Value::from(text).to_string() }
}

/// `entry` is given the key's present lines, and returns those to stand in their place. The result is
/// read back, because a header written as one flow map, say, has no line to change.
fn rewrite(
    text: &str,
    key: &str,
    entry: impl FnOnce(Dialect, &str) -> Option<String>,
    is_as_meant: impl FnOnce(Option<&Field>) -> bool,
) -> Result<String, String> {
    let parsed = document::parse(text).map_err(|fault| format!("line {}: {}", fault.line, fault.message))?;
    let (bom, text) = text.split_at(text.len() - text.trim_start_matches('\u{feff}').len());
    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let mut lines: Vec<String> = text.split_inclusive('\n').map(str::to_owned).collect();
    let ended = text.ends_with('\n');
    if let Some(last) = lines.last_mut().filter(|_| !ended) {
        last.push_str(newline);
    }

    let place =
        match (parsed.fields.iter().find(|field| field.key == key).map(|field| field.lines.clone()), parsed.dialect) {
            // A section goes with the blank line above it.
            (Some(section), Dialect::Sections) if section.start > 0 && lines[section.start - 1].trim().is_empty() => {
                section.start - 1..section.end
            }
            (Some(existing), _) => existing,
            (None, Dialect::Yaml { end }) => end..end,
            (None, Dialect::Sections) => lines.len()..lines.len(),
        };
    let entry = entry(parsed.dialect, &lines[place.clone()].concat().replace("\r\n", "\n"));
    lines.splice(place, entry.map(|entry| entry.replace('\n', newline)));
    let joined = lines.concat();
    let edited = format!("{bom}{}", if ended { &joined } else { joined.strip_suffix(newline).unwrap_or(&joined) });

    let others = |fields: &[Field]| {
        fields.iter().filter(|field| field.key != key).map(|field| field.key.clone()).collect::<Vec<_>>()
    };
    let took_effect = document::parse(&edited).is_ok_and(|reread| {
        is_as_meant(reread.fields.iter().find(|field| field.key == key))
            && others(&reread.fields) == others(&parsed.fields)
    });
    took_effect
        .then_some(edited)
        .ok_or_else(|| format!("cannot change `{key}` safely in a header of this shape; edit it by hand"))
}

/// An empty file in `path`'s folder, with an ordinary file's permissions and a name that no version includes.
pub fn temporary_beside(path: &Path) -> std::io::Result<tempfile::NamedTempFile> {
    let folder = path.parent().unwrap_or(path);
    std::fs::create_dir_all(folder)?;
    let as_umask_allows = Permissions::from_mode(0o666);
    tempfile::Builder::new().prefix(".skilldeck-").permissions(as_umask_allows).tempfile_in(folder)
}

/// The file is never seen half written. One that is a link stays a link, and keeps its permissions.
pub fn replace_file(path: &Path, text: &str) -> std::io::Result<()> {
    let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let mut file = temporary_beside(&real)?;
    if let Ok(existing) = real.metadata() {
        file.as_file().set_permissions(existing.permissions())?;
    }
    file.write_all(text.as_bytes())?;
    file.as_file().sync_all()?;
    file.persist(&real)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn examples_are_added_in_the_style_that_is_there() {
        for (text, expected) in [
            (
                "name: a\nexamples:\n- old # mine\ntags: x\n",
                "name: a\nexamples:\n- old # mine\n- \"note: 买\"\ntags: x\n",
            ),
            ("name: a\nexamples: [old]\n", "name: a\nexamples:\n  - \"old\"\n  - \"note: 买\"\n"),
            ("## NAME\na\n", "## NAME\na\n\n## EXAMPLES\n- \"note: 买\"\n"),
            (
                "## NAME\na\n## EXAMPLES\n### One\nInput: {}\n",
                "## NAME\na\n## EXAMPLES\n### One\nInput: {}\n\n### Example\nRequest: note: 买\n",
            ),
        ] {
            assert_eq!(with_examples(text, &["note: 买".into()]).unwrap(), expected);
        }
    }

    #[test]
    fn adding_a_key_and_removing_it_restores_the_file() {
        for text in [
            "\u{feff}---\r\n# mine\r\nname: a\r\ndescription: Use when: x\r\n---\r\nBody",
            "name: a\ndescription: b",
            "# Title\n\n## NAME\na\n\n## DESCRIPTION\nb\n",
        ] {
            let disabled = with_key(text, "enabled", Some("false")).unwrap();
            assert_ne!(disabled, text);
            assert_eq!(with_key(&disabled, "enabled", None).unwrap(), text);
        }
    }

    #[test]
    fn a_flow_map_is_refused_rather_than_damaged() {
        assert!(with_key("---\n{name: a, description: b}\n---\n", "enabled", Some("false")).is_err());
    }
}
