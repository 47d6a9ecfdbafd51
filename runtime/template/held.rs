//! A value in the form that templates use. It is converted once, and then shared however often it is named.

use minijinja::Value;
use minijinja::value::Serde;
use serde::Serialize;

#[derive(Clone, Debug, Serialize)]
#[serde(transparent)]
pub struct Held(Value);

impl Held {
    /// Any `Held` inside `value` is shared, not copied.
    pub fn of(value: impl Serialize) -> Self {
        Self(Serde(value).into())
    }

    pub fn to_json(&self) -> Result<serde_json::Value, String> {
        super::text::bounded_json(&self.0).map_err(|error| error.detail().unwrap_or_default().to_owned())
    }
}

impl Default for Held {
    fn default() -> Self {
        Self(().into())
    }
}
