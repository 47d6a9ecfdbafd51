//! The three spellings of SKILL.md, reduced to one list of keys and a body.

use std::ops::Range;

use serde_json::Value;

use super::{Remark, sections, yaml};

/// Keys that decide what a skill does or may do. One that cannot be read refuses the file, where
/// any other key would be taken as plain text.
const BEHAVIOUR_KEYS: &[&str] = &[
    "parameters",
    "output",
    "side_effect",
    "timeout",
    "retries",
    "rate_limit",
    "concurrency",
    "secrets",
    "mock",
    "enabled",
    "pinned",
    "manual",
    "background",
    "script",
    "http",
    "prompt",
    "workflow",
    "mcp",
];
const DESCRIPTIVE_KEYS: &[&str] =
    &["name", "description", "title", "tags", "category", "owner", "version", "examples", "setup", "deprecated"];

pub fn known_keys() -> impl Iterator<Item = &'static str> {
    BEHAVIOUR_KEYS.iter().chain(DESCRIPTIVE_KEYS).copied()
}

pub fn is_behaviour_key(key: &str) -> bool {
    BEHAVIOUR_KEYS.contains(&key)
}

/// `Side-Effect` and `SIDE EFFECT` are `side_effect`. An unknown key is left as written.
pub fn canonical_key(written: &str) -> String {
    let key = written.trim().to_lowercase().replace(['-', ' '], "_");
    match &*key {
        "return_schema" | "output_schema" => "output".into(),
        "input_schema" => "parameters".into(),
        "manual_only" | "disable_model_invocation" => "manual".into(),
        "side_effects" => "side_effect".into(),
        known if known_keys().any(|key| key == known) => key,
        _ => written.trim().into(),
    }
}

#[derive(Debug)]
pub struct Field {
    pub key: String,
    pub value: Value,
    /// The value as typed, for keys whose text YAML would change, such as `version: 1.10`.
    pub typed: String,
    /// Counted from 0.
    pub lines: Range<usize>,
}

impl Field {
    pub fn line(&self) -> usize {
        self.lines.start + 1
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dialect {
    /// Front matter, or a whole file of YAML. The header ends before this line, counted from 0.
    Yaml {
        end: usize,
    },
    Sections,
}

#[derive(Debug)]
pub struct Document {
    pub dialect: Dialect,
    pub fields: Vec<Field>,
    pub body: String,
    pub remarks: Vec<Remark>,
}

pub fn parse(text: &str) -> Result<Document, Remark> {
    let lines: Vec<&str> = text.trim_start_matches('\u{feff}').lines().collect();
    let is_fence = |line: &&str| line.trim_end() == "---";
    let fence_after = |from: usize| lines.iter().skip(from).position(is_fence).map(|at| from + at);
    // A title or a comment may stand above the header.
    let is_preamble = |line: &str| line.trim().is_empty() || line.starts_with("# ") || line.starts_with("<!--");
    let start = lines.iter().position(|line| !is_preamble(line)).unwrap_or(lines.len());

    let mut document = if lines.get(start).is_some_and(is_fence) && !opens_sections(&lines[start + 1..]) {
        match fence_after(start + 1) {
            Some(end) => yaml_document(&lines, start + 1..end)?,
            None => unclosed_front_matter(&lines, start)?,
        }
    } else if is_whole_yaml(&lines[start..]) {
        yaml_document(&lines, start..fence_after(start).unwrap_or(lines.len()))?
    } else if sections::are_used(&lines) {
        sections::parse(&lines)?
    } else {
        return Err(Remark::error(
            1,
            "no front matter; begin the file with `---`, a `name`, a `description` and another `---`",
        ));
    };
    keep_last_of_repeated_keys(&mut document)?;
    Ok(document)
}

/// A rule above `## NAME` is not the start of front matter.
fn opens_sections(lines: &[&str]) -> bool {
    lines.iter().find(|line| !line.trim().is_empty()).is_some_and(|line| sections::are_used(&[line]))
}

fn is_whole_yaml(lines: &[&str]) -> bool {
    let key = |line: &&str| yaml::split_key(line).map(|(key, _)| canonical_key(key));
    let first = lines.iter().find(|line| !line.trim().is_empty() && !line.starts_with('#'));
    first.and_then(key).is_some()
        && !opens_sections(lines)
        && lines.iter().filter_map(key).any(|key| key == "name" || key == "description")
}

/// The body starts after the line that ends the header.
fn yaml_document(lines: &[&str], header: Range<usize>) -> Result<Document, Remark> {
    let (fields, remarks) = yaml::header(&lines[header.clone()], header.start)?;
    let body = lines.get(header.end + 1..).unwrap_or_default().join("\n").trim_matches('\n').to_owned();
    Ok(Document { dialect: Dialect::Yaml { end: header.end }, fields, body, remarks })
}

/// It must be strict YAML to the end, since a lenient reading would take the body for part of the last key.
fn unclosed_front_matter(lines: &[&str], fence: usize) -> Result<Document, Remark> {
    let document = yaml_document(lines, fence + 1..lines.len()).ok().filter(|document| document.remarks.is_empty());
    document.ok_or_else(|| Remark::error(fence + 1, "no `---` closes the front matter"))
}

fn keep_last_of_repeated_keys(document: &mut Document) -> Result<(), Remark> {
    let mut fields: Vec<Field> = Vec::new();
    let mut seen = std::collections::HashMap::new();
    for field in document.fields.drain(..) {
        let Some(&earlier) = seen.get(&field.key) else {
            seen.insert(field.key.clone(), fields.len());
            fields.push(field);
            continue;
        };
        let earlier: &mut Field = &mut fields[earlier];
        let fault = format!("`{}` is given twice, here and on line {}", field.key, earlier.line());
        if is_behaviour_key(&field.key) {
            return Err(Remark::error(field.line(), format!("{fault}; remove one")));
        }
        document.remarks.push(Remark::warning(field.line(), format!("{fault}; this one is used")));
        *earlier = field;
    }
    document.fields = fields;
    Ok(())
}

/// Yes or no, as people write them in a header or a table cell.
pub fn flag(value: &Value) -> Option<bool> {
    let word = match value {
        Value::Bool(flag) => return Some(*flag),
        Value::String(word) => word.trim().to_lowercase(),
        other => other.to_string(),
    };
    match &*word {
        "true" | "yes" | "y" | "on" | "1" | "required" | "是" | "必填" | "必须" | "✓" | "✅" | "√" => {
            Some(true)
        }
        "false" | "no" | "n" | "off" | "0" | "optional" | "否" | "可选" | "选填" | "✗" | "❌" | "×" => {
            Some(false)
        }
        _ => None,
    }
}

/// A YAML list of words, or one text with commas between them.
pub fn words(value: &Value) -> Option<Vec<String>> {
    let split = |item: &Value| {
        let text = match item {
            Value::String(text) => text.clone(),
            Value::Number(_) | Value::Bool(_) => item.to_string(),
            _ => return None,
        };
        let words = text.split([',', '，', '、', ';', '；', '\n']).map(str::trim).filter(|word| !word.is_empty());
        Some(words.map(str::to_owned).collect::<Vec<_>>())
    };
    match value {
        Value::Array(items) => items.iter().map(split).collect::<Option<Vec<_>>>().map(|words| words.concat()),
        single => split(single),
    }
}
