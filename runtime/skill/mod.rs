//! From a folder with a SKILL.md to a checked [`Skill`]. Nothing here runs a skill's code or knows
//! about versions.

pub(crate) mod check;
mod diff;
pub(crate) mod discover;
mod document;
pub(crate) mod edit;
pub(crate) mod folder;
mod http;
pub(crate) mod inspect;
mod keys;
mod prompt;
pub(crate) mod replace;
mod resolve;
pub(crate) mod scaffold;
mod schema;
mod script;
mod sections;
mod surroundings;
pub(crate) mod wiring;
pub(crate) mod workflow;
pub(crate) mod yaml;

use std::num::{NonZeroU32, NonZeroUsize};
use std::path::Path;
use std::time::Duration;

use serde::Serialize;
use serde_json::Value;

pub use self::http::Http;
pub(crate) use self::http::PrivateHosts;
pub use diff::{Diff, FieldChange, FileChange};
pub(crate) use document::known_keys;
pub use prompt::Prompt;
pub(crate) use resolve::is_valid_name;
pub use schema::Schema;
pub(crate) use schema::is_required;
pub use script::{Entry, Function, Language};
pub use surroundings::Surroundings;
pub use workflow::Workflow;

use crate::protocol::text::quoted_list;
use crate::protocol::{CallError, ErrorCode, Object, Problem, Severity, SideEffect, SkillKind};

/// Providers refuse a longer description, so a model sees no more than this.
pub const MAX_DESCRIPTION_CHARS: usize = 1024;

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Skill {
    pub name: String,
    pub description: String,
    pub title: Option<String>,
    pub tags: Vec<String>,
    pub category: Option<String>,
    pub owner: Option<String>,
    /// The `version` key.
    pub label: Option<String>,
    pub parameters: Schema,
    pub output: Option<Schema>,
    /// `None` when SKILL.md does not say; see [`Skill::side_effect`].
    pub declared_side_effect: Option<SideEffect>,
    pub examples: Vec<Example>,
    pub limits: Limits,
    pub secrets: Vec<String>,
    /// Those of `secrets` that were written with a `?`, and need not be set.
    pub optional_secrets: Vec<String>,
    /// What a user must do before it can run. With this, not being ready is no fault of the skill.
    pub setup: Option<String>,
    pub mock: Option<Value>,
    pub enabled: bool,
    /// It can be called, and is no longer offered to a model.
    pub deprecated: bool,
    /// A call returns its id at once.
    pub background: bool,
    /// Offered to the model in every turn, however large the catalogue.
    pub pinned: bool,
    /// Never offered to a model; a person can still run it.
    pub manual: bool,
    pub run: Run,
    /// For its script, or the scripts that its instructions come with.
    pub surroundings: Surroundings,
    /// The Markdown after the header.
    pub body: String,
    /// The other files of the folder.
    pub files: Vec<String>,
    /// Keys that Skilldeck does not use.
    pub other_keys: Object,
    /// The line of each key in SKILL.md.
    lines: Vec<(String, usize)>,
}

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Run {
    Function(Function),
    /// A program and its arguments: JSON on stdin, JSON on stdout.
    Command(Vec<String>),
    /// A script skill whose code cannot be found, and why.
    NoCode(String),
    Http(Box<Http>),
    Prompt(Box<Prompt>),
    Workflow(Box<Workflow>),
    Instructions,
    Native,
    /// A kind that is recognised but has no executor.
    Unsupported(SkillKind),
}

#[derive(Clone, Debug, PartialEq, Serialize, schemars::JsonSchema)]
pub struct Example {
    pub request: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<Value>,
}

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// For each attempt.
    pub timeout: Duration,
    pub retries: u32,
    /// Calls a minute.
    pub rate_limit: Option<NonZeroU32>,
    pub concurrency: Option<NonZeroUsize>,
}

impl Skill {
    /// Reads a SKILL.md in any of its three spellings. `folder` names a skill that has no usable
    /// name of its own, and `files` lists what stands beside the document. The remarks tell what
    /// had to be read leniently.
    pub(crate) fn parse(text: &str, folder: &str, files: Vec<String>) -> Result<(Self, Vec<Remark>), Remark> {
        resolve::skill(document::parse(text)?, folder, files)
    }

    /// A skill that is only a header, as an eval suite's own catalogue has.
    pub(crate) fn from_header(header: Object) -> Result<Self, Remark> {
        let field =
            |(key, value): (String, Value)| document::Field { key, typed: value.to_string(), value, lines: 0..0 };
        let fields = header.into_iter().map(field).collect();
        let document = document::Document {
            dialect: document::Dialect::Sections,
            fields,
            body: String::new(),
            remarks: Vec::new(),
        };
        resolve::skill(document, "", Vec::new()).map(|(skill, _)| skill)
    }

