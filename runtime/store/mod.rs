//! All SQL. Each operation is async, is one whole transaction, and speaks in `protocol` types, so
//! no connection or SQLite-only idea leaves this module.

mod access;
mod audit;
mod columns;
mod conversations;
mod drafts;
mod eval_runs;
mod executions;
mod jobs;
mod migrate;
mod records;
mod rollups;
mod schedules;
mod sqlite;
mod statistics;
mod upkeep;
mod vectors;
mod versions;

use std::fs::{DirBuilder, OpenOptions};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use conversations::Whose;
pub use executions::{LEASE, Start, Started};
pub use jobs::MAX_QUEUED_OF_SKILL;
use sqlite::Sqlite;
pub use upkeep::MINUTES_KEPT;
pub use vectors::{VectorCache, VectorKey};

#[derive(Clone, Debug, thiserror::Error)]
pub enum StoreError {
    #[error("the database {} failed: {cause}", path.display())]
    Failed { path: PathBuf, cause: String },
    #[error(
        "the database {} has format {found}, and this Skilldeck knows formats up to {known}; upgrade Skilldeck",
        path.display()
    )]
    TooNew { path: PathBuf, found: u32, known: u32 },
}

impl StoreError {
    fn failed(path: &Path, cause: impl ToString) -> Self {
        Self::Failed { path: path.to_owned(), cause: cause.to_string() }
    }
}

#[derive(Clone)]
pub struct Store {
    db: Arc<Sqlite>,
    /// Names this process in the records that it has yet to finish.
    process: Arc<str>,
    /// Held while calls are added to the rollups, so that no batch is read twice.
    rolling: Arc<tokio::sync::Mutex<()>>,
}

impl Store {
    /// Opens the database in `state_dir`, making or upgrading it as needed.
    pub async fn open(state_dir: &Path) -> Result<Self, StoreError> {
        let path = state_dir.join("skilldeck.db");
        create_privately(state_dir, &path).map_err(|cause| StoreError::failed(&path, cause))?;
        let process = format!("{}@{}", std::process::id(), jiff::Timestamp::now().as_microsecond());
        Ok(Self {
            db: Arc::new(Sqlite::open(path, migrate::PROJECT).await?),
            process: process.into(),
            rolling: Arc::default(),
        })
    }

    pub(crate) async fn project_id(&self) -> Result<String, StoreError> {
        self.db.read(|db| db.query_row("SELECT id FROM project", [], |row| row.get(0))).await
    }
}

fn create_privately(state_dir: &Path, database: &Path) -> std::io::Result<()> {
    // Closing any handle on a live SQLite file drops this process's locks on it.
    if database.exists() {
        return Ok(());
    }
    DirBuilder::new().recursive(true).mode(0o700).create(state_dir)?;
    std::fs::write(state_dir.join(".gitignore"), "*\n")?;
    match OpenOptions::new().write(true).create_new(true).mode(0o600).open(database) {
        Err(error) if error.kind() != std::io::ErrorKind::AlreadyExists => Err(error),
        _ => Ok(()),
    }
}
