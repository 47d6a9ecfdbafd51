//! Word of slow work that is no part of any one call: a download, an index, an eval.

use std::path::PathBuf;
use std::sync::Arc;

#[derive(Clone, Copy, Debug)]
pub struct Progress<'a> {
    /// Such as `Downloading all-MiniLM-L6-v2`.
    pub task: &'a str,
    pub done: u64,
    /// The work is over when `done` reaches this.
    pub total: u64,
    pub unit: Unit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Bytes,
    Items,
    /// The few, slow stages of an installation.
    Stages,
}

pub type OnProgress = Arc<dyn Fn(Progress<'_>) + Send + Sync>;

/// What a model needs from the network before its first reply. Sizes are known for the models that are pinned.
#[derive(Clone, Debug)]
pub struct Download {
    pub model: String,
    pub from: String,
    pub bytes: Option<u64>,
    /// What is left once it is quantised.
    pub kept_bytes: Option<u64>,
    pub folder: PathBuf,
}
