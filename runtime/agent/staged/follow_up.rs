//! Requests that make sense only after the last turn: "and in London?", "double that", or the value
//! that was just asked for. The router sees one request at a time, so these are told by their form.

use std::ops::Range;

use serde_json::{Value, json};

use super::arguments::{Filled, spaced};
use super::grounding::Source;
use crate::agent::Selector;
use crate::protocol::text::shorten;
use crate::protocol::{Message, Object};
use crate::router::words;

const OPENINGS: &[&str] = &[
    "and",
    "also",
    "now",
    "then",
    "same",
    "or",
    "but",
    "in",
    "to",
    "for",
    "what about",
    "how about",
    "那",
    "再",
    "还 有",
];
const ENDINGS: &[&str] = &["instead", "too", "as well", "呢"];
const POINTERS: [&str; 3] = ["that", "the result", "the answer"];
/// A pointer ends its request or comes before one of these. In "note that it rains" it points at nothing.
const AFTER_POINTERS: &[&str] =
    &["by", "in", "into", "to", "as", "times", "plus", "minus", "divided", "from", "and", "down"];
/// A request this short is a fragment, whatever it starts with.
const FRAGMENT_WORDS: usize = 3;
const RESULT_CHARS: usize = 300;

/// The last turn's call.
pub struct Earlier {
    pub at: usize,
    request: String,
    arguments: Object,
    /// `None` while the call waits for a value.
    result: Option<String>,
}

impl Earlier {
    pub fn of(history: &[Message], selector: &Selector) -> Option<Self> {
        let (before, turn) =
            history.split_at(history.iter().rposition(|message| matches!(message, Message::User { .. }))?);
        let (call, result) = turn.windows(2).rev().find_map(|pair| Some((pair[0].calls().first()?, pair[1].text())))?;
        let at = selector.find(&call.name).filter(|&at| at < selector.choices())?;
        let parameters = &selector.version(at).skill.parameters;
        let is_whole = parameters.lacking_in(&call.arguments).is_empty();
        // Values that were given a few at a time make one request.
        let start = (!is_whole)
            .then(|| Self::of(before, selector))
            .flatten()
            .filter(|start| start.is_waiting() && start.at == at);
        Some(Self {
            at,
            request: start.map_or_else(|| turn[0].text().to_owned(), |start| start.joined_with(turn[0].text())),
            arguments: call.arguments.clone(),
            result: is_whole.then(|| result.to_owned()),
        })
    }

    pub fn is_waiting(&self) -> bool {
        self.result.is_none()
    }

    /// A request that changes no value was about something else.
    pub fn is_changed_by(&self, arguments: &Object) -> bool {
        arguments.iter().any(|(name, value)| self.arguments.get(name) != Some(value))
    }

    /// What a follow-up does not give stays as it was.
    pub fn complete(&self, filled: &mut Filled) {
        let kept = filled.missing.iter().filter_map(|name| Some((name.clone(), self.arguments.get(name)?.clone())));
        filled.arguments.extend(kept);
        filled.missing.retain(|name| !filled.arguments.contains_key(name));
    }

    /// Adds what the model needs of this turn to fill in skill `at`, and then `request`.
    pub fn add_to(&self, messages: &mut Vec<Message>, source: &mut Source<'_>, request: &str, at: usize) {
        let Some(result) = &self.result else {
            source.add(&self.request);
            return messages.push(Message::user(self.joined_with(request)));
        };
        if let Some(pointer) = pointer_in(request) {
            let meant = figure_of(result).unwrap_or_else(|| shorten(result, RESULT_CHARS).into_owned());
            source.add(&meant);
            return messages.push(Message::user([&request[..pointer.start], &meant, &request[pointer.end..]].concat()));
        }
        if at == self.at {
            source.add(&spaced(&self.arguments.values().cloned().collect()));
            messages.extend([Message::user(&self.request), Message::assistant(spaced(&json!(self.arguments)))]);
        }
        messages.push(Message::user(request));
    }

    fn joined_with(&self, reply: &str) -> String {
        format!("{}: {reply}", self.request.trim_end_matches(['.', '?', '!', '。', '？']))
    }
}

pub fn refers_back(request: &str) -> bool {
    carries_on(request) || pointer_in(request).is_some()
}

pub fn carries_on(request: &str) -> bool {
    let padded = format!(" {} ", words::all(request).join(" "));
    OPENINGS.iter().any(|opening| padded.starts_with(&format!(" {opening} ")))
        || ENDINGS.iter().any(|ending| padded.ends_with(&format!(" {ending} ")))
}

pub fn is_fragment(request: &str) -> bool {
    words::all(request).len() <= FRAGMENT_WORDS
}

fn pointer_in(request: &str) -> Option<Range<usize>> {
    let lower = request.to_ascii_lowercase();
    let mut found =
        POINTERS.iter().flat_map(|pointer| lower.match_indices(pointer)).map(|(at, text)| at..at + text.len());
    found.find(|span| {
        let rest = &lower[span.end..];
        let is_whole_word =
            !lower[..span.start].ends_with(char::is_alphabetic) && !rest.starts_with(char::is_alphabetic);
        is_whole_word && words::all(rest).first().is_none_or(|next| AFTER_POINTERS.contains(&&**next))
    })
}

/// A result's first number, with its unit.
fn figure_of(result: &str) -> Option<String> {
    let result: Value = serde_json::from_str(result).ok()?;
    let number =
        result.as_object().into_iter().flat_map(Object::values).chain([&result]).find(|value| value.is_number())?;
    Some(format!("{number} {}", result["unit"].as_str().unwrap_or_default()).trim_end().to_owned())
}
