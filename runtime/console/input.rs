//! Where the console's lines come from: reedline at a terminal that can take it, and plain stdin otherwise.

use std::borrow::Cow;
use std::io::{BufRead, IsTerminal, Read};

use reedline::{
    Color, ColumnarMenu, EditCommand, Emacs, ExternalPrinter, FileBackedHistory, KeyCode, KeyModifiers, MenuBuilder,
    Prompt, PromptEditMode, PromptHistorySearch, Reedline, ReedlineEvent, ReedlineMenu, Signal, SimpleMatchHighlighter,
    ValidationResult, Validator, default_emacs_keybindings,
};
use tokio_util::task::AbortOnDropHandle;

use super::complete::Completions;
use crate::app::{MAX_REQUEST_BYTES, Runtime};
use crate::config::Environment;
use crate::protocol::text::ends_in_code;
use crate::terminal::{ACCENT, Line, Stream, report};

pub const PROMPT: &str = "› ";
const HISTORY_LINES: usize = 5000;
const MENU: &str = "completions";

pub struct Input {
    editor: Option<(Reedline, AbortOnDropHandle<std::convert::Infallible>)>,
    interactive: bool,
}

impl Input {
    pub fn open(runtime: &Runtime) -> Self {
        let interactive = std::io::stdin().is_terminal();
        let can_edit =
            interactive && Stream::Out.is_terminal() && Stream::Err.is_terminal() && !Environment::is_dumb_terminal();
        Self { editor: can_edit.then(|| editor_with_watcher(runtime)), interactive }
    }

    pub fn is_interactive(&self) -> bool {
        self.interactive
    }

    /// `None` at the end of the input.
    pub async fn read(&mut self) -> Option<String> {
        while let Some((editor, _)) = &mut self.editor {
            match tokio::task::block_in_place(|| editor.read_line(&ChatPrompt)) {
                Ok(Signal::Success(text)) => {
                    let _ = editor.sync_history();
                    return Some(text.replace("\\\n", "\n"));
                }
                Ok(Signal::CtrlD) => return None,
                Ok(_) => {}
                // Some terminals never say where their cursor is.
                Err(_) => self.editor = None,
            }
        }
        if self.interactive {
            Stream::Err.print_unfinished(&Line::new(ACCENT, PROMPT));
        }
        // A thread of its own, because the runtime would wait at exit for a blocking task that is still reading.
        let (sender, text) = tokio::sync::oneshot::channel();
        std::thread::spawn(move || sender.send(read_plain()));
        tokio::select! {
            text = text => text.ok().flatten(),
            _ = tokio::signal::ctrl_c() => None,
        }
    }
}

fn is_unfinished(text: &str) -> bool {
    text.ends_with('\\') || ends_in_code(text)
}

fn read_plain() -> Option<String> {
    let mut stdin = std::io::stdin().lock();
    let mut text = String::new();
    loop {
        let mut line = Vec::new();
        // Just past the limit, so that the request is refused with the reason.
        let room = (MAX_REQUEST_BYTES + 2).saturating_sub(text.len());
        if stdin.by_ref().take(room as u64).read_until(b'\n', &mut line).ok()? == 0 {
            return Some(text).filter(|text| !text.is_empty());
        }
        if line.len() == room && !line.ends_with(b"\n") {
            stdin.skip_until(b'\n').ok()?;
        }
        text.push_str(String::from_utf8_lossy(&line).trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']));
        if !is_unfinished(&text) {
            return Some(text.replace("\\\n", "\n"));
        }
        text.push('\n');
    }
}

/// The watcher tells of edits as they are saved, above the prompt.
fn editor_with_watcher(runtime: &Runtime) -> (Reedline, AbortOnDropHandle<std::convert::Infallible>) {
    let printer = ExternalPrinter::<String>::new(256);
    let (notices, watched) = (printer.sender(), runtime.clone());
    let watcher = tokio::spawn(async move {
        let tell = |line: Line| drop(notices.try_send(line.render(Stream::Err.has_colour())));
        watched.watch(|refreshed| report::changes(refreshed).into_iter().for_each(tell)).await
    });

    let mut keys = default_emacs_keybindings();
    keys.add_binding(
        KeyModifiers::NONE,
        KeyCode::Tab,
        ReedlineEvent::UntilFound(vec![ReedlineEvent::Menu(MENU.into()), ReedlineEvent::MenuNext]),
    );
    keys.add_binding(KeyModifiers::ALT, KeyCode::Enter, ReedlineEvent::Edit(vec![EditCommand::InsertNewline]));
    let history = FileBackedHistory::with_file(HISTORY_LINES, runtime.config().paths.state.join("history"));
    let editor = Reedline::create()
        .with_history(Box::new(history.unwrap_or_default()))
        .with_completer(Box::new(Completions(runtime.clone())))
        .with_menu(ReedlineMenu::EngineCompleter(Box::new(ColumnarMenu::default().with_name(MENU).with_marker(PROMPT))))
        .with_quick_completions(true)
        .with_partial_completions(true)
        .with_edit_mode(Box::new(Emacs::new(keys)))
        .with_validator(Box::new(MultiLine))
        .with_highlighter(Box::new(SimpleMatchHighlighter::default()))
        .with_ansi_colors(Stream::Err.has_colour())
        .with_external_printer(printer)
        .use_bracketed_paste(true);
    (editor, AbortOnDropHandle::new(watcher))
}

struct MultiLine;

impl Validator for MultiLine {
    fn validate(&self, text: &str) -> ValidationResult {
        if is_unfinished(text) { ValidationResult::Incomplete } else { ValidationResult::Complete }
    }
}

struct ChatPrompt;

impl Prompt for ChatPrompt {
    fn render_prompt_left(&self) -> Cow<'_, str> {
        "".into()
    }

    fn render_prompt_right(&self) -> Cow<'_, str> {
        "".into()
    }

    fn render_prompt_indicator(&self, _mode: PromptEditMode) -> Cow<'_, str> {
        PROMPT.into()
    }

    fn render_prompt_multiline_indicator(&self) -> Cow<'_, str> {
        "· ".into()
    }

    fn render_prompt_history_search_indicator(&self, search: PromptHistorySearch) -> Cow<'_, str> {
        format!("(search: {}) ", search.term).into()
    }

    fn get_indicator_color(&self) -> Color {
        Color::Cyan
    }
}
