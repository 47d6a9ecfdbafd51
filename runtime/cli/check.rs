//! `skilldeck check`

use super::{Outcome, Project};
use crate::protocol::Severity;
use crate::protocol::text::count;
use crate::terminal::{Stream, print_notice, report};

#[derive(clap::Args)]
pub struct Args {
    /// Check only these
    skills: Vec<String>,
}

/// Strict where loading is lenient: a warning fails it too.
pub async fn run(args: Args, Project { runtime, json }: Project) -> Outcome {
    let problems = runtime.check(&args.skills).await?;
    match json {
        true => Stream::Out.print_json(&problems),
        false => Stream::Out.print(problems.iter().map(report::problem)),
    }
    let [errors, warnings] = [Severity::Error, Severity::Warning]
        .map(|severity| problems.iter().filter(|problem| problem.severity == severity).count());
    let checked = if args.skills.is_empty() { runtime.skills().len() } else { args.skills.len() };
    print_notice(format!(
        "Checked {}: {}, {}.",
        count(checked, "skill"),
        count(errors, "error"),
        count(warnings, "warning")
    ));
    Ok(errors + warnings == 0)
}
