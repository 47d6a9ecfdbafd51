//! YAML headers: real YAML first, and where that fails each key on its own, so that one stray colon
//! loses neither the skill nor its other keys.

use std::ops::Range;

use serde::Serialize;
use serde_json::Value;

use super::Remark;
use super::document::{Field, canonical_key, is_behaviour_key};

/// A fault in YAML text. The line is counted from 0.
pub struct Fault {
    pub line: usize,
    pub cause: String,
}

pub fn parse(text: &str) -> Result<Value, Fault> {
    let fault = |error: serde_yaml::Error| Fault {
        line: error.location().map_or(0, |location| location.line().saturating_sub(1)),
        // The library's positions count from the start of this piece, not of the file.
        cause: error.to_string().split(" at line ").next().unwrap_or_default().to_owned(),
    };
    // Unlike JSON's, YAML's own `Value` refuses a repeated key and can apply `<<`.
    let mut value: serde_yaml::Value = serde_yaml::from_str(text).map_err(fault)?;
    value.apply_merge().map_err(fault)?;
    serde_json::to_value(value).map_err(|error| Fault { line: 0, cause: error.to_string() })
}

pub fn write(value: &impl Serialize) -> String {
    serde_yaml::to_string(value).unwrap_or_default()
}

/// The key and the rest of an unindented `key: value` line. A Chinese keyboard types the colon as `：`.
pub fn split_key(line: &str) -> Option<(&str, &str)> {
    let (key, rest) = line.split_once([':', '：'])?;
    let key = key.trim_end().trim_matches(['"', '\'']);
    let is_key = key.starts_with(|first: char| first.is_alphanumeric() || first == '_')
        && key.chars().all(|next| next.is_alphanumeric() || "_-. ".contains(next))
        && !rest.starts_with("//");
    is_key.then(|| (key, rest.trim()))
}

/// The lines of one top-level key.
struct Block<'a> {
    key: &'a str,
    first: &'a str,
    later: &'a [&'a str],
    lines: Range<usize>,
}

impl Block<'_> {
    /// All of the value as one line of text.
    fn typed(&self) -> String {
        let first = Some(self.first).filter(|first| !matches!(*first, ">" | "|" | ">-" | "|-"));
        let lines = first.into_iter().chain(self.later.iter().map(|line| line.trim()));
        lines.filter(|line| !line.is_empty()).collect::<Vec<_>>().join(" ")
    }

    fn field(&self, value: Value) -> Field {
        Field { key: canonical_key(self.key), value, typed: self.typed(), lines: self.lines.clone() }
    }
}

/// `offset` is the number of lines in the file before `lines`.
pub fn header(lines: &[&str], offset: usize) -> Result<(Vec<Field>, Vec<Remark>), Remark> {
    let blocks = blocks(lines, offset);
    let fault = match parse(&(lines.join("\n") + "\n")) {
        Ok(Value::Object(keys)) => {
            let by_key: std::collections::HashMap<_, _> = blocks.iter().map(|block| (block.key, block)).collect();
            let field = |(key, value): (String, Value)| match by_key.get(&*key) {
                Some(block) => block.field(value),
                None => Field { key: canonical_key(&key), typed: value.to_string(), value, lines: offset..offset },
            };
            return Ok((keys.into_iter().map(field).collect(), Vec::new()));
        }
        Ok(Value::Null) => return Ok(Default::default()),
        Ok(_) => Fault { line: 0, cause: "expected `key: value` lines".into() },
        Err(fault) => fault,
    };

    let first_key = blocks.first().map_or(lines.len(), |block| block.lines.start - offset);
    if !lines[..first_key].iter().all(|line| is_filler(line)) {
        return Err(Remark::error(offset + fault.line + 1, format!("the header is not YAML: {}", fault.cause)));
    }
    let mut remarks = Vec::new();
    let fields = blocks.iter().map(|block| read_alone(block, &mut remarks)).collect::<Result<_, _>>()?;
    Ok((fields, remarks))
}

