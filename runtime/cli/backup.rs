//! `skilldeck backup`

use std::path::PathBuf;

use serde_json::json;

use super::{Outcome, Project};

#[derive(clap::Args)]
pub struct Args {
    /// A new file
    file: PathBuf,
}

pub async fn run(Args { file }: Args, project: Project) -> Outcome {
    project.runtime.back_up(&file).await?;
    project.tell(&json!({"file": file.to_string_lossy()}), format!("Wrote {}.", file.display()))
}
