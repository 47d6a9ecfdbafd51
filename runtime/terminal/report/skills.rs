//! Skills, and the difference between two versions.

use std::path::Path;

use serde_json::Value;

use super::{cell, facts, local_time, section, table};
use crate::app::actor::{SkillDetail, SkillSummary};
use crate::config::Paths;
use crate::protocol::{SideEffect, SkillStatus, VersionInfo, VersionStatus};
use crate::skill::{Diff, Example, is_required};
use crate::terminal::{ACCENT, BAD, BOLD, CAUTION, DIM, GOOD, Line, PLAIN};

fn side_effect(effect: SideEffect) -> Line {
    let style = match effect {
        SideEffect::Readonly => PLAIN,
        SideEffect::Write => CAUTION,
        SideEffect::Dangerous => BAD,
    };
    Line::new(style, effect.to_string())
}

pub fn skills(skills: &[SkillSummary]) -> Vec<Line> {
    let row = |skill: &SkillSummary| {
        let (status, about) = match &skill.not_ready_reason {
            _ if skill.status != SkillStatus::Active => {
                (Line::new(DIM, skill.status.to_string()), cell(&skill.description))
            }
            None if skill.manual => (Line::new(PLAIN, "manual"), cell(&skill.description)),
            None => (Line::new(GOOD, skill.status.to_string()), cell(&skill.description)),
            Some(reason) => (Line::new(CAUTION, "not ready"), Line::new(CAUTION, reason)),
        };
        [
            Line::new(ACCENT, &skill.name),
            Line::new(PLAIN, skill.kind.to_string()),
            side_effect(skill.side_effect),
            status,
            about,
        ]
    };
    table(["NAME", "KIND", "EFFECT", "STATUS", "DESCRIPTION"], skills.iter().map(row))
}

pub fn skill(detail: &SkillDetail) -> Vec<Line> {
    let (skill, Some(internals)) = (&detail.summary, &detail.internals) else { return Vec::new() };
    let title = skill.title.as_ref().map(|title| format!("  {title}")).unwrap_or_default();
    let mut lines = vec![Line::new(ACCENT.bold(), &skill.name).and(PLAIN, title)];
    lines.extend(Line::all(PLAIN, skill.description.trim()));
    lines.push(Line::default());
    let is_presumed = skill.side_effect == SideEffect::Write
        && !internals.header.contains_key("side_effect")
        && internals.uses.is_empty();
    let text = |value: String| Some(Line::new(PLAIN, value)).filter(|line| line.width() > 0);
    lines.extend(facts([
        ("kind", text(skill.kind.to_string())),
        ("status", text(skill.status.to_string())),
        ("not ready", skill.not_ready_reason.as_ref().map(|reason| Line::new(CAUTION, reason))),
        (
            "side effect",
            Some(side_effect(skill.side_effect).and(DIM, if is_presumed { " (not declared)" } else { "" })),
        ),
        ("timeout", text(format!("{} s", detail.timeout))),
        ("uses", text(internals.uses.join(", "))),
        ("used by", text(internals.used_by.join(", "))),
        ("packages", text(internals.dependencies.join(", "))),
        ("secrets", text(internals.secrets.join(", "))),
        ("tags", text(skill.tags.join(", "))),
        ("category", skill.category.clone().and_then(text)),
        ("owner", skill.owner.clone().and_then(text)),
        ("path", skill.path.as_ref().and_then(|path| text(Paths::shown(Path::new(path)).display().to_string()))),
        ("files", Some(cell(&internals.files.join(", "))).filter(|_| !internals.files.is_empty())),
    ]));

    let parameter = |(name, schema): (&String, &Value)| {
        let need = match schema.get("default") {
            Some(default) => format!("default {default}"),
            None => if is_required(&detail.parameters, name) { "required" } else { "optional" }.to_owned(),
        };
        let kind = schema
            .get("enum")
            .or(schema.get("type"))
            .map_or_else(|| "any".into(), |kind| kind.to_string().replace('"', ""));
        vec![
            Line::new(ACCENT, name),
            Line::new(PLAIN, kind),
            Line::new(DIM, need),
            cell(schema["description"].as_str().unwrap_or_default()),
        ]
    };
    let parameters = detail.parameters["properties"].as_object().into_iter().flatten();
    section(&mut lines, "Parameters", table::align(parameters.map(parameter).collect(), None));
    let example = |example: &Example| {
        vec![cell(&example.request), Line::new(DIM, example.input.as_ref().map(Value::to_string).unwrap_or_default())]
    };
    section(&mut lines, "Examples", table::align(detail.examples.iter().map(example).collect(), None));
    let stored = |info: &VersionInfo| {
        let state = match internals.canary.filter(|canary| canary.version == info.number) {
            _ if internals.serving == Some(info.number) => Line::new(GOOD, "serving"),
            Some(canary) => Line::new(CAUTION, format!("canary, {}%", canary.percent)),
            None if info.status == VersionStatus::Approved => Line::default(),
            None => Line::new(CAUTION, info.status.to_string()),
        };
        vec![
            Line::new(PLAIN, info.number.to_string()),
            Line::new(DIM, local_time(info.created_at)),
            Line::new(DIM, &info.digest[..12]),
            Line::new(DIM, &info.author),
            Line::new(PLAIN, info.label.as_ref().map(|label| format!("{label}  ")).unwrap_or_default()).join(state),
        ]
    };
    section(&mut lines, "Versions", table::align(internals.versions.iter().map(stored).collect(), None));
    lines
}

pub fn diff(diff: &Diff) -> Vec<Line> {
    let from = diff.from.map_or_else(|| "nothing".into(), |number| format!("version {number}"));
    let mut lines = vec![Line::new(BOLD, format!("From {from} to version {}", diff.to))];
    let breaking = diff.fields.iter().filter_map(|field| field.breaking.as_ref());
    lines.extend(breaking.map(|reason| Line::new(BAD.bold(), "breaking: ").and(PLAIN, reason)));
    for file in &diff.files {
        let styled = |row: &str| match row.as_bytes() {
            [b'-', b'-', b'-', ..] | [b'+', b'+', b'+', ..] | [b'@', ..] => Line::new(DIM, row),
            [b'-', ..] => Line::new(BAD, row),
            [b'+', ..] => Line::new(GOOD, row),
            _ => Line::new(PLAIN, row),
        };
        lines.extend([Line::default(), Line::new(ACCENT, &file.path).and(DIM, format!(" ({})", file.change))]);
        lines.extend(file.diff.as_deref().unwrap_or("It is binary, or too large to show.").lines().map(styled));
    }
    lines
}
