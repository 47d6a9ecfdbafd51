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
use crate::model::{ChatModel, ModelError, Reply};
use crate::protocol::{CallContext, CallSkill, Event, Message, Reselection, Stop, ToolCall, Turn, milliseconds};
use crate::router::Ranking;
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

/// How a model that calls tools freely is asked next.
#[derive(Clone, Copy, PartialEq)]
enum Way {
    WithTools,
    /// It was told what is wrong with its call of this skill, and took no notice. Its arguments are now
    /// decoded under the schema.
    UnderSchema(usize),
    /// No skill fits what it is after, or its re-selections are spent.
    WithoutTools,
    /// It has repeated a step, or made up a result. A small one goes on like that for as long as it sees
    /// tools or calls, so it is asked for its answer with neither.
    Restated,
}

/// The calls of one reply, and the first doubt about them.
#[derive(Default)]
struct Step {
    calls: Vec<ToolCall>,
    setback: Option<Reselection>,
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
    /// The skills that wrote in a step that then went wrong. A model that starts that step again calls them again.
    just_wrote: Vec<usize>,
    way: Way,
    /// How many steps have gone wrong. Each but the one past the limit earns the model another try.
    setbacks: usize,
    /// The text of the last call that succeeded.
    last_result: Option<String>,
    /// In the staged way, the skills still to try.
    untried: Option<Vec<usize>>,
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
        let (clock, started_at) = (Instant::now(), Timestamp::now());
        let ranking = context.cancel.run_until_cancelled(self.selector.router.rank(request)).await.unwrap_or_default();
        ranking.fallback.iter().for_each(|reason| events(Event::WithoutEmbedder(reason)));
        let turn = self.turn_from(ranking, request, history, context, events).await;
        Turn { started_at, duration_ms: milliseconds(clock.elapsed()), ..turn }
    }

    /// For a caller that has ranked the request already.
    pub async fn turn_from(
        self,
        ranking: Ranking,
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
            conversation: context.origin.conversation.as_ref().and_then(|id| id.parse().ok()).unwrap_or_default(),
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
            offer: Offer::new(self.selector, ranking, history),
            writes: Vec::new(),
            just_wrote: Vec::new(),
            way: Way::WithTools,
            setbacks: 0,
            last_result: None,
            untried: None,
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
        turn.duration_ms = milliseconds(clock.elapsed());
        turn
    }
}

impl Run<'_> {
    async fn steps(&mut self) -> Result<Stop, Halt> {
        let staged = self.agent.model.profile().staged;
        if !staged {
            self.hint()?;
        }
        let mut last = Step::default();
        for _ in 0..self.agent.limits.max_steps.get() {
            let reply = if staged { self.ask_in_stages().await? } else { self.ask_freely().await? };
            if !staged && (self.doubts_before_calling(&reply)? || self.withdraws_parroting(&reply, &last)?) {
                continue;
            }
            if reply.calls.is_empty() {
                self.turn.messages.push(reply.to_message());
                self.turn.answer = reply.text;
                return Ok(if reply.cut_short { Stop::Length } else { Stop::Answered });
            }
            if self.is_out_of_tries() {
                return Ok(Stop::ReselectionLimit);
            }
            self.note = None;
            self.turn.messages.push(reply.to_message());
            let step = Step { setback: self.call_all(&reply.calls).await?, calls: reply.calls };
            self.go_on_from(&step, &last);
            if self.agent.selects_only && step.setback.is_none() && self.last_result.is_some() {
                return Ok(Stop::Selected);
            }
            if self.agent.selects_only && self.is_out_of_tries() {
                return Ok(Stop::ReselectionLimit);
            }
            last = step;
        }
        Ok(Stop::StepLimit)
    }

    fn go_on_from(&mut self, step: &Step, last: &Step) {
        let is_repeat = step.calls.iter().all(|call| last.calls.iter().any(|last| last.asks_the_same_as(call)));
        let Some(setback) = &step.setback else {
            self.way = if is_repeat && last.setback.is_none() { Way::Restated } else { Way::WithTools };
            return;
        };
        if self.agent.model.profile().staged && self.runner_up().is_none() {
            return;
        }
        if self.wants_what_is_not_there(&step.calls) {
            self.setbacks += 1;
            self.way = if self.way == Way::WithTools { Way::WithoutTools } else { Way::Restated };
            return;
        }
        let uncorrected = self.skill_miscalled_in(step).filter(|_| is_repeat);
        self.way = uncorrected.map_or(Way::WithTools, Way::UnderSchema);
        self.reselect(setback.clone());
    }

    /// A made-up result, a call to nothing or an echo of an error is no answer for a person.
    fn withdraws_parroting(&mut self, reply: &Reply, last: &Step) -> Result<bool, Halt> {
        let mut told = self.turn.messages.iter().rev().take(last.calls.len()).map(Message::text);
        let is_echo = last.setback.is_some() && told.any(|told| told.contains('\n') && reply.text.contains(told));
        if !reply.calls.is_empty() || !(is_echo || TOOL_TAGS.iter().any(|tag| reply.text.starts_with(tag))) {
            return Ok(false);
        }
        (self.events)(Event::Withdrawn);
        let uncorrected = self.skill_miscalled_in(last).filter(|_| self.way == Way::WithTools && self.has_tries_left());
        match uncorrected.zip(last.setback.clone()) {
            Some((at, setback)) => {
                self.way = Way::UnderSchema(at);
                self.reselect(setback);
            }
            None if self.agent.selects_only => return Ok(false),
            None if self.way == Way::Restated => {
                return Err(ModelError::Unusable("it only imitates a tool's output".into()).into());
            }
            None => self.way = Way::Restated,
        }
        Ok(true)
    }

    fn has_tries_left(&self) -> bool {
        self.setbacks < self.agent.limits.max_reselections
    }

    fn is_out_of_tries(&self) -> bool {
        self.setbacks > self.agent.limits.max_reselections
    }

    fn reselect(&mut self, setback: Reselection) {
        if self.has_tries_left() {
            (self.events)(Event::Reselecting(&setback));
            self.turn.selection.reselections.push(setback);
        } else {
            self.way = Way::WithoutTools;
        }
        self.setbacks += 1;
    }
}
