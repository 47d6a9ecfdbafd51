//! The record of every call.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use rusqlite::{Connection, Row, params, params_from_iter};

use super::columns::{self, Json, Text};
use super::sqlite::Durability;
use super::{Store, StoreError};
use crate::protocol::{CallError, CallNode, ErrorCode, Execution, ExecutionFilter, ExecutionId, Status};

/// How long a running record stands without its process renewing it.
pub const LEASE: Duration = Duration::from_secs(15);

impl Store {
    /// Records a call that may write, on disk, before it starts.
    pub(crate) async fn start_execution(&self, execution: Execution) -> Result<(), StoreError> {
        let process = self.process.clone();
        self.db.write(Durability::Synced, move |db| save(db, &execution, Some((&process, lease_end())))).await
    }

    pub(crate) async fn renew_lease(&self, id: ExecutionId) -> Result<(), StoreError> {
        let sql = "UPDATE executions SET lease_until = ?2 WHERE id = ?1 AND lease_until IS NOT NULL";
        let renew = move |db: &Connection| db.prepare_cached(sql)?.execute(params![Text(id), lease_end()]).map(drop);
        self.db.write(Durability::Committed, renew).await
    }

    pub(crate) async fn finish_execution(&self, execution: Arc<Execution>) -> Result<(), StoreError> {
        self.db.write(Durability::Committed, move |db| save(db, &execution, None)).await
    }

    /// Records whose process has stopped renewing them are marked `interrupted` first.
    pub async fn executions(&self, filter: ExecutionFilter) -> Result<Vec<Execution>, StoreError> {
        self.db.write(Durability::Committed, interrupt_expired).await?;
        let by_id = filter.id.map(|id| match id.parse::<ExecutionId>() {
            Ok(whole) => ("id = ?", whole.to_string()),
            Err(_) => ("id LIKE ?", columns::ending_in(&id)),
        });
        let by_skill = filter.skill.map(|skill| ("skill = ?", skill));
        let by_status = filter.status.map(|status| ("status = ?", status.to_string()));
        let (mut tests, values): (Vec<_>, Vec<_>) = [by_id, by_skill, by_status].into_iter().flatten().unzip();
        // A call whose parent died before it was recorded has no tree to appear in.
        let is_outermost = "NOT EXISTS (SELECT 1 FROM executions AS above WHERE above.id = executions.parent)";
        tests.push(if filter.outermost { is_outermost } else { "TRUE" });
        let sql =
            format!("SELECT * FROM executions WHERE {} ORDER BY id DESC LIMIT {}", tests.join(" AND "), filter.limit);
        self.db.read(move |db| db.prepare(&sql)?.query_map(params_from_iter(values), read)?.collect()).await
    }

    /// The calls that `root` made, each with its own.
    pub async fn call_tree(&self, root: ExecutionId) -> Result<Vec<CallNode>, StoreError> {
        let sql = "
            WITH RECURSIVE below (id) AS (
                SELECT id FROM executions WHERE parent = ?1
                UNION ALL SELECT executions.id FROM executions JOIN below ON executions.parent = below.id
            )
            SELECT id, parent, step, skill, version, status, mock, error, usage, started_at, duration_ms
            FROM below JOIN executions USING (id) ORDER BY id";
        let by_parent = move |db: &Connection| {
            let mut by_parent: HashMap<ExecutionId, Vec<CallNode>> = HashMap::new();
            for found in db.prepare_cached(sql)?.query_map([Text(root)], read_node)? {
                let (parent, node) = found?;
                by_parent.entry(parent).or_default().push(node);
            }
            Ok(by_parent)
        };
        Ok(children_of(root, &mut self.db.read(by_parent).await?))
    }
}

fn children_of(parent: ExecutionId, by_parent: &mut HashMap<ExecutionId, Vec<CallNode>>) -> Vec<CallNode> {
    let children = by_parent.remove(&parent).unwrap_or_default().into_iter();
    children.map(|node| CallNode { children: children_of(node.execution_id, by_parent), ..node }).collect()
}

