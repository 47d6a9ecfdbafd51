//! The surroundings of a script's process: its program, its folder and its environment.

use std::collections::HashMap;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::process::Command;

use super::tree::{Keeper, Tree};
use super::{Code, Failure};
use crate::config::Config;
use crate::protocol::ErrorCode;
use crate::skill::Skill;

pub struct Launcher {
    pub config: Arc<Config>,
    data: PathBuf,
    keeper: Arc<Keeper>,
    /// Only finds are remembered, so installing a missing program takes effect at once.
    programs: Mutex<HashMap<String, PathBuf>>,
}

impl Launcher {
    pub fn new(config: Arc<Config>, project_id: &str) -> Self {
        Self { data: config.paths.data.join(project_id), config, keeper: Keeper::new(), programs: Mutex::default() }
    }

    pub fn program(&self, name: &str) -> Result<PathBuf, String> {
        if let Some(path) = self.programs.lock().get(name) {
            return Ok(path.clone());
        }
        let path = self
            .config
            .environment
            .find_program(name)
            .ok_or_else(|| format!("`{name}` is not installed, or not on PATH"))?;
        self.programs.lock().insert(name.to_owned(), path.clone());
        Ok(path)
    }

    pub fn secrets<'a>(&'a self, skill: &'a Skill) -> Result<Vec<(&'a str, &'a str)>, String> {
        let with_value = |name: &'a String| match self.config.environment.get(name) {
            Some(value) => Some(Ok((name.as_str(), value))),
            None if skill.optional_secrets.contains(name) => None,
            None => Some(Err(format!("its secret {name} is not set; add it to .env"))),
        };
        skill.secrets.iter().filter_map(with_value).collect()
    }

    /// `program` is a path, or a name to look for on PATH.
    pub fn command(&self, program: &str, code: Code<'_>) -> Result<Command, Failure> {
        let not_ready = |reason| Failure::new(ErrorCode::NotReady, reason);
        let workspace = &self.config.paths.workspace;
        let data = self.data.join(&code.skill.name);
        let unwritable =
            |dir: &Path, error| Failure::new(ErrorCode::Internal, format!("cannot create {}: {error}", dir.display()));
        std::fs::create_dir_all(workspace).map_err(|error| unwritable(workspace, error))?;
        std::fs::DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&data)
            .map_err(|error| unwritable(&data, error))?;

        let mut command = Command::new(self.program(program).map_err(not_ready)?);
        command
            .current_dir(workspace)
            .env_clear()
            .envs(self.config.environment.for_scripts())
            .envs(self.secrets(code.skill).map_err(not_ready)?)
            .env("SKILL_DIR", code.snapshot)
            .env("SKILL_WORKSPACE", workspace)
            .env("SKILL_DATA_DIR", data);
        Ok(command)
    }

    pub fn spawn(&self, command: Command) -> Result<Tree, Failure> {
        let program = command.as_std().get_program().to_string_lossy().into_owned();
        self.keeper
            .spawn(command)
            .map_err(|error| Failure::new(ErrorCode::Crashed, format!("cannot start {program}: {error}")))
    }
}

/// For the pipes and sockets around a process.
pub fn plumbing_failed(error: std::io::Error) -> Failure {
    Failure::new(ErrorCode::Internal, format!("cannot connect to a script's process: {error}"))
}