fn is_filler(line: &str) -> bool {
    line.trim().is_empty() || line.starts_with('#')
}

fn blocks<'a>(lines: &'a [&'a str], offset: usize) -> Vec<Block<'a>> {
    let mut blocks: Vec<Block<'a>> = Vec::new();
    for (at, line) in lines.iter().enumerate() {
        if let Some((key, first)) = split_key(line) {
            blocks.push(Block { key, first, later: &[], lines: offset + at..offset + at + 1 });
        } else if let Some(block) = blocks.last_mut().filter(|_| !is_filler(line)) {
            block.later = &lines[block.lines.start - offset + 1..=at];
            block.lines.end = offset + at + 1;
        }
    }
    blocks
}

fn read_alone(block: &Block<'_>, remarks: &mut Vec<Remark>) -> Result<Field, Remark> {
    let key = canonical_key(block.key);
    let parse_with = |later: String| {
        parse(&format!("key: {}\n{later}\n", block.first)).and_then(|keys| match keys {
            Value::Object(keys) if keys.len() == 1 => Ok(keys.into_values().next().unwrap_or_default()),
            _ => Err(Fault { line: 1, cause: "expected an indented line".into() }),
        })
    };
    let fault = match parse_with(block.later.join("\n")) {
        Ok(value) => return Ok(block.field(value)),
        Err(fault) => fault,
    };
    let line = (block.lines.start + fault.line + 1).min(block.lines.end);
    let cause = fault.cause.trim_start_matches("key: ").trim_start_matches("key.");
    let lenient = Remark::warning(
        line,
        format!("`{key}` is not valid YAML ({cause}) and was read as plain text; put the text in quotes"),
    );

    if let Ok(value) = parse_with(quote_texts(block.later).join("\n")) {
        remarks.push(lenient);
        return Ok(block.field(value));
    }
    // Taking the block as text must not swallow a restriction that was indented by mistake.
    let hides_behaviour =
        |line: &&str| split_key(line.trim_start()).is_some_and(|(key, _)| is_behaviour_key(&canonical_key(key)));
    if is_behaviour_key(&key) || (key != "examples" && block.later.iter().any(hides_behaviour)) {
        let hint = if block.typed().contains(" {{") { "; put a value that starts with `{{` in quotes" } else { "" };
        return Err(Remark::error(line, format!("`{key}` is not valid YAML: {cause}{hint}")));
    }
    if key == "examples" {
        remarks.push(Remark::warning(line, format!("`examples` is not valid YAML ({cause}) and was left out")));
        return Ok(block.field(Value::Null));
    }
    remarks.push(lenient);
    Ok(block.field(block.typed().into()))
}

/// Every line but those inside a `|` or `>` block, which are text already.
fn quote_texts(lines: &[&str]) -> Vec<String> {
    let mut block_indent = None;
    let quote = |line: &&str| {
        let indent = line.len() - line.trim_start_matches([' ', '-']).len();
        if block_indent.is_some_and(|outer| indent > outer || line.trim().is_empty()) {
            return (*line).to_owned();
        }
        block_indent = line.trim_end().trim_end_matches(['-', '+']).ends_with(['|', '>']).then_some(indent);
        quote_text(line)
    };
    lines.iter().map(quote).collect()
}

/// Quotes a nested value that is prose, where a colon is most often left bare, or that opens with a template.
fn quote_text(line: &str) -> String {
    let content = line.trim_start_matches([' ', '-']);
    let indent = &line[..line.len() - content.len()];
    let is_prose = |key, text: &str| {
        matches!(key, "description" | "title" | "request")
            && !text.is_empty()
            && !text.starts_with(['"', '\'', '|', '>', '{'])
    };
    match split_key(content) {
        Some((key, text)) if !indent.is_empty() && (is_prose(key, text) || text.starts_with("{{")) => {
            format!("{indent}{key}: {}", Value::from(text))
        }
        _ => line.to_owned(),
    }
}
