//! When confidence in the model's choice is low, before a call and after it, and what the model is told.

use serde_json::{Value, json};

use super::selector::SEARCH_TOOL;
use super::{Halt, Run, Step, Way};
use crate::model::Reply;
use crate::protocol::text::{likely_meant, one_line, shorten};
use crate::protocol::{Doubt, Envelope, ErrorCode, Event, Reselection, SideEffect, SkillKind, ToolCall};
use crate::router::words;
use crate::template::{Prompt, TemplateError};

/// The router is sure from this confidence up.
pub const SURE: f32 = 0.9;
/// A skill with less than this share of the router's belief is one that it disagrees with.
const PLAUSIBLE: f32 = 0.03;
const ALTERNATIVES: usize = 2;
const DESCRIPTION_CHARS: usize = 200;

impl Run<'_> {
    /// The skill that the router is sure of.
    pub(super) fn sure_skill(&self) -> Option<usize> {
        let ranking = &self.offer.ranking;
        ranking.first().filter(|_| ranking.confidence >= SURE && !ranking.abstains)
    }

    /// The skill that the next reply will be doubted for not calling.
    pub(super) fn expected_skill(&self) -> Option<usize> {
        let has_chosen = || {
            self.turn
                .selection
                .chosen
                .iter()
                .any(|name| self.skill_meant_by(name).is_some() || self.agent.selector.skill(name).is_some())
        };
        self.sure_skill()
            .filter(|_| !has_chosen() && !self.was_questioned && self.has_tries_left() && self.way == Way::WithTools)
    }

    /// With only one skill on offer, there is nothing to point to.
    pub(super) fn hint(&mut self) -> Result<(), Halt> {
        let selector = self.agent.selector;
        if let Some(at) = self.sure_skill().filter(|_| selector.choices() > 1) {
            self.note = Some(self.agent.prompts.render(Prompt::Hint, json!({"skill": selector.tool(at).name}))?);
            self.turn.selection.hint = Some(selector.name(at).to_owned());
        }
        Ok(())
    }

    /// Whether `reply` is withdrawn, because the router is sure of a skill and the model chose another or none.
    pub(super) fn doubts_before_calling(&mut self, reply: &Reply) -> Result<bool, Halt> {
        let Some(expected) = self.expected_skill() else { return Ok(false) };
        let selector = self.agent.selector;
        let Some(doubt) = self.doubt_about_choice(reply, expected) else {
            // It was held back in case it would be withdrawn.
            if !reply.text.is_empty() {
                (self.events)(Event::Text(&reply.text));
            }
            return Ok(false);
        };
        let chose = reply.calls.first().map(|call| self.skill_of(call));
        self.turn.selection.chosen.extend(reply.calls.iter().map(|call| self.skill_of(call)).collect::<Vec<_>>());
        let values = json!({"chose": reply.calls.first().map(|call| &call.name), "skill": self.brief(expected)});
        self.note = Some(self.agent.prompts.render(Prompt::Reconsider, values)?);
        self.was_questioned = true;
        let sure =
            format!("the router is {:.0}% sure of {}", self.offer.ranking.confidence * 100.0, selector.name(expected));
        let reason = format!("the model chose {}, but {sure}", chose.as_deref().unwrap_or("no skill"));
        self.reselect(Reselection { skill: chose, doubt, reason });
        Ok(true)
    }

    fn doubt_about_choice(&self, reply: &Reply, expected: usize) -> Option<Doubt> {
        let selector = self.agent.selector;
        if reply.calls.is_empty() {
            // Pressing a model that is asking for a missing value would make it invent one.
            let parameters = &selector.version(expected).skill.parameters;
            let asks_for_value = asks_for_something(&reply.text, &self.turn.request)
                && parameters.properties().any(|(name, _)| parameters.requires(name));
            return (!asks_for_value).then_some(Doubt::NoSkillChosen);
        }
        // A follow-up rests on context that the router does not see, and an unknown name fails by itself.
        let is_implausible = |at: usize| {
            at < selector.choices() && !self.offer.recent.contains(&at) && self.offer.ranking.share(at) < PLAUSIBLE
        };
        let mut chosen = reply.calls.iter().filter_map(|call| selector.find(&call.name)).peekable();
        let is_searching = reply.calls.iter().any(|call| call.name == SEARCH_TOOL);
        (chosen.peek().is_some() && chosen.all(is_implausible) && !is_searching).then_some(Doubt::RouterDisagrees)
    }

    /// Whether the model wants only tools that do not exist, and neither a like name nor the router points
    /// to a real one. It has seen what there is, and shown it again would settle for one that does not fit.
    pub(super) fn wants_what_is_not_there(&self, calls: &[ToolCall]) -> bool {
        let is_invented = |call: &ToolCall| call.name != SEARCH_TOOL && self.skill_meant_by(&call.name).is_none();
        let could_be_found = self.sure_skill().is_some() || self.turn.selection.withheld > 0;
        calls.iter().all(is_invented) && (!could_be_found || self.way == Way::WithoutTools)
    }

    /// The skill that `step` called with a slip in its name or with arguments that do not fit.
    pub(super) fn skill_miscalled_in(&self, step: &Step) -> Option<usize> {
        let setback = step.setback.as_ref().filter(|setback| setback.doubt == Doubt::InvalidCall)?;
        let call = step.calls.iter().find(|call| Some(self.skill_of(call)) == setback.skill)?;
        self.skill_meant_by(&call.name)
    }

    pub(super) fn skill_meant_by(&self, tool_name: &str) -> Option<usize> {
        let selector = self.agent.selector;
        selector.find(tool_name).or_else(|| selector.find(likely_meant(tool_name, selector.tool_names())?))
    }

    /// A refusal is no wrong choice, and the model is told not to look for a way round it.
    pub(super) fn doubt_about_failure(&self, call: &ToolCall, code: ErrorCode, message: String) -> Option<Reselection> {
        let doubt = match code {
            ErrorCode::Declined | ErrorCode::ConfirmationRequired | ErrorCode::Cancelled => return None,
            ErrorCode::InvalidParams | ErrorCode::NotFound => Doubt::InvalidCall,
            _ => Doubt::CallFailed,
        };
        let skill = self.skill_of(call);
        Some(Reselection { reason: format!("{skill}: {message}"), skill: Some(skill), doubt })
    }

    /// A result that came without an error and may still not answer the request. What has written is never doubted.
    pub(super) async fn doubt_about_result(
        &self,
        at: usize,
        params: &Value,
        envelope: &Envelope,
    ) -> Option<Reselection> {
        let selector = self.agent.selector;
        let skill = &selector.version(at).skill;
        let is_judged = at < selector.choices()
            && skill.side_effect() == SideEffect::Readonly
            && skill.kind() != SkillKind::Instructions;
        let data = envelope.data.as_ref().filter(|_| is_judged && !envelope.mock && self.has_tries_left())?;
        let (doubt, fault) = if reports_failure(data) {
            (Doubt::CallFailed, "reports a failure")
        } else if is_empty(data) {
            (Doubt::EmptyResult, "is empty")
        } else if selector.choices() > 1
            && selector.router.is_unrelated(&format!("{} {}", self.turn.request, prose(params)), &prose(data)).await
        {
            // Keys are left out of the comparison, but a result whose keys fit is on the subject.
            selector.router.is_unrelated(&self.turn.request, &data.to_string()).await.then_some(())?;
            (Doubt::UnrelatedResult, "has nothing to do with the request")
        } else {
            return None;
        };
        Some(Reselection {
            skill: Some(skill.name.clone()),
            doubt,
            reason: format!("the result of {} {fault}", skill.name),
        })
    }

    /// The skills that the router finds plausible and the model has not named yet, best first.
    pub(super) fn alternatives(&self) -> impl Iterator<Item = usize> {
        let ranking = &self.offer.ranking;
        let plausible = ranking
            .order
            .iter()
            .map(|&(at, _)| at)
            .take_while(|&at| !ranking.abstains && ranking.share(at) >= PLAUSIBLE);
        plausible.filter(|&at| !self.turn.selection.chosen.iter().any(|name| name == self.agent.selector.name(at)))
    }

    /// Renders `prompt` with whether the model may choose again after `calls`, and with what else fits.
    pub(super) fn advice(
        &self,
        prompt: Prompt,
        mut values: Value,
        calls: &[ToolCall],
    ) -> Result<String, TemplateError> {
        let may_retry = self.has_tries_left() && !self.wants_what_is_not_there(calls);
        values["alternatives"] = self.alternatives().take(ALTERNATIVES).map(|at| self.brief(at)).collect();
        values["may_retry"] = may_retry.into();
        self.agent.prompts.render(prompt, values)
    }

    pub(super) fn brief(&self, at: usize) -> Value {
        let description = one_line(&shorten(&self.agent.selector.version(at).skill.description, DESCRIPTION_CHARS));
        json!({"name": self.agent.selector.tool(at).name, "description": description})
    }
}

