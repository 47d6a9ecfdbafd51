//! Changes one key of a SKILL.md and leaves every other byte as its author wrote it.

use std::io::Write;
use std::path::Path;

use super::document::{self, Dialect};
use super::folder::read_document;

/// `value` is one line of YAML; `None` removes the key.
pub fn set_key(path: &Path, key: &str, value: Option<&str>) -> Result<(), String> {
    let before = read_document(path)?;
    let after = with_key(&before, key, value)?;
    if after == before {
        return Ok(());
    }
    replace_atomically(path, &after).map_err(|error| format!("cannot write this file: {error}"))
}

fn with_key(text: &str, key: &str, value: Option<&str>) -> Result<String, String> {
    let parsed = document::parse(text).map_err(|fault| format!("line {}: {}", fault.line, fault.message))?;
    let (bom, text) = text.split_at(text.len() - text.trim_start_matches('\u{feff}').len());
    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let mut lines: Vec<String> = text.split_inclusive('\n').map(str::to_owned).collect();
    let ended = text.ends_with('\n');
    if let Some(last) = lines.last_mut().filter(|_| !ended) {
        last.push_str(newline);
    }

    let existing = parsed.fields.iter().find(|field| field.key == key).map(|field| field.lines.clone());
    let (place, entry) = match parsed.dialect {
        Dialect::Yaml { end } => (existing.unwrap_or(end..end), value.map(|value| format!("{key}: {value}{newline}"))),
        Dialect::Sections => {
            let with_gap = |section: std::ops::Range<usize>| match section.start.checked_sub(1) {
                Some(above) if lines[above].trim().is_empty() => above..section.end,
                _ => section,
            };
            let section = |value| format!("{newline}## {}{newline}{value}{newline}", key.to_uppercase());
            (existing.map_or(lines.len()..lines.len(), with_gap), value.map(section))
        }
    };
    lines.splice(place, entry);
    let joined = lines.concat();
    let edited = format!("{bom}{}", if ended { &joined } else { joined.strip_suffix(newline).unwrap_or(&joined) });

    // A header written as one flow map, say, has no line to change.
    let took_effect = document::parse(&edited).is_ok_and(|reread| {
        let others = |fields: &[document::Field]| fields.iter().filter(|field| field.key != key).count();
        let written = reread.fields.iter().find(|field| field.key == key).map(|field| &*field.typed);
        written == value && others(&reread.fields) == others(&parsed.fields)
    });
    took_effect
        .then_some(edited)
        .ok_or_else(|| format!("cannot change `{key}` safely in a header of this shape; edit it by hand"))
}

/// Through a link, so that a linked SKILL.md stays linked.
fn replace_atomically(path: &Path, text: &str) -> std::io::Result<()> {
    let real = path.canonicalize()?;
    let mut file = tempfile::Builder::new().prefix(".skilldeck-").tempfile_in(real.parent().unwrap_or(&real))?;
    file.write_all(text.as_bytes())?;
    file.as_file().set_permissions(real.metadata()?.permissions())?;
    file.as_file().sync_all()?;
    file.persist(&real)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::with_key;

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
