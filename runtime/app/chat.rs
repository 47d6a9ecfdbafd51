//! One conversation: its agent, its model and its history.

use std::collections::HashSet;
use std::sync::Arc;

use super::{Error, Runtime};
use crate::agent::{Agent, Selector};
use crate::config::{AgentConfig, DEFAULT_MODEL};
use crate::gateway::bundled;
use crate::protocol::text::did_you_mean;
use crate::protocol::{CallContext, ConversationId, Event, Message, SkillKind, Turn};
use crate::registry::{Catalog, Version};

/// A request longer than any model's context is refused before it is stored.
pub const MAX_REQUEST_BYTES: usize = 4 << 20;

pub struct Chat {
    runtime: Runtime,
    id: ConversationId,
    agent_name: Option<String>,
    agent: AgentConfig,
    model_alias: String,
    history: Vec<Message>,
    /// The model that wrote the latest of `history`.
    last_model: String,
    /// Kept while the skills on offer stay the same.
    selector: Option<(Catalog, Selector)>,
}

impl Chat {
    pub(super) fn new(runtime: Runtime, agent_name: Option<&str>) -> Result<Self, Error> {
        let agents = &runtime.config().agents;
        let unknown = |name| {
            Error::Invalid(format!(
                "there is no [agents.{name}] in the config{}",
                did_you_mean(name, agents.keys().map(String::as_str))
            ))
        };
        let agent = agent_name
            .map(|name| agents.get(name).cloned().ok_or_else(|| unknown(name)))
            .transpose()?
            .unwrap_or_default();
        let chat = Self {
            id: ConversationId::now_v7(),
            agent_name: agent_name.map(str::to_owned),
            model_alias: agent.model.clone().unwrap_or_else(|| DEFAULT_MODEL.to_owned()),
            history: Vec::new(),
            last_model: String::new(),
            selector: None,
            agent,
            runtime,
        };
        chat.persona(&chat.runtime.catalog())?;
        Ok(chat)
    }

    pub fn id(&self) -> ConversationId {
        self.id
    }

    pub fn agent(&self) -> Option<&str> {
        self.agent_name.as_deref()
    }

    pub fn model_alias(&self) -> &str {
        &self.model_alias
    }

    /// The model's name and its endpoint.
    pub fn model(&self) -> Result<(String, String), Error> {
        let model = self.runtime.model(&self.model_alias)?;
        Ok((model.profile().name.clone(), model.profile().endpoint.clone()))
    }

    /// Goes on with one of `[models]`, or with `default`.
    pub fn use_model(&mut self, alias: &str) -> Result<(), Error> {
        self.runtime.model(alias)?;
        alias.clone_into(&mut self.model_alias);
        Ok(())
    }

    /// Starts a new conversation. The old one stays in the store.
    pub fn clear(&mut self) {
        self.id = ConversationId::now_v7();
        self.history.clear();
    }

    /// Goes on with a stored conversation, named by its id or the end of it, or with the latest other one.
    /// Returns its turns. A chat with no agent of its own takes the conversation's.
    pub async fn resume(&mut self, id: Option<&str>) -> Result<Vec<Turn>, Error> {
        let store = &self.runtime.0.store;
        let mut found = store.conversations(id, 2).await?;
        found.retain(|conversation| id.is_some() || conversation.id != self.id);
        let conversation = match (id, &found[..]) {
            (None, []) => return Err(Error::NotFound("there is no conversation to resume".into())),
            (Some(id), []) => return Err(Error::NotFound(format!("no conversation's id ends in `{id}`"))),
            (Some(id), [_, _, ..]) => {
                return Err(Error::Invalid(format!("several conversations' ids end in `{id}`; give more of it")));
            }
            (_, [conversation, ..]) => conversation.clone(),
        };
        let turns = store.turns(conversation.id).await?;
        if self.agent_name.is_none() && conversation.agent.is_some() {
            *self = Self::new(self.runtime.clone(), conversation.agent.as_deref())?;
        }
        self.clear();
        self.id = conversation.id;
        for turn in &turns {
            self.switch_history_to(&turn.model);
            self.history.extend(turn.messages.iter().cloned());
        }
        Ok(turns)
    }

