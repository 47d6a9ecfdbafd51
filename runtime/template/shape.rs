//! A JSON value whose texts are templates. Its keys are the author's alone, so no value can add one.

use serde_json::Value;

use super::{Scope, Text};

#[derive(Clone, Debug, PartialEq)]
pub enum Shape {
    Fixed(Value),
    Text(Text),
    List(Vec<Shape>),
    Map(Vec<(String, Shape)>),
}

impl Shape {
    /// `place` names the value in an error, as `with` does in "`with.city` is not a valid template".
    pub fn parse(written: &Value, place: &str) -> Result<Self, String> {
        let field = |(key, value): (&String, &Value)| Ok((key.clone(), Self::parse(value, &format!("{place}.{key}"))?));
        Ok(match written {
            Value::String(text) => Self::Text(Text::parse(text).map_err(|fault| format!("`{place}` {fault}"))?),
            Value::Array(items) => {
                Self::List(items.iter().map(|item| Self::parse(item, place)).collect::<Result<_, _>>()?)
            }
            Value::Object(fields) => Self::Map(fields.iter().map(field).collect::<Result<_, String>>()?),
            fixed => Self::Fixed(fixed.clone()),
        })
    }

    /// An entry that is just an optional parameter is left out when that is.
    pub fn render(&self, scope: &Scope, place: &str) -> Result<Option<Value>, String> {
        Ok(match self {
            Self::Fixed(value) => Some(value.clone()),
            Self::Text(text) => text.value(scope).map_err(|fault| format!("`{place}`: {fault}"))?,
            Self::List(items) => {
                Some(items.iter().filter_map(|item| item.render(scope, place).transpose()).collect::<Result<_, _>>()?)
            }
            Self::Map(fields) => {
                let field = |(key, shape): &(String, Self)| {
                    let value = shape.render(scope, &format!("{place}.{key}")).transpose()?;
                    Some(value.map(|value| (key.clone(), value)))
                };
                Some(fields.iter().filter_map(field).collect::<Result<_, _>>()?)
            }
        })
    }

    pub fn texts(&self) -> Vec<&Text> {
        match self {
            Self::Fixed(_) => Vec::new(),
            Self::Text(text) => vec![text],
            Self::List(items) => items.iter().flat_map(Self::texts).collect(),
            Self::Map(fields) => fields.iter().flat_map(|(_, shape)| shape.texts()).collect(),
        }
    }

    pub fn variables(&self) -> impl Iterator<Item = &str> {
        self.texts().into_iter().flat_map(Text::variables)
    }
}
