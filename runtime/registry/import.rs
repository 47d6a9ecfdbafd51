//! Turns a changed folder into a version, or leaves its last good version serving.

use std::collections::HashMap;
use std::sync::Arc;

use rayon::prelude::*;

use super::probe::{Probe, Reading, Settled};
use super::{Version, blocking, stored_skill};
use crate::config::Config;
use crate::protocol::{Bundle, FolderRecord, Import, Problem};
use crate::skill::discover::Found;
use crate::skill::inspect::{self, Job};
use crate::skill::{Remark, Run, edit, folder};
use crate::store::{Store, StoreError};

/// How much file content is held in memory at once.
const BATCH_BYTES: u64 = 64 << 20;

pub struct Importer<'a> {
    pub config: &'a Config,
    pub store: &'a Store,
    pub records: HashMap<String, FolderRecord>,
}

/// A folder whose files have been read, at its place in the order of precedence.
struct Candidate {
    place: usize,
    reading: Box<Reading>,
    files: Result<(Bundle, String), Problem>,
}

impl Importer<'_> {
    fn key(&self, found: &Found) -> String {
        super::folder_key(self.config, found.dir())
    }

    fn record(&self, found: &Found) -> Option<&FolderRecord> {
        self.records.get(&self.key(found))
    }

    /// A broken folder keeps the name of its last good version.
    pub fn claimed_name<'a>(&'a self, probe: &'a Probe) -> Option<&'a str> {
        match probe {
            Probe::Unchanged(settled) => settled.claimed_name.as_deref(),
            Probe::Read(reading) => Some(&reading.skill.name),
            Probe::Unreadable(found, _) => self.record(found).map(|record| &*record.skill),
        }
    }

    /// The result is in the order of `probes`.
    pub async fn settle(&self, probes: Vec<Probe>) -> Result<Vec<Arc<Settled>>, StoreError> {
        self.forget_deleted_folders(&probes).await?;
        let mut settled = Vec::new();
        let (mut batch, mut batch_bytes) = (Vec::new(), 0);
        for (place, probe) in probes.into_iter().enumerate() {
            match probe {
                Probe::Unchanged(folder) => settled.push((place, folder)),
                Probe::Unreadable(found, fault) => {
                    let problem = fault.at(&found.folder_name, &found.document);
                    settled.push((place, self.fall_back(found, problem).await?.into()));
                }
                Probe::Read(reading) => match self.record(&reading.found) {
                    Some(record) if record.fingerprint.is_some() && record.fingerprint == reading.fingerprint => {
                        settled.push((place, serve(*reading, record.number, record.digest.clone())));
                    }
                    _ => {
                        batch_bytes += reading.listing.bytes();
                        batch.push((place, reading));
                    }
                },
            }
            if batch_bytes > BATCH_BYTES {
                settled.extend(self.import(std::mem::take(&mut batch)).await?);
                batch_bytes = 0;
            }
        }
        if !batch.is_empty() {
            settled.extend(self.import(batch).await?);
        }
        settled.sort_by_key(|&(place, _)| place);
        Ok(settled.into_iter().map(|(_, folder)| folder).collect())
    }

    /// A folder that has merely lost its SKILL.md may be in the middle of a save, and is remembered.
    async fn forget_deleted_folders(&self, probes: &[Probe]) -> Result<(), StoreError> {
        let present: std::collections::HashSet<String> = probes.iter().map(|probe| self.key(probe.found())).collect();
        let is_gone = |key: &&String| !present.contains(*key) && !self.config.paths.root.join(key).exists();
        let gone: Vec<String> = self.records.keys().filter(is_gone).cloned().collect();
        if gone.is_empty() { Ok(()) } else { self.store.forget_folders(gone).await }
    }

    async fn import(&self, batch: Vec<(usize, Box<Reading>)>) -> Result<Vec<(usize, Arc<Settled>)>, StoreError> {
        let mut candidates: Vec<Candidate> = blocking(|| batch.into_par_iter().map(read_files).collect()).await;
        self.reject_broken_code(&mut candidates).await;

        let (mut settled, mut imports, mut accepted) = (Vec::new(), Vec::new(), Vec::new());
        for Candidate { place, reading, files } in candidates {
            match files {
                Ok((bundle, digest)) => {
                    imports.push(Import {
                        folder: Some(self.key(&reading.found)),
                        fingerprint: reading.fingerprint.clone(),
                        skill: reading.skill.name.clone(),
                        label: reading.found.label.clone().or_else(|| reading.skill.label.clone()),
                        digest: digest.clone(),
                        bundle,
                    });
                    accepted.push((place, reading, digest));
                }
                Err(problem) => {
                    let folder = Settled {
                        package: reading.skill.package().map(str::to_owned),
                        fingerprint: reading.fingerprint,
                        claimed_name: Some(reading.skill.name),
                        ..self.fall_back(reading.found, problem).await?
                    };
                    settled.push((place, folder.into()));
                }
            }
        }
        let numbers = self.store.import(imports).await?;
        settled.extend(
            accepted
                .into_iter()
                .zip(numbers)
                .map(|((place, reading, digest), number)| (place, serve(*reading, number, digest))),
        );
        Ok(settled)
    }

    /// Code with a syntax error, or without its function, is a broken edit like any other.
    async fn reject_broken_code(&self, candidates: &mut [Candidate]) {
        let mut to_inspect = Vec::new();
        for Candidate { reading, files, .. } in candidates {
            let Ok((_, digest)) = files else { continue };
            let record = self.record(&reading.found);
            match &reading.skill.run {
                _ if record.is_some_and(|record| record.digest == *digest) => {}
                Run::Function(function) => to_inspect.push((&**reading, function, files)),
                _ => {}
            }
        }
        let project = &self.config.paths.root;
        let jobs: Vec<Job> =
            to_inspect.iter().map(|(reading, function, _)| Job::new(function, reading.found.dir(), project)).collect();
        let reports = inspect::all(&jobs, &self.config.environment).await;
        for ((reading, function, files), report) in to_inspect.into_iter().zip(reports) {
            if let Some(fault) =
                report.and_then(|report| report.fault(&reading.skill.name, function, &reading.found.document))
            {
                *files = Err(fault);
            }
        }
    }

    async fn fall_back(&self, found: Found, mut problem: Problem) -> Result<Settled, StoreError> {
        let mut version = None;
        if let Some(FolderRecord { skill: name, number, digest, .. }) = self.record(&found)
            && let Some(mut skill) = stored_skill(name, &self.store.bundle(name, *number).await?)
        {
            let header = edit::header(&folder::read_document(&found.document).unwrap_or_default());
            skill.enabled &= header.get("enabled") != Some(&false.into());
            version =
                Some(Version::new(skill, *number, digest.clone(), found.label.clone(), Some(found.document.clone())));
            problem.skill.clone_from(name);
            problem.still_serving = Some(*number);
        }
        let claimed_name = version.as_ref().map(|version| version.skill.name.clone());
        Ok(Settled { found, fingerprint: None, package: None, claimed_name, version, problems: vec![problem] })
    }
}

fn read_files((place, reading): (usize, Box<Reading>)) -> Candidate {
    let Reading { found, text, listing, skill, .. } = &*reading;
    let bundle = skill.compile_schemas().and_then(|()| listing.read(text).map_err(|fault| Remark::error(1, fault)));
    let with_digest = |bundle: Bundle| {
        let digest = bundle.digest(found.label.as_deref());
        (bundle, digest)
    };
    let files = bundle.map(with_digest).map_err(|fault| fault.at(&skill.name, &found.document));
    Candidate { place, reading, files }
}

fn serve(reading: Reading, number: u32, digest: String) -> Arc<Settled> {
    let Reading { found, fingerprint, skill, remarks, .. } = reading;
    Arc::new(Settled {
        package: skill.package().map(str::to_owned),
        claimed_name: Some(skill.name.clone()),
        problems: remarks.into_iter().map(|remark| remark.at(&skill.name, &found.document)).collect(),
        version: Some(Version::new(skill, number, digest, found.label.clone(), Some(found.document.clone()))),
        found,
        fingerprint,
    })
}
