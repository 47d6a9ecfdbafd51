//! A reply's text as it streams: what may be shown now, what is reasoning, and what may yet turn out
//! to be a call written as text.

pub mod arguments;
mod written;

use super::{Delta, OnDelta, Tool};
use crate::protocol::ToolCall;

const THINK: &str = "<think>";
const END_THINK: &str = "</think>";

pub struct ReplyText<'a> {
    tools: &'a [&'a Tool],
    asked_for_json: bool,
    text: String,
    state: State,
    /// Where the answer starts, after any reasoning.
    start: usize,
    shown: usize,
    /// No unhandled marker starts before this.
    scanned: usize,
    has_reasoned: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    /// Too little has come to tell what kind of reply this is.
    Opening,
    Reasoning,
    Flowing,
    /// From here on it may be a call, so nothing more is shown until the end.
    Held,
}

impl<'a> ReplyText<'a> {
    /// `asked_for_json` means that the prompt told the model to write its calls as JSON.
    pub fn new(tools: &'a [&'a Tool], asked_for_json: bool) -> Self {
        Self {
            tools,
            asked_for_json,
            text: String::new(),
            state: State::Opening,
            start: 0,
            shown: 0,
            scanned: 0,
            has_reasoned: false,
        }
    }

    pub fn push(&mut self, piece: &str, on_delta: OnDelta<'_>) {
        self.text.push_str(piece);
        while self.advance(on_delta) {}
    }

    /// Returns whether the state changed, so that there may be more to do.
    fn advance(&mut self, on_delta: OnDelta<'_>) -> bool {
        match self.state {
            State::Opening => self.open(),
            State::Reasoning => match self.text[self.scanned..].find(END_THINK) {
                Some(at) => self.answer_from(self.scanned + at + END_THINK.len()),
                None => {
                    self.scanned = self
                        .text
                        .floor_char_boundary(self.text.len().saturating_sub(END_THINK.len()))
                        .max(self.scanned);
                    false
                }
            },
            State::Flowing | State::Held => self.flow(on_delta),
        }
    }

    fn answer_from(&mut self, start: usize) -> bool {
        (self.start, self.shown, self.scanned) = (start, start, start);
        (self.state, self.has_reasoned) = (State::Opening, true);
        true
    }

    fn open(&mut self) -> bool {
        let opening = self.text[self.start..].trim_start();
        self.start = self.text.len() - opening.len();
        (self.shown, self.scanned) = (self.start, self.start);
        self.state = match written::opens_like_json(opening) {
            _ if opening.starts_with(THINK) => State::Reasoning,
            _ if THINK.starts_with(opening) => return false,
            None => return false,
            Some(true) => State::Held,
            Some(false) => State::Flowing,
        };
        true
    }

    fn flow(&mut self, on_delta: OnDelta<'_>) -> bool {
        let markers = || written::MARKERS.iter().chain(&[END_THINK]);
        while let Some(found) = self.text[self.scanned..].find(['<', '[']) {
            let at = self.scanned + found;
            let rest = &self.text[at..];
            let marker = markers().find(|marker| rest.starts_with(**marker));
            if marker.is_none() && markers().any(|marker| marker.starts_with(rest)) {
                self.scanned = at;
                self.show_up_to(at, on_delta);
                return false;
            }
            self.scanned = at + 1;
            match marker.filter(|_| !written::is_quoted(&self.text[self.start..at])) {
                // Its opener was in the prompt, so all that came before it was reasoning.
                Some(&END_THINK) if !self.has_reasoned && !self.text[self.start..at].contains(THINK) => {
                    if self.shown > self.start {
                        on_delta(Delta::Withdrawn);
                    }
                    return self.answer_from(at + END_THINK.len());
                }
                Some(&END_THINK) | None => {}
                Some(_) => {
                    self.show_up_to(at, on_delta);
                    self.state = State::Held;
                }
            }
        }
        self.scanned = self.text.len();
        self.show_up_to(self.scanned, on_delta);
        false
    }

    fn show_up_to(&mut self, end: usize, on_delta: OnDelta<'_>) {
        if self.state == State::Flowing && end > self.shown {
            on_delta(Delta::Text(&self.text[self.shown..end]));
            self.shown = end;
        }
    }

    /// The text for people, and the calls that were written in it.
    pub fn finish(self, on_delta: OnDelta<'_>) -> (String, Vec<ToolCall>) {
        if self.state == State::Reasoning {
            return Default::default();
        }
        let answer = self.text[self.start..].trim_end();
        let (prose, calls) = written::calls(answer, self.tools, self.asked_for_json).unwrap_or((answer, Vec::new()));
        if let Some(rest) = prose.get(self.shown - self.start..).filter(|rest| !rest.is_empty()) {
            on_delta(Delta::Text(rest));
        }
        (prose.trim_end().to_owned(), calls)
    }
}
