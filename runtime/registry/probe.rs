//! Looks at each skill folder on disk: has it changed, and if so what does its SKILL.md say?

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rayon::prelude::*;

use super::Version;
use crate::config::Config;
use crate::protocol::Problem;
use crate::skill::discover::{self, Found};
use crate::skill::folder::{Listing, read_document};
use crate::skill::{Remark, Skill};

/// What became of a folder when it was last read.
pub struct Settled {
    pub found: Found,
    /// `None` makes the next refresh read the folder again.
    pub fingerprint: Option<String>,
    /// The project package that the fingerprint covers too.
    pub package: Option<String>,
    pub claimed_name: Option<String>,
    /// The folder's own files, or the last good version when those are broken.
    pub version: Option<Arc<Version>>,
    pub problems: Vec<Problem>,
}

pub enum Probe {
    Unchanged(Arc<Settled>),
    Read(Box<Reading>),
    Unreadable(Found, Remark),
}

impl Probe {
    pub fn found(&self) -> &Found {
        match self {
            Self::Unchanged(settled) => &settled.found,
            Self::Read(reading) => &reading.found,
            Self::Unreadable(found, _) => found,
        }
    }
}

pub struct Reading {
    pub found: Found,
    pub text: String,
    pub listing: Listing,
    pub fingerprint: Option<String>,
    pub skill: Skill,
    pub remarks: Vec<Remark>,
}

pub fn all(config: &Config, known: &HashMap<PathBuf, Arc<Settled>>) -> (Vec<Probe>, Vec<Problem>) {
    let scan = discover::scan(&config.skill_dirs);
    let project = &config.paths.root;
    let probe = |found: Found| match known.get(&found.document).filter(|settled| is_unchanged(settled, project)) {
        Some(settled) => Probe::Unchanged(settled.clone()),
        None => read(&found, project)
            .map_or_else(|fault| Probe::Unreadable(found, fault), |reading| Probe::Read(reading.into())),
    };
    (scan.found.into_par_iter().map(probe).collect(), scan.problems)
}

fn is_unchanged(settled: &Settled, project: &Path) -> bool {
    let now = || {
        let mut listing = Listing::of(&settled.found.document).ok()?;
        settled.package.iter().try_for_each(|package| listing.add_package(package, project)).ok()?;
        listing.fingerprint()
    };
    settled.fingerprint.is_some() && now() == settled.fingerprint
}

fn read(found: &Found, project: &Path) -> Result<Reading, Remark> {
    let whole_file = |message| Remark::error(1, message);
    // Read before listing: an edit in between then shows as a file too fresh to fingerprint.
    let text = read_document(&found.document).map_err(whole_file)?;
    let mut listing = Listing::of(&found.document).map_err(whole_file)?;
    let (skill, mut remarks) = Skill::parse(&text, &found.folder_name, listing.other_paths())?;
    skill.package().into_iter().try_for_each(|package| listing.add_package(package, project)).map_err(whole_file)?;
    let outside = |link| Remark::warning(1, format!("`{link}` is left out: it links outside the skill's own files"));
    remarks.extend(listing.left_out.iter().map(outside));
    Ok(Reading { found: found.clone(), fingerprint: listing.fingerprint(), text, listing, skill, remarks })
}
