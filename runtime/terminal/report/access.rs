//! Keys, the audit log, and what awaits approval.

use super::{cell, local_time, section, table};
use crate::app::actor::SkillSummary;
use crate::protocol::{AuditEntry, Execution, Key};
use crate::terminal::{ACCENT, BAD, DIM, GOOD, Line, PLAIN, line, short_id};

pub fn keys(keys: &[Key]) -> Vec<Line> {
    let row = |key: &Key| {
        [
            Line::new(ACCENT, &key.name),
            Line::new(PLAIN, key.scope.to_string()),
            Line::new(PLAIN, key.agent.as_deref().unwrap_or("-")),
            Line::new(PLAIN, key.rate_limit.map_or_else(|| "-".into(), |limit| limit.to_string())),
            Line::new(DIM, local_time(key.created_at)),
            if key.revoked_at.is_some() { Line::new(BAD, "revoked") } else { Line::new(GOOD, "active") },
        ]
    };
    table(["NAME", "SCOPE", "AGENT", "A MINUTE", "CREATED", "STATUS"], keys.iter().map(row))
}

/// Oldest first, so that the latest is next to the prompt.
pub fn audit(entries: &[AuditEntry]) -> Vec<Line> {
    let row = |entry: &AuditEntry| {
        let version = entry.version.map(|number| format!("@{number}")).unwrap_or_default();
        [
            Line::new(DIM, local_time(entry.at)),
            Line::new(PLAIN, &entry.author),
            Line::new(PLAIN, &entry.action),
            Line::new(ACCENT, entry.skill.as_deref().unwrap_or_default()).and(DIM, version),
            cell(&entry.detail),
        ]
    };
    table(["TIME", "AUTHOR", "ACTION", "SKILL", "DETAIL"], entries.iter().rev().map(row))
}

/// A call's arguments are shown whole, with anything invisible spelt out.
pub fn awaiting(calls: &[Execution], drafts: &[SkillSummary]) -> Vec<Line> {
    let call = |call: &Execution| {
        let about = format!("  for {}, at {}", call.caller, local_time(call.started_at));
        let arguments = line::escape_json(&format!("{:#}", call.input));
        let title = Line::new(PLAIN, format!("{}  ", short_id(call.id))).and(ACCENT, &call.skill).and(DIM, about);
        [title].into_iter().chain(arguments.lines().map(|row| Line::new(PLAIN, format!("  {row}")))).collect::<Vec<_>>()
    };
    let draft = |skill: &SkillSummary| Line::new(ACCENT, format!("{}@{}", skill.name, skill.draft.unwrap_or_default()));
    let mut lines = Vec::new();
    section(&mut lines, "Calls", calls.iter().rev().flat_map(call).collect());
    section(&mut lines, "Drafts, which `skilldeck diff SKILL NUMBER` shows", drafts.iter().map(draft).collect());
    lines.into_iter().skip(1).collect()
}
