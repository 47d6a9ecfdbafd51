//! Plain types that every other module shares. Nothing here does I/O.

mod call;
mod conversation;
mod envelope;
mod execution;
mod lineage;
mod message;
mod problem;
mod progress;
mod retry;
mod selection;
mod skill;
mod step;
pub(crate) mod text;
mod version;

pub use call::{CallContext, CallRequest, CallSkill, Confirm, Confirmation, FileRequest, Mode, Rights};
pub use conversation::{Conversation, ConversationId, Event, Stop, Turn, TurnCall, Usage};
pub use envelope::{CallError, Envelope, ErrorCode, Status};
pub use execution::{CallNode, Execution, ExecutionFilter, ExecutionId};
pub(crate) use lineage::Ancestor;
pub use lineage::Lineage;
pub use message::{Message, ToolCall};
pub use problem::{Problem, Severity};
pub use progress::{Download, OnProgress, Progress, Unit};
pub(crate) use retry::parse_retry_after;
pub use selection::{Correction, Doubt, Excluded, Ranked, Reselection, Route, Selection, Stage};
pub use skill::{SideEffect, SkillKind, SkillStatus};
pub use step::{OneStep, StepOutcome, StepReport, StepStatus};
pub(crate) use version::{Bundle, BundledFile, FolderRecord, Import};
pub use version::{VersionInfo, VersionRef};

/// A JSON object: a skill's parameters, or a SKILL.md header.
pub type Object = serde_json::Map<String, serde_json::Value>;

/// The items of a list, or any other value as the only item.
pub(crate) fn one_or_many(value: &serde_json::Value) -> &[serde_json::Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

pub(crate) fn milliseconds(duration: std::time::Duration) -> f64 {
    duration.as_micros() as f64 / 1000.0
}
