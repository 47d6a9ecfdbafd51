//! `skilldeck enable`, `skilldeck disable` and `skilldeck deprecate`

use super::{Outcome, Project};
use crate::protocol::SkillStatus;
use crate::protocol::text::quoted_list;
use crate::terminal::{print_notice, print_warning};

#[derive(clap::Args)]
pub struct Args {
    #[arg(required = true)]
    skills: Vec<String>,
}

pub async fn run(args: Args, status: SkillStatus, project: Project) -> Outcome {
    for name in &args.skills {
        let skill = project.runtime.as_local().set_status(name, status).await?;
        print_notice(format!(
            "{name} is {}.",
            if status == SkillStatus::Active { "enabled".into() } else { status.to_string() }
        ));
        let users = skill.internals.map(|internals| internals.used_by).unwrap_or_default();
        if status == SkillStatus::Disabled && !users.is_empty() {
            print_warning(format!("it is a step of {}", quoted_list(users)));
        }
    }
    Ok(true)
}