fn read_node(row: &Row<'_>) -> rusqlite::Result<(ExecutionId, CallNode)> {
    let node = CallNode {
        execution_id: columns::text(row, "id")?,
        step: row.get("step")?,
        skill: row.get("skill")?,
        version: row.get("version")?,
        status: columns::text(row, "status")?,
        mock: row.get("mock")?,
        error: columns::optional_json(row, "error")?,
        usage: columns::optional_json(row, "usage")?,
        started_at: columns::time(row, "started_at")?,
        duration_ms: row.get("duration_ms")?,
        children: Vec::new(),
    };
    Ok((columns::text(row, "parent")?, node))
}

fn lease_end() -> i64 {
    Timestamp::now().as_microsecond() + LEASE.as_micros() as i64
}

fn interrupt_expired(db: &Connection) -> rusqlite::Result<()> {
    let sql = "UPDATE executions SET status = ?1, error = ?2, lease_until = NULL WHERE lease_until < ?3";
    let error =
        CallError::new(ErrorCode::Interrupted, "the process that ran this call died, so its outcome is unknown");
    db.prepare_cached(sql)?.execute(params![
        Text(Status::Interrupted),
        Json(error),
        Timestamp::now().as_microsecond()
    ])?;
    Ok(())
}

fn save(db: &Connection, execution: &Execution, lease: Option<(&str, i64)>) -> rusqlite::Result<()> {
    let sql = "
        INSERT INTO executions (
            id, skill, version, caller, mode, parent, conversation, started_at, input, status, mock, truncated,
            attempts, duration_ms, process, lease_until, error, usage, traceback, printed, output, model, step
        )
        VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16, ?17, ?18, ?19, ?20, ?21,
                ?22, ?23)
        ON CONFLICT (id) DO UPDATE SET
            status = ?10, mock = ?11, truncated = ?12, attempts = ?13, duration_ms = ?14, process = ?15,
            lease_until = ?16, error = ?17, usage = ?18, traceback = ?19, printed = ?20, output = ?21, model = ?22";
    let (process, lease_until) = lease.unzip();
    db.prepare_cached(sql)?.execute(params![
        Text(execution.id),
        execution.skill,
        execution.version,
        execution.caller,
        Text(execution.mode),
        execution.parent.map(Text),
        execution.conversation.map(Text),
        execution.started_at.as_microsecond(),
        Json(&execution.input),
        Text(execution.status),
        execution.mock,
        execution.truncated,
        execution.attempts,
        execution.duration_ms,
        process,
        lease_until,
        execution.error.as_ref().map(Json),
        execution.usage.map(Json),
        execution.traceback,
        execution.printed,
        execution.output.as_ref().map(Json),
        execution.model,
        execution.step,
    ])?;
    Ok(())
}

fn read(row: &Row<'_>) -> rusqlite::Result<Execution> {
    Ok(Execution {
        id: columns::text(row, "id")?,
        skill: row.get("skill")?,
        version: row.get("version")?,
        caller: row.get("caller")?,
        mode: columns::text(row, "mode")?,
        parent: columns::optional_text(row, "parent")?,
        conversation: columns::optional_text(row, "conversation")?,
        status: columns::text(row, "status")?,
        input: columns::json(row, "input")?,
        output: columns::optional_json(row, "output")?,
        mock: row.get("mock")?,
        truncated: row.get("truncated")?,
        error: columns::optional_json(row, "error")?,
        step: row.get("step")?,
        model: row.get("model")?,
        usage: columns::optional_json(row, "usage")?,
        traceback: row.get("traceback")?,
        printed: row.get("printed")?,
        attempts: row.get("attempts")?,
        started_at: columns::time(row, "started_at")?,
        duration_ms: row.get("duration_ms")?,
    })
}
