//! The spelling with `## NAME`, `## DESCRIPTION` and `## PARAMETERS` sections.

use std::ops::Range;

use serde_json::{Value, json};

use super::document::{Dialect, Document, Field, canonical_key, flag, known_keys};
use super::{Remark, yaml};
use crate::protocol::Object;
use crate::protocol::text::{is_code_fence, is_table_rule};

pub fn are_used(lines: &[&str]) -> bool {
    headings(lines).iter().any(|heading| matches!(heading.key.as_deref(), Some("name" | "description")))
}

struct Heading<'a> {
    line: usize,
    /// `None` for a section that is part of the body.
    key: Option<String>,
    /// The value in `## NAME: value`.
    inline: &'a str,
}

fn headings<'a>(lines: &[&'a str]) -> Vec<Heading<'a>> {
    let mut in_code = false;
    let mut found = Vec::new();
    for (line, text) in lines.iter().enumerate() {
        in_code ^= is_code_fence(text);
        let Some(title) = text.strip_prefix("##").filter(|title| !in_code && !title.starts_with('#')) else {
            continue;
        };
        let (title, inline) = title.split_once([':', '：']).unwrap_or((title, ""));
        let key = match title.trim().trim_matches('*') {
            "名称" => "name".into(),
            "描述" => "description".into(),
            "参数" => "parameters".into(),
            "示例" => "examples".into(),
            "标签" => "tags".into(),
            title => canonical_key(title),
        };
        found.push(Heading { line, key: known_keys().any(|known| known == key).then_some(key), inline: inline.trim() });
    }
    found
}

pub fn parse(lines: &[&str]) -> Result<Document, Remark> {
    let headings = headings(lines);
    let ends = headings.iter().skip(1).map(|next| next.line).chain([lines.len()]);
    let mut document =
        Document { dialect: Dialect::Sections, fields: Vec::new(), body: String::new(), remarks: Vec::new() };
    let mut body: Vec<&str> = Vec::new();
    for (heading, end) in headings.iter().zip(ends) {
        let Some(key) = &heading.key else {
            body.extend(&lines[heading.line..end]);
            continue;
        };
        let is_padding = |line: &&&str| matches!(line.trim(), "" | "---");
        let end = end - lines[heading.line..end].iter().rev().take_while(is_padding).count();
        let content: Vec<&str> =
            [heading.inline].into_iter().chain(lines[heading.line + 1..end].iter().copied()).collect();
        document.fields.push(field(key, &content, heading.line..end, &mut document.remarks)?);
    }
    document.body = body.join("\n").trim().to_owned();
    Ok(document)
}

/// `content[0]` is on the heading's own line.
fn field(key: &str, content: &[&str], lines: Range<usize>, remarks: &mut Vec<Remark>) -> Result<Field, Remark> {
    let typed = content.join("\n").trim().to_owned();
    let fault_at =
        |fault: yaml::Fault| Remark::error(lines.start + fault.line + 1, format!("`{key}`: {}", fault.cause));
    let value = match key {
        "description" | "title" | "category" | "owner" => typed.clone().into(),
        "name" | "version" => typed.trim_matches(['`', '"', '*']).into(),
        "tags" | "secrets" => {
            let bare = |line: &&str| line.trim().trim_start_matches(['-', '*']).replace(['`', '[', ']', '"'], "");
            content.iter().map(bare).collect()
        }
        "parameters" if matches!(&*typed.to_lowercase(), "none" | "none." | "n/a" | "-" | "无" | "无。") => {
            json!({})
        }
        "parameters" if content.iter().any(|line| is_table_rule(line)) => table(content).map_err(fault_at)?,
        "examples" if content.iter().any(|line| line.starts_with("###") || labelled(line).is_some()) => {
            examples(content, lines.start, remarks)
        }
        "examples" => data(content).unwrap_or_else(|_| bullets(content)),
        _ => data(content).map_err(fault_at)?,
    };
    Ok(Field { key: key.to_owned(), value, typed, lines })
}

/// YAML or JSON, from the section's code block if it has one.
fn data(content: &[&str]) -> Result<Value, yaml::Fault> {
    let start = content.iter().position(|line| is_code_fence(line)).map_or(0, |fence| fence + 1);
    let code: Vec<&str> = content[start..].iter().copied().take_while(|line| !is_code_fence(line)).collect();
    let text = code.join("\n");
    let unquoted = text.trim().strip_prefix('`').and_then(|rest| rest.strip_suffix('`')).unwrap_or(&text);
    serde_json::from_str(unquoted)
        .or_else(|_| yaml::parse(unquoted))
        .map_err(|fault| yaml::Fault { line: start + fault.line, ..fault })
}

fn bullets(content: &[&str]) -> Value {
    let items = content.iter().map(|line| line.trim().trim_start_matches(['-', '*']).trim());
    items.filter(|item| !item.is_empty()).collect()
}

fn cells(row: &str) -> Vec<String> {
    let row = row.trim().replace("\\|", "\0");
    let row = row.strip_prefix('|').unwrap_or(&row);
    let cells = row.strip_suffix('|').unwrap_or(row).split('|');
    cells.map(|cell| cell.trim().replace('\0', "|")).collect()
}