    pub fn kind(&self) -> SkillKind {
        match self.run {
            Run::Function(_) | Run::Command(_) | Run::NoCode(_) => SkillKind::Script,
            Run::Http(_) => SkillKind::Http,
            Run::Prompt(_) => SkillKind::Prompt,
            Run::Workflow(_) => SkillKind::Workflow,
            Run::Instructions => SkillKind::Instructions,
            Run::Native => SkillKind::Native,
            Run::Unsupported(kind) => kind,
        }
    }

    /// Code that does not say what it does is taken to write, and a workflow is as risky as its riskiest step.
    pub fn side_effect(&self) -> SideEffect {
        let usual = match &self.run {
            Run::Instructions | Run::Prompt(_) => SideEffect::Readonly,
            Run::Http(http) if http.only_reads() => SideEffect::Readonly,
            Run::Workflow(workflow) => {
                let of_steps = workflow.links.as_ref().map_or(SideEffect::Write, |links| links.side_effect);
                return of_steps.max(self.declared_side_effect.unwrap_or(of_steps));
            }
            _ => SideEffect::Write,
        };
        self.declared_side_effect.unwrap_or(usual)
    }

    /// Whether it is taken to write only because its SKILL.md does not say.
    pub fn is_presumed_to_write(&self) -> bool {
        self.declared_side_effect.is_none() && self.side_effect() == SideEffect::Write && self.workflow().is_none()
    }

    pub(crate) fn workflow(&self) -> Option<&Workflow> {
        match &self.run {
            Run::Workflow(workflow) => Some(workflow),
            _ => None,
        }
    }

    /// The skills that its steps may call, directly or not.
    pub fn uses(&self) -> &[String] {
        self.workflow().and_then(|workflow| workflow.links.as_ref()).map_or(&[], |links| &links.reached)
    }

    /// Why its steps cannot run on any machine.
    pub(crate) fn broken_link(&self) -> Option<&str> {
        self.workflow()?.links.as_ref()?.fault.as_deref()
    }

    /// The result in test mode of a skill that is not to run.
    pub(crate) fn mock_result(&self, params: &Value) -> Value {
        let shaped = self.output.as_ref().filter(|output| output.has_shape());
        self.mock.clone().or_else(|| shaped.map(Schema::sample)).unwrap_or_else(|| params.clone())
    }

    /// The project package that `script.module` names, which is kept with each version.
    pub(crate) fn package(&self) -> Option<&str> {
        match &self.run {
            Run::Function(Function { entry: Entry::Module(module), .. }) => module.split('.').next(),
            _ => None,
        }
    }

    /// Fills in the defaults and validates. The error names the field, and what the skill takes.
    pub(crate) fn accept(&self, params: &mut Value) -> Result<(), CallError> {
        self.parameters.complete(params).map_err(|fault| {
            let message = match quoted_list(self.parameters.properties().map(|(name, _)| name)) {
                names if names.is_empty() => fault,
                names => format!("{fault} (`{}` takes {names})", self.name),
            };
            CallError {
                field: self.parameters.field_at_fault(params),
                ..CallError::new(ErrorCode::InvalidParams, message)
            }
        })
    }

    /// Whether callers cannot tell the two apart by what they send or by the rights that they need.
    pub(crate) fn can_stand_in_for(&self, other: &Self) -> bool {
        self.side_effect() == other.side_effect() && self.parameters.contract() == other.parameters.contract()
    }

    /// Compiles the schemas, which parsing leaves until they are needed.
    pub(crate) fn compile_schemas(&self) -> Result<(), Remark> {
        let compile = |key, schema: &Schema| {
            schema.compile().map_err(|fault| Remark::error(self.line_of(key), format!("`{key}` {fault}")))
        };
        compile("parameters", &self.parameters)?;
        self.output.as_ref().map_or(Ok(()), |output| compile("output", output))
    }

    fn line_of(&self, key: &str) -> usize {
        self.lines.iter().find(|(name, _)| name == key).map_or(1, |&(_, line)| line)
    }
}

/// A [`Problem`] that does not know its file yet.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Remark {
    pub severity: Severity,
    pub line: usize,
    pub message: String,
}

impl Remark {
    pub fn error(line: usize, message: impl Into<String>) -> Self {
        Self { severity: Severity::Error, line, message: message.into() }
    }

    pub fn warning(line: usize, message: impl Into<String>) -> Self {
        Self { severity: Severity::Warning, line, message: message.into() }
    }

    pub fn note(line: usize, message: impl Into<String>) -> Self {
        Self { severity: Severity::Note, line, message: message.into() }
    }

    pub fn at(self, skill: &str, path: &Path) -> Problem {
        let Self { severity, line, message } = self;
        Problem { severity, skill: skill.to_owned(), path: path.to_owned(), line, message, still_serving: None }
    }
}
