//! What `check` finds in the templates and steps of HTTP, prompt and workflow skills.

use std::collections::BTreeSet;
use std::path::Path;

use super::workflow::{Action, Step};
use super::{Http, Remark, Run, Skill, Workflow};
use crate::protocol::Problem;
use crate::protocol::text::{closest, did_you_mean};
use crate::template::Shape;

const OUTCOME_FIELDS: [&str; 4] = ["status", "output", "error", "results"];

/// `called` finds the version that a step calls.
pub fn faults<'a>(skill: &Skill, document: &Path, called: impl Fn(&Step) -> Option<&'a Skill>) -> Vec<Problem> {
    let faults = match &skill.run {
        Run::Http(http) => of_request(skill, http),
        Run::Prompt(prompt) => undefined(skill, prompt.variables(), &[]),
        Run::Workflow(workflow) => of_steps(skill, workflow, called),
        _ => Vec::new(),
    };
    let line = skill.line_of(&skill.kind().to_string());
    faults.into_iter().map(|fault| Remark::warning(line, fault).at(&skill.name, document)).collect()
}

fn undefined<'a>(skill: &Skill, variables: impl Iterator<Item = &'a str>, others: &[&str]) -> Vec<String> {
    let parameters = || skill.parameters.properties().map(|(name, _)| name);
    let fault = |path: &str| {
        let mut parts = path.split('.');
        let name = match parts.next()? {
            name if parameters().any(|known| known == name) || others.contains(&name) || name == "now" => return None,
            "input" => parts.next().filter(|name| parameters().all(|known| known != *name))?,
            "secrets" => return Some("a template uses `secrets`, which only `http` may".to_owned()),
            name => name,
        };
        let hint = did_you_mean(name, parameters().chain(others.iter().copied()));
        Some(format!("a template uses `{name}`, which is not among the parameters{hint}"))
    };
    variables.filter_map(fault).collect::<BTreeSet<_>>().into_iter().collect()
}

fn of_request(skill: &Skill, http: &Http) -> Vec<String> {
    let mut faults = undefined(skill, http.variables(), &["secrets", "request", "reply"]);
    let used: BTreeSet<&str> =
        http.variables().filter_map(|path| path.strip_prefix("secrets.")?.split('.').next()).collect();
    let undeclared = used.iter().filter(|name| skill.secrets.iter().all(|declared| declared != *name));
    faults.extend(undeclared.map(|name| format!("a template uses `secrets.{name}`; add {name} to `secrets`")));
    let start = http.url.source().trim_start_matches("https://").trim_start_matches("http://");
    let host = start.split('/').next().unwrap_or_default().trim_end();
    if !used.is_empty() && host.starts_with("{{") && host.ends_with("}}") && !host.contains("secrets") {
        faults.push("the host comes from an argument, so the skill's secrets go wherever a caller says".into());
    }
    faults
}

fn of_steps<'a>(skill: &Skill, workflow: &Workflow, called: impl Fn(&Step) -> Option<&'a Skill>) -> Vec<String> {
    let names: Vec<&str> = workflow.steps.iter().map(|step| &*step.id).chain(["steps"]).collect();
    let read_wrongly = |path: &str| {
        let mut parts = path.strip_prefix("steps.").unwrap_or(path).split('.');
        let step = parts.next().filter(|id| skill.parameters.properties().all(|(name, _)| name != *id));
        let step = workflow.steps.iter().find(|known| Some(&*known.id) == step)?;
        let part = parts.next()?;
        if !OUTCOME_FIELDS.contains(&part) {
            return Some(format!("`{path}` does not exist; a step has `status`, `output` and `error`"));
        }
        let schema = called(step).filter(|_| part == "output" && step.for_each.is_none())?.output.as_ref()?;
        let field = parts.next().filter(|field| schema.properties().all(|(known, _)| known != *field))?;
        let meant = closest(field, schema.properties().map(|(name, _)| name))?;
        Some(format!("`{path}` is not in that skill's `output`; did you mean `{meant}`?"))
    };
    let mut faults = Vec::new();
    for step in &workflow.steps {
        let in_loop = if step.for_each.is_some() { &["item", "index"][..] } else { &[] };
        let mut own = undefined(skill, step.variables(), &[&names, in_loop].concat());
        own.extend(step.variables().filter_map(read_wrongly));
        if let (Action::Call { with: Shape::Map(with), .. }, Some(callee)) = (&step.action, called(step)) {
            own.extend(of_arguments(with, callee));
        }
        faults.extend(own.into_iter().map(|fault| format!("step `{}`: {fault}", step.id)));
    }
    let output = || workflow.output.iter().flat_map(Shape::variables);
    faults.extend(undefined(skill, output(), &names).into_iter().chain(output().filter_map(read_wrongly)));
    if let Some(declared) = skill.declared_side_effect.filter(|&declared| declared < skill.side_effect()) {
        faults.push(format!(
            "`side_effect` is `{declared}`, but a step is `{}`, and so is the workflow",
            skill.side_effect()
        ));
    }
    faults
}

fn of_arguments(with: &[(String, Shape)], callee: &Skill) -> Vec<String> {
    let (name, schema) = (&callee.name, &callee.parameters);
    let declared = || schema.properties().map(|(name, _)| name);
    let given = with.iter().map(|(key, _)| (key.clone(), serde_json::Value::Null)).collect();
    let lacking =
        schema.lacking_in(&given).into_iter().map(|key| format!("`{name}` needs `{key}`, which `with` does not give"));
    let misfit = |(key, shape): &(String, Shape)| {
        if declared().all(|known| known != key) {
            let fault = format!("`{name}` has no parameter `{key}`{}", did_you_mean(key, declared()));
            return Some(fault).filter(|_| !schema.takes_others());
        }
        let fixed = shape.variables().next().is_none().then(|| shape.render(&Default::default(), key).ok())???;
        schema.fitted(key, &fixed).is_none().then(|| format!("{fixed} does not fit the parameter `{key}` of `{name}`"))
    };
    lacking.chain(with.iter().filter_map(misfit)).collect()
}
