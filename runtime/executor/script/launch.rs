//! The surroundings of a script's process: its program, its folder, its environment and its sandbox.

use std::collections::HashMap;
use std::ffi::OsString;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use tempfile::TempDir;
use tokio::process::Command;

use super::sandbox::{self, Places};
use super::tree::{Keeper, Tree};
use super::{Code, Failure};
use crate::config::Config;
use crate::executor::secrets_of;
use crate::protocol::ErrorCode;
use crate::skill::Language;

pub struct Launcher {
    pub config: Arc<Config>,
    pub places: Places,
    data: PathBuf,
    keeper: Arc<Keeper>,
    /// Only finds are remembered, so installing a missing program takes effect at once.
    programs: Mutex<HashMap<String, PathBuf>>,
}

/// A process that is yet to start, and the temporary folder that goes when it does.
pub struct Launch {
    pub command: Command,
    pub temporary: Option<TempDir>,
}

impl Launcher {
    pub fn new(config: Arc<Config>, project_id: &str) -> Self {
        let (data, places) = (config.paths.data.join(project_id), Places::new(&config));
        Self { data, places, config, keeper: Keeper::new(), programs: Mutex::default() }
    }

    pub fn program(&self, name: &str) -> Result<PathBuf, String> {
        if let Some(path) = self.programs.lock().get(name) {
            return Ok(path.clone());
        }
        let path = (self.config.environment.find_program(name))
            .ok_or_else(|| format!("`{name}` is not installed, or not on PATH"))?;
        self.programs.lock().insert(name.to_owned(), path.clone());
        Ok(path)
    }

    /// For Python, that of the active virtualenv comes first.
    pub fn interpreter(&self, language: Language) -> Result<PathBuf, String> {
        let active = self.config.environment.get("VIRTUAL_ENV").filter(|_| language == Language::Python);
        let in_active = active.and_then(|dir| self.program(&format!("{dir}/bin/python3")).ok());
        in_active.map_or_else(|| self.program(language.interpreter()), Ok)
    }

    /// `program` is a path, or a name to look for among the skill's packages and then on PATH. `helper` is a
    /// folder of the runtime's that the process reads too.
    pub fn launch(&self, program: &str, code: &Code<'_>, helper: Option<&Path>) -> Result<Launch, Failure> {
        let not_ready =
            |reason| Failure::new(ErrorCode::NotReady, format!("`{}` is not ready: {reason}", code.skill.name));
        let (environment, workspace, toolchain) =
            (&self.config.environment, &self.config.paths.workspace, &code.toolchain);
        let data = self.data.join(&code.skill.name);
        let unwritable =
            |dir: &Path, error| Failure::new(ErrorCode::Internal, format!("cannot create {}: {error}", dir.display()));
        std::fs::create_dir_all(workspace).map_err(|error| unwritable(workspace, error))?;
        std::fs::DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&data)
            .map_err(|error| unwritable(&data, error))?;
        let owner_only = std::os::unix::fs::PermissionsExt::from_mode(0o700);
        let temporary = tempfile::Builder::new().prefix("skilldeck-").permissions(owner_only).tempdir();
        let temporary = temporary.map_err(|error| unwritable(Path::new("a temporary folder"), error))?;

        let program = toolchain.program(program).map_or_else(|| self.program(program), Ok).map_err(not_ready)?;
        let inherited = std::env::split_paths(environment.get("PATH").unwrap_or_default());
        let path: OsString =
            std::env::join_paths(toolchain.folders.iter().cloned().chain(inherited)).unwrap_or_default();
        let mut command = Command::new(&program);
        command
            .current_dir(workspace)
            .env_clear()
            .envs(environment.for_scripts())
            .envs(secrets_of(code.skill, environment).collect::<Result<Vec<_>, _>>().map_err(not_ready)?)
            .envs(toolchain.virtualenv.iter().map(|dir| ("VIRTUAL_ENV", dir)))
            .env("PATH", path)
            .env("TMPDIR", temporary.path())
            .env("SKILL_DIR", &code.snapshot)
            .env("SKILL_WORKSPACE", workspace)
            .env("SKILL_DATA_DIR", &data);
        sandbox::cap_memory(&mut command, code.skill.surroundings.memory_mb);
        if code.skill.surroundings.sandbox {
            // Libraries keep caches and settings under the home folder, which is closed to them.
            command.env("XDG_CACHE_HOME", temporary.path()).env("XDG_CONFIG_HOME", temporary.path());
            // git gives up if it may not read the user's settings.
            command.env("GIT_CONFIG_GLOBAL", "/dev/null");
            let mut access = self.places.access(code.skill, code.shared).map_err(not_ready)?;
            let programs = toolchain.interpreters.iter().chain([&program]);
            access.read.extend(programs.flat_map(|program| self.places.installation_of(program)));
            // The folder above the snapshot is on Python's path, and holds Node's packages.
            access.read.extend(code.snapshot.parent().into_iter().chain(helper).map(Path::to_owned));
            access.read.extend(toolchain.packages.iter().cloned());
            access.write.extend([data, temporary.path().to_owned()]);
            let unconfined = |error| Failure::new(ErrorCode::Internal, format!("cannot set up the sandbox: {error}"));
            sandbox::confine(&mut command, &access).map_err(unconfined)?;
        }
        Ok(Launch { command, temporary: Some(temporary) })
    }

    pub fn spawn(&self, Launch { command, temporary }: Launch) -> Result<Tree, Failure> {
        let program = command.as_std().get_program().to_string_lossy().into_owned();
        let failed = |error| Failure::new(ErrorCode::Crashed, format!("cannot start {program}: {error}"));
        self.keeper.spawn(command, temporary).map_err(failed)
    }
}

/// For the pipes and sockets around a process.
pub fn plumbing_failed(error: std::io::Error) -> Failure {
    Failure::new(ErrorCode::Internal, format!("cannot connect to a script's process: {error}"))
}
