//! Skills, problems and records, laid out for reading.

mod log;
pub mod selection;

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::Value;

pub use log::print_log;

use super::{ACCENT, BAD, BOLD, CAUTION, DIM, GOOD, Line, PLAIN, Stream, short_id, table};
use crate::app::Runtime;
use crate::config::Paths;
use crate::protocol::text::{count, one_line, shorten};
use crate::protocol::{Conversation, Problem, Severity, SideEffect, VersionInfo};
use crate::registry::Version;

/// The last column of a table that is not going to a terminal.
const CELL_CHARS: usize = 200;
/// More load errors than this would bury a command's own output.
const MAX_ERRORS_IN_PASSING: usize = 5;

fn table<const N: usize>(header: [&str; N], rows: impl Iterator<Item = [Line; N]>) -> Vec<Line> {
    let rows = [header.map(|title| Line::new(DIM, title))].into_iter().chain(rows);
    table::align(rows.map(Vec::from).collect(), Stream::Out.size().map(|(columns, _)| columns))
}

fn cell(text: &str) -> Line {
    Line::new(PLAIN, one_line(&shorten(text, CELL_CHARS)))
}

fn local_time(time: Timestamp) -> String {
    time.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%Y-%m-%d %H:%M:%S").to_string()
}

fn side_effect(version: &Version) -> Line {
    let effect = version.skill.side_effect();
    let style = match effect {
        SideEffect::Readonly => PLAIN,
        SideEffect::Write => CAUTION,
        SideEffect::Dangerous => BAD,
    };
    Line::new(style, effect.to_string())
}

pub fn skills(runtime: &Runtime, versions: &[Arc<Version>]) -> Vec<Line> {
    let row = |version: &Arc<Version>| {
        let skill = &version.skill;
        let (status, about) = match runtime.readiness(version) {
            _ if !skill.enabled => (Line::new(DIM, version.status().to_string()), cell(&skill.description)),
            Ok(()) if skill.manual => (Line::new(PLAIN, "manual"), cell(&skill.description)),
            Ok(()) => (Line::new(GOOD, version.status().to_string()), cell(&skill.description)),
            Err(reason) => (Line::new(CAUTION, "not ready"), Line::new(CAUTION, reason)),
        };
        [
            Line::new(ACCENT, &skill.name),
            Line::new(PLAIN, skill.kind().to_string()),
            side_effect(version),
            status,
            about,
        ]
    };
    table(["NAME", "KIND", "EFFECT", "STATUS", "DESCRIPTION"], versions.iter().map(row))
}

pub fn skill(runtime: &Runtime, version: &Version, history: &[VersionInfo]) -> Vec<Line> {
    let skill = &version.skill;
    let mut lines = vec![
        Line::new(ACCENT.bold(), &skill.name)
            .and(PLAIN, skill.title.as_ref().map(|title| format!("  {title}")).unwrap_or_default()),
    ];
    lines.extend(Line::all(PLAIN, skill.description.trim()));
    lines.push(Line::default());
    let undeclared = if skill.is_presumed_to_write() { " (not declared)" } else { "" };
    let text = |value: String| Some(Line::new(PLAIN, value)).filter(|line| line.width() > 0);
    lines.extend(facts([
        ("kind", text(skill.kind().to_string())),
        ("status", text(version.status().to_string())),
        ("not ready", runtime.readiness(version).err().map(|reason| Line::new(CAUTION, reason))),
        ("side effect", Some(side_effect(version).and(DIM, undeclared))),
        ("timeout", text(format!("{} s", skill.limits.timeout.as_secs_f64()))),
        ("uses", text(skill.uses().join(", "))),
        ("used by", text(runtime.catalog().users_of(&skill.name).join(", "))),
        ("packages", text(skill.surroundings.dependencies.join(", "))),
        ("secrets", text(skill.secrets.join(", "))),
        ("tags", text(skill.tags.join(", "))),
        ("category", skill.category.clone().and_then(text)),
        ("owner", skill.owner.clone().and_then(text)),
        ("path", version.path.as_deref().and_then(|path| text(Paths::shown(path).display().to_string()))),
        ("files", Some(cell(&skill.files.join(", "))).filter(|_| !skill.files.is_empty())),
    ]));

    let parameter = |(name, schema): (&str, &Value)| {
        let need = match schema.get("default") {
            Some(default) => format!("default {default}"),
            None => if skill.parameters.requires(name) { "required" } else { "optional" }.to_owned(),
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
    section(&mut lines, "Parameters", table::align(skill.parameters.properties().map(parameter).collect(), None));
    let example = |example: &crate::skill::Example| {
        vec![cell(&example.request), Line::new(DIM, example.input.as_ref().map(Value::to_string).unwrap_or_default())]
    };
    section(&mut lines, "Examples", table::align(skill.examples.iter().map(example).collect(), None));
    let stored = |info: &VersionInfo| {
        let serving = if info.number == version.number { "serving" } else { "" };
        let about = Line::new(PLAIN, info.label.as_ref().map(|label| format!("{label}  ")).unwrap_or_default())
            .and(GOOD, serving);
        vec![
            Line::new(PLAIN, info.number.to_string()),
            Line::new(DIM, local_time(info.created_at)),
            Line::new(DIM, &info.digest[..12]),
            about,
        ]
    };
    section(&mut lines, "Versions", table::align(history.iter().map(stored).collect(), None));
    lines
}

fn facts<const N: usize>(facts: [(&str, Option<Line>); N]) -> Vec<Line> {
    table::align(facts.into_iter().filter_map(|(name, value)| Some(vec![Line::new(DIM, name), value?])).collect(), None)
}

fn section(lines: &mut Vec<Line>, title: &str, rows: Vec<Line>) {
    if !rows.is_empty() {
        lines.extend([Line::default(), Line::new(BOLD, title)]);
        lines.extend(rows.into_iter().map(|row| Line::new(PLAIN, "  ").join(row)));
    }
}

pub fn problem(problem: &Problem) -> Line {
    let style = match problem.severity {
        Severity::Error => BAD.bold(),
        Severity::Warning => CAUTION.bold(),
        Severity::Note => DIM,
    };
    let shown = Problem { path: Paths::shown(&problem.path).to_owned(), ..problem.clone() };
    Line::new(style, format!("{}: ", problem.severity)).and(PLAIN, shown.to_string())
}

/// For a command that is about something else: the first few folders that did not load.
pub fn load_errors(runtime: &Runtime) -> Vec<Line> {
    let catalog = runtime.catalog();
    let errors: Vec<&Problem> = catalog.problems().iter().filter(|problem| problem.is_error()).collect();
    let mut lines: Vec<Line> = errors.iter().take(MAX_ERRORS_IN_PASSING).copied().map(problem).collect();
    if errors.len() > lines.len() {
        lines.push(Line::new(
            DIM,
            format!("and {}; `skilldeck check` lists them all", count(errors.len() - lines.len(), "more error")),
        ));
    }
    lines
}

pub fn conversations(conversations: &[Conversation]) -> Vec<Line> {
    let row = |conversation: &Conversation| {
        let agent = conversation.agent.as_ref().map(|agent| format!("[{agent}] ")).unwrap_or_default();
        [
            Line::new(ACCENT, short_id(conversation.id)),
            Line::new(PLAIN, local_time(conversation.updated_at)),
            Line::new(PLAIN, conversation.turns.to_string()),
            Line::new(DIM, agent).join(cell(&conversation.title)),
        ]
    };
    table(["ID", "LAST USED", "TURNS", "FIRST REQUEST"], conversations.iter().rev().map(row))
}
