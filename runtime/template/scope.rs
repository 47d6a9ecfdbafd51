//! The names that a skill's templates can use.

use std::collections::BTreeMap;

use minijinja::Value;
use minijinja::value::{Serde, ValueKind};
use serde::Serialize;

use crate::protocol::text::{closest, quoted_list};

const MAX_NAMES_LISTED: usize = 12;

#[derive(Clone, Default)]
pub struct Scope {
    pub(super) values: BTreeMap<String, Value>,
    /// Optional parameters that the caller left out.
    absent: Vec<String>,
}

impl Scope {
    /// Where parameters are `declared`, no other gets a name of its own, so a caller cannot hide a function.
    pub fn new<'a>(input: &serde_json::Value, declared: impl IntoIterator<Item = &'a str>) -> Self {
        let declared: Vec<&str> = declared.into_iter().collect();
        let given = || input.as_object().into_iter().flatten().map(|(name, _)| name.as_str());
        let whole = Value::from(Serde(input));
        let mut scope = Self::default();
        scope.values.extend(given().filter(|_| declared.is_empty()).map(|name| field(&whole, name)));
        // One reading of the clock, so that a signature and the time sent beside it agree.
        scope.set("now", jiff::Timestamp::now().to_string());
        scope.values.insert("input".into(), whole.clone());
        for name in declared {
            match input.get(name) {
                Some(_) => scope.values.extend([field(&whole, name)]),
                None => scope.absent.push(name.to_owned()),
            }
        }
        scope
    }

    pub fn set(&mut self, name: &str, value: impl Serialize) {
        self.values.insert(name.to_owned(), Value::from(Serde(value)));
    }

    /// Sets `name`, and `group.name` too, for a name that an expression cannot spell.
    pub fn set_in(&mut self, group: &str, name: &str, value: impl Serialize) {
        let value = Value::from(Serde(value));
        let members = self.values.get(group).and_then(|members| members.as_object()?.try_iter_pairs());
        let members = Value::from_pairs(members.into_iter().flatten().chain([(name.into(), value.clone())]));
        self.values.extend([(group.to_owned(), members), (name.to_owned(), value)]);
    }

    /// Whether `path` is, or is inside, an optional parameter that was left out.
    pub(super) fn is_absent(&self, path: &str) -> bool {
        let name = path.strip_prefix("input.").unwrap_or(path).split('.').next().unwrap_or_default();
        self.absent.iter().any(|absent| absent == name)
    }

    /// Where the dotted `path` ends, and what is there instead. `None` if all of it exists.
    pub(super) fn explain_missing(&self, path: &str) -> Option<String> {
        let mut parts = path.split('.');
        let mut reached = parts.next()?.to_owned();
        let undefined = |name: &str, missing: &str, known: Vec<String>, holder: &str| {
            Some(match closest(missing, known.iter().map(String::as_str)) {
                _ if self.is_absent(name) => {
                    format!("`{name}` was not given; give it a `default`, or write `{name} | default(...)`")
                }
                Some(meant) => format!("`{name}` is undefined; did you mean `{meant}`?"),
                None if known.is_empty() => format!("`{name}` is undefined; {holder} nothing"),
                None => format!("`{name}` is undefined; {holder} {}", quoted_list(known.iter().take(MAX_NAMES_LISTED))),
            })
        };
        let Some(mut value) = self.values.get(&reached).cloned() else {
            return undefined(&reached, &reached, self.values.keys().cloned().collect(), "the names here are");
        };
        for part in parts {
            let (name, inner) = (format!("{reached}.{part}"), value.get_attr(part).unwrap_or_default());
            if value.kind() != ValueKind::Map {
                return Some(format!("`{name}` is undefined, because `{reached}` is {}", describe_kind(&value)));
            }
            if inner.is_undefined() {
                let keys = value.try_iter().ok()?.map(|key| key.to_string()).collect();
                return undefined(&name, part, keys, &format!("`{reached}` has"));
            }
            (reached, value) = (name, inner);
        }
        None
    }
}

fn field(object: &Value, name: &str) -> (String, Value) {
    (name.to_owned(), object.get_attr(name).unwrap_or_default())
}

fn describe_kind(value: &Value) -> &'static str {
    match value.kind() {
        ValueKind::None => "null",
        ValueKind::Bool => "true or false",
        ValueKind::Number => "a number",
        ValueKind::String => "text",
        _ => "a list",
    }
}
