//! Finding and describing skills. A key that only executes sees those that it may call, and nothing of how they work.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Actor, Page, conflict, page_size};
use crate::app::Error;
use crate::gateway::bundled;
use crate::protocol::{
    Canary, KeyScope, Object, Problem, SideEffect, SkillKind, SkillStatus, VersionInfo, VersionRef, VersionStatus,
};
use crate::registry::Version;
use crate::skill::{Example, Skill, edit};

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SkillQuery {
    /// Words that must all be in the name, title, description, tags, category, owner or label.
    #[serde(alias = "q", alias = "search")]
    pub query: Option<String>,
    pub tag: Option<String>,
    pub category: Option<String>,
    pub kind: Option<SkillKind>,
    /// `draft` and `tested` also find a serving skill that has such a draft. Archived skills are listed only when asked for.
    pub status: Option<SkillStatus>,
    pub side_effect: Option<SideEffect>,
    pub cursor: Option<String>,
    /// 50 by default.
    #[schemars(range(min = 1, max = 1000))]
    pub limit: Option<u32>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct SkillSummary {
    pub name: String,
    pub description: String,
    pub kind: SkillKind,
    pub status: SkillStatus,
    /// Its SKILL.md.
    pub path: Option<String>,
    pub title: Option<String>,
    pub side_effect: SideEffect,
    pub pinned: bool,
    pub manual: bool,
    pub background: bool,
    pub ready: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub not_ready_reason: Option<String>,
    pub version: u32,
    pub label: Option<String>,
    /// The number of its open draft.
    pub draft: Option<u32>,
    pub tags: Vec<String>,
    pub category: Option<String>,
    pub owner: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct SkillDetail {
    #[serde(flatten)]
    pub summary: SkillSummary,
    /// Of this version's files. It is the ETag.
    pub digest: String,
    pub parameters: Value,
    pub output: Option<Value>,
    pub examples: Vec<Example>,
    pub timeout: f64,
    pub retries: u32,
    #[serde(flatten)]
    pub internals: Option<Internals>,
}

/// What only a key that may edit is shown.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Internals {
    /// The version that calls reach.
    pub serving: Option<u32>,
    pub canary: Option<Canary>,
    pub secrets: Vec<String>,
    pub dependencies: Vec<String>,
    pub uses: Vec<String>,
    pub used_by: Vec<String>,
    pub files: Vec<String>,
    /// The whole SKILL.md.
    pub document: String,
    /// Its keys, as they are written.
    pub header: Object,
    pub body: String,
    pub other_keys: Object,
    pub problems: Vec<Problem>,
    pub versions: Vec<VersionInfo>,
}

/// All that the store knows of one name.
pub(super) struct History {
    pub name: String,
    pub serving: Option<Arc<Version>>,
    pub draft: Option<u32>,
    /// Newest first.
    pub versions: Vec<VersionInfo>,
}

impl History {
    pub fn serving_number(&self) -> Option<u32> {
        self.serving.as_ref().map(|serving| serving.number)
    }

    pub fn numbered(&self, number: u32) -> Result<&VersionInfo, Error> {
        self.find(&VersionRef::Number(number))
    }

    pub fn find(&self, wanted: &VersionRef) -> Result<&VersionInfo, Error> {
        let number = match wanted {
            VersionRef::Draft => self.draft,
            VersionRef::Label(label) if label == "serving" => self.serving_number(),
            VersionRef::Label(label) => {
                self.versions.iter().find(|info| info.label.as_ref() == Some(label)).map(|info| info.number)
            }
            VersionRef::Number(number) | VersionRef::Offered(number) => Some(*number),
        };
        let found = self.versions.iter().find(|info| Some(info.number) == number);
        found.ok_or_else(|| Error::NotFound(format!("`{}` has no version `{wanted}`", self.name)))
    }

    /// What an edit builds on: the open draft, or else the serving version.
    pub fn head(&self) -> Option<&VersionInfo> {
        self.numbered(self.draft.or(self.serving_number())?).ok()
    }

    pub fn latest(&self) -> Result<&VersionInfo, Error> {
        self.head()
            .ok_or_else(|| Error::NotFound(format!("`{}` has been deleted; a rollback brings it back", self.name)))
    }

    fn status_of(&self, info: &VersionInfo) -> SkillStatus {
        match (&self.serving, info.status) {
            (Some(serving), _) if serving.number == info.number => serving.status(),
            (_, VersionStatus::Tested) => SkillStatus::Tested,
            (_, status) if status.is_draft() || self.draft == Some(info.number) => SkillStatus::Draft,
            (serving, _) => serving.as_ref().map_or(SkillStatus::Archived, |serving| serving.status()),
        }
    }
}

/// A line of the list.
struct Entry {
    version: Arc<Version>,
    status: SkillStatus,
    draft: Option<(u32, SkillStatus)>,
}

impl Actor {
    /// By name.
    pub async fn search(&self, query: &SkillQuery) -> Result<Page<SkillSummary>, Error> {
        let limit = page_size(query.limit)?;
        let mut found = self.entries(query.status == Some(SkillStatus::Archived)).await?;
        let words = query.query.as_deref().unwrap_or_default().to_lowercase();
        found.retain(|entry| entry.matches(query, &words));
        let rest = found.iter().filter(|entry| Some(&entry.version.skill.name) > query.cursor.as_ref());
        let items = rest.take(limit as usize + 1).map(|entry| self.summary(entry)).collect();
        Ok(Page { total: Some(found.len()), ..Page::of(items, limit, |skill: &SkillSummary| skill.name.clone()) })
    }

    /// All of them but the archived ones, by name.
    pub async fn skills(&self) -> Result<Vec<SkillSummary>, Error> {
        Ok(self.entries(false).await?.iter().map(|entry| self.summary(entry)).collect())
    }

    /// With no version wanted, a key that may edit gets the open draft if there is one.
    pub async fn skill(&self, name: &str, wanted: Option<&VersionRef>) -> Result<SkillDetail, Error> {
        if !self.is(KeyScope::Edit) && wanted.is_none() {
            let version = self.runtime.skill(name).ok().filter(|version| self.sees(version));
            let version =
                version.ok_or_else(|| Error::NotFound(format!("no skill named `{name}` is open to this key")))?;
            return Ok(self.detail(&Entry { status: version.status(), version, draft: None }, None));
        }
        let history = self.history(name).await?;
        let info = wanted.map_or_else(|| history.latest(), |wanted| history.find(wanted))?;
        let (version, bundle) =
            (self.load(&history, info).await?, self.store().bundle(&history.name, info.number).await?);
        let (skill, catalog) = (&version.skill, self.runtime.catalog());
        let internals = Internals {
            serving: history.serving_number(),
            canary: self.runtime.0.gateway.policy().await?.canaries.get(&skill.name).copied(),
            secrets: skill.secrets.clone(),
            dependencies: skill.surroundings.dependencies.clone(),
            uses: skill.uses().to_vec(),
            used_by: catalog.users_of(&skill.name).into_iter().map(str::to_owned).collect(),
            files: skill.files.clone(),
            document: bundle.document().to_owned(),
            header: edit::header(bundle.document()),
            body: skill.body.clone(),
            other_keys: skill.other_keys.clone(),
            problems: catalog.problems().iter().filter(|problem| problem.skill == skill.name).cloned().collect(),
            versions: history.versions.clone(),
        };
        let entry = Entry {
            status: history.status_of(info),
            draft: history.draft.map(|number| (number, SkillStatus::Draft)),
            version,
        };
        Ok(self.detail(&entry, Some(internals)))
    }

    /// Newest first.
    pub async fn versions(&self, name: &str) -> Result<Vec<VersionInfo>, Error> {
        Ok(self.history(name).await?.versions)
    }

    /// One file, and the digest of the version that it is in.
    pub async fn file(&self, name: &str, wanted: Option<&VersionRef>, path: &str) -> Result<(Vec<u8>, String), Error> {
        let history = self.history(name).await?;
        let info = wanted.map_or_else(|| history.latest(), |wanted| history.find(wanted))?;
        let content = self.store().bundle(&history.name, info.number).await?.get(path).map(<[u8]>::to_vec);
        Ok((
            content.ok_or_else(|| Error::NotFound(format!("`{}` has no file `{path}`", history.name)))?,
            info.digest.clone(),
        ))
    }

    /// Why folders did not load, and what was read leniently.
    pub fn problems(&self) -> Result<Vec<Problem>, Error> {
        self.key.require(KeyScope::Edit)?;
        Ok(self.runtime.catalog().problems().to_vec())
    }

    pub(super) async fn history(&self, name: &str) -> Result<History, Error> {
        let history = self.history_if_any(name).await?;
        if history.versions.is_empty() {
            self.runtime.skill(name)?;
        }
        Ok(history)
    }

    pub(super) async fn history_if_any(&self, name: &str) -> Result<History, Error> {
        self.key.require(KeyScope::Edit)?;
        let serving = self.runtime.skill(name).ok();
        let name = serving.as_ref().map_or(name, |serving| &serving.skill.name).to_owned();
        Ok(History {
            draft: self.store().draft(&name).await?,
            versions: self.store().versions(&name).await?,
            name,
            serving,
        })
    }

    pub(super) async fn load(&self, history: &History, info: &VersionInfo) -> Result<Arc<Version>, Error> {
        let version = self.runtime.0.registry.version(&history.name, info).await?;
        version.ok_or_else(|| {
            conflict(format!("this Skilldeck cannot read version {} of `{}`", info.number, history.name))
        })
    }

    pub(super) fn sees(&self, version: &Version) -> bool {
        self.is(KeyScope::Edit)
            || (version.skill.enabled && self.runtime.0.gateway.permit_key(&self.key, &version.skill).is_ok())
    }

    async fn entries(&self, only_archived: bool) -> Result<Vec<Entry>, Error> {
        let catalog = self.runtime.catalog();
        let shown = catalog
            .versions()
            .iter()
            .filter(|version| !only_archived && !bundled::is_built_in(&version.skill) && self.sees(version));
        let mut entries: Vec<Entry> =
            shown.map(|version| Entry { version: version.clone(), status: version.status(), draft: None }).collect();
        if !self.is(KeyScope::Edit) {
            return Ok(entries);
        }
        let others = if only_archived { self.store().approved_skills().await? } else { self.store().drafts().await? };
        for (name, number) in others.into_iter().filter(|(name, _)| !only_archived || catalog.get(name).is_none()) {
            let history = self.history(&name).await?;
            let info = history.numbered(number)?;
            let draft = (!only_archived).then(|| (number, history.status_of(info)));
            match entries.binary_search_by(|entry| entry.version.skill.name.cmp(&name)) {
                Ok(at) => entries[at].draft = draft,
                Err(at) => entries.insert(
                    at,
                    Entry { version: self.load(&history, info).await?, status: history.status_of(info), draft },
                ),
            }
        }
        Ok(entries)
    }

    fn summary(&self, Entry { version, status, draft }: &Entry) -> SkillSummary {
        let (skill, readiness) = (&version.skill, self.runtime.readiness(version));
        SkillSummary {
            name: skill.name.clone(),
            description: skill.description.clone(),
            kind: skill.kind(),
            status: *status,
            path: version
                .path
                .as_ref()
                .filter(|_| self.is(KeyScope::Edit))
                .map(|path| path.to_string_lossy().into_owned()),
            title: skill.title.clone(),
            side_effect: skill.side_effect(),
            pinned: skill.pinned,
            manual: skill.manual,
            background: skill.background,
            ready: readiness.is_ok(),
            not_ready_reason: readiness.err(),
            version: version.number,
            label: version.label.clone(),
            draft: draft.map(|(number, _)| number),
            tags: skill.tags.clone(),
            category: skill.category.clone(),
            owner: skill.owner.clone(),
        }
    }

    fn detail(&self, entry: &Entry, internals: Option<Internals>) -> SkillDetail {
        let skill = &entry.version.skill;
        SkillDetail {
            summary: self.summary(entry),
            digest: entry.version.digest.clone(),
            parameters: skill.parameters.json().clone(),
            output: skill.output.as_ref().map(|output| output.json().clone()),
            examples: skill.examples.clone(),
            timeout: skill.limits.timeout.as_secs_f64(),
            retries: skill.limits.retries,
            internals,
        }
    }
}

impl Entry {
    /// `words` are those of the query, in lower case.
    fn matches(&self, query: &SkillQuery, words: &str) -> bool {
        let skill = &self.version.skill;
        let is_like = |a: &String, b: &String| a.to_lowercase() == b.to_lowercase();
        query.kind.is_none_or(|kind| kind == skill.kind())
            && query.side_effect.is_none_or(|effect| effect == skill.side_effect())
            && query
                .status
                .is_none_or(|status| status == self.status || self.draft.is_some_and(|(_, draft)| draft == status))
            && query.tag.as_ref().is_none_or(|tag| skill.tags.iter().any(|own| is_like(own, tag)))
            && query.category.as_ref().is_none_or(|category| skill.category.iter().any(|own| is_like(own, category)))
            && (words.is_empty() || mentions(skill, words))
    }
}

fn mentions(skill: &Skill, words: &str) -> bool {
    let optional = [&skill.title, &skill.category, &skill.owner, &skill.label].into_iter().flatten();
    let texts: Vec<&str> =
        [&skill.name, &skill.description].into_iter().chain(optional).chain(&skill.tags).map(String::as_str).collect();
    let text = texts.join("\n").to_lowercase();
    words.split_whitespace().all(|word| text.contains(word))
}
