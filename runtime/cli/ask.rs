//! `skilldeck ask`

use super::{Outcome, Project, words_or_stdin};
use crate::app::{Chat, Error, Runtime};
use crate::protocol::{Stop, Turn};
use crate::terminal::{Stream, print_warning, report};

#[derive(clap::Args)]
pub struct Args {
    /// The request, or - to read it from stdin
    #[arg(required = true)]
    text: Vec<String>,
    #[command(flatten)]
    agent: AgentArgs,
}

#[derive(clap::Args, Default, PartialEq)]
pub struct AgentArgs {
    /// Use the skills, persona and model of [agents.NAME]
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// Use [models.ALIAS]
    #[arg(long, value_name = "ALIAS")]
    model: Option<String>,
    /// Confirm `write` skills in advance; `dangerous` ones are still asked about
    #[arg(long, short)]
    pub yes: bool,
    /// Go on with a stored conversation
    #[arg(long, value_name = "ID")]
    resume: Option<String>,
    /// Go on with the latest conversation
    #[arg(long = "continue", short, conflicts_with = "resume")]
    continue_latest: bool,
}

impl AgentArgs {
    /// The same options may stand before the subcommand.
    pub fn or(self, outer: Self) -> Self {
        Self {
            agent: self.agent.or(outer.agent),
            model: self.model.or(outer.model),
            yes: self.yes || outer.yes,
            resume: self.resume.or(outer.resume),
            continue_latest: self.continue_latest || outer.continue_latest,
        }
    }

    /// The chat, and the turns that it resumes after.
    pub async fn open(&self, runtime: &Runtime) -> Result<(Chat, Vec<Turn>), Error> {
        let mut chat = runtime.chat(self.agent.as_deref())?;
        let resumes = self.resume.is_some() || self.continue_latest;
        let turns = if resumes { chat.resume(self.resume.as_deref()).await? } else { Vec::new() };
        self.model.iter().try_for_each(|alias| chat.use_model(alias))?;
        Ok((chat, turns))
    }
}

pub async fn run(args: Args, outer: AgentArgs, project: Project) -> Outcome {
    let request = words_or_stdin(args.text)?.join(" ");
    let options = args.agent.or(outer);
    let (mut chat, _) = options.open(&project.runtime).await?;
    Stream::Err.print(report::load_errors(&project.runtime));
    chat.unmatched_selectors().into_iter().for_each(print_warning);

    let session = project.session(options.yes);
    let turn = session.ask(&mut chat, request.trim(), !project.json).await?;
    if project.json {
        Stream::Out.print_json(&turn);
    }
    session.close().await;
    Ok(turn.stop == Stop::Answered)
}
