//! Walks through a workflow, showing each step's value and waiting before the next.

use super::confirm::{person_is_present, prompt};
use super::{BAD, BOLD, DIM, GOOD, Line, PLAIN, Session, Stream, duration, line};
use crate::protocol::text::shorten;
use crate::protocol::{CallError, CallRequest, Envelope, ErrorCode, Mode, OneStep, StepReport, StepStatus, VersionRef};

/// `p` shows the rest.
const SHOWN_CHARS: usize = 2000;

impl Session {
    /// Each step is a call of its own. The last one's envelope is returned, with the workflow's result.
    pub async fn step_through(&self, mut request: CallRequest, mode: Mode) -> Envelope {
        let (mut only, mut has_mock, mut stops) = (request.step.take().unwrap_or_default(), false, true);
        loop {
            let envelope = self.run(CallRequest { step: Some(only.clone()), ..request.clone() }, mode).await;
            let report = envelope.data.clone().and_then(|data| serde_json::from_value::<StepReport>(data).ok());
            let Some(report) = report else { return envelope };
            has_mock |= envelope.mock;
            // An edit between two steps must not change the workflow under way.
            request.version = envelope.version.map(VersionRef::Number);
            Stream::Err.print(describe(&report, &envelope, SHOWN_CHARS));
            let Some(next) = report.next.clone() else {
                return Envelope { data: Some(report.result), mock: has_mock, ..envelope };
            };
            while stops {
                match self.next_word(&next).await.as_deref() {
                    Some("") => break,
                    Some("c") => stops = false,
                    Some("p") => Stream::Err.print(describe(&report, &envelope, usize::MAX)),
                    Some("q") | None => {
                        let error = CallError::new(ErrorCode::Cancelled, format!("stopped before step `{next}`"));
                        return Envelope {
                            version: envelope.version,
                            ..Envelope::failed(envelope.execution_id, error)
                        };
                    }
                    Some(_) => {}
                }
            }
            only.earlier.insert(report.step, report.outcome);
            only = OneStep { id: Some(next), ..only };
        }
    }

    /// `None` after Ctrl-C or Ctrl-D. From a pipe it is the next line, and the pipe's end lets the rest run.
    async fn next_word(&self, next: &str) -> Option<String> {
        if !person_is_present() {
            let line = std::io::stdin().lines().next().and_then(Result::ok);
            return Some(line.map_or_else(|| "c".into(), |line| line.trim().to_lowercase()));
        }
        let question = format!("Enter runs `{next}`; c runs the rest, p prints all, q quits:");
        tokio::select! {
            answer = self.stop.run_until_cancelled(prompt(&question, true)) => answer.flatten().map(|word| word.to_lowercase()),
            _ = tokio::signal::ctrl_c() => None,
        }
    }
}

fn describe(StepReport { step, outcome, .. }: &StepReport, envelope: &Envelope, max_chars: usize) -> Vec<Line> {
    let (style, mark) = match outcome.status {
        StepStatus::Success => (GOOD, "✓"),
        StepStatus::Error => (BAD, "✗"),
        StepStatus::Skipped => return vec![Line::new(DIM, format!("- {step}  skipped"))],
    };
    let about = format!("  {}{}", duration(envelope.duration_ms), if envelope.mock { ", a mock" } else { "" });
    let mut lines = vec![Line::new(style, mark).and(BOLD, format!(" {step}")).and(DIM, about)];
    lines.extend(outcome.error.iter().map(|error| Line::new(BAD, format!("  {error}"))));
    let value = line::escape_json(&format!("{:#}", outcome.output));
    lines.extend(shorten(&value, max_chars).lines().map(|row| Line::new(PLAIN, format!("  {row}"))));
    lines
}
