//! `skilldeck list`

use super::{Outcome, Project};
use crate::protocol::Severity;
use crate::terminal::{Stream, print_notice, report};

pub async fn run(project: Project) -> Outcome {
    match project.runtime.as_local().skills().await? {
        skills if skills.is_empty() && !project.json => {
            print_notice("There are no skills yet. `skilldeck new NAME` makes one.")
        }
        skills => drop(project.print(&skills, |skills| report::skills(skills))),
    }
    let catalog = project.runtime.catalog();
    Stream::Err
        .print(catalog.problems().iter().filter(|problem| problem.severity > Severity::Note).map(report::problem));
    Ok(true)
}
