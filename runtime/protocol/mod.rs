//! Plain types that every other module shares. Nothing here does I/O.

mod access;
mod audit;
mod call;
mod conversation;
mod envelope;
mod eval_run;
mod execution;
mod job;
mod lineage;
mod message;
mod origin;
mod problem;
mod progress;
mod retry;
mod selection;
mod skill;
mod step;
mod tally;
pub(crate) mod text;
mod version;

pub(crate) use access::Policy;
pub use access::{AllowList, Canary, Key, KeyScope};
pub use audit::AuditEntry;
pub(crate) use audit::Deed;
pub use call::{CallContext, CallRequest, CallSkill, Confirm, Confirmation, FileRequest, Mode, Rights};
pub use conversation::{Conversation, ConversationId, Event, Stop, Turn, TurnCall, Usage};
pub use envelope::{CallError, Envelope, ErrorCode, Status};
pub use eval_run::EvalRun;
pub use execution::{CallNode, Execution, ExecutionFilter, ExecutionId};
pub(crate) use job::Job;
pub use job::Schedule;
pub(crate) use lineage::Ancestor;
pub use lineage::Lineage;
pub use message::{Message, ToolCall};
pub use origin::Origin;
pub use problem::{Problem, Severity};
pub use progress::{Download, OnProgress, Progress, Unit};
pub(crate) use retry::parse_retry_after;
pub use selection::{Correction, Doubt, Excluded, Ranked, Reselection, Route, Selection, Stage};
pub use skill::{SideEffect, SkillKind, SkillStatus};
pub use step::{OneStep, StepOutcome, StepReport, StepStatus};
pub use tally::Period;
pub(crate) use tally::{Commonest, Tally, TallyRow, UsageRow, Window};
pub(crate) use version::{Bundle, BundledFile, FolderRecord, Import};
pub use version::{VersionInfo, VersionRef, VersionStatus};

/// A JSON object: a skill's parameters, or a SKILL.md header.
pub type Object = serde_json::Map<String, serde_json::Value>;

/// The items of a list, or any other value as the only item.
pub(crate) fn one_or_many(value: &serde_json::Value) -> &[serde_json::Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

pub(crate) fn milliseconds(duration: std::time::Duration) -> f64 {
    duration.as_micros() as f64 / 1000.0
}
