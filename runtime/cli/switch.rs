//! `skilldeck enable` and `skilldeck disable`

use super::{Outcome, Project};
use crate::terminal::print_notice;

#[derive(clap::Args)]
pub struct Args {
    #[arg(required = true)]
    skills: Vec<String>,
}

pub async fn run(args: Args, enabled: bool, project: Project) -> Outcome {
    for name in &args.skills {
        project.runtime.set_enabled(name, enabled).await?;
        print_notice(format!("{name} is {}.", if enabled { "enabled" } else { "disabled" }));
    }
    Ok(true)
}
