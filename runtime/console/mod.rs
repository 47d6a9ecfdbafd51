//! The chat console: reads a line, and hands it to a command or to the model.

mod commands;
mod complete;
mod input;

use input::Input;

use crate::app::{Chat, Error, ModelInfo};
use crate::config::ENDPOINT_ADVICE;
use crate::protocol::text::count;
use crate::protocol::{Stop, Turn};
use crate::terminal::{
    ACCENT, BOLD, DIM, Line, Markdown, PLAIN, Session, Stream, print_error, print_notice, print_warning, report,
    short_id,
};

/// How many turns of a resumed conversation are shown again.
const TURNS_RECALLED: usize = 3;

pub struct Console {
    session: Session,
    chat: Chat,
    json: bool,
    /// Whether there is a stored conversation to come back to.
    has_turns: bool,
    has_failed: bool,
}

impl Console {
    pub fn new(session: Session, chat: Chat, json: bool) -> Self {
        Self { session, chat, json, has_turns: false, has_failed: false }
    }

    /// Returns whether all went well, which only a script that pipes lines in needs to be told.
    pub async fn run(mut self, resumed: &[Turn]) -> bool {
        let mut input = Input::open(&self.session.runtime);
        self.greet(input.is_interactive());
        if input.is_interactive() {
            self.warm_up().await;
        }
        self.recall(resumed);
        while let Some(line) = input.read().await {
            let line = line.trim();
            if line.is_empty() {
                continue;
            }
            // The watcher may lag a save by a moment, and a line must meet the files as they are now.
            Stream::Err.print(report::changes(self.session.runtime.refresh().await));
            let outcome = match commands::parse(line) {
                Some(("exit" | "quit", _)) => break,
                Some((name, rest)) => self.command(name, rest).await,
                None => self.ask(line).await,
            };
            if let Err(error) = outcome {
                self.has_failed = true;
                print_error(error);
            }
            if input.is_interactive() {
                Stream::Err.print([Line::default()]);
            }
        }
        if self.has_turns && input.is_interactive() {
            Stream::Err.print([Line::new(
                DIM,
                format!("To go on with this conversation: skilldeck chat --resume {}", short_id(self.chat.id())),
            )]);
        }
        input.is_interactive() || !self.has_failed
    }

    /// The model loads while the first line is being typed. If it cannot, the first turn says why.
    async fn warm_up(&self) {
        let Ok(model) = self.chat.model() else { return };
        let (runtime, alias) = (self.session.runtime.clone(), self.chat.model_alias().to_owned());
        match self.session.settle_model(&alias).await {
            Ok(true) => drop(tokio::spawn(async move { runtime.load_model(&alias).await })),
            Ok(false) => print_notice("Commands such as /run work without a model."),
            Err(error) => print_error(format!("{error}\nCommands such as /run work without a model.")),
        }
        Stream::Err.print(model.pending_download.map(|_| Line::default()));
    }

    async fn ask(&mut self, request: &str) -> Result<(), Error> {
        let turn = self.session.ask(&mut self.chat, request, !self.json).await?;
        if self.json {
            Stream::Out.print_json(&turn);
        }
        self.has_turns = true;
        self.has_failed |= turn.stop != Stop::Answered;
        Ok(())
    }

    fn greet(&self, interactive: bool) {
        let runtime = &self.session.runtime;
        let skills = runtime.skills();
        let offered = skills.iter().filter(|version| self.chat.offers(version)).count();
        let of_all = if offered < skills.len() { format!(" on offer, of {}", skills.len()) } else { String::new() };
        let agent = self.chat.agent().map(|agent| format!(" · agent {agent}")).unwrap_or_default();
        let project = runtime.config().paths.root.display();
        let title = Line::new(BOLD, concat!("Skilldeck ", env!("CARGO_PKG_VERSION")));
        Stream::Err.print([title.and(DIM, format!(" · {}{of_all}{agent} · {project}", count(offered, "skill")))]);
        match self.chat.model() {
            Ok(model) => Stream::Err.print(model_lines(&model)),
            Err(error) => print_warning(error),
        }
        runtime.sandbox_gaps().into_iter().for_each(print_warning);
        Stream::Err.print(report::load_errors(runtime));
        self.chat.unmatched_selectors().into_iter().for_each(print_warning);
        if interactive {
            Stream::Err.print([
                Line::new(DIM, "/help lists the commands. Ctrl-C cancels a turn, and Ctrl-D leaves."),
                Line::default(),
            ]);
        }
    }

    fn recall(&mut self, turns: &[Turn]) {
        if turns.is_empty() {
            return;
        }
        self.has_turns = true;
        let mut lines = vec![Line::new(
            DIM,
            format!("Resumed {}, after {}.", short_id(self.chat.id()), count(turns.len(), "turn")),
        )];
        for turn in &turns[turns.len().saturating_sub(TURNS_RECALLED)..] {
            lines.extend(Line::labelled(ACCENT, input::PROMPT, &turn.request));
            let mut answer = Markdown::new(Stream::Err.size().map_or(usize::MAX, |(columns, _)| columns));
            lines.extend(answer.push(&turn.answer));
            lines.extend(answer.finish());
        }
        Stream::Err.print(lines);
    }
}

fn model_lines(model: &ModelInfo) -> Vec<Line> {
    let place = model.endpoint.as_ref().map_or_else(|| ", embedded".into(), |endpoint| format!(" at {endpoint}"));
    let mut lines = vec![Line::new(DIM, "Model: ").and(PLAIN, &model.name).and(DIM, place)];
    if model.is_fallback {
        let caveat = "This is a small model, good for one skill a turn, in English.";
        lines.extend(Line::all(DIM, &format!("{caveat}\n{ENDPOINT_ADVICE}")));
    }
    lines
}
