//! Plain types that every other module shares. Nothing here does I/O.

mod call;
mod conversation;
mod envelope;
mod execution;
mod message;
mod problem;
mod progress;
mod selection;
mod skill;
pub(crate) mod text;
mod version;

pub use call::{CallContext, CallRequest, CallSkill, Confirm, Confirmation, Mode, Rights};
pub use conversation::{Conversation, ConversationId, Event, Stop, Turn, TurnCall, Usage};
pub use envelope::{CallError, Envelope, ErrorCode, Status};
pub use execution::{Execution, ExecutionFilter, ExecutionId};
pub use message::{Message, ToolCall};
pub use problem::{Problem, Severity};
pub use progress::{Download, OnProgress, Progress};
pub use selection::{Correction, Doubt, Excluded, Ranked, Reselection, Route, Selection, Stage};
pub use skill::{SideEffect, SkillKind, SkillStatus};
pub(crate) use version::{Bundle, BundledFile, FolderRecord, Import};
pub use version::{VersionInfo, VersionRef};

/// A JSON object: a skill's parameters, or a SKILL.md header.
pub type Object = serde_json::Map<String, serde_json::Value>;

/// The items of a list, or any other value as the only item.
pub(crate) fn one_or_many(value: &serde_json::Value) -> &[serde_json::Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}
