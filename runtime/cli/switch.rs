//! `skilldeck enable` and `skilldeck disable`

use super::{Outcome, Project};
use crate::protocol::text::quoted_list;
use crate::terminal::{print_notice, print_warning};

#[derive(clap::Args)]
pub struct Args {
    #[arg(required = true)]
    skills: Vec<String>,
}

pub async fn run(args: Args, enabled: bool, project: Project) -> Outcome {
    for name in &args.skills {
        project.runtime.set_enabled(name, enabled).await?;
        print_notice(format!("{name} is {}.", if enabled { "enabled" } else { "disabled" }));
        let catalog = project.runtime.catalog();
        let users = catalog.users_of(&project.runtime.skill(name)?.skill.name);
        if !enabled && !users.is_empty() {
            print_warning(format!("it is a step of {}", quoted_list(users)));
        }
    }
    Ok(true)
}
