//! Looking up the records of calls.

use serde::Serialize;

use super::{Error, Runtime};
use crate::protocol::{CallNode, Execution, ExecutionFilter};

/// What [`Runtime::look_up_log`] found.
#[derive(Debug)]
pub enum Log {
    One(Box<Traced>),
    Many(Vec<Traced>),
}

/// A record, with the calls that it made.
#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Traced {
    #[serde(flatten)]
    pub execution: Execution,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub children: Vec<CallNode>,
}

impl Runtime {
    pub async fn executions(&self, filter: ExecutionFilter) -> Result<Vec<Execution>, Error> {
        Ok(self.0.store.executions(filter).await?)
    }

    /// The calls of the skill `wanted`, even a deleted one, or else the call whose id ends in it. `outermost`
    /// holds only where nothing else is asked for, since a step is as much a call of its skill as any.
    pub async fn look_up_log(&self, wanted: Option<&str>, mut filter: ExecutionFilter) -> Result<Log, Error> {
        filter.outermost &= wanted.is_none() && filter.skill.is_none() && filter.status.is_none();
        let Some(wanted) = wanted else { return self.traced(filter).await.map(Log::Many) };
        let known = self.skill(wanted).ok().map(|version| version.skill.name.clone());
        let skill = Some(known.as_deref().unwrap_or(wanted).to_owned());
        let of_skill = self.traced(ExecutionFilter { skill, ..filter.clone() }).await?;
        if known.is_some() || !of_skill.is_empty() {
            return Ok(Log::Many(of_skill));
        }
        let mut by_id = self.traced(ExecutionFilter { id: Some(wanted.to_owned()), ..filter }).await?;
        match by_id.len() {
            0 => Err(Error::NotFound(format!("`{wanted}` is neither a skill nor the end of an execution's id"))),
            1 => Ok(Log::One(by_id.remove(0).into())),
            _ => Ok(Log::Many(by_id)),
        }
    }

    async fn traced(&self, filter: ExecutionFilter) -> Result<Vec<Traced>, Error> {
        let mut traced = Vec::new();
        for execution in self.executions(filter).await? {
            traced.push(Traced { children: self.0.store.call_tree(execution.id).await?, execution });
        }
        Ok(traced)
    }
}
