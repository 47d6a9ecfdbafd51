//! The skills at one moment. A catalogue never changes; an edit makes a new one.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::links::Linker;
use crate::protocol::text::did_you_mean;
use crate::protocol::{Problem, Severity, SkillStatus, VersionRef};
use crate::skill::Skill;
use crate::skill::workflow::Target;

#[derive(Debug)]
pub struct Version {
    pub skill: Skill,
    pub number: u32,
    pub digest: String,
    pub label: Option<String>,
    /// The SKILL.md that it came from; `None` for a native skill.
    pub path: Option<PathBuf>,
    /// Whether this process has compared the snapshot on disk with the store.
    pub(super) snapshot_verified: AtomicBool,
}

impl Version {
    pub(crate) fn new(
        skill: Skill,
        number: u32,
        digest: String,
        label: Option<String>,
        path: Option<PathBuf>,
    ) -> Arc<Self> {
        let label = label.or_else(|| skill.label.clone());
        Arc::new(Self { skill, number, digest, label, path, snapshot_verified: AtomicBool::new(false) })
    }

    pub(crate) fn lacks(&self, wanted: &VersionRef) -> String {
        format!(
            "`{0}` has no version {wanted} that is approved; `skilldeck show {0}` lists its versions",
            self.skill.name
        )
    }

    pub fn status(&self) -> SkillStatus {
        match (self.skill.enabled, self.skill.deprecated) {
            (false, _) => SkillStatus::Disabled,
            (true, true) => SkillStatus::Deprecated,
            (true, false) => SkillStatus::Active,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Change {
    Added { skill: String },
    Updated { skill: String, version: u32 },
    Removed { skill: String },
    Problem(Problem),
}

#[derive(Debug, Default)]
pub struct Catalog {
    /// Sorted by name.
    versions: Vec<Arc<Version>>,
    problems: Vec<Problem>,
    /// The versions that workflows pin.
    pub(super) pins: HashMap<Target, Arc<Version>>,
    /// Those that callers have pinned, kept so that each is read once.
    pub(super) remembered: parking_lot::Mutex<HashMap<Target, Arc<Version>>>,
}

impl Catalog {
    pub(crate) fn new(mut versions: Vec<Arc<Version>>, problems: Vec<Problem>) -> Self {
        versions.sort_by(|a, b| a.skill.name.cmp(&b.skill.name));
        Self { versions, problems, ..Self::default() }
    }

    /// With each workflow told what follows from its steps.
    pub(super) fn linked(self) -> Self {
        let mut linker = Linker::new(&self);
        let versions = self.versions.iter().map(|version| linker.link(version)).collect();
        let pins = self.pins.iter().map(|(target, version)| (target.clone(), linker.link(version))).collect();
        Self { versions, pins, ..self }
    }

    /// The version that a workflow's step calls.
    pub(crate) fn called_by(&self, target: &Target) -> Result<&Arc<Version>, String> {
        let serving = self.find(&target.skill)?;
        let Some(wanted) = &target.version else { return Ok(serving) };
        self.pins.get(target).ok_or_else(|| serving.lacks(wanted))
    }

    /// The workflows that may call the skill `name`, directly or not.
    pub fn users_of(&self, name: &str) -> Vec<&str> {
        let users = self.versions.iter().filter(|version| version.skill.uses().iter().any(|used| used == name));
        users.map(|version| &*version.skill.name).collect()
    }

    /// The serving version of each skill, by name.
    pub fn versions(&self) -> &[Arc<Version>] {
        &self.versions
    }

    /// Why folders did not load, and what was read leniently.
    pub fn problems(&self) -> &[Problem] {
        &self.problems
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        self.versions.binary_search_by(|version| (*version.skill.name).cmp(name)).ok()
    }

    pub fn get(&self, name: &str) -> Option<&Arc<Version>> {
        self.position(name).map(|at| &self.versions[at])
    }

    /// By name, or by a title that only one skill has. The error says why there is no such skill.
    pub fn find(&self, name: &str) -> Result<&Arc<Version>, String> {
        let by_title = || {
            let mut titled = self.versions.iter().filter(|version| version.skill.title.as_deref() == Some(name));
            titled.next().filter(|_| titled.next().is_none())
        };
        self.get(name).or_else(by_title).ok_or_else(|| {
            match self.problems.iter().find(|problem| problem.is_error() && problem.skill == name) {
                Some(problem) => format!("`{name}` did not load: {problem}"),
                None => format!("no skill named `{name}`{}", did_you_mean(name, self.names())),
            }
        })
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.versions.iter().map(|version| &*version.skill.name)
    }

    pub(crate) fn filtered(&self, keep: impl Fn(&Version) -> bool) -> Self {
        Self { versions: self.versions.iter().filter(|version| keep(version)).cloned().collect(), ..Self::default() }
    }

    pub(crate) fn is_same_as(&self, other: &Self) -> bool {
        let same = |(a, b): (&Arc<Version>, &Arc<Version>)| {
            a.skill.side_effect() == b.skill.side_effect()
                && a.skill.enabled == b.skill.enabled
                && a.digest == b.digest
                && a.path == b.path
                && a.skill.name == b.skill.name
        };
        self.versions.len() == other.versions.len()
            && self.versions.iter().zip(&other.versions).all(same)
            && self.problems == other.problems
            && self.pins.len() == other.pins.len()
    }

    pub(super) fn changes_since(&self, before: &Self) -> Vec<Change> {
        let present = self.versions.iter().filter_map(|version| {
            let skill = || version.skill.name.clone();
            match before.get(&version.skill.name) {
                None => Some(Change::Added { skill: skill() }),
                Some(old) => {
                    (old.number != version.number).then(|| Change::Updated { skill: skill(), version: version.number })
                }
            }
        });
        let removed = before.names().filter(|name| self.get(name).is_none());
        let told: HashSet<&Problem> = before.problems.iter().collect();
        let problems =
            self.problems.iter().filter(|problem| problem.severity > Severity::Note && !told.contains(problem));
        present
            .chain(removed.map(|name| Change::Removed { skill: name.to_owned() }))
            .chain(problems.cloned().map(Change::Problem))
            .collect()
    }
}
