//! Which skills an agent's model may be offered, by the project's files alone. Readiness, which depends
//! on the machine, is the caller's to add: a chat does, and an eval does not.

use crate::config::{AgentConfig, Config};
use crate::gateway::bundled;
use crate::protocol::SkillKind;
use crate::protocol::Stage;
use crate::protocol::text::did_you_mean;
use crate::registry::Catalog;
use crate::skill::Skill;

#[derive(Clone, Default)]
pub struct Scope {
    /// `None` for the default agent.
    pub name: Option<String>,
    pub agent: AgentConfig,
    /// Of every agent. None of them is offered as a tool.
    personas: Vec<String>,
}

impl Scope {
    pub fn of(name: Option<&str>, config: &Config) -> Result<Self, String> {
        let unknown = |name| {
            format!(
                "there is no [agents.{name}] in the config{}",
                did_you_mean(name, config.agents.keys().map(String::as_str))
            )
        };
        Ok(Self {
            agent: name
                .map(|name| config.agents.get(name).cloned().ok_or_else(|| unknown(name)))
                .transpose()?
                .unwrap_or_default(),
            name: name.map(str::to_owned),
            personas: config.agents.values().filter_map(|agent| agent.persona.clone()).collect(),
        })
    }

    /// Why `skill` is never offered, if it is not.
    pub fn exclusion(&self, skill: &Skill) -> Option<(Stage, String)> {
        let is_selected = self.agent.includes(&skill.name, &skill.tags);
        Some(match () {
            () if bundled::is_built_in(skill) => return None,
            () if self.personas.contains(&skill.name) => (Stage::NotInAgent, "it is an agent's persona".into()),
            () if !is_selected => (Stage::NotInAgent, format!("it is not among the skills of {}", self.table())),
            () if !skill.enabled => (Stage::Disabled, "it is disabled".into()),
            () if skill.deprecated => (Stage::Deprecated, "it is deprecated".into()),
            () if skill.manual => (Stage::ManualOnly, "it is `manual`, so only a person runs it".into()),
            () => return None,
        })
    }

    pub fn persona<'a>(&self, catalog: &'a Catalog) -> Result<Option<&'a str>, String> {
        let Some(name) = &self.agent.persona else { return Ok(None) };
        let fault = |reason| format!("the persona of {}: {reason}", self.table());
        let skill = &catalog.find(name).map_err(fault)?.skill;
        match skill.kind() {
            SkillKind::Instructions | SkillKind::Prompt => Ok(Some(&skill.body)),
            kind => Err(fault(format!("`{name}` is a {kind} skill, and must be an instruction or prompt skill"))),
        }
    }

    /// The entries of the agent's `skills` that match nothing, each with a hint.
    pub fn unmatched_selectors(&self, catalog: &Catalog) -> Vec<String> {
        let is_unmatched = |selector: &&String| {
            !catalog
                .versions()
                .iter()
                .any(|version| AgentConfig::selects(selector, &version.skill.name, &version.skill.tags))
        };
        let describe = |selector: &String| match selector.strip_prefix("tag:") {
            Some(tag) => format!("{} no skill has the tag `{tag}`", self.table()),
            None => format!("{} no skill named `{selector}`{}", self.table(), did_you_mean(selector, catalog.names())),
        };
        self.agent.skills.iter().flatten().filter(is_unmatched).map(describe).collect()
    }

    fn table(&self) -> String {
        format!("[agents.{}]", self.name.as_deref().unwrap_or_default())
    }
}
