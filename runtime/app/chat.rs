//! One conversation: its agent, its model and its history.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use super::choices::Choices;
use super::{Error, ModelInfo, Runtime};
use crate::agent::{Agent, Scope};
use crate::config::DEFAULT_MODEL;
use crate::protocol::{CallContext, ConversationId, Event, Excluded, Key, KeyScope, Message, Route, Stage, Turn};
use crate::registry::{Catalog, Version};
use crate::store::Whose;

/// A request longer than any model's context is refused before it is stored.
pub const MAX_REQUEST_BYTES: usize = 4 << 20;
const MAX_EXCLUSIONS_TRACED: usize = 100;

pub struct Chat {
    pub(super) runtime: Runtime,
    pub(super) scope: Scope,
    pub(super) last_turn: Option<Turn>,
    id: ConversationId,
    model_alias: String,
    history: Vec<Message>,
    /// `None` at this machine's own console.
    key: Option<Arc<Key>>,
    has_told_fallback: bool,
}

impl Chat {
    pub(super) fn new(runtime: Runtime, agent: Option<&str>, key: Option<Arc<Key>>) -> Result<Self, Error> {
        let scope = Scope::of(agent, runtime.config()).map_err(Error::Invalid)?;
        scope.persona(&runtime.catalog()).map_err(Error::Invalid)?;
        Ok(Self {
            id: ConversationId::now_v7(),
            model_alias: scope.agent.model.clone().unwrap_or_else(|| DEFAULT_MODEL.to_owned()),
            history: Vec::new(),
            last_turn: None,
            key,
            has_told_fallback: false,
            scope,
            runtime,
        })
    }

    pub fn id(&self) -> ConversationId {
        self.id
    }

    pub fn agent(&self) -> Option<&str> {
        self.scope.name.as_deref()
    }

    pub fn model_alias(&self) -> &str {
        &self.model_alias
    }

    pub fn model(&self) -> Result<ModelInfo, Error> {
        self.runtime.model_info(&self.model_alias)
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
        self.last_turn = None;
    }

    /// Goes on with a stored conversation, named by its id or the end of it, or with the latest other one.
    /// Returns its turns. A chat with no agent of its own takes the conversation's.
    pub async fn resume(&mut self, id: Option<&str>) -> Result<Vec<Turn>, Error> {
        let store = &self.runtime.0.store;
        let whose = if self.key.is_none() && id.is_some() { Whose::Anyones } else { Whose::Only(self.owner()) };
        let mut found = store.conversations(whose, id, None, 2).await?;
        found.retain(|conversation| id.is_some() || conversation.id != self.id);
        let conversation = match (id, &found[..]) {
            (None, []) => return Err(Error::NotFound("there is no earlier conversation".into())),
            (Some(id), []) => return Err(Error::NotFound(format!("no conversation's id ends in `{id}`"))),
            (Some(id), [_, _, ..]) => {
                return Err(Error::Invalid(format!("several conversations' ids end in `{id}`; give more of it")));
            }
            (_, [conversation, ..]) => conversation.clone(),
        };
        let turns = store.turns(conversation.id).await?;
        if self.agent().is_none() && conversation.agent.is_some() {
            *self = Self::new(self.runtime.clone(), conversation.agent.as_deref(), self.key.clone())?;
        }
        self.clear();
        self.id = conversation.id;
        for turn in &turns {
            self.forget_other_models_fields(&turn.model);
            self.remember(turn.clone());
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
        self.forget_other_models_fields(&model.profile().name);
        let catalog = self.runtime.catalog();
        let choices = self.choices(&catalog)?;
        self.key.iter().try_for_each(|key| self.runtime.0.gateway.count_against(key))?;
        let mut context = context.clone();
        (context.origin.conversation, context.origin.agent) = (Some(self.id.to_string()), self.scope.name.clone());
        // What the model is not offered, it cannot reach through a built-in skill either.
        // A step that is merely not ready stays within reach, so that it fails as that, or is skipped.
        let steps = choices.offerable.versions().iter().flat_map(|version| version.skill.uses()).map(String::as_str);
        let reachable: HashSet<String> = choices
            .offerable
            .names()
            .chain(steps)
            .filter(|name| context.rights.reach(name))
            .map(str::to_owned)
            .collect();
        context.rights.skills = Some(Arc::new(reachable));
        let parts = self.runtime.0.clone();
        let agent = Agent {
            model: &*model,
            selector: &choices.selector,
            skills: &parts.gateway,
            prompts: &parts.prompts,
            limits: parts.config.limits,
            persona: self.scope.persona(&catalog).map_err(Error::Invalid)?,
            selects_only: false,
        };
        // Said once, and again only after the embedder has worked in between.
        let was_told = self.has_told_fallback;
        let events = |event: Event<'_>| match event {
            Event::WithoutEmbedder(_) if was_told => {}
            event => events(event),
        };
        let mut turn = agent.turn(request, &self.history, &context, &events).await;
        self.has_told_fallback = turn.selection.route.fallback.is_some();
        turn.selection.excluded = self.exclusions(&catalog);
        self.remember(turn.clone());
        parts.store.add_turn(turn.clone(), self.scope.name.clone(), self.owner()).await?;
        Ok(turn)
    }

