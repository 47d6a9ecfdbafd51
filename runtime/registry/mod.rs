//! Keeps the store's versions in step with the skill folders, and says which version serves.
//! It never runs a skill.

mod catalog;
mod import;
mod links;
mod pins;
mod probe;
mod publish;
mod snapshot;
mod watch;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::RwLock;

pub use catalog::{Catalog, Change, Version};
use import::Importer;
pub(crate) use links::MAX_NESTING;
use probe::{Probe, Settled};
pub(crate) use watch::FolderWatch;

use crate::config::{Config, Paths};
use crate::protocol::{Bundle, Import, Problem};
use crate::skill::discover::Found;
use crate::skill::{Remark, Skill};
use crate::store::{Store, StoreError};

pub(crate) struct Registry {
    config: Arc<Config>,
    store: Store,
    natives: Vec<Arc<Version>>,
    /// By SKILL.md path. The lock also keeps two refreshes from racing.
    settled: tokio::sync::Mutex<HashMap<PathBuf, Arc<Settled>>>,
    catalog: RwLock<Arc<Catalog>>,
}

impl Registry {
    /// `natives` are skills of the program itself, each with the SKILL.md that describes it.
    pub async fn open(config: Arc<Config>, store: Store, natives: Vec<(Skill, String)>) -> Result<Self, StoreError> {
        let natives = register_natives(&store, natives).await?;
        let registry = Self { config, store, natives, settled: Default::default(), catalog: Default::default() };
        registry.refresh().await?;
        Ok(registry)
    }

    pub fn catalog(&self) -> Arc<Catalog> {
        self.catalog.read().clone()
    }

    /// Looks at every folder again. One that has not changed costs a listing and no reading.
    pub async fn refresh(&self) -> Result<Vec<Change>, StoreError> {
        let mut settled = self.settled.lock().await;
        let (config, known) = (self.config.clone(), settled.clone());
        let (probes, mut problems) = blocking(move || probe::all(&config, &known)).await;

        let untouched = !probes.is_empty()
            && probes.len() == settled.len()
            && probes.iter().all(|probe| matches!(probe, Probe::Unchanged(_)));
        let records = if untouched { HashMap::new() } else { self.store.folders().await? };
        let importer = Importer { config: &self.config, store: &self.store, records };
        let probes = self.drop_clashes(probes, &importer, &mut problems);
        let folders = importer.settle(probes).await?;

        let mut serving: HashMap<&str, (Option<&Path>, &Arc<Version>)> =
            self.natives.iter().map(|version| (&*version.skill.name, (None, version))).collect();
        for folder in &folders {
            problems.extend(folder.problems.iter().cloned());
            let Some(version) = &folder.version else { continue };
            let home = Some(folder.found.home());
            let entry = serving.entry(&version.skill.name).or_insert((home, version));
            // Version folders come oldest first, so the newest that loads is the one left serving.
            if entry.0 == home {
                entry.1 = version;
            }
        }
        let catalog = Catalog::new(serving.into_values().map(|(_, version)| version.clone()).collect(), problems);
        let catalog = self.with_pins(catalog).await?.linked();
        *settled = folders.into_iter().map(|folder| (folder.found.document.clone(), folder)).collect();

        let mut current = self.catalog.write();
        let changes = catalog.changes_since(&current);
        // An unchanged catalogue keeps its identity, and with it whatever was derived from it.
        if !catalog.is_same_as(&current) {
            *current = Arc::new(catalog);
        }
        Ok(changes)
    }

    /// The first folder to claim a name has it. A later one is not imported at all, so that a pin
    /// cannot reach a stranger's code.
    fn drop_clashes(&self, mut probes: Vec<Probe>, importer: &Importer<'_>, problems: &mut Vec<Problem>) -> Vec<Probe> {
        let built_in: HashSet<&str> = self.natives.iter().map(|version| &*version.skill.name).collect();
        let mut owners: HashMap<String, Found> = HashMap::new();
        probes.retain(|probe| {
            let (found, Some(name)) = (probe.found(), importer.claimed_name(probe)) else { return true };
            let owner = match owners.entry(name.to_owned()).or_insert_with(|| found.clone()) {
                _ if built_in.contains(name) => "a skill built into the program".to_owned(),
                owner if owner.home() == found.home() => return true,
                owner => Paths::shown(&owner.document).display().to_string(),
            };
            let message = format!("not loaded: the name `{name}` is taken by {owner}; rename one of them");
            problems.push(Remark::error(1, message).at(name, &found.document));
            false
        });
        probes
    }
}

fn stored_skill(name: &str, bundle: &Bundle) -> Option<Skill> {
    Skill::parse(bundle.document(), name, bundle.other_paths()).ok().map(|(skill, _)| skill)
}

/// Relative where possible, so that a project can be moved.
fn folder_key(config: &Config, dir: &Path) -> String {
    dir.strip_prefix(&config.paths.root).unwrap_or(dir).to_string_lossy().into_owned()
}

async fn register_natives(store: &Store, natives: Vec<(Skill, String)>) -> Result<Vec<Arc<Version>>, StoreError> {
    let describe = |(skill, document): &(Skill, String)| {
        let bundle = Bundle::of_texts([(Bundle::DOCUMENT, &**document)]);
        Import {
            folder: None,
            fingerprint: None,
            skill: skill.name.clone(),
            label: skill.label.clone(),
            digest: bundle.digest(None),
            bundle,
        }
    };
    let imports: Vec<Import> = natives.iter().map(describe).collect();
    let digests: Vec<String> = imports.iter().map(|import| import.digest.clone()).collect();
    let numbers = store.import(imports).await?;
    let versions = natives.into_iter().zip(numbers).zip(digests);
    Ok(versions.map(|(((skill, _), number), digest)| Version::new(skill, number, digest, None, None)).collect())
}

/// Runs file work off the async threads, and passes on its panic.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await {
        Ok(value) => value,
        Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
        // The runtime is shutting down and is about to drop this task too.
        Err(_) => std::future::pending().await,
    }
}
