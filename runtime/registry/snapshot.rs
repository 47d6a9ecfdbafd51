//! A version's files laid out in the cache, where its calls run from.

use std::path::PathBuf;
use std::sync::atomic::Ordering;

use super::{Registry, Version, blocking};
use crate::protocol::{CallError, ErrorCode};
use crate::skill::folder::lay_out;

/// The Python worker imports the snapshot as a package of this name.
const PACKAGE: &str = "_skill";

impl Registry {
    /// Each process compares a snapshot with the store before its first use, so one that was
    /// damaged, changed or deleted is mended.
    pub async fn snapshot(&self, version: &Version) -> Result<PathBuf, CallError> {
        let dir = self.config.paths.cache.join("snapshots").join(&version.digest[..32]).join(PACKAGE);
        if version.snapshot_verified.load(Ordering::Acquire) && dir.exists() {
            return Ok(dir);
        }
        let internal = |message| CallError::new(ErrorCode::Internal, message);
        let bundle = self
            .store
            .bundle(&version.skill.name, version.number)
            .await
            .map_err(|error| internal(error.to_string()))?;
        let (dir, written) = blocking(move || (dir.clone(), lay_out(&bundle, &dir))).await;
        written.map_err(|error| internal(format!("cannot write the snapshot {}: {error}", dir.display())))?;
        version.snapshot_verified.store(true, Ordering::Release);
        Ok(dir)
    }
}
