//! Skilldeck keeps an agent's skills in one registry, runs each through one guarded path, and lets a
//! model choose among them. Start at [`Runtime`].
//!
//! ```no_run
#![doc = include_str!("../examples/embed.rs")]
//! ```

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
#[cfg(feature = "console")]
mod console;
#[cfg(feature = "server")]
pub mod server;
#[cfg(feature = "cli")]
mod terminal;

mod agent;
mod app;
pub mod config;
pub mod eval;
mod executor;
mod gateway;
mod jobs;
mod model;
pub mod protocol;
mod registry;
mod router;
pub mod skill;
mod store;
mod template;

pub use app::actor;
pub use app::{
    Chat, Draft, Error, EvalMode, EvalOptions, Explanation, Initialised, Log, MAX_REQUEST_BYTES, ModelInfo,
    NativeSkill, NewEndpoint, Runtime, RuntimeBuilder, Suggestion, Traced, WORKFLOW_FILE, init_project, locate_config,
};
pub use protocol::{CallContext, CallRequest, Envelope, Event, SideEffect, Turn};
pub use registry::{Catalog, Change, Version};
pub use skill::scaffold::Template;
pub use store::StoreError;
