//! Gets a model from Hugging Face into the cache as one quantised file. Whenever this is stopped, what
//! was downloaded is kept for the next try, and the file has its name only once it is whole.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use tokio_util::sync::CancellationToken;

use super::Fault;
use super::quantise::{Description, quantise};
use crate::config::HubConfig;
use crate::model::hub::{self, FILES, Repository};
use crate::protocol::text::size;
use crate::protocol::{Download, OnProgress, Progress, Unit};

/// The most that quantising leaves of 16-bit weights: the largest models shrink to a third.
fn quantised_bytes(weights: u64) -> u64 {
    if weights > 1 << 30 { weights * 5 / 16 } else { weights * 2 / 3 }
}

pub struct Install {
    id: String,
    hub: HubConfig,
    pub file: PathBuf,
    /// Holds the download until it is quantised.
    staging: PathBuf,
}

impl Install {
    pub fn new(id: &str, hub: HubConfig, cache: &Path) -> Self {
        let stem = cache.join("models").join(hub::pinned(id).replace('/', "--"));
        Self {
            id: id.to_owned(),
            hub,
            file: stem.with_added_extension("gguf"),
            staging: stem.with_added_extension("download"),
        }
    }

    pub fn pending(&self) -> Option<Download> {
        let bytes = hub::pinned_bytes(&self.id);
        (!self.file.is_file()).then(|| Download {
            model: self.id.clone(),
            from: self.hub.endpoint.clone(),
            bytes,
            kept_bytes: bytes.map(quantised_bytes),
            folder: self.file.parent().unwrap_or(&self.file).to_owned(),
        })
    }

    pub async fn run(&self, progress: &OnProgress) -> Result<(), Fault> {
        if self.file.is_file() && !self.staging.exists() {
            return Ok(());
        }
        let folder = self.file.parent().unwrap_or(&self.file);
        let waiting = || {
            progress(Progress {
                task: "Waiting for another process that is fetching a model",
                done: 0,
                total: 1,
                unit: Unit::Items,
            })
        };
        let alone = hub::lock(folder, waiting).await?;
        if self.file.is_file() {
            // A process that was killed just after its rename has left this.
            let _ = std::fs::remove_dir_all(&self.staging);
            return Ok(());
        }
        let source = self.download(progress).await?;

        let cancel = CancellationToken::new();
        let _on_drop = cancel.clone().drop_guard();
        let (file, staging, progress) = (self.file.clone(), self.staging.clone(), progress.clone());
        let work = move || {
            let (_alone, done, partial) = (alone, AtomicU64::new(0), staging.join("quantised.partial"));
            let on_tensor = |total: usize| {
                let done = done.fetch_add(1, Ordering::Relaxed) + 1;
                !cancel.is_cancelled() && {
                    progress(Progress { task: "Quantising the model", done, total: total as u64, unit: Unit::Items });
                    true
                }
            };
            std::fs::create_dir_all(&staging)?;
            quantise(&source, &File::create(&partial)?, &on_tensor)?;
            std::fs::rename(partial, file)?;
            Ok(std::fs::remove_dir_all(staging)?)
        };
        tokio::task::spawn_blocking(work).await?
    }

    /// The folder with the model's files: Hugging Face's own cache if they are already there.
    async fn download(&self, progress: &OnProgress) -> Result<PathBuf, Fault> {
        let shared = Repository::in_shared_cache(&self.id, &self.hub, progress);
        if let Some(folder) = shared.already_fetched() {
            self.check_disk(quantised_bytes(folder.join(FILES[2]).metadata()?.len()))?;
            return Ok(folder);
        }
        let own = shared.moved_to(self.staging.clone());
        let folder = own.fetch(&FILES[..2]).await?;
        Description::read(&folder)?;
        let (weights, fetched) = own.weights_bytes().await?;
        self.check_disk(weights.saturating_sub(fetched) + quantised_bytes(weights))?;
        own.fetch(&FILES).await
    }

    fn check_disk(&self, needed: u64) -> Result<(), Fault> {
        let folder = self.file.parent().unwrap_or(&self.file);
        let disk = rustix::fs::statvfs(folder)?;
        match disk.f_bavail.saturating_mul(disk.f_frsize) {
            free if free >= needed => Ok(()),
            free => Err(format!(
                "it needs {} free in {} while it is prepared, and there is {}; make room, or move the cache with XDG_CACHE_HOME",
                size(needed),
                folder.display(),
                size(free)
            )
            .into()),
        }
    }
}
