//! `skilldeck eval`

use std::num::NonZeroUsize;
use std::path::PathBuf;

use super::{Outcome, Project};
use crate::app::{Error, EvalMode, EvalOptions};
use crate::config::DEFAULT_MODEL;
use crate::terminal::{Stream, print_warning, report};

#[derive(clap::Args)]
pub struct Args {
    /// Files, folders, or names under eval/ [default: every suite there]
    suites: Vec<PathBuf>,
    /// Let a model choose, with executors off; its replies are cached under eval/replies/
    #[arg(long, value_name = "ALIAS", num_args = 0..=1, default_missing_value = DEFAULT_MODEL)]
    model: Option<String>,
    /// Run whole turns with the model and score the final result; only `readonly` skills really run
    #[arg(long)]
    execute: bool,
    /// Run the skills' input and output examples as tests; only those of `readonly` skills
    #[arg(long, conflicts_with_all = ["suites", "model", "execute", "accept"])]
    examples: bool,
    /// Make this run the baseline, and refit confidence if there are 100 cases
    #[arg(long)]
    accept: bool,
    /// The share of passing cases that may break [default: `tolerance` under [eval], or 0]
    #[arg(long, value_name = "SHARE", value_parser = share)]
    tolerance: Option<f64>,
    /// Run each case this many times, with replies of its own
    #[arg(long, value_name = "N")]
    repeat: Option<NonZeroUsize>,
    /// Offer only the skills of [agents.NAME]
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// The skill that a skill-creator file is about
    #[arg(long, value_name = "NAME")]
    skill: Option<String>,
    /// Teach the router these labelled requests first (JSONL)
    #[arg(long, value_name = "FILE")]
    learn: Option<PathBuf>,
    /// Also write a JUnit report
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Also write a self-contained HTML report
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

fn share(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|share| (0.0..1.0).contains(share)).ok_or("it is a share from 0 to below 1, such as 0.02")
}

pub async fn run(mut args: Args, Project { runtime, json }: Project) -> Outcome {
    // In `eval --model starter.yaml` the word after the flag is a suite.
    let is_suite = |word: &mut String| !runtime.config().models.contains_key(word) && runtime.has_suite(word.as_ref());
    if let Some(suite) = args.model.take_if(is_suite) {
        args.suites.insert(0, suite.into());
        args.model = Some(DEFAULT_MODEL.into());
    }
    let mode = match args.model {
        _ if args.examples => EvalMode::Examples,
        alias if args.execute => EvalMode::Execute(alias.unwrap_or_else(|| DEFAULT_MODEL.into())),
        Some(alias) => EvalMode::Model(alias),
        None => EvalMode::Router,
    };
    let Args { suites, agent, skill, learn, repeat, tolerance, accept, .. } = args;
    Stream::Err.print(report::load_errors(&runtime));
    let found = runtime.eval(&EvalOptions { mode, suites, agent, skill, learn, repeat, tolerance, accept }).await;
    runtime.shut_down().await;
    let found = found?;
    match json {
        true => Stream::Out.print_json(&found),
        false => Stream::Out.print(report::selection::eval(&found)),
    }
    if accept && found.written.is_empty() {
        print_warning("nothing was accepted, because some cases could not be scored");
    }
    let junit = args.junit.map(|file| (file, found.to_junit()));
    for (path, text) in junit.into_iter().chain(args.html.map(|file| (file, found.to_html()))) {
        let write =
            |text| std::fs::create_dir_all(path.parent().unwrap_or(&path)).and_then(|()| std::fs::write(&path, text));
        text.and_then(|text| write(text).map_err(|error| error.to_string()))
            .map_err(|cause| Error::File { path, cause })?;
    }
    Ok(found.passed)
}