/// A reply that brings a figure of its own has answered, whatever it goes on to ask.
fn asks_for_something(reply: &str, request: &str) -> bool {
    const SIGNS: [&str; 9] =
        ["?", "？", "tell me", "let me know", "please provide", "please specify", "please give", "请告诉", "请提供"];
    let (reply, given) = (reply.to_lowercase(), words::all(request));
    let is_new_figure =
        |word: &String| word.len() > 1 && word.bytes().all(|byte| byte.is_ascii_digit()) && !given.contains(word);
    SIGNS.iter().any(|sign| reply.contains(sign)) && !words::all(&reply).iter().any(is_new_figure)
}

/// Many tools return their errors instead of raising them.
fn reports_failure(data: &Value) -> bool {
    data.get("error").is_some_and(|error| !is_empty(error) && error != false && error != 0)
        || data["success"] == false
        || data["ok"] == false
        || data["status"] == "error"
}

/// `0` and `false` are answers.
fn is_empty(data: &Value) -> bool {
    match data {
        Value::Null => true,
        Value::String(text) => text.trim().is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.values().all(is_empty),
        Value::Bool(_) | Value::Number(_) => false,
    }
}

/// The first strings in a value.
fn prose(value: &Value) -> String {
    fn gather(value: &Value, text: &mut String) {
        match value {
            _ if text.len() > 4000 => {}
            Value::String(words) => text.extend([&*shorten(words, 2000), " "]),
            Value::Array(items) => items.iter().for_each(|item| gather(item, text)),
            Value::Object(fields) => fields.values().for_each(|field| gather(field, text)),
            _ => {}
        }
    }
    let mut text = String::new();
    gather(value, &mut text);
    text
}
