//! The `prompt` key: one request to a model.

use serde_json::{Value, json};

use super::Schema;
use super::keys::Keys;
use crate::config::DEFAULT_MODEL;
use crate::template::Text;

const KEYS: [&str; 6] = ["template", "system", "model", "temperature", "max_tokens", "fit"];

#[derive(Clone, Debug, PartialEq)]
pub struct Prompt {
    pub(crate) template: Text,
    pub(crate) system: Option<Text>,
    /// An alias of the config.
    pub(crate) model: String,
    pub(crate) temperature: Option<f64>,
    pub(crate) max_tokens: Option<usize>,
    /// The parameter whose end may be cut, so that the request fits the model's context.
    pub(crate) fit: Option<String>,
}

impl Prompt {
    pub(super) fn parse(written: Value, body: &str, parameters: Option<&Schema>) -> Result<Self, String> {
        let written = if written.is_object() { written } else { json!({ "template": written }) };
        let mut keys = Keys::new("prompt", written, &KEYS)?;
        let declared = || parameters.into_iter().flat_map(Schema::properties).map(|(name, _)| name);
        let parse = |source: &str, place: &str| {
            let spelt = declared().fold(source.trim().to_owned(), |text, name| {
                let is_word = name.chars().all(|next| next.is_ascii_alphanumeric() || next == '_');
                let variable = if is_word { name.to_owned() } else { format!("input[{}]", json!(name)) };
                text.replace(&format!("${{{name}}}"), &format!("{{{{ {variable} }}}}"))
            });
            Text::parse(&spelt).map_err(|fault| format!("{place} {fault}"))
        };
        let template = match keys.string("template")? {
            Some(template) => parse(&template, "`prompt.template`")?,
            None => parse(body, "the body, which is the prompt,")?,
        };
        if template.source().is_empty() {
            return Err("`prompt` has no text; write it as the Markdown body, or as `prompt.template`".into());
        }
        let temperature = |value: &Value| value.as_f64().filter(|number| (0.0..=2.0).contains(number));
        let parameter = |value: &Value| declared().find(|name| value == name).map(str::to_owned);
        Ok(Self {
            template,
            system: keys.string("system")?.map(|system| parse(&system, "`prompt.system`")).transpose()?,
            model: keys.string("model")?.unwrap_or_else(|| DEFAULT_MODEL.to_owned()),
            temperature: keys.read("temperature", "a number from 0 to 2", temperature)?,
            max_tokens: keys.whole("max_tokens", 1..=1_000_000)?,
            fit: keys.read("fit", "the name of a parameter", parameter)?,
        })
    }

    pub(crate) fn variables(&self) -> impl Iterator<Item = &str> {
        [&self.template].into_iter().chain(&self.system).flat_map(Text::variables)
    }
}
