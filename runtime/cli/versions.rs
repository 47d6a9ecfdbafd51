//! `skilldeck diff`, `rollback`, `revoke`, `canary` and `delete`

use serde_json::json;

use super::{Outcome, Project};
use crate::app::actor::NewCanary;
use crate::protocol::VersionRef;
use crate::terminal::report;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Compare two versions of a skill, and flag what breaks callers
    Diff {
        skill: String,
        /// FROM and TO, or only TO [default: the draft against the serving version, or that against the one before]
        #[arg(value_name = "VERSION", num_args = 0..=2)]
        versions: Vec<String>,
    },
    /// Serve an earlier version again, or bring back a deleted skill
    Rollback {
        skill: String,
        /// [default: the approved version before the serving one]
        version: Option<String>,
    },
    /// Keep a version from ever running again
    Revoke { skill: String, version: u32 },
    /// Send a share of a skill's calls to another version
    Canary {
        skill: String,
        #[arg(required_unless_present = "end", requires = "percent")]
        version: Option<u32>,
        percent: Option<u8>,
        /// Approve the version if it is a draft, without writing it to the folder
        #[arg(long)]
        approve: bool,
        /// End the canary
        #[arg(long, conflicts_with = "version")]
        end: bool,
    },
    /// Delete a skill, keeping its history
    Delete { skill: String },
}

pub async fn run(command: Command, project: Project) -> Outcome {
    let actor = project.runtime.as_local();
    match command {
        Command::Diff { skill, versions } => {
            let mut versions = versions.iter().rev().map(|version| VersionRef::from(&**version));
            let (to, from) = (versions.next(), versions.next());
            project.print(&actor.diff(&skill, from.as_ref(), to.as_ref()).await?, report::diff)
        }
        Command::Rollback { skill, version } => {
            let now = actor.roll_back(&skill, version.as_deref().map(Into::into).as_ref(), None).await?;
            project.tell(&now, format!("{skill} now serves version {}.", now.summary.version))
        }
        Command::Revoke { skill, version } => {
            project.tell(&actor.revoke(&skill, version).await?, format!("Version {version} of {skill} is revoked."))
        }
        Command::Canary { skill, version, percent, approve, .. } => {
            let canary = version.zip(percent).map(|(version, percent)| NewCanary { version, percent, approve });
            let told = canary.map_or("The canary has ended.".into(), |it| {
                format!("{}% of calls go to version {}.", it.percent, it.version)
            });
            project.tell(&actor.set_canary(&skill, canary).await?, told)
        }
        Command::Delete { skill } => {
            actor.delete(&skill, None).await?;
            project.tell(
                &json!({ "deleted": skill }),
                format!("{skill} is deleted. `skilldeck rollback {skill}` brings it back."),
            )
        }
    }
}
