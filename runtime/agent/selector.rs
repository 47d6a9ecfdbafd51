//! One catalogue as a model sees it: each skill's tool, and a router over them. A chat and an eval
//! choose through the same selector.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, OnceLock};

use tokio::sync::OnceCell;

use crate::gateway::bundled;
use crate::model::Tool;
use crate::protocol::Route;
use crate::protocol::text::shorten;
use crate::registry::{Catalog, Version};
use crate::router::{Embedders, Lessons, Ranking, Router};
use crate::skill::{MAX_DESCRIPTION_CHARS, Skill};

pub const SEARCH_TOOL: &str = "search_skills";
const MAX_TOOL_NAME_CHARS: usize = 64;

pub struct Selector {
    /// The skills to choose among, by name, and then the built-in ones.
    entries: Vec<Entry>,
    choices: usize,
    by_tool_name: HashMap<String, usize>,
    pub router: Router,
    /// Stock requests that no skill here answers, found when a staged model first needs them.
    pub(super) talk: OnceCell<Vec<&'static str>>,
}

struct Entry {
    version: Arc<Version>,
    tool_name: String,
    tool: OnceLock<Tool>,
}

impl Selector {
    /// Every skill of `catalog` may be offered.
    pub fn new(catalog: &Catalog, lessons: &Lessons, embedders: Arc<Embedders>) -> Self {
        let (built_in, choices): (Vec<_>, Vec<_>) =
            catalog.versions().iter().partition(|version| bundled::is_built_in(&version.skill));
        let mut taken: HashSet<String> = catalog.names().chain([SEARCH_TOOL]).map(str::to_owned).collect();
        let entry = |version: &&Arc<Version>| Entry {
            tool_name: tool_name(&version.skill.name, &mut taken),
            version: Arc::clone(version),
            tool: OnceLock::new(),
        };
        let entries: Vec<Entry> = choices.iter().chain(&built_in).map(entry).collect();
        let by_tool_name = entries.iter().enumerate().map(|(at, entry)| (entry.tool_name.clone(), at)).collect();
        let skills: Vec<&Skill> = choices.iter().map(|version| &version.skill).collect();
        Self {
            router: Router::new(&skills, lessons, embedders),
            entries,
            choices: choices.len(),
            by_tool_name,
            talk: OnceCell::new(),
        }
    }

    /// The skills to choose among are numbered from 0 up to this.
    pub fn choices(&self) -> usize {
        self.choices
    }

    pub fn version(&self, at: usize) -> &Arc<Version> {
        &self.entries[at].version
    }

    pub fn name(&self, at: usize) -> &str {
        &self.version(at).skill.name
    }

    pub fn skill(&self, name: &str) -> Option<&Skill> {
        self.entries.iter().map(|entry| &entry.version.skill).find(|skill| skill.name == name)
    }

    pub fn tool(&self, at: usize) -> &Tool {
        let Entry { version, tool_name, tool } = &self.entries[at];
        let description = || shorten(version.skill.description.trim(), MAX_DESCRIPTION_CHARS);
        tool.get_or_init(|| Tool::new(tool_name.clone(), &description(), &version.skill.parameters.for_model()))
    }

    /// Some models put the namespace that their template showed them before the name.
    pub fn find(&self, tool_name: &str) -> Option<usize> {
        self.by_tool_name.get(tool_name.trim().trim_start_matches("functions.")).copied()
    }

    pub fn tool_names(&self) -> impl Iterator<Item = &str> {
        self.entries.iter().map(|entry| &*entry.tool_name)
    }

    /// The built-in skills that a model needs beside skill `at`.
    pub fn companions(&self, at: usize) -> impl Iterator<Item = usize> {
        let goes_with = move |&other: &usize| bundled::goes_with(&self.version(other).skill, &self.version(at).skill);
        (self.choices..self.entries.len()).filter(goes_with)
    }

    pub fn describe(&self, ranking: &Ranking) -> Route {
        ranking.to_route(|at| self.name(at))
    }
}

/// Providers want a letter or `_` first.
fn tool_name(skill: &str, taken: &mut HashSet<String>) -> String {
    if skill.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_') && skill != SEARCH_TOOL {
        return skill.to_owned();
    }
    let stem = &skill[..skill.len().min(MAX_TOOL_NAME_CHARS - 6)];
    let candidates = [format!("_{stem}")].into_iter().chain((2..).map(|number: usize| format!("_{stem}_{number}")));
    candidates.into_iter().find(|name| taken.insert(name.clone())).unwrap_or_default()
}
