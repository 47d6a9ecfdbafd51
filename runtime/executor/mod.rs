//! Runs one attempt at one call. Whether the call may run, for how long, and its record are the
//! gateway's business: to stop an attempt it drops the future, which kills the processes.

mod capture;
mod command;
mod launch;
mod native;
mod pool;
mod tree;
mod worker;

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use serde_json::{Value, json};

pub use capture::{MAX_OUTPUT_BYTES, Printed};
use launch::Launcher;
pub use native::Handler;
use pool::Pool;

use crate::config::Config;
use crate::protocol::{CallError, ErrorCode};
use crate::skill::{Run, Skill};

#[derive(Debug)]
pub enum Output {
    Whole(Value),
    /// The start of a result that is over [`MAX_OUTPUT_BYTES`].
    Prefix(String),
}

#[derive(Debug)]
pub struct Failure {
    pub error: CallError,
    pub traceback: Option<String>,
    /// The cause is in what the skill last printed, which joins the message once it is redacted.
    pub wants_last_words: bool,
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
        Self { error, traceback: None, wants_last_words: false }
    }
}

/// One version of a skill, with its files on disk.
#[derive(Clone, Copy)]
pub struct Code<'a> {
    pub skill: &'a Skill,
    /// Distinct for each version.
    pub snapshot: &'a Path,
}

pub struct Executor {
    launcher: Launcher,
    pool: Arc<Pool>,
    natives: HashMap<String, Handler>,
}

impl Executor {
    pub fn new(config: Arc<Config>, project_id: &str, natives: HashMap<String, Handler>) -> Self {
        Self { pool: Pool::start(config.workers), launcher: Launcher::new(config, project_id), natives }
    }

    /// Why `skill` cannot run on this machine, if it cannot.
    pub fn readiness(&self, skill: &Skill) -> Result<(), String> {
        match &skill.run {
            Run::Function(function) => drop(self.launcher.program(function.language.interpreter())?),
            Run::Command(words) if !command::is_bundled(&words[0], skill) => drop(self.launcher.program(&words[0])?),
            Run::NoCode(reason) => return Err(reason.clone()),
            Run::Unsupported(kind) => return Err(format!("this Skilldeck cannot run `{kind}` skills")),
            Run::Command(_) | Run::Instructions | Run::Native => {}
        }
        self.launcher.secrets(skill).map(drop)
    }

    /// Whether [`Self::run_script`] is the way to run `skill`.
    pub fn needs_snapshot(skill: &Skill) -> bool {
        matches!(skill.run, Run::Function(_) | Run::Command(_))
    }

    pub async fn run_script(&self, code: Code<'_>, params: &Value, printed: &mut Printed) -> Result<Output, Failure> {
        match &code.skill.run {
            Run::Function(function) => {
                let start = || worker::Worker::start(&self.launcher, code, function);
                let mut lease = self.pool.lease(code.snapshot, start).await?;
                let result = lease.worker.call(params, printed).await;
                self.pool.release(lease, !function.fresh_process).await;
                result
            }
            Run::Command(words) => {
                let _slot = self.pool.slot().await;
                command::run(&self.launcher, code, words, params, printed).await
            }
            _ => Err(Failure::new(ErrorCode::NotReady, "this skill has no script")),
        }
    }

    /// Runs one of an instruction skill's own files, and returns what it printed and how it exited.
    pub async fn run_bundled(
        &self,
        code: Code<'_>,
        words: &[String],
        printed: &mut Printed,
    ) -> Result<Output, Failure> {
        let _slot = self.pool.slot().await;
        command::run_for_text(&self.launcher, code, words, printed).await
    }

    pub async fn run_in_process(&self, skill: &Skill, params: &Value) -> Result<Output, Failure> {
        match self.natives.get(&skill.name).filter(|_| skill.run == Run::Native) {
            Some(handler) => handler.call(params.clone()).await,
            None => Ok(Output::Whole(json!({"instructions": skill.body, "files": skill.files}))),
        }
    }

    /// Lets idle workers flush their files and exit. Dropping the executor kills them instead.
    pub async fn shut_down(&self) {
        self.pool.stop_idle(std::time::Duration::ZERO).await;
    }
}
