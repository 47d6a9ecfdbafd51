//! `skilldeck run`

use super::{Outcome, Project, words_or_stdin};
use crate::app::Error;
use crate::protocol::Mode;
use crate::terminal::{Stream, params, print_notice, report, short_id};

#[derive(clap::Args)]
pub struct Args {
    /// The skill, or SKILL@VERSION for an earlier version
    name: String,
    /// A JSON object, name=value words, or - to read JSON from stdin
    params: Vec<String>,
    /// Really run only a `readonly` skill; any other returns its mock
    #[arg(long)]
    test: bool,
    /// Accepted for symmetry with `ask`: typing the command already confirms a write
    #[arg(long, short, hide = true)]
    yes: bool,
}

pub async fn run(args: Args, project: Project) -> Outcome {
    let runtime = &project.runtime;
    let request = params::request(runtime, &args.name, &words_or_stdin(args.params)?).map_err(Error::Invalid)?;
    let skill = runtime.skill(&request.skill).ok();
    if let Some(version) = &skill {
        let catalog = runtime.catalog();
        let own_errors =
            catalog.problems().iter().filter(|problem| problem.is_error() && problem.skill == version.skill.name);
        Stream::Err.print(own_errors.map(report::problem));
    }

    let envelope = project.session(args.yes).run(request, if args.test { Mode::Test } else { Mode::Live }).await;
    Stream::Out.print_json(&envelope);
    if envelope.mock && skill.is_some_and(|version| version.skill.declared_side_effect.is_none()) {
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
