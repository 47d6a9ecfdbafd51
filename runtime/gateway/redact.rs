//! Takes a skill's secrets out of everything that is recorded or returned.

use std::borrow::Cow;
use std::collections::BTreeSet;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};
use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use serde_json::Value;

use crate::config::Environment;
use crate::executor::Printed;
use crate::protocol::text::shorten;
use crate::protocol::{Execution, Lineage};
use crate::skill::Skill;

const MASK: &str = "[redacted]";
/// A secret shorter than this is masked only where it stands alone, or `1` would wreck every number.
const SHORT_BYTES: usize = 6;
/// Errors are cut only after redaction, so that a cut cannot leave half of a secret.
const MAX_MESSAGE_CHARS: usize = 4000;
const MAX_TRACEBACK_CHARS: usize = 32_000;

#[derive(Default)]
pub struct Redactor {
    secrets: Option<AhoCorasick>,
}

impl Redactor {
    /// For the secrets of `skill`, and of the skills that led to its call.
    pub fn of(skill: Option<&Skill>, lineage: &Lineage, environment: &Environment) -> Self {
        let above = lineage.ancestors.iter().flat_map(|above| &above.secrets);
        let forms: Vec<String> = (skill.iter().flat_map(|skill| &skill.secrets).chain(above))
            .filter_map(|name| environment.get(name))
            .flat_map(with_its_lines)
            .flat_map(spellings)
            .collect();
        if forms.is_empty() {
            return Self::default();
        }
        let mut builder = AhoCorasick::builder();
        builder.match_kind(MatchKind::LeftmostLongest).kind(Some(AhoCorasickKind::NoncontiguousNFA));
        Self { secrets: builder.build(forms).ok() }
    }

    pub fn record(&self, record: &mut Execution) {
        self.value(&mut record.input);
        record.output.iter_mut().for_each(|output| self.value(output));
        if let Some(error) = &mut record.error {
            error.message = shorten(&self.text(&error.message), MAX_MESSAGE_CHARS).into_owned();
        }
        if let Some(traceback) = &mut record.traceback {
            *traceback = shorten(&self.text(traceback), MAX_TRACEBACK_CHARS).into_owned();
        }
    }

    pub fn printed(&self, printed: Printed) -> String {
        match printed.into_text() {
            (whole, None) => self.text(&whole).into_owned(),
            (head, Some((dropped, tail))) => {
                let tail = self.text(&tail);
                let tail = &tail[tail.ceil_char_boundary(self.longest())..];
                format!("{}\n[{dropped} bytes left out]\n{tail}", self.start_of(&head))
            }
        }
    }

    /// For text that was cut: its last bytes may be the start of a secret, and go too.
    pub fn start_of(&self, cut: &str) -> String {
        let text = self.text(cut);
        text[..text.floor_char_boundary(text.len().saturating_sub(self.longest()))].to_owned()
    }

    fn longest(&self) -> usize {
        self.secrets.as_ref().map_or(0, AhoCorasick::max_pattern_len)
    }

    fn text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let Some(secrets) = self.secrets.as_ref().filter(|secrets| secrets.is_match(text)) else { return text.into() };
        let mut masked = String::with_capacity(text.len());
        secrets.replace_all_with(text, &mut masked, |found, secret, masked| {
            let joins = |next: char| next.is_ascii_alphanumeric();
            let within_word = text[..found.start()].ends_with(joins) || text[found.end()..].starts_with(joins);
            masked.push_str(if secret.len() < SHORT_BYTES && within_word { secret } else { MASK });
            true
        });
        masked.into()
    }

    fn value(&self, value: &mut Value) {
        let Some(secrets) = &self.secrets else { return };
        match value {
            Value::String(text) => {
                if let Cow::Owned(masked) = self.text(text) {
                    *text = masked;
                }
            }
            Value::Number(number) => {
                let digits = number.to_string();
                if self.text(&digits) != digits {
                    *value = MASK.into();
                }
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.value(item)),
            Value::Object(fields) => {
                fields.values_mut().for_each(|field| self.value(field));
                if fields.keys().any(|key| secrets.is_match(key)) {
                    *fields = std::mem::take(fields)
                        .into_iter()
                        .map(|(key, field)| (self.text(&key).into_owned(), field))
                        .collect();
                }
            }
            Value::Null | Value::Bool(_) => {}
        }
    }
}

/// A key file is as good as leaked a line at a time.
fn with_its_lines(secret: &str) -> impl Iterator<Item = &str> {
    secret.lines().filter(|line| line.trim().len() >= SHORT_BYTES).chain([secret])
}

/// The forms in which code lets a secret slip: as it is, quoted once or twice, in a URL, and in base64.
fn spellings(secret: &str) -> BTreeSet<String> {
    let secret = secret.trim();
    let mut forms: BTreeSet<String> = quoted(secret).iter().flat_map(|once| quoted(once)).collect();
    let in_query: String = url::form_urlencoded::byte_serialize(secret.as_bytes()).collect();
    for encoded in [in_query.replace("%7E", "~").replace('*', "%2A"), in_query] {
        let in_path = encoded.replace('+', "%20");
        forms.extend([in_path.replace("%2F", "/"), in_path, encoded]);
    }
    if secret.len() >= SHORT_BYTES {
        // Inside longer text, as in `user:secret`, it starts at any of three offsets, and the characters
        // at its two ends depend on its neighbours.
        for offset in 0..3 {
            let encoded = BASE64_STANDARD_NO_PAD.encode(" ".repeat(offset) + secret);
            let own = &encoded[(offset * 4).div_ceil(3)..(offset + secret.len()) * 4 / 3];
            forms.extend([own.to_owned(), own.replace('+', "-").replace('/', "_")]);
        }
    }
    forms
}

/// `text` as it is, and as it stands inside JSON, ASCII-only JSON and Python's `repr`.
fn quoted(text: &str) -> [String; 5] {
    let json = Value::from(text).to_string();
    let json = &json[1..json.len() - 1];
    let ascii = json.encode_utf16().map(|unit| match u8::try_from(unit) {
        Ok(byte) if byte.is_ascii() => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    });
    let repr = json.replace("\\\"", "\"");
    [text.to_owned(), json.to_owned(), ascii.collect(), repr.replace('\'', "\\'"), repr]
}
