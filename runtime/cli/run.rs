//! `skilldeck run`

use super::{Outcome, Project, words_or_stdin};
use crate::app::Error;
use crate::protocol::{Mode, OneStep};
use crate::terminal::{Stream, params, print_notice, report, short_id};

#[derive(clap::Args)]
pub struct Args {
    /// The skill, or SKILL@VERSION for an earlier version
    name: String,
    /// A JSON object, name=value words, or - to read JSON from stdin
    params: Vec<String>,
    /// Really run only a `readonly` skill; any other uses its `test_url`, or returns a mock
    #[arg(long)]
    test: bool,
    /// Stop after each step of a workflow, and show its value
    #[arg(long)]
    step: bool,
    /// Run only this step of a workflow
    #[arg(long, value_name = "STEP", conflicts_with = "step")]
    only: Option<String>,
    /// The outcomes of earlier steps, as {"STEP": {"output": ...}}
    #[arg(long, value_name = "JSON")]
    given: Option<String>,
    /// Accepted for symmetry with `ask`: typing the command already confirms a write
    #[arg(long, short, hide = true)]
    yes: bool,
}

pub async fn run(args: Args, project: Project) -> Outcome {
    let runtime = &project.runtime;
    let mut request = params::request(runtime, &args.name, &words_or_stdin(args.params)?).map_err(Error::Invalid)?;
    let skill = runtime.skill(&request.skill).ok();
    if let Some(version) = &skill {
        let catalog = runtime.catalog();
        let own_errors =
            catalog.problems().iter().filter(|problem| problem.is_error() && problem.skill == version.skill.name);
        Stream::Err.print(own_errors.map(report::problem));
    }

    let earlier = args.given.as_deref().map(serde_json::from_str).transpose();
    let earlier = earlier
        .map_err(|error| Error::Invalid(format!(r#"--given must be as {{"STEP": {{"output": ...}}}}: {error}"#)))?;
    if args.only.is_some() || earlier.is_some() {
        request.step = Some(OneStep { id: args.only, earlier: earlier.unwrap_or_default() });
    }
    let (session, mode) = (project.session(args.yes), if args.test { Mode::Test } else { Mode::Live });
    let envelope = if args.step { session.step_through(request, mode).await } else { session.run(request, mode).await };
    Stream::Out.print_json(&envelope);
    if envelope.mock && skill.is_some_and(|version| version.skill.is_presumed_to_write()) {
        print_notice(
            "This is a mock because SKILL.md has no `side_effect`. If the skill changes nothing, add `side_effect: readonly`.",
        );
    }
    if !envelope.is_success() && Stream::Err.is_terminal() {
        print_notice(format!("`skilldeck log {}` shows the whole record.", short_id(envelope.execution_id)));
    }
    runtime.shut_down().await;
    Ok(envelope.is_success())
}
