//! Runs one attempt at one call. Whether the call may run, for how long, and its record are the
//! gateway's business: to stop an attempt it drops the future, which kills the processes.

mod capture;
mod http;
mod native;
mod prompt;
mod script;
pub mod workflow;

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::{Value, json};

pub use capture::{MAX_OUTPUT_BYTES, Printed};
pub use native::Handler;
pub use script::{Code, Place, Scripts, sandbox_gaps};

use crate::config::{Config, Environment};
use crate::model::Models;
use crate::protocol::{
    CallContext, CallError, CallRequest, CallSkill, Envelope, ErrorCode, Mode, OnProgress, SideEffect, Usage,
};
use crate::skill::{Run, Skill};
use crate::template::{Prompts, Scope};

#[derive(Debug)]
pub enum Output {
    Whole(Value),
    /// The start of a result that is over [`MAX_OUTPUT_BYTES`].
    Prefix(String),
}

#[derive(Debug)]
pub struct Failure {
    pub error: CallError,
    pub traceback: Option<Box<str>>,
    /// The cause is in what the skill last printed, which joins the message once it is redacted.
    pub wants_last_words: bool,
    /// The fix, which ends the message.
    pub advice: Option<Box<str>>,
}

impl Failure {
    pub fn new(code: ErrorCode, message: impl Into<String>) -> Self {
        CallError::new(code, message).into()
    }

    fn with_last_words(self) -> Self {
        Self { wants_last_words: true, ..self }
    }
}

impl From<CallError> for Failure {
    fn from(error: CallError) -> Self {
        Self { error, traceback: None, wants_last_words: false, advice: None }
    }
}

/// What a call's attempts leave for its record, however they end.
#[derive(Default)]
pub struct Trace {
    pub printed: Printed,
    pub model: Option<String>,
    pub usage: Option<Usage>,
    /// The result was made from a mock.
    pub mock: bool,
}

/// How a running skill calls others.
#[derive(Clone, Copy)]
pub struct Children<'a> {
    pub gateway: &'a dyn CallSkill,
    pub context: &'a CallContext,
}

impl Children<'_> {
    async fn call(self, request: CallRequest, step: Option<String>) -> Envelope {
        let mut context = self.context.clone();
        context.lineage.step = step;
        self.gateway.call(request, &context).await
    }
}

pub struct Executor {
    pub scripts: Scripts,
    config: Arc<Config>,
    clients: http::Clients,
    models: Arc<Models>,
    prompts: Prompts,
    natives: HashMap<String, Handler>,
}

impl Executor {
    pub fn new(
        config: Arc<Config>,
        project_id: &str,
        natives: HashMap<String, Handler>,
        models: Arc<Models>,
        prompts: Prompts,
        progress: OnProgress,
    ) -> Self {
        let scripts = Scripts::new(config.clone(), project_id, progress);
        Self { scripts, clients: http::Clients::new(&config.environment), config, models, prompts, natives }
    }

    /// Why `skill` itself cannot run on this machine, if it cannot. A workflow's steps are not looked at.
    pub fn readiness(&self, skill: &Skill) -> Result<(), String> {
        match &skill.run {
            Run::Function(_) | Run::Command(_) | Run::Instructions => self.scripts.readiness(skill)?,
            Run::Prompt(prompt) => self.models.readiness(&prompt.model)?,
            Run::NoCode(reason) => return Err(reason.clone()),
            Run::Unsupported(kind) => return Err(format!("this Skilldeck cannot run `{kind}` skills")),
            Run::Http(_) | Run::Workflow(_) | Run::Native => {}
        }
        secrets_of(skill, &self.config.environment).try_for_each(|secret| secret.map(drop))
    }

    /// Room at a prompt skill's provider, which is waited for before its timeout begins.
    pub async fn wait_for_provider(&self, skill: &Skill) -> Option<tokio::sync::OwnedSemaphorePermit> {
        let Run::Prompt(prompt) = &skill.run else { return None };
        self.models.wait_for_turn(&prompt.model).await
    }

    /// For every kind but scripts and workflows.
    pub async fn run_in_process(
        &self,
        skill: &Skill,
        params: &Value,
        context: &CallContext,
        trace: &mut Trace,
    ) -> Result<Output, Failure> {
        match (&skill.run, self.natives.get(&skill.name)) {
            (Run::Http(declared), _) => {
                let secrets = secrets_of(skill, &self.config.environment).flatten().collect();
                let traceparent = context.origin.valid_traceparent();
                let is_test = context.mode == Mode::Test && skill.side_effect() > SideEffect::Readonly;
                http::run(&self.clients, http::Call { skill, declared, params, secrets, is_test, traceparent }).await
            }
            (Run::Prompt(declared), _) => {
                prompt::run(&self.models, &self.prompts, skill, declared, params, trace).await
            }
            (Run::Native, Some(handler)) => handler.call(params.clone()).await,
            _ => Ok(Output::Whole(json!({"instructions": skill.body, "files": skill.files}))),
        }
    }
}

/// Each name with its value. An optional one that is not set is left out.
fn secrets_of<'a>(
    skill: &'a Skill,
    environment: &'a Environment,
) -> impl Iterator<Item = Result<(&'a str, &'a str), String>> {
    skill.secrets.iter().filter_map(|name| match environment.get(name) {
        Some(value) => Some(Ok((name.as_str(), value))),
        None if skill.optional_secrets.contains(name) => None,
        None => Some(Err(format!("its secret {name} is not set; add it to .env"))),
    })
}

fn scope_of(skill: &Skill, params: &Value) -> Scope {
    Scope::new(params, skill.parameters.properties().map(|(name, _)| name))
}

fn template_failed(skill: &Skill, fault: impl std::fmt::Display) -> CallError {
    CallError::new(ErrorCode::TemplateError, format!("in `{}`, {fault}", skill.name))
}
