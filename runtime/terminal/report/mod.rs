//! What the commands print, laid out for reading.

pub mod access;
mod log;
pub mod selection;
mod skills;
pub mod statistics;

use jiff::Timestamp;

pub use log::print_log;
pub use skills::{diff, skill, skills};

use super::{ACCENT, BAD, BOLD, CAUTION, DIM, Line, PLAIN, Stream, short_id, table};
use crate::app::Runtime;
use crate::config::Paths;
use crate::protocol::text::{count, one_line, shorten};
use crate::protocol::{Conversation, Problem, Schedule, Severity};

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

#[cfg(any(feature = "console", feature = "server"))]
pub fn changes(refreshed: Result<Vec<crate::registry::Change>, crate::app::Error>) -> Vec<Line> {
    use crate::registry::Change;
    const MAX_CHANGES_LISTED: usize = 20;
    let changes = match refreshed {
        Ok(changes) => changes,
        Err(error) => return vec![Line::new(BAD, error.to_string())],
    };
    let describe = |change: &Change| match change {
        Change::Added { skill } => Line::new(DIM, format!("Added {skill}.")),
        Change::Updated { skill, version } => Line::new(DIM, format!("Reloaded {skill}, now version {version}.")),
        Change::Removed { skill } => Line::new(DIM, format!("Removed {skill}.")),
        Change::Problem(found) => problem(found),
    };
    // Problems come last, and are what must not be missed.
    let unlisted = changes.len().saturating_sub(MAX_CHANGES_LISTED);
    let summary = (unlisted > 0).then(|| Line::new(DIM, format!("{}, and:", count(unlisted, "change"))));
    summary.into_iter().chain(changes[unlisted..].iter().map(describe)).collect()
}

pub fn schedules(schedules: &[Schedule]) -> Vec<Line> {
    let row = |schedule: &Schedule| {
        let in_zone = |time: Timestamp| {
            let zone = jiff::tz::TimeZone::get(&schedule.zone).unwrap_or(jiff::tz::TimeZone::UTC);
            time.to_zoned_datetime(zone).strftime("%Y-%m-%d %H:%M:%S").to_string()
        };
        let missed = schedule.last_missed.map(|last| format!("{}, the last at {}", schedule.missed, in_zone(last)));
        [
            Line::new(ACCENT, &schedule.name),
            Line::new(PLAIN, &schedule.skill),
            Line::new(PLAIN, &schedule.cron).and(DIM, format!("  {}", schedule.zone)),
            Line::new(PLAIN, &schedule.creator),
            Line::new(
                PLAIN,
                schedule.next_run.map_or_else(|| if schedule.paused { "paused" } else { "never" }.into(), in_zone),
            ),
            Line::new(DIM, schedule.last_execution.map_or_else(|| "-".into(), short_id)),
            missed.map_or_else(|| Line::new(PLAIN, "0"), |missed| Line::new(CAUTION, missed)),
        ]
    };
    table(["NAME", "SKILL", "WHEN", "ACTS AS", "NEXT", "LAST CALL", "MISSED"], schedules.iter().map(row))
}
