//! `skilldeck route`

use std::io::BufRead;

use super::{Outcome, Project};
use crate::app::Error;
use crate::terminal::{BOLD, Line, Stream, print_warning, report};

#[derive(clap::Args)]
pub struct Args {
    /// The request. With none, each line of stdin is one.
    text: Vec<String>,
    /// Rank only the skills of [agents.NAME]
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
}

pub async fn run(args: Args, Project { runtime, json }: Project) -> Outcome {
    let chat = runtime.chat(args.agent.as_deref())?;
    Stream::Err.print(report::load_errors(&runtime));
    let from_stdin = args.text.is_empty();
    let lines = std::iter::from_fn(|| std::io::stdin().lock().lines().next());
    let mut warned = None;
    // A blank line gets its answer too, so that line n of the output is always about line n of the input.
    for request in (!from_stdin).then(|| Ok(args.text.join(" "))).into_iter().chain(lines.take(if from_stdin {
        usize::MAX
    } else {
        0
    })) {
        let request = request.map_err(|error| Error::Invalid(format!("cannot read stdin: {error}")))?;
        let route = chat.route(request.trim_start_matches('\u{feff}').trim()).await?;
        if let Some(reason) = route.fallback.as_ref().filter(|&reason| warned.as_ref() != Some(reason)) {
            print_warning(format!("ranking by words alone: {}", warned.insert(reason.clone())));
        }
        match json {
            true => Stream::Out.print_json_line(&route),
            false => Stream::Out.print(
                from_stdin.then(|| Line::new(BOLD, &request)).into_iter().chain(report::selection::route(&route)),
            ),
        }
    }
    Ok(true)
}
