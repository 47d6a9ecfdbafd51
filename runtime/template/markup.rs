//! The escaping of reports.

use minijinja::value::Serde;
use minijinja::{AutoEscape, Environment, UndefinedBehavior};
use serde::Serialize;

/// Renders an HTML or XML template, in which every value is escaped. Control characters, which XML
/// cannot hold even escaped, are dropped.
pub fn render_markup(source: &str, values: impl Serialize) -> Result<String, String> {
    let mut templates = Environment::new();
    templates.set_undefined_behavior(UndefinedBehavior::Strict);
    templates.set_auto_escape_callback(|_| AutoEscape::Html);
    let mut text = templates.render_str(source, Serde(values)).map_err(|error| format!("{error:#}"))?;
    text.retain(|next| {
        (!next.is_control() || next == '\n' || next == '\t') && !matches!(next, '\u{fffe}' | '\u{ffff}')
    });
    Ok(text + "\n")
}
