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
    /// Write the draft without asking, unless it breaks a case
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
    if (args.write && suggestion.effect.broke.is_empty()) || agrees("Write it to SKILL.md?").await {
        runtime.apply(&suggestion).await?;
        print_notice("Written.");
        return Ok(true);
    }
    print_notice(if args.write {
        "Nothing was written, because it would break cases."
    } else {
        "Nothing was written. --write writes a draft that breaks no case."
    });
    Ok(!args.write)
}
