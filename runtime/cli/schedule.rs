//! `skilldeck schedule`

use serde_json::json;

use super::{Outcome, Project};
use crate::app::Error;
use crate::app::actor::NewSchedule;
use crate::terminal::{Stream, params, print_notice, report};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Call a skill or a workflow at set times, while `skilldeck serve` runs
    Add {
        /// The skill, or SKILL@VERSION
        skill: String,
        /// A JSON object, or name=value words
        params: Vec<String>,
        /// Five fields, such as '30 9 * * MON-FRI', or six with seconds first
        #[arg(long, value_name = "PATTERN")]
        cron: String,
        /// Such as Asia/Shanghai [default: this machine's]
        #[arg(long, alias = "tz", alias = "timezone")]
        zone: Option<String>,
        /// The schedule's name [default: the skill's]
        #[arg(long)]
        name: Option<String>,
        /// After runs were missed, make up for them with one run
        #[arg(long)]
        catch_up: bool,
    },
    /// List the schedules, with the runs that they have missed
    List,
    /// Make its call now, which also makes up for missed runs
    Run { name: String },
    /// Stop it until it is resumed
    Pause { name: String },
    /// Let it run again
    Resume { name: String },
    /// Remove it
    Remove { name: String },
}

pub async fn run(command: Command, project: Project) -> Outcome {
    let actor = project.runtime.as_local();
    let one = |schedule| project.print(&schedule, |schedule| report::schedules(std::slice::from_ref(schedule)));
    match command {
        Command::Add { skill, params, cron, zone, name, catch_up } => {
            let given = params::request(&project.runtime, &skill, &params).map_err(Error::Invalid)?.params;
            let params = serde_json::from_value(given)
                .map_err(|_| Error::Invalid("the parameters must be a JSON object".into()))?;
            let schedule = actor.add_schedule(NewSchedule { name, skill, params, cron, zone, catch_up }).await?;
            print_notice("It runs while `skilldeck serve` does.");
            one(schedule)
        }
        Command::List => project.print(&actor.schedules().await?, |schedules| report::schedules(schedules)),
        Command::Run { name } => {
            let envelope = actor.run_schedule(&name).await?;
            Stream::Out.print_json(&envelope);
            project.runtime.shut_down().await;
            Ok(envelope.error.is_none())
        }
        Command::Pause { name } => one(actor.pause_schedule(&name, true).await?),
        Command::Resume { name } => one(actor.pause_schedule(&name, false).await?),
        Command::Remove { name } => {
            actor.remove_schedule(&name).await?;
            project.tell(&json!({ "removed": name }), format!("{name} is removed."))
        }
    }
}
