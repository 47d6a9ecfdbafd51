//! A workflow: its steps in order, each a call through the gateway. It is never dropped midway. Its steps
//! obey its deadline and its cancel, so each has its record, and a failure can name its step.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use futures_util::{StreamExt, stream};
use serde_json::{Value, json};

use super::capture::capped;
use super::{Children, Output, Trace, scope_of, template_failed};
use crate::protocol::text::did_you_mean;
use crate::protocol::{CallError, CallRequest, ErrorCode, OneStep, StepOutcome, StepReport, StepStatus};
use crate::skill::workflow::{Action, Step, Target};
use crate::skill::{Skill, Workflow};
use crate::template::{Held, Scope, Shape};

const MAX_ITEMS: usize = 1000;
/// Of all the steps' outputs together, since each is kept until the end.
const MAX_HELD_BYTES: usize = 32 << 20;
/// Each takes about a hundred bytes of memory, however short its text.
const MAX_HELD_VALUES: usize = 1_000_000;

type Outcome = StepOutcome<Held>;

/// One of a step's `results`.
#[derive(serde::Serialize)]
struct OfItem<'a> {
    item: &'a Value,
    status: StepStatus,
    output: &'a Held,
    error: &'a Option<CallError>,
}

pub async fn run(
    skill: &Skill,
    workflow: &Workflow,
    params: &Value,
    only: Option<&OneStep>,
    children: Children<'_>,
    trace: &mut Trace,
) -> Result<Output, CallError> {
    let mut flow = Flow {
        skill,
        workflow,
        children,
        scope: scope_of(skill, params),
        latest: Held::default(),
        held_bytes: AtomicUsize::new(0),
        held_values: AtomicUsize::new(0),
        used_mock: AtomicBool::new(false),
    };
    let output = match only {
        Some(only) => flow.one_step(only).await.map(|report| Output::Whole(json!(report))),
        None => flow.all_steps().await.map(capped),
    };
    trace.mock = flow.used_mock.into_inner();
    output
}

struct Flow<'a> {
    skill: &'a Skill,
    workflow: &'a Workflow,
    children: Children<'a>,
    scope: Scope,
    /// The output of the last step that was not skipped.
    latest: Held,
    held_bytes: AtomicUsize,
    held_values: AtomicUsize,
    used_mock: AtomicBool,
}

