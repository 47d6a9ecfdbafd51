//! Asks the person at the terminal whether a call may go ahead.

use std::io::IsTerminal;
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::stdio::stdin;
use rustix::termios::{LocalModes, OptionalActions, QueueSelector, Termios, tcflush, tcgetattr, tcsetattr};

use super::screen::Screen;
use super::{BAD, BOLD, CAUTION, DIM, Line, PLAIN, Stream, line, print_error, print_notice};
use crate::app::Runtime;
use crate::protocol::{Confirm, Confirmation, FileRequest, SideEffect};

pub struct Person {
    pub runtime: Runtime,
    pub screen: Arc<Mutex<Screen>>,
    /// Calls that run together ask one after another.
    pub attention: tokio::sync::Mutex<()>,
}

#[async_trait]
impl Confirm for Person {
    async fn confirm(&self, question: Confirmation<'_>) -> bool {
        let _attention = self.attention.lock().await;
        let _paused = Paused::new(&self.screen);
        Stream::Err.print(describe(question));
        match &*answer_to("Run it?", if question.declared { "[y/N]" } else { "[y/N/r]" }).await {
            yes if is_yes(yes) => true,
            "r" if !question.declared => {
                match self.runtime.set_side_effect(question.skill, SideEffect::Readonly).await {
                    Ok(()) => print_notice(format!("Saved `side_effect: readonly` for {}.", question.skill)),
                    Err(error) => print_error(error),
                }
                true
            }
            _ => false,
        }
    }

    async fn share(&self, FileRequest { skill, path, may_write }: FileRequest<'_>) -> bool {
        let _attention = self.attention.lock().await;
        let _paused = Paused::new(&self.screen);
        let what = if path.is_dir() { "all of a folder" } else { "a file" };
        let wants =
            format!(" wants to {} {what} outside workspace/:", if may_write { "read and change" } else { "read" });
        let shown = line::escape_json(&serde_json::Value::from(path.to_string_lossy()).to_string());
        Stream::Err.print([
            Line::new(CAUTION.bold(), format!("? {skill}")).and(CAUTION, wants),
            Line::new(PLAIN, format!("  {shown}")),
        ]);
        is_yes(&answer_to("Allow it for this call?", "[y/N]").await)
    }
}

pub fn person_is_present() -> bool {
    std::io::stdin().is_terminal() && Stream::Err.is_terminal()
}

/// No, if there is nobody to ask.
pub async fn agrees(question: &str) -> bool {
    person_is_present() && is_yes(&answer_to(question, "[y/N]").await)
}

fn is_yes(answer: &str) -> bool {
    matches!(answer, "y" | "yes" | "是" | "好")
}

async fn answer_to(question: &str, choices: &str) -> String {
    prompt(&format!("{question} {choices}"), true).await.unwrap_or_default().to_lowercase()
}

/// The line that is typed in reply, or `None` after Ctrl-D.
pub async fn prompt(question: &str, is_echoed: bool) -> Option<String> {
    let _echo = Echo::set(is_echoed);
    // Only a key pressed after the question has been seen can answer it.
    let _ = tcflush(stdin(), QueueSelector::IFlush);
    Stream::Err.print_unfinished(&Line::new(BOLD, format!("{question} ")));
    let line = read_line().await;
    if !is_echoed || line.is_empty() {
        Stream::Err.print([Line::default()]);
    }
    (!line.is_empty()).then(|| line.trim().to_owned())
}

/// The arguments are shown whole, with anything invisible spelt out.
fn describe(question: Confirmation<'_>) -> Vec<Line> {
    let (style, risk) = match question.side_effect {
        SideEffect::Dangerous => (BAD, "is dangerous"),
        _ => (CAUTION, "may write"),
    };
    let mut lines =
        vec![Line::new(style.bold(), format!("? {}", question.skill)).and(style, format!(" {risk}. Its arguments:"))];
    let arguments = line::escape_json(&format!("{:#}", question.params));
    lines.extend(arguments.lines().map(|row| Line::new(PLAIN, format!("  {row}"))));
    if !question.declared {
        lines.push(Line::new(
            DIM,
            "Its SKILL.md has no `side_effect`. If it changes nothing, `r` saves `readonly` there and runs it.",
        ));
    }
    lines
}

/// Polls, so that when the call is cancelled no thread is left waiting to eat the next line.
async fn read_line() -> String {
    loop {
        let mut input = [PollFd::from_borrowed_fd(stdin(), PollFlags::IN)];
        if poll(&mut input, Some(&Timespec::default())).is_ok_and(|ready| ready > 0) {
            let mut buffer = [0; 4096];
            let length = rustix::io::read(stdin(), &mut buffer).unwrap_or(0);
            return String::from_utf8_lossy(&buffer[..length]).into_owned();
        }
        tokio::time::sleep(std::time::Duration::from_millis(20)).await;
    }
}

struct Paused<'a>(&'a Mutex<Screen>);

impl<'a> Paused<'a> {
    fn new(screen: &'a Mutex<Screen>) -> Self {
        screen.lock().pause();
        Self(screen)
    }
}

impl Drop for Paused<'_> {
    fn drop(&mut self) {
        self.0.lock().resume();
    }
}

/// Turns the terminal's echo on or off until it is dropped.
pub struct Echo(Termios);

impl Echo {
    pub fn set(on: bool) -> Option<Self> {
        let before = tcgetattr(stdin()).ok()?;
        let mut modes = before.clone();
        modes.local_modes.set(LocalModes::ECHO, on);
        tcsetattr(stdin(), OptionalActions::Now, &modes).ok()?;
        Some(Self(before))
    }
}

impl Drop for Echo {
    fn drop(&mut self) {
        let _ = tcsetattr(stdin(), OptionalActions::Now, &self.0);
    }
}
