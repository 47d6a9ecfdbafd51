//! `skilldeck suggest`

use super::{Outcome, Project};
use crate::app::Draft;
use crate::config::DEFAULT_MODEL;
use crate::terminal::{Stream, agrees, print_notice, report};

#[derive(clap::Args)]
pub struct Args {
    skill: String,
    /// Draft a description, not examples
    #[arg(long)]
    description: bool,
    /// Draft with [models.ALIAS]
    #[arg(long, value_name = "ALIAS", default_value = DEFAULT_MODEL)]
    model: String,
    /// Write the draft without asking, if there are cases to try it on and it breaks none
    #[arg(long, alias = "yes")]
    write: bool,
}

pub async fn run(args: Args, Project { runtime, json }: Project) -> Outcome {
    let draft = if args.description { Draft::Description } else { Draft::Examples };
    let suggestion = runtime.suggest(&args.skill, draft, &args.model).await?;
    match json {
        true => Stream::Out.print_json(&suggestion),
        false => Stream::Out.print(report::selection::suggestion(&suggestion)),
    }
    let is_proven = suggestion.held_out > 0 && suggestion.effect.broke.is_empty();
    if (args.write && is_proven) || agrees("Write it to SKILL.md?").await {
        runtime.apply(&suggestion).await?;
        print_notice("Written.");
        return Ok(true);
    }
    print_notice(if args.write {
        "Nothing was written: --write needs cases to try the draft on, and none of them may break."
    } else {
        "Nothing was written. --write writes a draft that breaks no case."
    });
    Ok(!args.write)
}
