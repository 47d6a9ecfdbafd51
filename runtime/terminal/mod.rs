//! Text for people, shared by the console and the command line. All of it is written as [`Line`]s,
//! which cannot hold a control character, so nothing from a model or a skill can drive the terminal.

mod confirm;
mod first_run;
mod line;
mod markdown;
pub mod params;
pub mod progress;
pub mod report;
mod screen;
mod session;
mod stepping;
mod table;

use std::io::{IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use anstyle::{AnsiColor, Style};
use serde::Serialize;

pub use confirm::agrees;
pub use line::Line;
#[cfg(feature = "console")]
pub use markdown::Markdown;
pub use session::Session;

use crate::config::Environment;

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();
pub const CAUTION: Style = AnsiColor::Yellow.on_default();
pub const ACCENT: Style = AnsiColor::Cyan.on_default();

static OUTPUT_LOST: AtomicBool = AtomicBool::new(false);

/// Data goes to `Out`, and notices to `Err`.
#[derive(Clone, Copy, PartialEq)]
pub enum Stream {
    Out,
    Err,
}

impl Stream {
    pub fn is_terminal(self) -> bool {
        match self {
            Self::Out => std::io::stdout().is_terminal(),
            Self::Err => std::io::stderr().is_terminal(),
        }
    }

    pub fn has_colour(self) -> bool {
        self.is_terminal() && Environment::allows_colour()
    }

    /// Columns and rows, at a terminal.
    pub fn size(self) -> Option<(usize, usize)> {
        let fd = if self == Self::Out { rustix::stdio::stdout() } else { rustix::stdio::stderr() };
        let size = rustix::termios::tcgetwinsize(fd).ok()?;
        Some(if size.ws_col == 0 { (80, 24) } else { (size.ws_col.into(), size.ws_row.into()) })
    }

    pub fn print(self, lines: impl IntoIterator<Item = Line>) {
        let colour = self.has_colour();
        self.write(&lines.into_iter().map(|line| line.render(colour) + "\n").collect::<String>());
    }

    /// A prompt, with the cursor left after it.
    pub fn print_unfinished(self, line: &Line) {
        self.write(&line.render(self.has_colour()));
    }

    /// Indented at a terminal, and one line otherwise.
    pub fn print_json(self, value: &impl Serialize) {
        match self.is_terminal() {
            true => self.write_json(serde_json::to_string_pretty(value)),
            false => self.print_json_line(value),
        }
    }

    pub fn print_json_line(self, value: &impl Serialize) {
        self.write_json(serde_json::to_string(value));
    }

    fn write_json(self, json: serde_json::Result<String>) {
        self.write(&(line::escape_json(&json.unwrap_or_default()) + "\n"));
    }

    fn write(self, text: &str) {
        let written = match self {
            Self::Out => std::io::stdout().write_all(text.as_bytes()).and_then(|()| std::io::stdout().flush()),
            Self::Err => std::io::stderr().write_all(text.as_bytes()),
        };
        // A reader that has seen enough, such as `head`, is no failure. A full disk is.
        if let Some(error) =
            written.err().filter(|error| self == Self::Out && error.kind() != std::io::ErrorKind::BrokenPipe)
            && !OUTPUT_LOST.swap(true, Ordering::Relaxed)
        {
            print_error(format!("cannot write the output: {error}"));
        }
    }
}

pub fn output_was_lost() -> bool {
    OUTPUT_LOST.load(Ordering::Relaxed)
}

pub fn print_error(error: impl ToString) {
    Stream::Err.print(Line::labelled(BAD.bold(), "error: ", &error.to_string()));
}

pub fn print_warning(warning: impl ToString) {
    Stream::Err.print(Line::labelled(CAUTION.bold(), "warning: ", &warning.to_string()));
}

pub fn print_notice(notice: impl ToString) {
    Stream::Err.print(Line::all(DIM, &notice.to_string()));
}

/// `0.4 ms`, `12 ms`, `3.1 s`
pub fn duration(milliseconds: f64) -> String {
    match milliseconds {
        ..9.95 => format!("{milliseconds:.1} ms"),
        ..999.5 => format!("{milliseconds:.0} ms"),
        _ => format!("{:.1} s", milliseconds / 1000.0),
    }
}

/// The random end of an id, which is enough to name it.
pub fn short_id(id: uuid::Uuid) -> String {
    format!("{:08x}", id.as_u128() as u32)
}
