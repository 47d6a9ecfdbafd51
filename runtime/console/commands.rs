//! The slash commands.

use super::{Console, model_lines};
use crate::app::Error;
use crate::protocol::text::did_you_mean;
use crate::protocol::{ExecutionFilter, Mode, SkillStatus};
use crate::terminal::{ACCENT, DIM, Line, PLAIN, Stream, params, print_notice, report};

const LISTED: u32 = 10;

pub struct Command {
    pub name: &'static str,
    pub arguments: &'static str,
    pub help: &'static str,
}

pub const COMMANDS: &[Command] = &[
    Command { name: "help", arguments: "", help: "Show this list" },
    Command { name: "skills", arguments: "[SKILL]", help: "List the skills, or show one" },
    Command { name: "run", arguments: "SKILL [JSON | name=value…]", help: "Call a skill with no model" },
    Command { name: "why", arguments: "[SKILL]", help: "Tell how the last turn chose, or where a skill dropped out" },
    Command { name: "wrong", arguments: "SKILL | none", help: "Say what the last turn needed; the router learns it" },
    Command { name: "enable", arguments: "SKILL", help: "Put a skill back in service" },
    Command { name: "disable", arguments: "SKILL", help: "Take a skill out of service" },
    Command { name: "model", arguments: "[ALIAS]", help: "Show the models, or switch to one" },
    Command { name: "log", arguments: "[SKILL | ID]", help: "List the latest calls, or show one" },
    Command { name: "resume", arguments: "[ID | list]", help: "Go on with the last conversation, or another" },
    Command { name: "clear", arguments: "", help: "Start a new conversation" },
    Command { name: "exit", arguments: "", help: "Leave, as Ctrl-D does" },
];

/// The command and the rest of the line. A line that starts with a path is for the model.
pub fn parse(line: &str) -> Option<(&str, &str)> {
    let line = line.strip_prefix(['/', '／'])?;
    let (name, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    name.chars().all(|next| next.is_ascii_alphabetic()).then_some((name, rest.trim()))
}

impl Console {
    pub(super) async fn command(&mut self, name: &str, rest: &str) -> Result<(), Error> {
        let runtime = self.session.runtime.clone();
        match (name, rest) {
            ("help" | "", _) => Stream::Out.print(help()),
            ("skills", "") => {
                Stream::Out.print(report::skills(&runtime.as_local().skills().await?));
                Stream::Err.print(report::load_errors(&runtime));
            }
            ("skills", skill) => {
                let serving = runtime.skill(skill).ok().map(|_| "serving".into());
                Stream::Out.print(report::skill(&runtime.as_local().skill(skill, serving.as_ref()).await?));
            }
            ("run" | "enable" | "disable", "") => {
                return Err(Error::Invalid(format!("/{name} needs a skill's name; /skills lists them")));
            }
            ("why", "") => Stream::Out.print(report::selection::trace(self.chat.last_turn()?)),
            ("why", skill) => Stream::Out.print([report::selection::explanation(&self.chat.why(skill)?)]),
            ("wrong", "") => {
                return Err(Error::Invalid("say which skill the last turn needed, or `/wrong none`".into()));
            }
            ("wrong", skills) => {
                let skills: Vec<String> =
                    skills.split([' ', ',', '，']).filter(|name| !name.is_empty()).map(str::to_owned).collect();
                print_notice(report::selection::correction(&self.chat.correct(&skills)?));
            }
            ("run", _) => self.run_skill(rest).await?,
            ("enable" | "disable", skill) => {
                runtime
                    .as_local()
                    .set_status(skill, if name == "enable" { SkillStatus::Active } else { SkillStatus::Disabled })
                    .await?;
                print_notice(format!("{skill} is {name}d."));
            }
            ("model", alias) => self.model(alias)?,
            ("log", wanted) => {
                let filter = ExecutionFilter { limit: LISTED, outermost: true, ..ExecutionFilter::default() };
                report::print_log(runtime.look_up_log(Some(wanted).filter(|text| !text.is_empty()), filter).await?);
            }
            ("resume", "list") => Stream::Out.print(report::conversations(&runtime.conversations(LISTED).await?)),
            ("resume", id) => {
                let turns = self.chat.resume(Some(id).filter(|id| !id.is_empty())).await?;
                self.recall(&turns);
            }
            ("clear", _) => {
                self.chat.clear();
                self.has_turns = false;
                print_notice("This is a new conversation. /resume goes back.");
            }
            _ => {
                let hint = did_you_mean(name, COMMANDS.iter().map(|command| command.name)).replace(" `", " `/");
                return Err(Error::Invalid(format!(
                    "there is no /{name}{}",
                    if hint.is_empty() { "; /help lists the commands" } else { &hint }
                )));
            }
        }
        Ok(())
    }

    async fn run_skill(&mut self, line: &str) -> Result<(), Error> {
        let (skill, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        let rest = rest.trim();
        let words =
            shlex::split(rest).filter(|_| !rest.starts_with(['{', '['])).unwrap_or_else(|| vec![rest.to_owned()]);
        let request = params::request(&self.session.runtime, skill, &words).map_err(Error::Invalid)?;
        let envelope = self.session.run(request, Mode::Live).await;
        self.has_failed |= !envelope.is_success();
        Stream::Out.print_json(&envelope);
        Ok(())
    }

    fn model(&mut self, alias: &str) -> Result<(), Error> {
        if !alias.is_empty() {
            self.chat.use_model(alias)?;
        }
        Stream::Out.print(model_lines(&self.chat.model()?));
        let others = self
            .session
            .runtime
            .config()
            .models
            .keys()
            .filter(|other| alias.is_empty() && *other != self.chat.model_alias());
        Stream::Out.print(others.map(|other| Line::new(DIM, "Or: ").and(PLAIN, format!("/model {other}"))));
        Ok(())
    }
}

fn help() -> Vec<Line> {
    let usage = |command: &Command| format!("/{} {}", command.name, command.arguments);
    let width = COMMANDS.iter().map(|command| usage(command).chars().count()).max().unwrap_or(0);
    let mut lines: Vec<Line> = COMMANDS
        .iter()
        .map(|command| Line::new(ACCENT, format!("{:width$}  ", usage(command))).and(PLAIN, command.help))
        .collect();
    lines.extend(Line::all(
        DIM,
        "\nTab completes. Up and Ctrl-R search your history.\nFor a new line, press Alt-Enter or end the line with \\.",
    ));
    lines
}
