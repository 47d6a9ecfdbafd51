//! The `workflow` key: steps that call other skills.

use serde_json::{Value, json};

use super::Schema;
use super::keys::Keys;
use super::resolve::{MAX_RETRIES, is_valid_name};
use crate::protocol::{CallRequest, SideEffect, VersionRef};
use crate::template::{Shape, Text};

const KEYS: [&str; 2] = ["steps", "output"];
const STEP_KEYS: [&str; 10] =
    ["id", "skill", "with", "value", "return", "if", "for_each", "concurrency", "on_error", "retries"];
/// The names that a workflow's templates already have.
pub(super) const RESERVED: [&str; 5] = ["input", "item", "index", "steps", "now"];
const MAX_STEPS: usize = 200;
const DEFAULT_CONCURRENCY: usize = 4;
const MAX_CONCURRENCY: usize = 32;

#[derive(Clone, Debug, PartialEq)]
pub struct Workflow {
    pub(crate) steps: Vec<Step>,
    pub(crate) output: Option<Shape>,
    /// `None` until the registry has looked up the steps' skills.
    pub(crate) links: Option<Links>,
}

/// What follows from the skills that a workflow calls, as they are in one catalogue.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Links {
    pub side_effect: SideEffect,
    /// An unknown skill or version, or a cycle.
    pub fault: Option<String>,
    /// Every skill that a step may call, directly or not.
    pub reached: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Step {
    pub id: String,
    pub action: Action,
    pub condition: Option<Text>,
    pub for_each: Option<Shape>,
    pub concurrency: usize,
    pub continues_on_error: bool,
    /// `None` means the workflow's.
    pub retries: Option<u32>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Action {
    Call {
        target: Target,
        with: Shape,
    },
    /// Gives a name to a value.
    Value(Shape),
    /// Ends the workflow with this result.
    Return(Shape),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Target {
    pub skill: String,
    pub version: Option<VersionRef>,
}

impl Workflow {
    pub(super) fn parse(written: Value) -> Result<Self, String> {
        let written = if written.is_array() { json!({ "steps": written }) } else { written };
        let mut keys = Keys::new("workflow", written, &KEYS)?;
        let listed = |value: &Value| value.as_array().filter(|steps| (1..=MAX_STEPS).contains(&steps.len())).cloned();
        let listed = keys.read("steps", &format!("a list of 1 to {MAX_STEPS} steps"), listed)?;
        let mut steps: Vec<Step> = Vec::new();
        for (written, number) in listed.ok_or("`workflow` needs `steps`")?.into_iter().zip(1..) {
            let step = Step::parse(written, number)?;
            if steps.iter().any(|earlier| earlier.id == step.id) {
                return Err(format!("two steps have the id `{}`", step.id));
            }
            steps.push(step);
        }
        Ok(Self { steps, output: keys.shape("output")?, links: None })
    }

    pub(crate) fn calls(&self) -> impl Iterator<Item = (&Step, &Target)> {
        self.steps.iter().filter_map(|step| match &step.action {
            Action::Call { target, .. } => Some((step, target)),
            _ => None,
        })
    }

    /// The first use of a step's outcome before that step has run.
    pub(crate) fn early_reference(&self, parameters: &Schema) -> Option<String> {
        let is_parameter = |name: &str| parameters.properties().any(|(declared, _)| declared == name);
        self.steps.iter().enumerate().find_map(|(at, step)| {
            let named = |path: &'_ str| match path.strip_prefix("steps.") {
                Some(rest) => rest.split('.').next().map(str::to_owned),
                None => path.split('.').next().filter(|name| !is_parameter(name)).map(str::to_owned),
            };
            let later = step.variables().filter_map(named).find(|id| self.steps[at..].iter().any(|it| it.id == *id))?;
            let when = if later == step.id { "its own outcome" } else { "which runs later" };
            Some(format!("step `{}` uses `{later}`, {when}", step.id))
        })
    }
}

impl Step {
    fn parse(written: Value, number: usize) -> Result<Self, String> {
        let id = match &written["id"] {
            Value::Null => format!("step{number}"),
            id => (id.as_str().filter(|id| is_valid_name(id) && !RESERVED.contains(id)).map(str::to_owned))
                .ok_or_else(|| {
                    format!(
                        "step {number} cannot have the id {id}; use A-Z, a-z, 0-9 and _, and not {}",
                        RESERVED.join(", ")
                    )
                })?,
        };
        let returns = written.get("return").is_some();
        let mut keys = Keys::new(&id, written, &STEP_KEYS).map_err(|fault| format!("step {fault}"))?;
        let with = keys.shape("with")?;
        let action = match (keys.string("skill")?, keys.shape("value")?, returns, with) {
            (Some(skill), None, false, with) => {
                let with = with.unwrap_or(Shape::Map(Vec::new()));
                if !matches!(&with, Shape::Map(_)) && !matches!(&with, Shape::Text(text) if text.is_expression()) {
                    return Err(format!("`{id}.with` must be a map from each parameter to its value"));
                }
                let CallRequest { skill, version, .. } = CallRequest::new(skill.trim(), Value::Null);
                Action::Call { target: Target { skill, version }, with }
            }
            (None, Some(value), false, None) => Action::Value(value),
            (None, None, true, None) => Action::Return(keys.shape("return")?.unwrap_or(Shape::Fixed(Value::Null))),
            _ => return Err(format!("step `{id}` needs one of `skill` (perhaps with `with`), `value` and `return`")),
        };
        let expression = |value: &Value, key: &str| {
            Text::parse_condition(&crate::template::as_text(value)).map_err(|fault| format!("`{id}.{key}` {fault}"))
        };
        let for_each = match keys.take("for_each") {
            Some(_) if returns => return Err(format!("step `{id}` cannot have both `return` and `for_each`")),
            Some(text @ Value::String(_)) => Some(Shape::Text(expression(&text, "for_each")?)),
            other => other.map(|items| Shape::parse(&items, &keys.path("for_each"))).transpose()?,
        };
        let continues = |value: &Value| match value.as_str()? {
            "continue" => Some(true),
            "stop" | "fail" => Some(false),
            _ => None,
        };
        Ok(Self {
            condition: keys.take("if").map(|condition| expression(&condition, "if")).transpose()?,
            concurrency: keys.whole("concurrency", 1..=MAX_CONCURRENCY)?.unwrap_or(DEFAULT_CONCURRENCY),
            continues_on_error: keys.read("on_error", "`stop` or `continue`", continues)?.unwrap_or(false),
            retries: keys.whole("retries", 0..=MAX_RETRIES as usize)?.map(|retries| retries as u32),
            id,
            action,
            for_each,
        })
    }

    pub fn variables(&self) -> impl Iterator<Item = &str> {
        let (Action::Call { with: shape, .. } | Action::Value(shape) | Action::Return(shape)) = &self.action;
        let shapes = [shape].into_iter().chain(&self.for_each).flat_map(Shape::variables);
        shapes.chain(self.condition.iter().flat_map(Text::variables))
    }

    /// Whether the workflow cannot succeed without it.
    pub fn is_essential(&self) -> bool {
        self.condition.is_none() && !self.continues_on_error
    }
}
