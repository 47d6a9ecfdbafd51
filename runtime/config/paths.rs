//! Where a project keeps things.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;

use super::{CONFIG_FILE, ConfigError};

const STATE_DIR: &str = ".skilldeck";

#[derive(Clone, Debug)]
pub struct Paths {
    pub config: PathBuf,
    /// The folder of the config file.
    pub root: PathBuf,
    /// The database and the console's history. Owner only.
    pub state: PathBuf,
    /// Where scripts start.
    pub workspace: PathBuf,
    /// Suites, corrections, calibration, baselines and cached replies. Committed.
    pub eval: PathBuf,
    /// Snapshots of versions, environments, sentence vectors and the embedded model. Safe to delete.
    pub cache: PathBuf,
    /// Holds each skill's `SKILL_DATA_DIR`.
    pub data: PathBuf,
}

impl Paths {
    pub(super) fn of(config_file: &Path) -> Result<Self, ConfigError> {
        let folder = config_file.parent().unwrap_or(config_file);
        let root = folder.canonicalize().map_err(|cause| ConfigError::Unreadable { path: folder.to_owned(), cause })?;
        let user = user_dirs()?;
        Ok(Self {
            config: config_file.to_owned(),
            state: root.join(STATE_DIR),
            workspace: root.join("workspace"),
            eval: root.join("eval"),
            cache: user.cache_dir().join("skilldeck"),
            data: user.data_dir().join("skilldeck/projects"),
            root,
        })
    }

    /// The config of the project around the current folder, if there is one. Many tools have a
    /// `config.toml`, so one in a parent counts only if this user has run Skilldeck there.
    pub fn find_project() -> Option<PathBuf> {
        let here = std::env::current_dir().ok()?;
        let user = rustix::process::geteuid().as_raw();
        let used = |dir: &Path| dir.join(STATE_DIR).metadata().is_ok_and(|state| state.uid() == user);
        here.ancestors()
            .filter(|&dir| dir == here || used(dir))
            .map(|dir| dir.join(CONFIG_FILE))
            .find(|file| file.is_file())
            .map(|file| Self::shown(&file).to_owned())
    }

    /// The project that is used outside any other.
    pub fn user_home() -> Result<PathBuf, ConfigError> {
        Ok(user_dirs()?.data_dir().join("skilldeck/home"))
    }

    /// A path from the config or a SKILL.md: relative to the project, or to the user's home after `~/`.
    pub(crate) fn resolve(&self, path: &Path) -> PathBuf {
        let path = match (path.strip_prefix("~"), std::env::home_dir()) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => self.root.join(path),
        };
        path.components().collect()
    }

    /// The short form of `path` for someone in the current folder.
    pub fn shown(path: &Path) -> &Path {
        std::env::current_dir().ok().and_then(|here| path.strip_prefix(here).ok()).unwrap_or(path)
    }
}

fn user_dirs() -> Result<impl BaseStrategy, ConfigError> {
    etcetera::choose_base_strategy().map_err(|_| ConfigError::Invalid("cannot find your home folder; set HOME".into()))
}
