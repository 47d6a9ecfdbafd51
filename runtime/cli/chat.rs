//! `skilldeck chat`

use super::ask::AgentArgs;
use super::{Outcome, Project};
use crate::console::Console;
use crate::terminal::Session;

pub async fn run(args: AgentArgs, Project { runtime, json }: Project) -> Outcome {
    let (chat, resumed) = args.open(&runtime).await?;
    let session =
        Session { runtime: runtime.clone(), caller: "console", writes_confirmed: args.yes, stop: Default::default() };
    let succeeded = Console::new(session.clone(), chat, json).run(&resumed).await;
    session.close().await;
    Ok(succeeded)
}
