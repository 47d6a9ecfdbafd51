//! `skilldeck init`

use std::path::{Path, PathBuf};

use super::Outcome;
use crate::app::{WORKFLOW_FILE, init_project};
use crate::terminal::{DIM, GOOD, Line, PLAIN, Stream, agrees, print_notice};

#[derive(clap::Args)]
pub struct Args {
    /// Where to start it [default: the current folder]
    dir: Option<PathBuf>,
    /// Also write a GitHub Actions job that runs the evals
    #[arg(long)]
    github_actions: bool,
}

pub async fn run(args: Args, config: Option<PathBuf>, json: bool) -> Outcome {
    let dir = args.dir.or_else(|| config?.parent().map(Path::to_owned)).unwrap_or_default();
    let has_job = dir.join(WORKFLOW_FILE).exists();
    let wants_job =
        args.github_actions || (!has_job && !json && agrees("Add a GitHub Actions job that runs the evals?").await);
    let done = init_project(&dir, wants_job)?;
    let line = |style, verb, path: &PathBuf| Line::new(style, verb).and(PLAIN, path.display().to_string());
    if json {
        Stream::Out.print_json(&done);
    } else {
        Stream::Out.print(done.created.iter().map(|path| line(GOOD, "created  ", path)));
        Stream::Out.print(done.kept.iter().map(|path| line(DIM, "kept     ", path)));
    }
    print_notice("Run `skilldeck` there to chat. `skilldeck eval` needs no model.");
    if !wants_job && !has_job {
        print_notice("`skilldeck init --github-actions` adds a GitHub Actions job that runs the evals.");
    }
    Ok(true)
}
