//! Skills written in Rust, in the embedding program.

use std::fmt::Display;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::Error;
use crate::executor::Handler;
use crate::protocol::SideEffect;
use crate::skill::{Run, Skill, scaffold};

/// An async function with the same header as a SKILL.md. It gets the same checks, limits and record
/// as any skill; at a timeout or a cancel its future is dropped.
#[must_use]
pub struct NativeSkill {
    header: Value,
    pub(super) handler: Handler,
}

impl NativeSkill {
    /// `function` takes the validated parameters as any type that can be deserialised from them.
    pub fn new<F, Fut, P, R, E>(name: &str, description: &str, function: F) -> Self
    where
        F: Fn(P) -> Fut + Send + Sync + 'static,
        Fut: Future<Output = Result<R, E>> + Send,
        P: DeserializeOwned + Send,
        R: Serialize,
        E: Display,
    {
        Self { header: json!({"name": name, "description": description}), handler: Handler::new(function) }
    }

    /// A JSON Schema, or SKILL.md's short map.
    pub fn parameters(self, schema: Value) -> Self {
        self.with("parameters", schema)
    }

    /// Without this the skill is taken to write.
    pub fn side_effect(self, side_effect: SideEffect) -> Self {
        self.with("side_effect", side_effect.to_string())
    }

    /// Sets any other key of SKILL.md, such as `timeout`, `output` or `examples`.
    pub fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.header[key] = value.into();
        self
    }

    pub(super) fn document(&self) -> String {
        scaffold::document(&self.header, "")
    }
}

pub(super) fn describe(document: String) -> Result<(Skill, String), Error> {
    let parsed = Skill::parse(&document, "", Vec::new()).and_then(|(skill, _)| skill.compile_schemas().map(|()| skill));
    let name = || document.lines().nth(1).unwrap_or_default();
    let mut skill =
        parsed.map_err(|fault| Error::Invalid(format!("the native skill with `{}`: {}", name(), fault.message)))?;
    skill.run = Run::Native;
    Ok((skill, document))
}
