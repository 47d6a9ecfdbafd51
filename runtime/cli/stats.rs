//! `skilldeck stats`

use super::{Outcome, Project};
use crate::app::actor::{SeriesQuery, TimeRange};
use crate::terminal::report::statistics;

#[derive(clap::Args)]
pub struct Args {
    /// One skill, with its versions and its last seven days
    skill: Option<String>,
    /// How far back to look [default: 24]
    #[arg(long)]
    hours: Option<u32>,
    /// Show a time series
    #[arg(long)]
    series: bool,
    /// Show tokens and cost, by agent, skill and model
    #[arg(long, conflicts_with_all = ["skill", "series"])]
    usage: bool,
    /// Show the commonest values of this parameter
    #[arg(long, value_name = "PARAMETER", requires = "skill", conflicts_with = "series")]
    values: Option<String>,
}

pub async fn run(Args { skill, hours, series, usage, values }: Args, project: Project) -> Outcome {
    let (actor, range) = (project.runtime.as_local(), TimeRange { hours });
    match (skill, values) {
        (skill, _) if series => project
            .print(&actor.series(&SeriesQuery { skill, hours, ..SeriesQuery::default() }).await?, statistics::series),
        (Some(skill), Some(parameter)) => {
            project.print(&actor.common_values(&skill, &parameter, range).await?, statistics::values)
        }
        (Some(skill), None) => project.print(&actor.statistics(&skill, range).await?, statistics::of_skill),
        (None, _) if usage => project.print(&actor.spending(range).await?, statistics::spending),
        (None, _) => project.print(&actor.overview(range).await?, statistics::overview),
    }
}
