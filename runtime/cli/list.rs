//! `skilldeck list`

use std::path::Path;

use serde::Serialize;

use super::{Outcome, Project};
use crate::app::Runtime;
use crate::protocol::{Severity, SideEffect, SkillKind, SkillStatus};
use crate::registry::Version;
use crate::terminal::{Stream, print_notice, report};

#[derive(Serialize)]
pub struct Listed<'a> {
    name: &'a str,
    description: &'a str,
    kind: SkillKind,
    status: SkillStatus,
    path: Option<std::borrow::Cow<'a, str>>,
    title: Option<&'a str>,
    side_effect: SideEffect,
    pinned: bool,
    manual: bool,
    ready: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    not_ready_reason: Option<String>,
    version: u32,
    label: Option<&'a str>,
    tags: &'a [String],
    category: Option<&'a str>,
    owner: Option<&'a str>,
}

impl<'a> Listed<'a> {
    pub fn of(runtime: &Runtime, version: &'a Version) -> Self {
        let (skill, readiness) = (&version.skill, runtime.readiness(version));
        Self {
            name: &skill.name,
            description: &skill.description,
            kind: skill.kind(),
            status: version.status(),
            path: version.path.as_deref().map(Path::to_string_lossy),
            title: skill.title.as_deref(),
            side_effect: skill.side_effect(),
            pinned: skill.pinned,
            manual: skill.manual,
            ready: readiness.is_ok(),
            not_ready_reason: readiness.err(),
            version: version.number,
            label: version.label.as_deref(),
            tags: &skill.tags,
            category: skill.category.as_deref(),
            owner: skill.owner.as_deref(),
        }
    }
}

pub fn run(Project { runtime, json }: &Project) -> Outcome {
    let skills = runtime.skills();
    if *json {
        Stream::Out.print_json(&skills.iter().map(|version| Listed::of(runtime, version)).collect::<Vec<_>>());
    } else if skills.is_empty() {
        print_notice("There are no skills yet. `skilldeck new NAME` makes one.");
    } else {
        Stream::Out.print(report::skills(runtime, &skills));
    }
    let catalog = runtime.catalog();
    Stream::Err
        .print(catalog.problems().iter().filter(|problem| problem.severity > Severity::Note).map(report::problem));
    Ok(true)
}
