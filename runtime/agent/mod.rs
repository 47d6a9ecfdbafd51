//! A turn: offer, ask, judge, call, re-select, answer. It takes an immutable catalogue and the trait that
//! calls a skill, reports through events, and neither prints nor stores anything.

mod ask;
mod calls;
mod judge;
mod offer;
mod scope;
mod selector;
mod staged;
mod trim;

use std::time::Instant;

use jiff::Timestamp;

pub use offer::Offer;
pub use scope::Scope;
pub use selector::Selector;

use crate::config::TurnLimits;
use crate::model::{ChatModel, ModelError};
use crate::protocol::{CallContext, CallSkill, Event, Message, Reselection, Stop, ToolCall, Turn};
use crate::template::{Prompts, TemplateError};

/// Closes a turn that has no answer, since some providers refuse a request right after a call's result.
const NO_ANSWER: &str = "(This turn ended without an answer.)";

const TOOL_TAGS: [&str; 2] = ["<tool_response>", "<tool_call>"];

pub type Events<'a> = &'a (dyn Fn(Event<'_>) + Sync);

#[derive(Clone, Copy)]
pub struct Agent<'a> {
    pub model: &'a dyn ChatModel,
    pub selector: &'a Selector,
    pub skills: &'a dyn CallSkill,
    pub prompts: &'a Prompts,
    pub limits: TurnLimits,
    pub persona: Option<&'a str>,
    /// For an eval: the turn ends at the first calls that are accepted, with no answer.
    pub selects_only: bool,
}

/// What ends a turn early. A failed skill does not: that is news for the model.
#[derive(Debug, thiserror::Error)]
enum Halt {
    #[error("cancelled")]
    Cancelled,
    #[error(transparent)]
    Model(#[from] ModelError),
    #[error(transparent)]
    Prompt(#[from] TemplateError),
    #[error("{0}")]
    Runtime(String),
}

/// A turn under way.
struct Run<'a> {
    agent: Agent<'a>,
    history: &'a [Message],
    context: &'a CallContext,
    events: Events<'a>,
    turn: Turn,
    offer: Offer,
    /// Each skill that may write, with its parameters. Whatever came of it, none is called twice in a turn.
    writes: Vec<(usize, serde_json::Value)>,
    /// The model has had its last re-selection and must now answer.
    out_of_tries: bool,
    /// The model has repeated a step, or made up a result. A small one goes on like that for as long as it
    /// sees tools or calls, so it is asked for its answer with neither.
    going_in_circles: bool,
    /// No skill fits what the model is after, so its next request has no tools.
    nothing_fits: bool,
    /// What the router has to say to the model. It rides on the request, and is not kept in the history.
    note: Option<String>,
    /// The model has been doubted once before a call. What it chooses next stands.
    was_questioned: bool,
}

impl<'a> Agent<'a> {
    pub async fn turn(
        self,
        request: &str,
        history: &'a [Message],
        context: &'a CallContext,
        events: Events<'a>,
    ) -> Turn {
        let clock = Instant::now();
        let turn = Turn {
            answer: String::new(),
            calls: Vec::new(),
            stop: Stop::Failed,
            error: None,
            request: request.to_owned(),
            conversation: context.conversation.unwrap_or_default(),
            model: self.model.profile().name.clone(),
            selection: Default::default(),
            usage: Default::default(),
            started_at: Timestamp::now(),
            duration_ms: 0.0,
            messages: vec![Message::user(request)],
        };
        let ranking = context.cancel.run_until_cancelled(self.selector.router.rank(request)).await.unwrap_or_default();
        ranking.fallback.iter().for_each(|reason| events(Event::WithoutEmbedder(reason)));
        let mut run = Run {
            agent: self,
            history,
            context,
            events,
            turn,
            offer: Offer::new(self.selector, ranking, history),
            writes: Vec::new(),
            out_of_tries: false,
            going_in_circles: false,
            nothing_fits: false,
            note: None,
            was_questioned: false,
        };
        run.turn.selection.route = self.selector.describe(&run.offer.ranking);
        let outcome = run.steps().await;

        let mut turn = run.turn;
        match outcome {
            Ok(stop) => turn.stop = stop,
            Err(Halt::Cancelled) => turn.stop = Stop::Cancelled,
            Err(fault) => turn.error = Some(fault.to_string()),
        }
        match turn.messages.last() {
            // Nothing happened, so the model need not remember that it was asked.
            Some(Message::User { .. }) => turn.messages.clear(),
            Some(Message::Tool { .. }) => turn.messages.push(Message::assistant(NO_ANSWER)),
            _ => {}
        }
        turn.duration_ms = clock.elapsed().as_micros() as f64 / 1000.0;
        turn
    }
}

impl Run<'_> {
    async fn steps(&mut self) -> Result<Stop, Halt> {
        let staged = self.agent.model.profile().staged;
        if !staged {
            self.hint()?;
        }
        let mut last_calls: Vec<ToolCall> = Vec::new();
        for _ in 0..self.agent.limits.max_steps.get() {
            let reply = if staged { self.ask_in_stages().await? } else { self.ask_freely().await? };
            if !staged && self.doubts_before_calling(&reply)? {
                continue;
            }
            if reply.calls.is_empty() && self.is_only_markup(&reply.text) {
                (self.events)(Event::Withdrawn);
                self.going_in_circles = true;
                continue;
            }
            if reply.calls.is_empty() {
                self.turn.messages.push(reply.to_message());
                self.turn.answer = reply.text;
                return Ok(if reply.cut_short { Stop::Length } else { Stop::Answered });
            }
            if self.out_of_tries {
                return Ok(Stop::ReselectionLimit);
            }
            self.note = None;
            self.turn.messages.push(reply.to_message());
            self.nothing_fits = self.wants_what_is_not_there(&reply.calls);
            let setback = self.call_all(&reply.calls).await?;
            if self.agent.selects_only && setback.is_none() && self.has_succeeded() {
                return Ok(Stop::Selected);
            }
            let is_repeat = |call: &ToolCall| last_calls.iter().any(|last| last.asks_the_same_as(call));
            self.going_in_circles = setback.is_none() && reply.calls.iter().all(is_repeat);
            last_calls = if setback.is_none() { reply.calls } else { Vec::new() };
            setback.into_iter().for_each(|setback| self.reselect(setback));
            if self.agent.selects_only && self.out_of_tries {
                return Ok(Stop::ReselectionLimit);
            }
        }
        Ok(Stop::StepLimit)
    }

    /// A result that the model made up, or a call to nothing, is no answer for a person.
    fn is_only_markup(&self, text: &str) -> bool {
        TOOL_TAGS.iter().any(|tag| text.starts_with(tag)) && !self.going_in_circles && !self.agent.selects_only
    }

    fn has_succeeded(&self) -> bool {
        self.turn.calls.iter().any(|call| call.error.is_none())
    }

    fn has_tries_left(&self) -> bool {
        self.turn.selection.reselections.len() < self.agent.limits.max_reselections
    }

    fn reselect(&mut self, setback: Reselection) {
        if self.has_tries_left() {
            (self.events)(Event::Reselecting(&setback));
            self.turn.selection.reselections.push(setback);
        } else {
            self.out_of_tries = true;
        }
    }
}
