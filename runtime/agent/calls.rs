//! The calls of one step, and what the model is told of each.

use futures_util::future::join_all;
use serde_json::{Value, json};

use super::selector::SEARCH_TOOL;
use super::{Halt, Run};
use crate::protocol::text::{did_you_mean, shorten};
use crate::protocol::{
    CallRequest, Envelope, ErrorCode, Event, Message, Reselection, SideEffect, Status, ToolCall, TurnCall, VersionRef,
};
use crate::template::Prompt;

/// A history keeps this much of a result. The execution's record has all of it.
const MAX_RESULT_CHARS: usize = 200_000;

enum Plan {
    Run {
        at: usize,
        params: Value,
    },
    /// Answered by the agent itself.
    Done(String),
    /// Never reaches the gateway.
    Reject(String),
}

impl Run<'_> {
    /// Gives every call a result, even after a cancel, so that the conversation can go on. Returns
    /// the first doubt, which makes the next step a re-selection.
    pub(super) async fn call_all(&mut self, calls: &[ToolCall]) -> Result<Option<Reselection>, Halt> {
        let mut planned: Vec<(&ToolCall, Plan)> = Vec::new();
        for call in calls {
            planned.push((call, self.plan(call).await));
        }
        let only_reads = |plan: &Plan| match plan {
            Plan::Run { at, .. } => self.agent.selector.version(*at).skill.side_effect() == SideEffect::Readonly,
            _ => true,
        };
        // Reads run together. A write runs alone, in its place, since a later read may depend on it.
        let mut envelopes = Vec::new();
        for batch in planned.chunk_by(|a, b| only_reads(&a.1) && only_reads(&b.1)) {
            envelopes.extend(join_all(batch.iter().map(|(call, plan)| self.run(call, plan))).await);
        }

        let wrote = planned.iter().zip(&envelopes).filter_map(|((_, plan), envelope)| match plan {
            Plan::Run { at, .. } if !only_reads(plan) && envelope.as_ref()?.error.is_none() => Some(*at),
            _ => None,
        });
        let wrote: Vec<usize> = wrote.collect();

        let (mut setback, mut halt) = (None, None);
        for ((call, plan), envelope) in planned.into_iter().zip(envelopes) {
            let error = envelope.as_ref().and_then(|envelope| envelope.error.as_ref());
            halt = halt.or(error
                .filter(|error| error.code == ErrorCode::Internal)
                .map(|error| Halt::Runtime(error.message.clone())));
            let doubt = match (&plan, &envelope) {
                (Plan::Run { at, params }, Some(envelope)) if setback.is_none() => {
                    self.doubt_about_result(*at, params, envelope).await
                }
                _ => None,
            };
            let (told, doubt) = match (self.outcome(plan, envelope), doubt) {
                (Ok(result), None) => (Ok(result), None),
                (Ok(result), Some(doubt)) => (
                    self.advice(Prompt::DoubtedResult, json!({"result": result, "doubt": doubt.doubt}), calls),
                    Some(doubt),
                ),
                (Err((code, message)), _) => {
                    let told = self.advice(
                        Prompt::CallFailed,
                        json!({"skill": call.name, "code": code, "message": message}),
                        calls,
                    );
                    (told, self.doubt_about_failure(call, code, message))
                }
            };
            setback = setback.or(doubt);
            let text = told.unwrap_or_else(|error| halt.insert(error.into()).to_string());
            self.turn.messages.push(Message::Tool { call_id: call.id.clone(), text });
        }
        self.just_wrote = if setback.is_some() { wrote } else { Vec::new() };
        if self.context.cancel.is_cancelled() {
            return Err(Halt::Cancelled);
        }
        halt.map_or(Ok(setback), Err)
    }

    /// The skill that the model means by `call`, or the name that it made up.
    pub(super) fn skill_of(&self, call: &ToolCall) -> String {
        self.agent.selector.find(&call.name).map_or(&*call.name, |at| self.agent.selector.name(at)).to_owned()
    }

    async fn plan(&mut self, call: &ToolCall) -> Plan {
        let selector = self.agent.selector;
        if call.name != SEARCH_TOOL {
            self.turn.selection.chosen.push(self.skill_of(call));
        }
        if let Some(reason) = &call.malformed {
            return Plan::Reject(format!("not run: {reason}"));
        }
        if call.name == SEARCH_TOOL {
            let query = call.arguments.get("query").and_then(Value::as_str).unwrap_or(&self.turn.request);
            let ranking =
                self.context.cancel.run_until_cancelled(selector.router.rank(query)).await.unwrap_or_default();
            let found: Value = self.offer.add_found(&ranking).into_iter().map(|at| self.brief(at)).collect();
            return Plan::Done(json!({ "now_available": found }).to_string());
        }
        let Some(at) = selector.find(&call.name) else {
            return Plan::Reject(format!(
                "no skill named `{}`{}",
                call.name,
                did_you_mean(&call.name, selector.tool_names())
            ));
        };
        let skill = &selector.version(at).skill;
        let mut params = Value::Object(call.arguments.clone());
        skill.parameters.decode_strings(&mut params);
        // With its defaults filled in, so that spelling one out does not make it another call.
        let mut write = (at, params.clone());
        if skill.side_effect() > SideEffect::Readonly && skill.parameters.complete(&mut write.1).is_ok() {
            if self.writes.contains(&write) {
                return Plan::Done(
                    "Not run: this same call was already made in this turn, and is not repeated.".into(),
                );
            }
            if self.just_wrote.contains(&at) {
                return Plan::Done(
                    "Not run: this tool succeeded a moment ago. Call it again only for a further, different change."
                        .into(),
                );
            }
            self.writes.push(write);
        }
        Plan::Run { at, params }
    }

    async fn run(&self, call: &ToolCall, plan: &Plan) -> Option<Envelope> {
        let Plan::Run { at, params } = plan else { return None };
        if self.context.cancel.is_cancelled() {
            return None;
        }
        let version = self.agent.selector.version(*at);
        let skill = &version.skill.name;
        (self.events)(Event::CallStarted { id: &call.id, skill, params });
        // The version that was offered, even if an edit has landed since.
        let request = CallRequest {
            skill: skill.clone(),
            version: Some(VersionRef::Offered(version.number)),
            params: params.clone(),
            // A staged model makes one call a turn, and would never fetch the result.
            background: self.agent.model.profile().staged.then_some(false),
            ..CallRequest::default()
        };
        let envelope = self.agent.skills.call(request, self.context).await;
        (self.events)(Event::CallFinished { id: &call.id, envelope: &envelope });
        Some(envelope)
    }

    /// Adds the call to the turn, and returns its result as text, or the code and message of its failure.
    fn outcome(&mut self, plan: Plan, envelope: Option<Envelope>) -> Result<String, (ErrorCode, String)> {
        let (at, params, envelope) = match (plan, envelope) {
            (Plan::Done(result), _) => return Ok(result),
            (Plan::Reject(reason), _) => return Err((ErrorCode::InvalidParams, reason)),
            (Plan::Run { .. }, None) => {
                return Err((ErrorCode::Cancelled, "the call was cancelled before it started".into()));
            }
            (Plan::Run { at, params }, Some(envelope)) => (at, params, envelope),
        };
        let skill = &self.agent.selector.version(at).skill;
        let Envelope { status, mock, data, error, duration_ms, execution_id, truncated, .. } = envelope;
        self.turn.calls.push(TurnCall {
            skill: skill.name.clone(),
            params,
            status,
            mock,
            error: error.clone(),
            execution_id,
            duration_ms,
        });
        if let Some(error) = error {
            return Err((error.code, error.message));
        }
        if !status.is_final() {
            let envelope = json!({"status": status, "execution_id": execution_id}).to_string();
            let values = json!({"envelope": envelope, "awaits_approval": status == Status::AwaitingApproval});
            let told = self.agent.prompts.render(Prompt::CallPending, values);
            return Ok(self.last_result.insert(told.unwrap_or(envelope)).clone());
        }
        let text = match data.unwrap_or_default() {
            Value::String(text) if !text.trim().is_empty() => text,
            data => data.to_string(),
        };
        let text = match shorten(&text, MAX_RESULT_CHARS) {
            kept if truncated || kept.len() != text.len() => format!("{kept}{}", super::trim::CUT_MARK),
            _ => text,
        };
        Ok(self.last_result.insert(text).clone())
    }
}
