//! Wakes when something under the skill directories changes.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use notify::{EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use tokio::sync::Notify;

use super::Registry;
use crate::skill::folder::{is_left_out, package_roots};

/// A save is several events; the folder is read once they have stopped for this long.
const QUIET: Duration = Duration::from_millis(50);
/// A folder that is never quiet is read after this many waits all the same.
const MAX_WAITS: usize = 20;
/// How often to look while some directory cannot be watched.
const POLL: Duration = Duration::from_secs(1);

pub struct FolderWatch {
    watcher: Option<RecommendedWatcher>,
    watched: HashSet<PathBuf>,
    touched: Arc<Notify>,
}

impl FolderWatch {
    pub fn new() -> Self {
        let touched = Arc::new(Notify::new());
        let wake = touched.clone();
        let on_event = move |event: notify::Result<notify::Event>| {
            let is_noise = |path: &PathBuf| path.file_name().is_some_and(|name| is_left_out(&name.to_string_lossy()));
            if !event.is_ok_and(|event| !event.paths.is_empty() && event.paths.iter().all(is_noise)) {
                wake.notify_one();
            }
        };
        // Without the mask, the registry's own reads would wake it.
        let config = notify::Config::default().with_event_kinds(EventKindMask::CORE);
        Self { watcher: RecommendedWatcher::new(on_event, config).ok(), watched: HashSet::new(), touched }
    }

    /// Returns when a refresh is worth making.
    pub async fn changed(&mut self, registry: &Registry) {
        loop {
            let (all_watched, any_new) = self.watch_all(registry);
            // What happened before a watch began raised no event.
            if any_new {
                return;
            }
            if tokio::time::timeout(POLL, self.touched.notified()).await.is_ok() {
                break;
            }
            if !all_watched {
                return;
            }
        }
        for _ in 0..MAX_WAITS {
            if tokio::time::timeout(QUIET, self.touched.notified()).await.is_err() {
                break;
            }
        }
    }

    /// A directory may be made, or deleted and made again, while the program runs.
    fn watch_all(&mut self, registry: &Registry) -> (bool, bool) {
        let Some(watcher) = &mut self.watcher else { return (false, false) };
        let catalog = registry.catalog();
        let packages = catalog.versions().iter().filter_map(|version| version.skill.package()).flat_map(|package| {
            package_roots(&registry.config.paths.root)
                .into_iter()
                .flat_map(move |root| [root.join(package), root.join(format!("{package}.py"))])
        });
        let wanted = registry.config.skill_dirs.iter().map(|dir| dir.path.clone()).chain(packages);
        self.watched.retain(|path| path.exists());
        let (mut all_watched, mut any_new) = (true, false);
        for path in wanted.filter(|path| Path::exists(path)) {
            if !self.watched.contains(&path) {
                let watching = watcher.watch(&path, RecursiveMode::Recursive).is_ok();
                all_watched &= watching;
                any_new |= watching && self.watched.insert(path);
            }
        }
        (all_watched, any_new)
    }
}
