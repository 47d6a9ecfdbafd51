//! The work of a long-lived process, and backups.

use std::path::Path;

use tokio_util::sync::CancellationToken;

use super::{Error, Runtime};
use crate::jobs::Jobs;

impl Runtime {
    /// Runs queued calls and schedules, and deletes records past their retention. After `stop` it returns once the calls
    /// that it started have ended, which `abort` hastens.
    pub async fn run_jobs(&self, stop: &CancellationToken, abort: &CancellationToken, report: impl Fn(Error) + Sync) {
        let (parts, report) = (&self.0, |error: crate::store::StoreError| report(error.into()));
        Jobs {
            config: &parts.config,
            store: &parts.store,
            registry: &parts.registry,
            gateway: &parts.gateway,
            report: &report,
        }
        .run(stop, abort)
        .await;
    }

    /// Copies the database as it is at one moment, while any number of processes go on using it. `file` appears whole,
    /// is its owner's alone, and must not exist.
    pub async fn back_up(&self, file: &Path) -> Result<(), Error> {
        if file.symlink_metadata().is_ok() {
            return Err(Error::Invalid(format!("{} exists already; name a new file", file.display())));
        }
        let whole = std::path::absolute(file).map_err(|cause| Error::file(file, cause))?;
        let copy = tempfile::NamedTempFile::new_in(whole.parent().unwrap_or(&whole))
            .map_err(|cause| Error::file(file, cause.kind()))?;
        self.0.store.copy_into(copy.path()).await?;
        let kept = copy.as_file().sync_all().and_then(|()| Ok(copy.persist_noclobber(&whole)?));
        kept.map(drop).map_err(|cause| Error::file(file, cause))
    }
}