impl Flow<'_> {
    async fn all_steps(&mut self) -> Result<Value, CallError> {
        for step in &self.workflow.steps {
            let outcome = self.step(step).await?;
            if ends_workflow(step, &outcome) {
                return self.as_result(&outcome.output);
            }
            self.remember(step, outcome);
        }
        self.result()
    }

    async fn one_step(&mut self, only: &OneStep) -> Result<StepReport, CallError> {
        let (name, steps) = (&self.skill.name, &self.workflow.steps);
        let invalid = |fault| CallError::new(ErrorCode::InvalidParams, fault);
        let position = |id: &String| {
            let unknown =
                || format!("`{name}` has no step `{id}`{}", did_you_mean(id, steps.iter().map(|step| &*step.id)));
            steps.iter().position(|step| step.id == *id).ok_or_else(|| invalid(unknown()))
        };
        let after_given = only.earlier.keys().try_fold(0, |next, id| position(id).map(|at| next.max(at + 1)))?;
        let at = only.id.as_ref().map_or(Ok(after_given), position)?;
        let step = steps.get(at).ok_or_else(|| invalid(format!("`{name}` has no step after those given")))?;
        for (earlier, outcome) in steps[..at].iter().filter_map(|step| Some((step, only.earlier.get(&step.id)?))) {
            self.remember(earlier, outcome.try_map(|value| Ok::<_, CallError>(Held::of(value)))?);
        }
        let outcome = self.step(step).await?;
        self.remember(step, outcome.clone());
        let (next, result) = match steps.get(at + 1) {
            _ if ends_workflow(step, &outcome) => (None, self.as_result(&outcome.output)?),
            Some(next) => (Some(next.id.clone()), Value::Null),
            None => (None, self.result()?),
        };
        Ok(StepReport { step: step.id.clone(), outcome: outcome.try_map(|value| self.as_result(value))?, next, result })
    }

    fn remember(&mut self, step: &Step, outcome: Outcome) {
        self.scope.set_in("steps", &step.id, &outcome);
        if outcome.status != StepStatus::Skipped {
            self.latest = outcome.output;
        }
    }

    fn as_result(&self, value: &Held) -> Result<Value, CallError> {
        value.to_json().map_err(|fault| {
            CallError::new(ErrorCode::OutputTooLarge, format!("in `{}`, the result: {fault}", self.skill.name))
        })
    }

    fn result(&self) -> Result<Value, CallError> {
        let Some(output) = &self.workflow.output else { return self.as_result(&self.latest) };
        let result = output.render(&self.scope, "output").map_err(|fault| template_failed(self.skill, fault))?;
        Ok(result.unwrap_or_default())
    }

    async fn step(&self, step: &Step) -> Result<Outcome, CallError> {
        let Some(for_each) = &step.for_each else { return self.once(step, &self.scope, &step.id).await };
        // A condition that is about no item guards the list too, which may not exist.
        let is_of_item = |path: &str| matches!(path.split('.').next(), Some("item" | "index"));
        let is_per_item = step.condition.iter().any(|condition| condition.variables().any(is_of_item));
        if !is_per_item && !self.is_wanted(step, &self.scope, &step.id)? {
            return Ok(skipped());
        }
        match self.render(for_each, &self.scope, &step.id, "for_each")? {
            Value::Array(items) if items.len() <= MAX_ITEMS => self.each(step, items).await,
            Value::Array(items) => {
                Err(self.fault(&step.id, format!("`for_each` has {} items, and the limit is {MAX_ITEMS}", items.len())))
            }
            other => Err(self.fault(&step.id, format!("`for_each` must be a list, and is {}", kind_of(&other)))),
        }
    }

    async fn each(&self, step: &Step, items: Vec<Value>) -> Result<Outcome, CallError> {
        let has_failed = AtomicBool::new(false);
        let one = async |index: usize| {
            // Calls under way are left to finish, so that no write is left with an unknown outcome.
            if has_failed.load(Relaxed) {
                return (index, Ok(skipped()));
            }
            let mut scope = self.scope.clone();
            scope.set("item", &items[index]);
            scope.set("index", index);
            let outcome = self.once(step, &scope, &format!("{}[{index}]", step.id)).await;
            has_failed.fetch_or(outcome.is_err(), Relaxed);
            (index, outcome)
        };
        let finished: Vec<_> =
            stream::iter(0..items.len()).map(&one).buffer_unordered(step.concurrency).collect().await;
        let mut outcomes = finished
            .into_iter()
            .map(|(index, outcome)| Ok((index, outcome?)))
            .collect::<Result<Vec<_>, CallError>>()?;
        outcomes.sort_by_key(|&(index, _)| index);
        let error = outcomes.iter().find_map(|(_, outcome)| outcome.error.clone());
        let result = |(index, Outcome { status, output, error, .. }): &(usize, Outcome)| {
            Held::of(OfItem { item: &items[*index], status: *status, output, error })
        };
        Ok(Outcome {
            status: if error.is_some() { StepStatus::Error } else { StepStatus::Success },
            results: Some(outcomes.iter().map(result).collect()),
            output: Held::of(Vec::from_iter(outcomes.iter().map(|(_, outcome)| &outcome.output))),
            error,
        })
    }

    /// `label` is the step's id, with the index of its item if it has one.
    async fn once(&self, step: &Step, scope: &Scope, label: &str) -> Result<Outcome, CallError> {
        if let Some(stopped) = self.stopped(label) {
            return Err(stopped);
        }
        if !self.is_wanted(step, scope, label)? {
            return Ok(skipped());
        }
        let (key, shape) = match &step.action {
            Action::Value(value) => ("value", value),
            Action::Return(value) => ("return", value),
            Action::Call { with, .. } => ("with", with),
        };
        let output = match (self.render(shape, scope, label, key), &step.action) {
            (Ok(params), Action::Call { target, .. }) => match self.call(step, target, params, label).await {
                Ok(output) => output,
                Err(error) => return self.failed(step, target, label, error),
            },
            (Err(error), _) if step.continues_on_error => return Ok(passed_over(error)),
            (value, _) => value?,
        };
        let (bytes, values) = weigh(&output);
        if self.held_bytes.fetch_add(bytes, Relaxed) + bytes > MAX_HELD_BYTES
            || self.held_values.fetch_add(values, Relaxed) + values > MAX_HELD_VALUES
        {
            let fault = format!(
                "the steps' outputs are over the limit of {} MB or {MAX_HELD_VALUES} values",
                MAX_HELD_BYTES >> 20
            );
            return Err(CallError { code: ErrorCode::OutputTooLarge, ..self.fault(label, fault) });
        }
        Ok(Outcome { output: Held::of(output), ..Outcome::default() })
    }

    /// Each attempt is a call of its own, and no other step is run again.
    async fn call(&self, step: &Step, target: &Target, params: Value, label: &str) -> Result<Value, CallError> {
        let request = CallRequest {
            skill: target.skill.clone(),
            version: target.version.clone(),
            params,
            ..CallRequest::default()
        };
        let (context, retries) = (self.children.context, step.retries.unwrap_or(self.skill.limits.retries));
        let mut attempts = 0;
        loop {
            attempts += 1;
            let envelope = self.children.call(request.clone(), Some(label.to_owned())).await;
            self.used_mock.fetch_or(envelope.mock, Relaxed);
            let Some(error) = envelope.error else { return Ok(envelope.data.unwrap_or_default()) };
            let delay = error.retry_delay(attempts).filter(|&delay| attempts <= retries && delay < context.time_left());
            let Some(delay) = delay else { return Err(error) };
            context.cancel.run_until_cancelled(tokio::time::sleep(delay)).await.ok_or(error)?;
        }
    }

    fn failed(&self, step: &Step, target: &Target, label: &str, error: CallError) -> Result<Outcome, CallError> {
        use ErrorCode::{ConfirmationRequired, Declined, Forbidden, Internal, OutputTooLarge, StepFailed, Timeout};
        if let Some(stopped) = self.stopped(label) {
            return Err(CallError { message: format!("{}: {error}", stopped.message), ..stopped });
        }
        // A person's no is about the whole, and a failing store would fail the next step too.
        let ends_all = matches!(error.code, Declined | ConfirmationRequired | Internal);
        if step.continues_on_error && !ends_all {
            return Ok(passed_over(error));
        }
        // Any other code, such as `invalid_params`, would say that the workflow itself had not run.
        let code = if ends_all || matches!(error.code, Forbidden | OutputTooLarge | Timeout) {
            error.code
        } else {
            StepFailed
        };
        let message = format!("in `{}`, step `{label}` ({}) failed: {error}", self.skill.name, target.skill);
        Err(CallError { code, message, field: None, ..error })
    }

    fn stopped(&self, label: &str) -> Option<CallError> {
        let context = self.children.context;
        let (code, how) = match () {
            () if context.time_left().is_zero() => (ErrorCode::Timeout, "ran out of time (see its `timeout`)"),
            () if context.cancel.is_cancelled() => (ErrorCode::Cancelled, "was cancelled"),
            () => return None,
        };
        Some(CallError::new(code, format!("`{}` {how} at step `{label}`", self.skill.name)))
    }

    fn is_wanted(&self, step: &Step, scope: &Scope, label: &str) -> Result<bool, CallError> {
        let holds = step.condition.as_ref().map_or(Ok(true), |condition| condition.holds(scope));
        holds.map_err(|fault| self.fault(label, format!("`if`: {fault}")))
    }

    fn render(&self, shape: &Shape, scope: &Scope, label: &str, key: &str) -> Result<Value, CallError> {
        shape.render(scope, key).map(Option::unwrap_or_default).map_err(|fault| self.fault(label, fault))
    }

    fn fault(&self, label: &str, fault: String) -> CallError {
        template_failed(self.skill, format!("step `{label}`: {fault}"))
    }
}

fn skipped() -> Outcome {
    Outcome { status: StepStatus::Skipped, ..Outcome::default() }
}

fn passed_over(error: CallError) -> Outcome {
    Outcome { status: StepStatus::Error, error: Some(error), ..Outcome::default() }
}

/// Roughly the bytes of its text, and the number of values in it.
fn weigh(value: &Value) -> (usize, usize) {
    let add = |(bytes, values), (more_bytes, more_values)| (bytes + more_bytes, values + more_values);
    match value {
        Value::Array(items) => items.iter().map(weigh).fold((2, 1), add),
        Value::Object(fields) => fields.iter().map(|(key, field)| add((key.len(), 0), weigh(field))).fold((2, 1), add),
        other => (other.as_str().map_or(4, str::len), 1),
    }
}

fn ends_workflow(step: &Step, outcome: &Outcome) -> bool {
    matches!(step.action, Action::Return(_)) && outcome.status == StepStatus::Success
}

fn kind_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "true or false",
        Value::Number(_) => "a number",
        Value::String(_) => "text",
        Value::Array(_) => "a list",
        Value::Object(_) => "an object",
    }
}
