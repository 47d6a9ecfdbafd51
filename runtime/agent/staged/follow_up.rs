//! Requests that make sense only after the last turn: "and in London?", "double that", or the value
//! that was just asked for. The router sees one request at a time, so these are told by their form.

use serde_json::json;

use super::arguments::spaced;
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
const POINTERS: &[&str] = &["that", "the result", "the answer", "结 果"];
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
        let is_whole = parameters.lacking_in(&call.arguments).next().is_none();
        // Values that were given a few at a time make one request.
        let start = (!is_whole)
            .then(|| Self::of(before, selector))
            .flatten()
            .filter(|start| start.is_waiting() && start.at == at);
        Some(Self {
            at,
            request: start.map_or_else(|| turn[0].text().to_owned(), |start| start.joined_with(turn[0].text())),
            arguments: call.arguments.clone(),
            result: is_whole.then(|| shorten(result, RESULT_CHARS).into_owned()),
        })
    }

    pub fn is_waiting(&self) -> bool {
        self.result.is_none()
    }

    /// Whether `request` depends on this turn in any way.
    pub fn leads_to(&self, request: &str) -> bool {
        self.is_continued_by(request) || points_back(request)
    }

    /// Whether `request` may be the same call again, with other values.
    pub fn is_continued_by(&self, request: &str) -> bool {
        let words = words::all(request);
        let padded = padded(&words);
        self.is_waiting()
            || words.len() <= FRAGMENT_WORDS
            || OPENINGS.iter().any(|opening| padded.starts_with(&format!(" {opening} ")))
            || ENDINGS.iter().any(|ending| padded.ends_with(&format!(" {ending} ")))
    }

    /// A request that changes no value was about something else.
    pub fn is_changed_by(&self, arguments: &Object) -> bool {
        arguments.iter().any(|(name, value)| self.arguments.get(name) != Some(value))
    }

    /// Adds what the model needs of this turn to fill in skill `at`, and then `request`.
    pub fn add_to(&self, messages: &mut Vec<Message>, source: &mut Source<'_>, request: &str, at: usize) {
        let Some(result) = &self.result else {
            source.add(&self.request);
            return messages.push(Message::user(self.joined_with(request)));
        };
        if at == self.at {
            let arguments = spaced(&json!(self.arguments));
            source.add(&spaced(&self.arguments.values().cloned().collect()));
            messages.extend([Message::user(&self.request), Message::assistant(arguments)]);
        }
        messages.push(match points_back(request) {
            true => {
                source.add(result);
                Message::user(format!("{result}\n{request}"))
            }
            false => Message::user(request),
        });
    }

    fn joined_with(&self, reply: &str) -> String {
        format!("{}: {reply}", self.request.trim_end_matches(['.', '?', '!', '。', '？']))
    }
}

fn points_back(request: &str) -> bool {
    let padded = padded(&words::all(request));
    POINTERS.iter().any(|pointer| padded.contains(&format!(" {pointer} ")))
}

fn padded(words: &[String]) -> String {
    format!(" {} ", words.join(" "))
}
