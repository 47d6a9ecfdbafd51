//! Shows a turn as it runs. At a terminal the last few rows are live and are redrawn; anywhere else
//! each call gets one line on stderr when it ends, and the answer is left to the caller.

use std::time::Instant;

use serde_json::Value;

use super::markdown::Markdown;
use super::{ACCENT, BAD, CAUTION, DIM, GOOD, Line, PLAIN, Stream, duration};
use crate::protocol::text::shorten;
use crate::protocol::{Envelope, Event};

const SPINNER: [char; 10] = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];
const PARAMS_CHARS: usize = 120;
const RESULT_CHARS: usize = 300;

pub struct Screen {
    live: bool,
    /// How many rows at the bottom the next redraw replaces.
    live_rows: usize,
    reply: Option<Markdown>,
    /// How many rows of the reply have been printed for good.
    reply_rows: usize,
    waiting_since: Option<Instant>,
    calls: Vec<RunningCall>,
    /// A person is being asked something, so nothing may be drawn.
    paused: bool,
}

struct RunningCall {
    id: String,
    title: Line,
    since: Instant,
}

impl Screen {
    pub fn new(live: bool) -> Self {
        Self { live, live_rows: 0, reply: None, reply_rows: 0, waiting_since: None, calls: Vec::new(), paused: false }
    }

    pub fn is_live(&self) -> bool {
        self.live
    }

    /// One column short, because terminals differ on what a full row does to the cursor.
    fn size() -> (usize, usize) {
        Stream::Err.size().map_or((usize::MAX, usize::MAX), |(columns, rows)| (columns.saturating_sub(1).max(8), rows))
    }

    pub fn show(&mut self, event: Event<'_>) {
        let done = match event {
            Event::Asking => {
                self.waiting_since = Some(Instant::now());
                self.end_reply()
            }
            Event::Text(_) | Event::Withdrawn if !self.live => return,
            Event::Text(piece) => {
                let rows = self.reply.get_or_insert_with(|| Markdown::new(Self::size().0)).push(piece);
                self.reply_rows += rows.len();
                rows
            }
            Event::Withdrawn => self.withdraw(),
            Event::CallStarted { id, skill, params } => {
                let title =
                    Line::new(ACCENT, skill).and(DIM, format!(" {}", shorten(&params.to_string(), PARAMS_CHARS)));
                self.calls.push(RunningCall { id: id.to_owned(), title, since: Instant::now() });
                self.waiting_since = None;
                self.end_reply()
            }
            Event::CallFinished { id, envelope } => {
                let call = self.calls.iter().position(|call| call.id == id).map(|at| self.calls.remove(at));
                outcome(call.map(|call| call.title).unwrap_or_default(), envelope)
            }
            Event::Reselecting(setback) => {
                let line = Line::new(CAUTION, "↻ ").and(DIM, format!("choosing again: {}", setback.reason));
                self.end_reply().into_iter().chain([line.clip(Self::size().0)]).collect()
            }
            Event::WithoutEmbedder(reason) => {
                Line::all(DIM, &format!("Choosing skills by words alone, which is less accurate: {reason}"))
            }
        };
        self.draw(done);
    }

    fn end_reply(&mut self) -> Vec<Line> {
        self.reply_rows = 0;
        self.reply.take().map(Markdown::finish).unwrap_or_default()
    }

    /// What has scrolled off the screen cannot be erased, only disowned.
    fn withdraw(&mut self) -> Vec<Line> {
        self.reply = None;
        let printed = std::mem::take(&mut self.reply_rows);
        if self.live_rows + printed >= Self::size().1 {
            return vec![Line::new(DIM, "(The text above is not the answer.)")];
        }
        self.live_rows += printed;
        Vec::new()
    }

    pub fn tick(&mut self) {
        self.draw(Vec::new());
    }

    pub fn pause(&mut self) {
        self.paused = true;
        self.draw(Vec::new());
    }

    pub fn resume(&mut self) {
        self.paused = false;
        self.calls.iter_mut().for_each(|call| call.since = Instant::now());
    }

    pub fn finish(&mut self) {
        (self.waiting_since, self.paused) = (None, false);
        self.calls.clear();
        let rows = self.end_reply();
        self.draw(rows);
    }

    /// Prints `done` for good, above the live rows.
    fn draw(&mut self, done: Vec<Line>) {
        if !self.live {
            return Stream::Err.print(done);
        }
        let (width, height) = Self::size();
        let mut live = if self.paused { Vec::new() } else { self.live_lines(width) };
        live.drain(..live.len().saturating_sub(height.saturating_sub(2)));
        if done.is_empty() && live.is_empty() && self.live_rows == 0 {
            return;
        }
        // Each row is overwritten before the rest is cleared, which does not flicker.
        let up = if self.live_rows > 0 { format!("\x1b[{}A", self.live_rows) } else { String::new() };
        let colour = Stream::Err.has_colour();
        let rows: String = done.iter().chain(&live).map(|row| format!("\x1b[2K{}\n", row.render(colour))).collect();
        Stream::Err.write(&format!("\r{up}{rows}\x1b[J"));
        self.live_rows = live.len();
    }

    fn live_lines(&self, width: usize) -> Vec<Line> {
        let spinning = |since: Instant, what: Line| {
            let frame = SPINNER[(since.elapsed().as_millis() / 100) as usize % SPINNER.len()];
            let clock = Line::new(DIM, format!("  {:.1} s", since.elapsed().as_secs_f64()));
            Line::new(CAUTION, format!("{frame} ")).join(what).clip(width.saturating_sub(clock.width())).join(clock)
        };
        match (&self.reply, self.waiting_since) {
            (Some(reply), _) => reply.pending(),
            (None, Some(since)) => vec![spinning(since, Line::new(DIM, "thinking"))],
            (None, None) => self.calls.iter().map(|call| spinning(call.since, call.title.clone())).collect(),
        }
    }
}

/// The call, its time, and the start of its result or its error.
fn outcome(title: Line, envelope: &Envelope) -> Vec<Line> {
    let (mark, detail) = match (&envelope.error, &envelope.data) {
        (Some(error), _) => {
            (Line::new(BAD, "✗ "), Line::new(BAD, format!("{}: ", error.code)).and(PLAIN, &error.message))
        }
        (None, _) if !envelope.status.is_final() => (
            Line::new(CAUTION, "… "),
            Line::new(DIM, format!("in the background, as {}", super::short_id(envelope.execution_id))),
        ),
        (None, data) => {
            let data = data.as_ref().map(Value::to_string).unwrap_or_default();
            (
                Line::new(GOOD, "✓ "),
                Line::new(DIM, shorten(&data, RESULT_CHARS)).clip(Screen::size().0.saturating_sub(2)),
            )
        }
    };
    vec![
        mark.join(title).and(DIM, format!("  {}", duration(envelope.duration_ms))),
        Line::new(PLAIN, "  ").join(detail),
    ]
}
