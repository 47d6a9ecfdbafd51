//! `skilldeck new`

use serde_json::json;

use super::{Outcome, Project};
use crate::config::Paths;
use crate::skill::scaffold::Template;
use crate::terminal::{Line, PLAIN, Stream, print_notice};

#[derive(clap::Args)]
pub struct Args {
    /// The skill's name [default: that of the function after --from]
    #[arg(required_unless_present = "from")]
    name: Option<String>,
    /// What it is written in
    #[arg(long, value_enum, default_value_t = Kind::Python)]
    kind: Kind,
    /// Make it from a Python function's type hints and docstring
    #[arg(long, value_name = "FILE.py[:FUNCTION]", conflicts_with = "kind")]
    from: Option<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Kind {
    Python,
    #[value(alias = "js")]
    Javascript,
    Command,
    Http,
    Prompt,
    Workflow,
    Instructions,
}

pub async fn run(args: Args, Project { runtime, json }: Project) -> Outcome {
    let source = args.from.as_deref().map(|from| match from.rsplit_once(".py:") {
        Some((stem, function)) => (format!("{stem}.py"), Some(function.trim_start_matches(':').to_owned())),
        None => (from.to_owned(), None),
    });
    let template = match (source, args.kind) {
        (Some((file, function)), _) => Template::FromPython { file: file.into(), function },
        (None, Kind::Python) => Template::Python,
        (None, Kind::Javascript) => Template::JavaScript,
        (None, Kind::Command) => Template::Command,
        (None, Kind::Http) => Template::Http,
        (None, Kind::Prompt) => Template::Prompt,
        (None, Kind::Workflow) => Template::Workflow,
        (None, Kind::Instructions) => Template::Instructions,
    };
    let (name, files) = runtime.new_skill(args.name.as_deref(), &template).await?;
    let files: Vec<String> = files.iter().map(|file| Paths::shown(file).display().to_string()).collect();
    match json {
        true => Stream::Out.print_json(&json!({"name": name, "files": files})),
        false => Stream::Out.print(files.iter().map(|file| Line::new(PLAIN, file))),
    }
    print_notice(format!(
        "Set its `description` and `side_effect` in SKILL.md, then try `skilldeck check {name}` and `skilldeck run {name}`."
    ));
    Ok(true)
}
