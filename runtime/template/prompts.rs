//! The prompts that the runtime sends: compiled in, and replaced by a file of the same name in the
//! project's `prompts/`.

use std::path::Path;
use std::sync::Arc;

use include_dir::{Dir, include_dir};
use minijinja::value::Serde;
use minijinja::{AutoEscape, Environment, ErrorKind, UndefinedBehavior};
use serde::Serialize;

static BUILT_IN: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/prompts");

/// Stops a template that loops for ever.
const FUEL: u64 = 1_000_000;

#[derive(Debug, thiserror::Error)]
#[error("prompts/{name}.jinja: {cause}")]
pub struct TemplateError {
    name: Prompt,
    cause: minijinja::Error,
}

#[derive(Clone, Copy, Debug, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Prompt {
    System,
    Catalogue,
    ToolResult,
    AnswerNow,
    Hint,
    Reconsider,
    CallFailed,
    CallPending,
    DoubtedResult,
    Suggest,
    Search,
    StagedChoice,
    StagedArguments,
    StagedAnswer,
    StagedResult,
    StagedChat,
    StagedNotice,
    Structured,
}

#[derive(Clone)]
pub struct Prompts(Arc<Environment<'static>>);

impl Prompts {
    pub fn new(project: &Path) -> Self {
        let overrides = project.join("prompts");
        let mut templates = Environment::new();
        templates.set_undefined_behavior(UndefinedBehavior::Strict);
        templates.set_auto_escape_callback(|_| AutoEscape::None);
        templates.set_fuel(Some(FUEL));
        templates.set_loader(move |name| match std::fs::read_to_string(overrides.join(name)) {
            Ok(text) => Ok(Some(text.trim_start_matches('\u{feff}').to_owned())),
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => {
                Ok(BUILT_IN.get_file(name).and_then(|file| file.contents_utf8()).map(str::to_owned))
            }
            Err(error) => Err(minijinja::Error::new(ErrorKind::InvalidOperation, error.to_string())),
        });
        Self(Arc::new(templates))
    }

    pub fn render(&self, name: Prompt, values: impl Serialize) -> Result<String, TemplateError> {
        self.0
            .get_template(&format!("{name}.jinja"))
            .and_then(|template| template.render(Serde(values)))
            .map(|text| text.trim().to_owned())
            .map_err(|cause| TemplateError { name, cause })
    }
}
