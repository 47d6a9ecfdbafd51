//! [`Actor`]: the runtime as one key may use it. The REST API and the operator's commands are both thin over this, and
//! each method checks the scope that it needs.

mod calls;
mod editing;
mod examine;
mod keys;
mod metrics;
mod releases;
mod schedules;
mod selection;
mod skills;
mod statistics;

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;

pub use calls::{CallOptions, ExecutionQuery};
pub use editing::{Content, Edit};
pub use examine::{Preview, Validation};
pub use keys::{AdminToken, IssuedKey, NewKey};
pub use releases::{NewCanary, Release};
pub use schedules::NewSchedule;
pub use selection::EvalReport;
pub use skills::{Internals, SkillDetail, SkillQuery, SkillSummary};
pub use statistics::{
    CommonValue, CommonValues, Figures, Health, LastResult, Light, Overview, Point, Series, SeriesQuery,
    SkillStatistics, Spending, Spent, Standing, TimeRange,
};

use super::{Chat, Error, Runtime};
use crate::config::DEFAULT_MODEL;
use crate::gateway::POLICY_LEASE;
use crate::protocol::{AuditEntry, CallError, Deed, ErrorCode, Key, KeyScope};
use crate::store::Store;

const DEFAULT_PAGE: u32 = 50;
const MAX_PAGE: u32 = 1000;

#[derive(Clone)]
pub struct Actor {
    runtime: Runtime,
    key: Arc<Key>,
}

#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "{T}Page")]
pub struct Page<T> {
    pub items: Vec<T>,
    /// Send it as `cursor` for the next page. Null on the last.
    pub next_cursor: Option<String>,
    /// Of all pages, where that is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub total: Option<usize>,
}

/// The names that the config gives.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Project {
    pub agents: Vec<String>,
    pub models: Vec<String>,
}

impl<T> Page<T> {
    /// `items` has one more than `limit` if there is a next page.
    fn of(mut items: Vec<T>, limit: u32, cursor_of: impl Fn(&T) -> String) -> Self {
        let has_more = items.len() > limit as usize;
        items.truncate(limit as usize);
        Self { next_cursor: items.last().filter(|_| has_more).map(cursor_of), items, total: None }
    }
}

impl Runtime {
    /// Whoever can run a program in the project is an admin of it.
    pub fn as_local(&self) -> Actor {
        Actor { runtime: self.clone(), key: Key::built_in(Key::LOCAL) }
    }
}

impl Actor {
    pub fn key(&self) -> &Key {
        &self.key
    }

    pub fn project(&self) -> Result<Project, Error> {
        self.key.require(KeyScope::Edit)?;
        let config = self.runtime.config();
        let models = config.models.keys().filter(|alias| *alias != DEFAULT_MODEL).cloned().collect();
        Ok(Project { agents: config.agents.keys().cloned().collect(), models })
    }

    /// A new conversation, in which the model is offered only what the key may call.
    pub fn chat(&self, agent: Option<&str>) -> Result<Chat, Error> {
        if let Some((own, _)) = self.key.agent.as_deref().zip(agent).filter(|(own, asked)| own != asked) {
            return Err(CallError::new(ErrorCode::Forbidden, format!("this key belongs to the agent `{own}`"))
                .at("agent")
                .into());
        }
        let chat = Chat::new(self.runtime.clone(), self.key.agent.as_deref().or(agent), Some(self.key.clone()));
        chat.map_err(|error| invalid("agent", error.to_string()))
    }

    /// Newest first.
    pub async fn audit(
        &self,
        skill: Option<String>,
        cursor: Option<&str>,
        limit: Option<u32>,
    ) -> Result<Page<AuditEntry>, Error> {
        self.key.require(KeyScope::Admin)?;
        let limit = page_size(limit)?;
        let entries = self.store().audit(skill, parse_cursor(cursor)?, limit + 1).await?;
        Ok(Page::of(entries, limit, |entry| entry.id.to_string()))
    }

    fn is(&self, scope: KeyScope) -> bool {
        self.key.scope >= scope
    }

    fn store(&self) -> &Store {
        &self.runtime.0.store
    }

    fn deed(&self, action: &'static str) -> Deed {
        Deed::new(self.key.caller(), action)
    }

    /// Returns once this process obeys a change that was just stored; from the command line, once a server does too.
    async fn take_effect(&self) -> Result<(), Error> {
        self.runtime.0.gateway.reload_policy().await?;
        if self.key.name == Key::LOCAL {
            tokio::time::sleep(POLICY_LEASE).await;
        }
        Ok(())
    }
}

fn page_size(limit: Option<u32>) -> Result<u32, Error> {
    let limit = Some(limit.unwrap_or(DEFAULT_PAGE)).filter(|limit| (1..=MAX_PAGE).contains(limit));
    limit.ok_or_else(|| invalid("limit", format!("`limit` must be from 1 to {MAX_PAGE}")))
}

fn parse_cursor<T: std::str::FromStr>(cursor: Option<&str>) -> Result<Option<T>, Error> {
    cursor.map(str::parse).transpose().map_err(|_| invalid("cursor", "`cursor` must be the `next_cursor` of a page"))
}

fn invalid(field: &str, message: impl Into<String>) -> Error {
    CallError::new(ErrorCode::InvalidRequest, message).at(field).into()
}

fn conflict(message: impl Into<String>) -> Error {
    CallError::new(ErrorCode::Conflict, message).into()
}
