//! Tab completion for commands and their first argument.

use reedline::{Completer, CompletionResult, Span, Suggestion};

use super::commands::COMMANDS;
use crate::app::Runtime;
use crate::terminal::{Line, PLAIN};

pub struct Completions(pub Runtime);

impl Completer for Completions {
    fn complete(&mut self, line: &str, cursor: usize) -> CompletionResult {
        let typed = line.get(..cursor).unwrap_or_default();
        let (command, word) = typed.rsplit_once(' ').unwrap_or(("", typed));
        let skills = |wanted: Option<bool>| {
            let versions = self
                .0
                .skills()
                .into_iter()
                .filter(move |version| wanted.is_none_or(|enabled| version.skill.enabled == enabled));
            versions.map(|version| version.skill.name.clone()).collect()
        };
        let candidates: Vec<String> = match command.trim_end() {
            "" if word.starts_with('/') => COMMANDS.iter().map(|command| format!("/{}", command.name)).collect(),
            "/enable" => skills(Some(false)),
            "/disable" | "/run" => skills(Some(true)),
            "/model" => self.0.config().models.keys().cloned().collect(),
            command
                if COMMANDS.iter().any(|known| {
                    command.strip_prefix('/') == Some(known.name) && known.arguments.contains("SKILL")
                }) =>
            {
                skills(None)
            }
            _ => Vec::new(),
        };
        let suggest = |value: String| Suggestion {
            value: Line::new(PLAIN, value).render(false),
            span: Span::new(cursor - word.len(), cursor),
            append_whitespace: true,
            ..Suggestion::default()
        };
        let matching =
            candidates.into_iter().filter(|candidate| candidate.to_lowercase().starts_with(&word.to_lowercase()));
        CompletionResult::fresh(matching.map(suggest).collect::<Vec<_>>())
    }
}