fn column(title: &str) -> Option<&'static str> {
    Some(match &*title.trim_matches(['*', '`', '?']).to_lowercase() {
        "name" | "parameter" | "param" | "field" | "名称" | "参数" | "参数名" | "字段" => "name",
        "type" | "类型" => "type",
        "required" | "必填" | "必需" | "必须" | "是否必填" | "是否必需" => "required",
        "default" | "default value" | "默认" | "默认值" => "default",
        "description" | "描述" | "说明" => "description",
        _ => return None,
    })
}

/// A Markdown table of parameters, as the short map.
fn table(content: &[&str]) -> Result<Value, yaml::Fault> {
    let mut rows = content.iter().enumerate().filter(|(_, row)| row.contains('|') && !is_table_rule(row));
    let (header_line, header) = rows.next().unwrap_or((0, &""));
    let columns: Vec<_> = cells(header).iter().map(|title| column(title)).collect();
    if !columns.contains(&Some("name")) {
        return Err(yaml::Fault { line: header_line, cause: "the table has no `Name` column".into() });
    }
    let mut parameters = Object::new();
    for (line, row) in rows {
        let fault = |cause: String| yaml::Fault { line, cause };
        let cells = cells(row);
        if cells.iter().skip(columns.len()).any(|cell| !cell.is_empty()) {
            return Err(fault("this row has more cells than the header; write a `|` in a cell as `\\|`".into()));
        }
        let cell = |wanted| {
            let at = columns.iter().position(|&column| column == Some(wanted))?;
            let text = cells.get(at)?.as_str();
            let text = if wanted == "description" { text } else { text.trim_matches(['`', '*']) };
            Some(text).filter(|text| !matches!(*text, "" | "-" | "–" | "—" | "N/A" | "n/a" | "无"))
        };
        let Some(name) = cell("name") else { continue };
        let mut parameter = Object::new();
        let kind = cell("type").map(str::to_lowercase);
        parameter.extend(kind.clone().map(|kind| ("type".into(), kind.into())));
        if let Some(word) = cell("required") {
            let required =
                flag(&word.into()).ok_or_else(|| fault(format!("`Required` is `{word}`; write yes or no")))?;
            parameter.insert("required".into(), required.into());
        }
        if let Some(text) = cell("default").filter(|text| !matches!(*text, "None" | "null")) {
            parameter.insert("default".into(), default(text, kind.as_deref()));
        }
        parameter.extend(cell("description").map(|text| ("description".into(), text.into())));
        if parameters.insert(name.into(), parameter.into()).is_some() {
            return Err(fault(format!("`{name}` has two rows")));
        }
    }
    Ok(parameters.into())
}

/// A cell is text, so its column's type decides whether `007` is a number.
fn default(text: &str, kind: Option<&str>) -> Value {
    let parsed = yaml::parse(text).ok();
    match kind.map(super::schema::canonical_type) {
        Some("string") => parsed.filter(|value| value.is_string() && text.starts_with(['"', '\''])),
        Some("boolean") => flag(&text.into()).map(Value::from),
        _ => parsed,
    }
    .unwrap_or_else(|| text.into())
}

/// The key and the rest of a line such as `**Input:** {...}`.
fn labelled(line: &str) -> Option<(&'static str, &str)> {
    let (label, rest) = line.split_once([':', '：']).filter(|_| !line.starts_with([' ', '-']))?;
    let key = match &*label.trim_matches('*').to_lowercase() {
        "input" | "输入" => "input",
        "output" | "输出" => "output",
        "request" | "user" | "请求" | "用户" => "request",
        _ => return None,
    };
    Some((key, rest.trim_start_matches('*').trim()))
}

/// `### Title`, then `Input:` and `Output:` lines.
fn examples(content: &[&str], first_line: usize, remarks: &mut Vec<Remark>) -> Value {
    let starts_part = |line: &&str| line.starts_with("###") || labelled(line).is_some();
    let mut examples: Vec<Object> = Vec::new();
    for (at, line) in content.iter().enumerate() {
        if line.starts_with("###") {
            examples.push(Object::from_iter([("title".into(), line.trim_start_matches('#').trim().into())]));
        }
        let Some((key, rest)) = labelled(line) else { continue };
        if examples.last().is_none_or(|example| example.contains_key(key)) {
            examples.push(Object::new());
        }
        let later = content[at + 1..].iter().copied().take_while(|line| !starts_part(line));
        let part: Vec<&str> = [rest].into_iter().chain(later).collect();
        let shortened = part.iter().any(|line| line.contains("...") || line.contains('…'))
            && serde_json::from_str::<Value>(&part.join("\n")).is_err();
        let value = match (key, data(&part)) {
            ("request", _) => rest.into(),
            (_, Ok(value)) if !shortened => value,
            _ => {
                let message = format!("this example's {key} is not whole JSON, so it is left out");
                remarks.push(Remark::note(first_line + at + 1, message));
                continue;
            }
        };
        if let Some(example) = examples.last_mut() {
            example.insert(key.into(), value);
        }
    }
    examples.into()
}