    /// Ranks the skills that this chat would offer for `request`, with no chat model.
    pub async fn route(&self, request: &str) -> Result<Route, Error> {
        let choices = self.choices(&self.runtime.catalog())?;
        Ok(choices.selector.describe(&choices.selector.router.rank(request).await))
    }

    /// The skills that this chat would offer, by name; or the best `limit` for `request`, and the pinned ones. The built-in
    /// skills that they need come last.
    pub async fn tools(&self, request: Option<&str>, limit: usize) -> Result<Vec<Arc<Version>>, Error> {
        let choices = self.choices(&self.runtime.catalog())?;
        let (selector, all) = (&choices.selector, 0..choices.selector.choices());
        let mut offered: Vec<usize> = match request {
            Some(request) => selector.router.rank(request).await.order.iter().map(|&(at, _)| at).take(limit).collect(),
            None => all.clone().take(limit).collect(),
        };
        let pinned: Vec<usize> = all.filter(|at| selector.version(*at).skill.pinned && !offered.contains(at)).collect();
        offered.extend(pinned);
        let companions: BTreeSet<usize> = offered.iter().flat_map(|&at| selector.companions(at)).collect();
        Ok(offered.into_iter().chain(companions).map(|at| selector.version(at).clone()).collect())
    }

    /// Whether the model may be offered this skill.
    pub fn offers(&self, version: &Version) -> bool {
        self.exclusion(version).is_none()
    }

    /// The entries of the agent's `skills` that match nothing, each with a hint.
    pub fn unmatched_selectors(&self) -> Vec<String> {
        self.scope.unmatched_selectors(&self.runtime.catalog())
    }

    pub(super) fn exclusion(&self, version: &Version) -> Option<(Stage, String)> {
        let unready = || self.runtime.readiness(version).err().map(|reason| (Stage::NotReady, reason));
        let catalog = self.runtime.catalog();
        let barred_step = || {
            let steps = version.skill.uses().iter().filter_map(|name| catalog.get(name));
            let (step, (stage, reason)) = steps
                .filter_map(|step| Some((step, self.scope.exclusion(&step.skill)?)))
                .find(|(_, (stage, _))| *stage != Stage::Disabled)?;
            Some((stage, format!("it calls `{}`, and {reason}", step.skill.name)))
        };
        let refusal = self.key.as_ref().and_then(|key| self.runtime.0.gateway.permit_key(key, &version.skill).err());
        let refusal = refusal.map(|refusal| (Stage::NotInAgent, refusal.message));
        refusal.or_else(|| self.scope.exclusion(&version.skill)).or_else(barred_step).or_else(unready)
    }

    /// What the config alone would tell again later is left out.
    fn exclusions(&self, catalog: &Catalog) -> Vec<Excluded> {
        // They are the very skills that such a key does not see.
        if self.key.as_ref().is_some_and(|key| key.scope == KeyScope::Execute) {
            return Vec::new();
        }
        let broken =
            catalog.problems().iter().filter(|problem| problem.is_error() && catalog.get(&problem.skill).is_none());
        let broken = broken.map(|problem| (&problem.skill, (Stage::NotLoaded, problem.to_string())));
        let barred =
            catalog.versions().iter().filter_map(|version| Some((&version.skill.name, self.exclusion(version)?)));
        let all = broken.chain(barred).filter(|(_, (stage, _))| *stage != Stage::NotInAgent);
        all.take(MAX_EXCLUSIONS_TRACED)
            .map(|(skill, (stage, reason))| Excluded { skill: skill.clone(), stage, reason })
            .collect()
    }

    fn choices(&self, catalog: &Catalog) -> Result<Arc<Choices>, Error> {
        self.runtime.choices(catalog.filtered(|version| self.offers(version)))
    }

    fn owner(&self) -> Option<String> {
        self.key.as_ref().map(|key| key.caller())
    }

    fn remember(&mut self, turn: Turn) {
        self.history.extend(turn.messages.iter().cloned());
        self.last_turn = Some(turn);
    }

    /// One provider's private fields get a request refused by another.
    fn forget_other_models_fields(&mut self, model: &str) {
        if self.last_turn.as_ref().is_none_or(|turn| turn.model == model) {
            return;
        }
        for message in &mut self.history {
            if let Message::Assistant { calls, echo, .. } = message {
                echo.clear();
                calls.iter_mut().for_each(|call| call.echo.clear());
            }
        }
    }
}
