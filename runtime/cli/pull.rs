//! `skilldeck pull`

use serde_json::json;

use super::{Outcome, Project};
use crate::app::Error;
use crate::config::DEFAULT_MODEL;
use crate::terminal::{Line, PLAIN, Stream};

#[derive(clap::Args)]
pub struct Args {
    /// One of [models]
    #[arg(default_value = DEFAULT_MODEL)]
    alias: String,
}

pub async fn run(Args { alias }: Args, Project { runtime, json }: Project) -> Outcome {
    let name = runtime.model_info(&alias)?.name;
    let served = || Error::Invalid(format!("{name} runs on a server, so there is nothing to download"));
    let file = runtime.fetch_model(&alias).await?.ok_or_else(served)?;
    match json {
        true => Stream::Out.print_json(&json!({"model": name, "file": file.to_string_lossy()})),
        false => Stream::Out.print([Line::new(PLAIN, file.to_string_lossy())]),
    }
    Ok(true)
}