    /// Runs one turn on the skills as of the last refresh, and stores it. A turn that the model
    /// fails is still `Ok`: see [`Turn::stop`].
    pub async fn ask(
        &mut self,
        request: &str,
        context: &CallContext,
        events: impl Fn(Event<'_>) + Sync,
    ) -> Result<Turn, Error> {
        if request.trim().is_empty() || request.len() > MAX_REQUEST_BYTES {
            return Err(Error::Invalid(format!(
                "a request must have some text, and at most {} MB of it",
                MAX_REQUEST_BYTES >> 20
            )));
        }
        let model = self.runtime.model(&self.model_alias)?;
        self.switch_history_to(&model.profile().name);
        let catalog = self.runtime.catalog();
        let offerable = catalog.filtered(|version| self.offers(version));
        let (offerable, selector) = match self.selector.take() {
            Some((before, selector)) if before.is_same_as(&offerable) => (before, selector),
            _ => {
                let selector = Selector::new(&offerable);
                (offerable, selector)
            }
        };

        let mut context = CallContext { conversation: Some(self.id), ..context.clone() };
        if self.agent.skills.is_some() {
            let reachable: HashSet<String> =
                offerable.names().filter(|name| context.rights.reach(name)).map(str::to_owned).collect();
            context.rights.skills = Some(Arc::new(reachable));
        }
        let parts = &self.runtime.0;
        let agent = Agent {
            model: &*model,
            selector: &selector,
            skills: &parts.gateway,
            prompts: &parts.prompts,
            limits: parts.config.limits,
            persona: self.persona(&catalog)?,
        };
        let turn = agent.turn(request, &self.history, &context, &events).await;
        self.selector = Some((offerable, selector));
        self.history.extend(turn.messages.iter().cloned());
        parts.store.add_turn(turn.clone(), self.agent_name.clone()).await?;
        Ok(turn)
    }

    /// Whether the model may be offered this skill: it is the agent's, in service, and ready.
    pub fn offers(&self, version: &Version) -> bool {
        let skill = &version.skill;
        let is_selected = |selector: &String| match selector.strip_prefix("tag:") {
            Some(tag) => skill.tags.iter().any(|own| own.to_lowercase() == tag.trim().to_lowercase()),
            None => *selector == skill.name,
        };
        let is_agents = self.agent.skills.as_ref().is_none_or(|selectors| selectors.iter().any(is_selected));
        let is_persona = self.runtime.config().agents.values().any(|agent| agent.persona.as_ref() == Some(&skill.name));
        bundled::is_built_in(skill)
            || (is_agents && !is_persona && skill.enabled && self.runtime.readiness(version).is_ok())
    }

    /// The entries of the agent's `skills` that match nothing, each with a hint.
    pub fn unmatched_selectors(&self) -> Vec<String> {
        let catalog = self.runtime.catalog();
        let has_tag = |tag: &str| {
            catalog
                .versions()
                .iter()
                .flat_map(|version| &version.skill.tags)
                .any(|own| own.to_lowercase() == tag.trim().to_lowercase())
        };
        let fault = |selector: &String| match selector.strip_prefix("tag:") {
            Some(tag) => (!has_tag(tag)).then(|| format!("no skill has the tag `{tag}`")),
            None => catalog
                .get(selector)
                .is_none()
                .then(|| format!("no skill named `{selector}`{}", did_you_mean(selector, catalog.names()))),
        };
        let agent = self.agent().unwrap_or_default();
        self.agent.skills.iter().flatten().filter_map(fault).map(|fault| format!("[agents.{agent}] {fault}")).collect()
    }

    fn persona<'a>(&self, catalog: &'a Catalog) -> Result<Option<&'a str>, Error> {
        let Some(name) = &self.agent.persona else { return Ok(None) };
        let fault =
            |reason| Error::Invalid(format!("the persona of [agents.{}]: {reason}", self.agent().unwrap_or_default()));
        let skill = &catalog.find(name).map_err(fault)?.skill;
        match skill.kind() {
            SkillKind::Instructions | SkillKind::Prompt => Ok(Some(&skill.body)),
            kind => Err(fault(format!("`{name}` is a {kind} skill, and must be an instruction or prompt skill"))),
        }
    }

    /// One provider's private fields get a request refused by another.
    fn switch_history_to(&mut self, model: &str) {
        if self.last_model == model {
            return;
        }
        model.clone_into(&mut self.last_model);
        for message in &mut self.history {
            if let Message::Assistant { calls, echo, .. } = message {
                echo.clear();
                calls.iter_mut().for_each(|call| call.echo.clear());
            }
        }
    }
}
