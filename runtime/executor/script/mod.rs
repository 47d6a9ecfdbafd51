//! Python, JavaScript and commands: each in its own processes, with its own packages, inside a sandbox.

mod advice;
mod command;
mod launch;
mod packages;
mod pool;
mod sandbox;
mod tree;
mod worker;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use launch::Launcher;
use packages::{Toolchain, Toolchains};
use pool::Pool;
pub use sandbox::{Place, gaps as sandbox_gaps};

use super::{Children, Failure, Output, Printed, capture};
use crate::config::Config;
use crate::protocol::{ErrorCode, Lineage, OnProgress};
use crate::skill::{Run, Skill};

/// One version of a skill, ready to start.
pub struct Code<'a> {
    pub skill: &'a Skill,
    /// Its files. Distinct for each version.
    pub snapshot: PathBuf,
    /// Files outside its sandbox that a person has handed to this one call.
    pub shared: &'a [PathBuf],
    toolchain: Arc<Toolchain>,
}

pub struct Scripts {
    launcher: Launcher,
    toolchains: Toolchains,
    pool: Arc<Pool>,
}

impl Scripts {
    pub fn new(config: Arc<Config>, project_id: &str, progress: OnProgress) -> Self {
        Self {
            pool: Pool::start(config.workers),
            launcher: Launcher::new(config, project_id),
            toolchains: Toolchains::new(progress),
        }
    }

    pub(super) fn readiness(&self, skill: &Skill) -> Result<(), String> {
        match &skill.run {
            Run::Function(function) => drop(self.launcher.interpreter(function.language)?),
            // A program may come with the skill's packages.
            Run::Command(words) if !command::is_bundled(&words[0], skill) && !packages::are_declared(skill) => {
                drop(self.launcher.program(&words[0])?);
            }
            _ => {}
        }
        packages::installer(&self.launcher, skill)?;
        self.launcher.places.declared(skill).map(drop)
    }

    /// Installs the packages if this is their first use, with the clock of `lineage` stopped. `bundled` is the
    /// file to run, for an instruction skill.
    pub async fn prepare<'a>(
        &self,
        skill: &'a Skill,
        snapshot: PathBuf,
        bundled: Option<&str>,
        shared: &'a [PathBuf],
        lineage: &Lineage,
    ) -> Result<Code<'a>, Failure> {
        let toolchain = self.toolchains.get(&self.launcher, skill, &snapshot, bundled, lineage).await?;
        Ok(Code { skill, snapshot, shared, toolchain })
    }

    /// Where a `format: path` argument leads, for `skill`.
    pub fn locate(&self, skill: &Skill, argument: &str) -> Place {
        self.launcher.places.locate(skill, Path::new(argument))
    }

    pub async fn run(
        &self,
        code: &Code<'_>,
        params: &Value,
        children: Children<'_>,
        printed: &mut Printed,
    ) -> Result<Output, Failure> {
        // The last ancestor is this call. One above it that waits has a place already, and waiting for another could be for ever.
        let has_place = children.context.lineage.ancestors.iter().rev().skip(1).any(|above| above.is_script);
        let result = match &code.skill.run {
            Run::Function(function) => {
                let start = || worker::Worker::start(&self.launcher, code, function);
                // A file that was handed to one call must not stay open to the next.
                let key = (!function.fresh_process && code.shared.is_empty()).then_some(code.toolchain.id);
                let mut lease = self.pool.lease(key, has_place, start).await?;
                let result = lease.worker.call(params, children, printed).await;
                self.pool.release(lease).await;
                result
            }
            Run::Command(words) => {
                let _slot = self.pool.slot(has_place).await;
                command::run(&self.launcher, code, words, params, children.context.origin.valid_traceparent(), printed)
                    .await
            }
            _ => Err(Failure::new(ErrorCode::NotReady, "this skill has no script")),
        };
        result.map_err(|failure| {
            let Failure { error, traceback, .. } = &failure;
            let is_of_child = failure.wants_last_words || error.message.starts_with("CalledProcessError");
            let evidence = format!("{}\n{}", error.message, if is_of_child { printed.peek() } else { String::new() });
            let advice = advice::about_traceback(traceback.as_deref())
                .or_else(|| advice::about(&evidence, code, &self.launcher.places));
            Failure { advice: advice.map(Into::into), ..failure }
        })
    }

    /// Runs one of an instruction skill's own files, and returns what it printed and how it exited.
    pub async fn run_bundled(
        &self,
        code: &Code<'_>,
        words: &[String],
        printed: &mut Printed,
    ) -> Result<Output, Failure> {
        let _slot = self.pool.slot(false).await;
        let mut output = command::run_for_text(&self.launcher, code, words, printed).await?;
        if let Output::Whole(result) = &mut output
            && result["exit_code"] != 0
            && let Some(advice) = advice::about(&printed.peek(), code, &self.launcher.places)
        {
            result["advice"] = advice.into();
        }
        Ok(output)
    }

    /// Lets idle workers flush their files and exit. Dropping the executor kills them instead.
    pub async fn shut_down(&self) {
        self.pool.stop_idle(Duration::ZERO).await;
    }
}
