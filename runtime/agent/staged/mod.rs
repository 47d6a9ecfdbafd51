//! The way to ask a model that cannot choose among tools: the router chooses, the model fills in that
//! skill's arguments under its schema, and a second request words the answer. Whatever such a model
//! would get wrong, such as telling of a failure, is said from a template instead.

mod answer;
mod arguments;
mod choice;
mod deeds;
mod follow_up;
mod grounding;
mod numbers;

use serde_json::{Value, json};

use super::judge::SURE;
use super::{Halt, Run};
use crate::model::{ChatRequest, ModelError, Reply};
use crate::protocol::text::quoted_list;
use crate::protocol::{Doubt, Message, Reselection, Selection, SideEffect, ToolCall};
use crate::skill::Skill;
use crate::template::Prompt;
use arguments::Filled;
use follow_up::Earlier;

/// A skill to try, and the turn that the request may carry on from.
struct Candidate<'e> {
    at: usize,
    earlier: Option<&'e Earlier>,
}

impl Run<'_> {
    pub(super) async fn ask_in_stages(&mut self) -> Result<Reply, Halt> {
        let earlier = Earlier::of(self.history, self.agent.selector);
        if self.untried.is_none() {
            if let Some(reply) = self.follow_up(earlier.as_ref()).await? {
                return Ok(reply);
            }
            let mut choices = self.choices().await?;
            if let Some(deed) = deeds::asked_in(&self.turn.request) {
                let is_likely = self.offer.ranking.confidence >= choice::LIKELY;
                let may_do =
                    |&at: &usize| deeds::may_be_done_by(&self.agent.selector.version(at).skill, deed, is_likely);
                choices.truncate(choices.iter().take_while(|at| may_do(at)).count());
            }
            self.untried = Some(choices);
        }
        let earlier =
            earlier.as_ref().filter(|earlier| !earlier.is_waiting() && follow_up::refers_back(&self.turn.request));
        let mut first_lacking: Option<(usize, Filled)> = None;
        while let Some(at) = self.next_choice() {
            let filled = self.fill(Candidate { at, earlier }).await?;
            let is_trusted = self.turn.selection.chosen.is_empty() && self.is_trusted(at);
            // A skill that needs nothing would otherwise take every request that is in doubt.
            if filled.missing.is_empty() && (is_trusted || !filled.arguments.is_empty()) {
                return self.call_or_ask(at, filled);
            }
            self.turn.selection.chosen.push(self.agent.selector.name(at).to_owned());
            if self.sure_skill().is_none() && self.runner_up().is_some() {
                self.reselect(self.lack_of(at, &filled));
            }
            // With no value at all, the request may only be about the skill's subject.
            if is_trusted && (self.sure_skill().is_some() || !filled.arguments.is_empty() || filled.was_only_named) {
                first_lacking = Some((at, filled));
            }
        }
        match first_lacking {
            Some((at, filled)) => self.call_or_ask(at, filled),
            None => self.answer().await,
        }
    }

    /// For a model that calls tools freely and has not corrected its call. `None` if that cannot be done
    /// without inventing a value, or the server cannot decode under a schema.
    pub(super) async fn correct_call(&mut self, at: usize) -> Result<Option<Reply>, Halt> {
        let mut filled = match self.fill(Candidate { at, earlier: None }).await {
            Err(Halt::Model(ModelError::Status { .. } | ModelError::Unusable(_))) => return Ok(None),
            other => other?,
        };
        // What was right in its own call stands.
        let schema = &self.agent.selector.version(at).skill.parameters;
        let mut calls = self.turn.messages.iter().flat_map(Message::calls);
        let own = calls.find(|call| self.skill_meant_by(&call.name) == Some(at)).map(|call| &call.arguments);
        let fitting =
            own.into_iter().flatten().filter_map(|(name, value)| Some((name.clone(), schema.fitted(name, value)?)));
        filled.arguments.extend(fitting);
        filled.missing.retain(|name| !filled.arguments.contains_key(name));
        filled.missing.is_empty().then(|| self.call_or_ask(at, filled)).transpose()
    }

    /// The last turn's skill again, if the request changes one of its values.
    async fn follow_up(&mut self, earlier: Option<&Earlier>) -> Result<Option<Reply>, Halt> {
        let Some(earlier) = earlier.filter(|earlier| self.may_follow(earlier)) else { return Ok(None) };
        let mut filled = self.fill(Candidate { at: earlier.at, earlier: Some(earlier) }).await?;
        if !earlier.is_changed_by(&filled.arguments) {
            return Ok(None);
        }
        earlier.complete(&mut filled);
        self.turn.selection.follows_up = true;
        self.untried = Some(self.alternatives().filter(|&at| at != earlier.at).collect());
        if !filled.missing.is_empty() {
            self.turn.selection.chosen.push(self.agent.selector.name(earlier.at).to_owned());
        }
        self.call_or_ask(earlier.at, filled).map(Some)
    }

    fn may_follow(&self, earlier: &Earlier) -> bool {
        let (ranking, request) = (&self.offer.ranking, &self.turn.request);
        let has_rival = |confidence: f32| ranking.first() != Some(earlier.at) && ranking.confidence >= confidence;
        // Any text at all can be written down, so mere shortness does not send a request to a write.
        let only_reads = self.agent.selector.version(earlier.at).skill.side_effect() == SideEffect::Readonly;
        let is_bare_value = follow_up::is_fragment(request)
            && only_reads
            && self.sure_skill().is_none()
            && !has_rival(choice::LIKELY)
            && deeds::asked_in(request).is_none();
        !ranking.needs_no_skill
            && !has_rival(SURE)
            && (earlier.is_waiting() || follow_up::carries_on(request) || is_bare_value)
    }

    /// Whether the model, if it was asked, names skill `at` too, or the router would go on without it.
    fn is_trusted(&self, at: usize) -> bool {
        let opinion = self.turn.selection.second_opinion.as_deref();
        opinion.is_none_or(|skill| skill == self.agent.selector.name(at))
            || self.offer.ranking.confidence >= choice::LIKELY
    }

    /// The first choice, and after each setback the next.
    fn next_choice(&self) -> Option<usize> {
        let Selection { chosen, reselections, .. } = &self.turn.selection;
        self.runner_up().filter(|_| chosen.len() == reselections.len())
    }

    /// A read that failed never turns into a write.
    pub(super) fn runner_up(&self) -> Option<usize> {
        let (selector, chosen) = (self.agent.selector, &self.turn.selection.chosen);
        let first = chosen.first().and_then(|name| selector.skill(name));
        let mut skills = self.untried.iter().flatten().map(|&at| (at, &selector.version(at).skill));
        let is_open = |skill: &Skill| {
            !chosen.contains(&skill.name) && first.is_none_or(|first| skill.side_effect() <= first.side_effect())
        };
        skills.find(|(_, skill)| is_open(skill)).map(|(at, _)| at)
    }

    fn lack_of(&self, at: usize, filled: &Filled) -> Reselection {
        let skill = self.agent.selector.name(at);
        let lacked = if filled.missing.is_empty() { "any value".into() } else { quoted_list(&filled.missing) };
        let reason = format!("{skill}: the request does not give {lacked}");
        Reselection { skill: Some(skill.to_owned()), doubt: Doubt::MissingValue, reason }
    }

    /// A call that lacks a value goes into the history unrun, where the next turn finds it.
    fn call_or_ask(&mut self, at: usize, Filled { arguments, missing, .. }: Filled) -> Result<Reply, Halt> {
        let selector = self.agent.selector;
        let call = ToolCall::new(&selector.tool(at).name, Ok(arguments));
        let result =
            Message::Tool { call_id: call.id.clone(), text: format!("Not run: it lacks {}.", quoted_list(&missing)) };
        let reply = Reply { calls: vec![call], ..Reply::default() };
        if missing.is_empty() {
            return Ok(reply);
        }
        self.turn.messages.extend([reply.to_message(), result]);
        let describe = |path: &String| {
            let schema = selector.version(at).skill.parameters.json();
            let property = path.split('.').fold(schema, |schema, name| &schema["properties"][name]);
            json!({"name": path, "description": property["description"].as_str(), "choices": property["enum"].as_array()})
        };
        self.say(json!({"kind": "missing", "skill": selector.name(at), "missing": Vec::from_iter(missing.iter().map(describe))}))
    }

    /// Asks with the template `prompt` before `last`. The template is the system prompt, and then any
    /// worked examples under `### user` and `### assistant`.
    async fn ask_briefly(
        &mut self,
        prompt: Prompt,
        values: Value,
        last: Vec<Message>,
        schema: Option<&Value>,
    ) -> Result<Reply, Halt> {
        let rendered = self.agent.prompts.render(prompt, values)?.replace("\r\n", "\n");
        let mut parts = rendered.split("\n### user\n");
        let system = parts.next().unwrap_or_default();
        let examples = parts.filter_map(|example| example.split_once("\n### assistant\n"));
        let examples = examples.flat_map(|(request, reply)| [Message::user(request), Message::assistant(reply)]);
        let messages: Vec<Message> = examples.chain(last).collect();
        let request = ChatRequest {
            system,
            messages: &Vec::from_iter(&messages),
            tools: &[],
            schema,
            settings: Default::default(),
        };
        let sent_back = self.send(request, schema.is_none()).await;
        self.receive(sent_back)
    }
}
