//! `skilldeck init`

use std::path::{Path, PathBuf};

use super::Outcome;
use crate::app::init_project;
use crate::terminal::{DIM, GOOD, Line, PLAIN, Stream, print_notice};

#[derive(clap::Args)]
pub struct Args {
    /// Where to start it [default: the current folder]
    dir: Option<PathBuf>,
}

pub fn run(args: Args, config: Option<PathBuf>, json: bool) -> Outcome {
    let dir = args.dir.or_else(|| config?.parent().map(Path::to_owned)).unwrap_or_default();
    let done = init_project(&dir)?;
    let line = |style, verb, path: &PathBuf| Line::new(style, verb).and(PLAIN, path.display().to_string());
    if json {
        Stream::Out.print_json(&done);
    } else {
        Stream::Out.print(done.created.iter().map(|path| line(GOOD, "created  ", path)));
        Stream::Out.print(done.kept.iter().map(|path| line(DIM, "kept     ", path)));
    }
    print_notice("Name a model in config.toml, then run `skilldeck` there to chat.");
    Ok(true)
}
