//! Reads the map under `script`, `http`, `prompt` or `workflow`. Each key governs the skill, so one that is
//! unknown or of the wrong type is an error.

use serde_json::Value;

use super::document::{flag, words};
use crate::protocol::Object;
use crate::protocol::text::{did_you_mean, quoted_list};
use crate::template::{Shape, Text};

pub struct Keys {
    /// Such as `http`.
    place: String,
    entries: Object,
}

impl Keys {
    pub fn new(place: impl Into<String>, written: Value, known: &[&str]) -> Result<Self, String> {
        let place = place.into();
        let Value::Object(entries) = written else {
            return Err(format!("`{place}` must be a map with {}", quoted_list(known)));
        };
        if let Some(key) = entries.keys().find(|key| !known.contains(&key.as_str())) {
            let hint = Some(did_you_mean(key, known.iter().copied())).filter(|hint| !hint.is_empty());
            let hint = hint.unwrap_or_else(|| format!("; its keys are {}", quoted_list(known)));
            return Err(format!("`{place}` has no key `{key}`{hint}"));
        }
        Ok(Self { place, entries })
    }

    pub fn path(&self, key: &str) -> String {
        format!("{}.{key}", self.place)
    }

    /// A key with no value counts as absent.
    pub fn take(&mut self, key: &str) -> Option<Value> {
        self.entries.shift_remove(key).filter(|value| !value.is_null())
    }

    /// `expected` completes "must be".
    pub fn read<T>(
        &mut self,
        key: &str,
        expected: &str,
        read: impl Fn(&Value) -> Option<T>,
    ) -> Result<Option<T>, String> {
        let value = self.take(key);
        value.map(|value| read(&value).ok_or_else(|| format!("`{}` must be {expected}", self.path(key)))).transpose()
    }

    pub fn string(&mut self, key: &str) -> Result<Option<String>, String> {
        self.read(key, "text", |value| value.as_str().map(str::to_owned))
    }

    pub fn flag(&mut self, key: &str) -> Result<Option<bool>, String> {
        self.read(key, "true or false", flag)
    }

    pub fn whole(&mut self, key: &str, range: std::ops::RangeInclusive<usize>) -> Result<Option<usize>, String> {
        let expected = format!("a whole number from {} to {}", range.start(), range.end());
        self.read(key, &expected, |value| value.as_u64()?.try_into().ok().filter(|number| range.contains(number)))
    }

    /// The items of a list are kept whole, since a path or a version range may hold a comma.
    pub fn list(&mut self, key: &str) -> Result<Vec<String>, String> {
        Ok(self.read(key, "a list of texts", list)?.unwrap_or_default())
    }

    pub fn text(&mut self, key: &str) -> Result<Option<Text>, String> {
        let parse = |source: String, path| Text::parse(source.trim()).map_err(|fault| format!("`{path}` {fault}"));
        self.string(key)?.map(|source| parse(source, self.path(key))).transpose()
    }

    pub fn shape(&mut self, key: &str) -> Result<Option<Shape>, String> {
        self.take(key).map(|value| Shape::parse(&value, &self.path(key))).transpose()
    }
}

pub fn list(value: &Value) -> Option<Vec<String>> {
    match value {
        Value::Array(items) => items.iter().map(|item| Some(item.as_str()?.trim().to_owned())).collect(),
        text => words(text).filter(|_| text.is_string()),
    }
}
