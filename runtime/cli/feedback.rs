//! `skilldeck why` and `skilldeck wrong`: the console's two commands, for the last turn of a stored conversation.

use super::{Outcome, Project};
use crate::app::{Chat, Error, Runtime};
use crate::terminal::report::selection;
use crate::terminal::{Stream, print_notice};

#[derive(clap::Args)]
pub struct WhyArgs {
    /// Tell the step at which this skill dropped out
    skill: Option<String>,
    #[command(flatten)]
    turn: WhichTurn,
}

#[derive(clap::Args)]
pub struct WrongArgs {
    /// The skills that the request needed, or `none`
    #[arg(required = true)]
    skills: Vec<String>,
    #[command(flatten)]
    turn: WhichTurn,
}

#[derive(clap::Args)]
struct WhichTurn {
    /// The conversation [default: the latest]
    #[arg(long, value_name = "ID")]
    conversation: Option<String>,
}

impl WhichTurn {
    async fn open(&self, runtime: &Runtime) -> Result<Chat, Error> {
        let mut chat = runtime.chat(None)?;
        chat.resume(self.conversation.as_deref()).await?;
        Ok(chat)
    }
}

pub async fn why(args: WhyArgs, Project { runtime, json }: Project) -> Outcome {
    let chat = args.turn.open(&runtime).await?;
    match args.skill.map(|skill| chat.why(&skill)).transpose()? {
        Some(explanation) if json => Stream::Out.print_json(&explanation),
        Some(explanation) => Stream::Out.print([selection::explanation(&explanation)]),
        None if json => Stream::Out.print_json(&chat.last_turn()?.selection),
        None => Stream::Out.print(selection::trace(chat.last_turn()?)),
    }
    Ok(true)
}

pub async fn wrong(args: WrongArgs, Project { runtime, json }: Project) -> Outcome {
    let correction = args.turn.open(&runtime).await?.correct(&args.skills)?;
    if json {
        Stream::Out.print_json(&correction);
    }
    print_notice(selection::correction(&correction));
    Ok(true)
}
