//! A turn: offer, ask, call, re-select, answer. It takes an immutable catalogue and the trait that
//! calls a skill, reports through events, and neither prints nor stores anything.

mod ask;
mod calls;
mod offer;
mod selector;
mod staged;
mod trim;

use std::time::Instant;

use jiff::Timestamp;

use offer::Offer;
pub use selector::Selector;

use crate::config::TurnLimits;
use crate::model::{ChatModel, ModelError};
use crate::protocol::{CallContext, CallSkill, Event, Message, Reselection, Stop, ToolCall, Turn};
use crate::template::{Prompts, TemplateError};

/// Closes a turn that has no answer, since some providers refuse a request right after a call's result.
const NO_ANSWER: &str = "(This turn ended without an answer.)";

pub type Events<'a> = &'a (dyn Fn(Event<'_>) + Sync);

#[derive(Clone, Copy)]
pub struct Agent<'a> {
    pub model: &'a dyn ChatModel,
    pub selector: &'a Selector,
    pub skills: &'a dyn CallSkill,
    pub prompts: &'a Prompts,
    pub limits: TurnLimits,
    pub persona: Option<&'a str>,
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
    /// The last step repeated the one before it. A small model does that for ever unless its tools are withheld.
    going_in_circles: bool,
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
        let mut run = Run {
            agent: self,
            history,
            context,
            events,
            turn,
            offer: Offer::default(),
            writes: Vec::new(),
            out_of_tries: false,
            going_in_circles: false,
        };
        run.offer = Offer::new(self.selector, request, history);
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
        let mut last_calls: Vec<ToolCall> = Vec::new();
        for _ in 0..self.agent.limits.max_steps.get() {
            let reply =
                if self.agent.model.profile().staged { self.ask_in_stages().await? } else { self.ask_freely().await? };
            if reply.calls.is_empty() {
                self.turn.messages.push(reply.to_message());
                self.turn.answer = reply.text;
                return Ok(if reply.cut_short { Stop::Length } else { Stop::Answered });
            }
            if self.out_of_tries {
                return Ok(Stop::ReselectionLimit);
            }
            self.turn.messages.push(reply.to_message());
            let setback = self.call_all(&reply.calls).await?;
            let is_repeat = |call: &ToolCall| last_calls.iter().any(|last| last.asks_the_same_as(call));
            self.going_in_circles = setback.is_none() && reply.calls.iter().all(is_repeat);
            last_calls = if setback.is_none() { reply.calls } else { Vec::new() };
            setback.into_iter().for_each(|setback| self.reselect(setback));
        }
        Ok(Stop::StepLimit)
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
