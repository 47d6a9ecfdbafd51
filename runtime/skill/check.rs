//! What `check` finds in a skill that loads: things that would fail or mislead later.

use std::collections::HashSet;
use std::path::Path;

use serde_json::json;

use super::inspect::{Report, Signature};
use super::{Remark, Schema, Skill};
use crate::config::Environment;
use crate::protocol::Problem;

/// Faults that SKILL.md has on its own.
pub fn declaration(skill: &Skill, document: &Path) -> Vec<Problem> {
    let mut remarks = Vec::new();
    let mut warn = |key: &str, message: String| remarks.push(Remark::warning(skill.line_of(key), message));

    for (name, property) in skill.parameters.properties() {
        let Some(default) = property.get("default").filter(|default| !default.is_null()) else { continue };
        if skill.parameters.requires(name) {
            warn("parameters", format!("`{name}` is required and also has a default; remove one of the two"));
        }
        let mut alone = skill.parameters.json().clone();
        alone["required"] = json!([]);
        let fault = Schema::of_parameters(alone).and_then(|schema| schema.validate(&json!({ name: default })));
        if let Some(fault) = fault.err().filter(|fault| fault.contains(&format!("`{name}"))) {
            warn("parameters", format!("the default does not fit its own schema: {fault}"));
        }
    }
    let required =
        skill.parameters.json()["required"].as_array().into_iter().flatten().filter_map(|name| name.as_str());
    for name in required.filter(|name| skill.parameters.properties().all(|(known, _)| known != *name)) {
        warn("parameters", format!("`required` names `{name}`, which is not among the properties"));
    }
    for (key, schema) in [("parameters", Some(&skill.parameters)), ("output", skill.output.as_ref())] {
        for (written, meant) in schema.map(Schema::misspelt_keywords).unwrap_or_default() {
            warn(key, format!("`{written}` means nothing in a schema; did you mean `{meant}`?"));
        }
    }
    for (example, number) in skill.examples.iter().zip(1..) {
        if let Some(Err(fault)) = example.input.clone().map(|mut input| skill.parameters.complete(&mut input)) {
            warn("examples", format!("the input of example {number} does not fit `parameters`: {fault}"));
        }
        if let Some(Err(fault)) =
            skill.output.as_ref().zip(example.output.as_ref()).map(|(schema, output)| schema.validate(output))
        {
            warn("examples", format!("the output of example {number} does not fit `output`: {fault}"));
        }
    }
    if let Some(Err(fault)) = skill.output.as_ref().zip(skill.mock.as_ref()).map(|(schema, mock)| schema.validate(mock))
    {
        warn("mock", format!("`mock` does not fit `output`: {fault}"));
    }
    if skill.is_presumed_to_write() {
        remarks.push(Remark::note(
            1,
            "no `side_effect`, so each call needs a confirmation; add `side_effect: readonly` if it changes nothing",
        ));
    }
    remarks.into_iter().map(|remark| remark.at(&skill.name, document)).collect()
}

pub fn not_ready(skill: &Skill, document: &Path, reason: &str) -> Problem {
    let about_secret = skill.secrets.iter().any(|name| reason.contains(name));
    let line = skill.line_of(&if about_secret { "secrets".into() } else { skill.kind().to_string() });
    let remark = match (skill.broken_link(), &skill.setup) {
        (Some(_), _) => Remark::error,
        (None, Some(_)) => Remark::note,
        (None, None) => Remark::warning,
    };
    remark(line, format!("not ready: {reason}")).at(&skill.name, document)
}

pub fn confusable(skill: &Skill, document: &Path, other: &str) -> Problem {
    let message = format!(
        "`{}` is easily confused with `{other}`; say in each description when to use that one and not the other",
        skill.name
    );
    Remark::note(skill.line_of("description"), message).at(&skill.name, document)
}

/// Disagreements between SKILL.md and the code.
pub fn code(skill: &Skill, report: &Report) -> Vec<Problem> {
    let mut problems = Vec::new();
    let mut told = HashSet::new();
    for read in &report.variables {
        let name = &read.text;
        if !skill.secrets.contains(name) && !Environment::reaches_scripts(name) && told.insert(name) {
            let message = format!("reads {name}, which the skill does not receive; add it to `secrets` in SKILL.md");
            problems.push(Remark::warning(read.line, message).at(&skill.name, &read.file));
        }
    }
    if let Some((signature, file)) = report.signature.as_ref().zip(report.files.first()) {
        let at_function = |message| Remark::warning(signature.line, message).at(&skill.name, file);
        problems.extend(signature_faults(&skill.parameters, signature).into_iter().map(at_function));
    }
    problems
}

fn signature_faults(declared: &Schema, signature: &Signature) -> Vec<String> {
    let function = &signature.name;
    let mut faults = Vec::new();
    for (name, _) in declared.properties().filter(|_| !signature.takes_any) {
        if signature.parameters.iter().all(|parameter| parameter.name != name) {
            faults.push(format!("SKILL.md declares `{name}`, but `{function}` does not take it"));
        }
    }
    for parameter in &signature.parameters {
        let name = &parameter.name;
        let Some((_, property)) = declared.properties().find(|(declared, _)| declared == name) else {
            faults.push(format!("`{function}` takes `{name}`, but SKILL.md does not declare it"));
            continue;
        };
        if parameter.required && !declared.requires(name) && property.get("default").is_none() {
            faults.push(format!(
                "`{function}` needs `{name}`, but SKILL.md gives it neither `required: true` nor a default"
            ));
        }
        match (property["type"].as_str(), parameter.schema["type"].as_str()) {
            (Some("integer"), Some("number")) => {}
            (Some(sent), Some(hinted)) if sent != hinted => {
                faults.push(format!("`{name}` is declared as {sent}, but `{function}` expects {hinted}"));
            }
            _ => {}
        }
    }
    faults
}
