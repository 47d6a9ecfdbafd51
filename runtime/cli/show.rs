//! `skilldeck show`

use super::{Outcome, Project};
use crate::protocol::CallRequest;
use crate::terminal::{Stream, report};

#[derive(clap::Args)]
pub struct Args {
    /// The skill's name or title, or SKILL@VERSION
    name: String,
}

pub async fn run(args: Args, project: Project) -> Outcome {
    let CallRequest { skill: name, version, .. } = CallRequest::new(&args.name, ().into());
    let wanted = version.or_else(|| project.runtime.skill(&name).ok().map(|_| "serving".into()));
    let skill = project.runtime.as_local().skill(&name, wanted.as_ref()).await?;
    project.print(&skill, report::skill)?;
    Stream::Err.print(skill.internals.iter().flat_map(|internals| &internals.problems).map(report::problem));
    Ok(true)
}
