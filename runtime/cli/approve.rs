//! `skilldeck approve`, `skilldeck deny` and `skilldeck cancel`

use serde_json::json;

use super::{Outcome, Project};
use crate::app::Error;
use crate::app::actor::Release;
use crate::protocol::{ExecutionFilter, Status};
use crate::terminal::{print_notice, report, short_id};

#[derive(clap::Args)]
pub struct ApproveArgs {
    /// A call's id, or the end of it; or a draft as SKILL@NUMBER. With neither, what awaits approval is listed
    #[arg(value_name = "ID|SKILL@NUMBER")]
    wanted: Option<String>,
    /// For a draft: the serving version, if it has changed since the draft was begun and is to be replaced all the same
    #[arg(long, value_name = "NUMBER")]
    replaces: Option<u32>,
}

#[derive(clap::Args)]
pub struct DenyArgs {
    /// A call's id, or the end of it; or a skill, whose open draft is discarded
    #[arg(value_name = "ID|SKILL")]
    wanted: String,
}

#[derive(clap::Args)]
pub struct CancelArgs {
    /// A call's id, or the end of it
    id: String,
}

pub async fn approve(ApproveArgs { wanted, replaces }: ApproveArgs, project: Project) -> Outcome {
    let (actor, Some(wanted)) = (project.runtime.as_local(), wanted) else { return list(&project).await };
    let (name, number) = wanted.split_once('@').unwrap_or((&wanted, ""));
    if let Ok(number) = number.parse() {
        let skill = actor.publish(name, number, &Release { digest: None, replaces }).await?;
        return project.tell(&skill, format!("{name} now serves version {}.", skill.summary.version));
    }
    // A draft is approved by its number, since another may take its place at any moment.
    if let Some(draft) = actor.skill(name, None).await.ok().and_then(|skill| skill.summary.draft) {
        return Err(Error::Invalid(format!(
            "read it with `skilldeck diff {name} {draft}`, then run `skilldeck approve {name}@{draft}`"
        )));
    }
    let record = actor.approve(&wanted).await?;
    project.tell(
        &record,
        format!("Approved. A server runs it; `skilldeck log {}` shows how it went.", short_id(record.execution.id)),
    )
}

pub async fn deny(DenyArgs { wanted }: DenyArgs, project: Project) -> Outcome {
    let (actor, name) = (project.runtime.as_local(), wanted.split('@').next().unwrap_or_default());
    match actor.skill(name, None).await {
        Ok(skill) => project
            .tell(&actor.discard_draft(name).await.map(|()| skill)?, format!("The draft of {name} is discarded.")),
        Err(_) => project.tell(&actor.deny(&wanted).await?, "Denied."),
    }
}

pub async fn cancel(CancelArgs { id }: CancelArgs, project: Project) -> Outcome {
    let record = project.runtime.as_local().cancel(&id).await?;
    let status = record.execution.status;
    project.tell(&record, format!("Its status is {status}.")).map(|_| status == Status::Cancelled)
}

async fn list(project: &Project) -> Outcome {
    let filter =
        ExecutionFilter { status: Some(Status::AwaitingApproval), limit: u32::MAX, ..ExecutionFilter::default() };
    let (calls, mut drafts) = (project.runtime.executions(filter).await?, project.runtime.as_local().skills().await?);
    drafts.retain(|skill| skill.draft.is_some());
    if calls.is_empty() && drafts.is_empty() && !project.json {
        print_notice("Nothing awaits approval.");
    }
    project.print(&json!({"calls": calls, "drafts": drafts}), |_| report::access::awaiting(&calls, &drafts))
}
