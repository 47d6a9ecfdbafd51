//! Records of calls, and the trees that they form.

use serde_json::Value;

use super::{cell, facts, local_time, section, table};
use crate::app::{Log, Traced};
use crate::protocol::text::count;
use crate::protocol::{CallNode, Status, Usage};
use crate::terminal::{ACCENT, BAD, CAUTION, DIM, GOOD, Line, PLAIN, Stream, duration, line, print_notice, short_id};

/// Of one call's children, in a list of calls. Those that failed are always shown, up to as many again.
const MAX_CHILDREN_LISTED: usize = 12;

pub fn print_log(log: Log) {
    match log {
        Log::One(one) => Stream::Out.print(record(&one)),
        Log::Many(many) if many.is_empty() => print_notice("There are no such calls yet."),
        // Oldest first, so that the latest is next to the prompt.
        Log::Many(many) => {
            Stream::Out.print(table(
                ["ID", "STARTED", "SKILL", "STATUS", "TIME", "INPUT OR ERROR"],
                many.iter().rev().flat_map(rows),
            ));
        }
    }
}

fn rows(Traced { execution, children }: &Traced) -> Vec<[Line; 6]> {
    let detail = execution.error.as_ref().map_or_else(|| execution.input.to_string(), |error| error.message.clone());
    let mut rows = vec![[
        Line::new(DIM, short_id(execution.id)),
        Line::new(PLAIN, local_time(execution.started_at)),
        name(&execution.skill, execution.version)
            .and(DIM, execution.step.as_ref().map(|step| format!(" (step {step})")).unwrap_or_default()),
        status(execution.status, execution.mock),
        Line::new(PLAIN, duration(execution.duration_ms)),
        cell(&detail),
    ]];
    add_branches(&mut rows, children, "", MAX_CHILDREN_LISTED);
    rows
}

fn add_branches(rows: &mut Vec<[Line; 6]>, nodes: &[CallNode], indent: &str, limit: usize) {
    let later_failures = nodes.iter().skip(limit).filter(|node| node.error.is_some()).take(limit);
    let shown: Vec<&CallNode> = nodes.iter().take(limit).chain(later_failures).collect();
    for (at, node) in shown.iter().enumerate() {
        let (branch, below) = if at + 1 == nodes.len() { ("└─ ", "   ") } else { ("├─ ", "│  ") };
        let step = node.step.as_ref().map(|step| format!("{step}: ")).unwrap_or_default();
        rows.push([
            Line::new(DIM, short_id(node.execution_id)),
            Line::new(DIM, local_time(node.started_at)),
            Line::new(DIM, format!("{indent}{branch}")).and(PLAIN, step).join(name(&node.skill, node.version)),
            status(node.status, node.mock),
            Line::new(PLAIN, duration(node.duration_ms)),
            cell(&node.error.as_ref().map(|error| error.message.clone()).or(node.usage.map(spent)).unwrap_or_default()),
        ]);
        add_branches(rows, &node.children, &format!("{indent}{below}"), limit);
    }
    if shown.len() < nodes.len() {
        let mut more: [Line; 6] = Default::default();
        more[2] = Line::new(DIM, format!("{indent}└─ {}", count(nodes.len() - shown.len(), "more call")));
        rows.push(more);
    }
}

fn name(skill: &str, version: Option<u32>) -> Line {
    Line::new(ACCENT, skill).and(DIM, version.map(|number| format!("@{number}")).unwrap_or_default())
}

fn status(status: Status, is_mock: bool) -> Line {
    let style = match status {
        Status::Success => GOOD,
        Status::Running | Status::AwaitingApproval | Status::Cancelled => CAUTION,
        _ => BAD,
    };
    Line::new(style, status.to_string()).and(DIM, if is_mock { " (mock)" } else { "" })
}

fn spent(usage: Usage) -> String {
    let cost = usage.cost.map(|cost| format!(", cost {cost:.6}")).unwrap_or_default();
    format!("{} tokens in, {} out{cost}", usage.input_tokens, usage.output_tokens)
}

/// With all that is below it.
fn total(own: Option<Usage>, children: &[CallNode]) -> Option<Usage> {
    own.into_iter().chain(children.iter().filter_map(|node| total(node.usage, &node.children))).reduce(
        |mut sum, usage| {
            sum += usage;
            sum
        },
    )
}

fn record(Traced { execution, children }: &Traced) -> Vec<Line> {
    let text = |value: String| Some(Line::new(PLAIN, value));
    let mut lines = facts([
        ("execution", text(execution.id.to_string())),
        ("skill", Some(name(&execution.skill, execution.version))),
        ("status", Some(status(execution.status, false))),
        ("caller", text(execution.caller.clone())),
        ("agent", execution.origin.agent.clone().and_then(text)),
        ("user", execution.origin.user.clone().and_then(text)),
        ("conversation", execution.origin.conversation.clone().and_then(text)),
        ("request id", execution.request_id.clone().and_then(text)),
        ("traceparent", execution.origin.traceparent.clone().and_then(text)),
        ("approved by", execution.approved_by.clone().and_then(text)),
        ("parent", execution.parent.map(short_id).and_then(text)),
        ("step", execution.step.clone().and_then(text)),
        ("started", text(local_time(execution.started_at))),
        ("time", text(duration(execution.duration_ms))),
        ("attempts", text(execution.attempts.to_string()).filter(|_| execution.attempts > 1)),
        ("model", execution.model.clone().and_then(text)),
        ("usage", total(execution.usage, children).map(spent).and_then(text)),
        ("result", text("a mock".into()).filter(|_| execution.mock)),
        ("result", text("truncated".into()).filter(|_| execution.truncated)),
    ]);
    let mut branches = Vec::new();
    add_branches(&mut branches, children, "", usize::MAX);
    let without_start = |[id, _, name, status, time, detail]: [Line; 6]| vec![name, id, status, time, detail];
    section(&mut lines, "Calls", table::align(branches.into_iter().map(without_start).collect(), None));
    let json = |value: &Value| line::escape_json(&format!("{value:#}"));
    let error = execution.error.as_ref().map(|error| format!("{}: {}", error.code, error.message));
    for (title, body) in [
        ("Input", Some(json(&execution.input))),
        ("Output", execution.output.as_ref().map(json)),
        ("Error", error),
        ("Traceback", execution.traceback.clone()),
        ("Printed", Some(execution.printed.clone())),
    ] {
        section(&mut lines, title, Line::all(PLAIN, &body.unwrap_or_default()));
    }
    lines
}
