//! Writes the record of every call.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use rusqlite::{Connection, params};

use super::columns::{Json, Text};
use super::sqlite::Durability;
use super::{Store, StoreError, jobs};
use crate::protocol::{CallError, ErrorCode, Execution, ExecutionId, Job};

/// How long a running record stands without its process renewing it.
pub const LEASE: Duration = Duration::from_secs(15);

/// A call that is recorded before it starts.
pub struct Start {
    pub execution: Execution,
    /// Of what was asked under the execution's `request_id`.
    pub request_hash: Option<String>,
    /// It is queued, and not run by this process now.
    pub job: Option<Job>,
    /// The record must survive a power cut.
    pub is_synced: bool,
}

pub enum Started {
    Yes,
    /// Another call has its `request_id`.
    Duplicate,
    QueueFull,
}

impl Store {
    pub(crate) async fn start_execution(&self, start: Start) -> Result<Started, StoreError> {
        let Start { execution, request_hash, job, is_synced } = start;
        let process = self.process.clone();
        let work = move |db: &Connection| {
            let taken = "SELECT 1 FROM executions WHERE caller = ?1 AND request_id = ?2";
            if request_hash.is_some()
                && db.prepare_cached(taken)?.exists(params![execution.caller, execution.request_id])?
            {
                return Ok(Started::Duplicate);
            }
            if job.is_some() && jobs::is_full(db, &execution.skill)? {
                return Ok(Started::QueueFull);
            }
            save(db, &execution, request_hash.as_deref(), job.is_none().then(|| (&*process, lease_end())))?;
            job.iter().try_for_each(|job| jobs::add(db, &execution, job)).map(|()| Started::Yes)
        };
        self.db.write(if is_synced { Durability::Synced } else { Durability::Committed }, work).await
    }

    pub(crate) async fn renew_lease(&self, id: ExecutionId) -> Result<(), StoreError> {
        let sql = "UPDATE executions SET lease_until = ?2 WHERE id = ?1 AND lease_until IS NOT NULL";
        let renew = move |db: &Connection| db.prepare_cached(sql)?.execute(params![Text(id), lease_end()]).map(drop);
        self.db.write(Durability::Committed, renew).await
    }

    /// Whether someone, in any process, has asked for the call to stop.
    pub(crate) async fn is_cancelling(&self, id: ExecutionId) -> Result<bool, StoreError> {
        let sql = "SELECT 1 FROM executions WHERE id = ?1 AND cancelling";
        self.db.read(move |db| db.prepare_cached(sql)?.exists([Text(id)])).await
    }

    pub(crate) async fn finish_execution(&self, execution: Arc<Execution>) -> Result<(), StoreError> {
        let work =
            move |db: &Connection| save(db, &execution, None, None).and_then(|()| leave_to_count(db, execution.id));
        self.db.write(Durability::Committed, work).await
    }

    /// Marks the calls whose process has stopped renewing them.
    pub(crate) async fn interrupt_expired(&self) -> Result<(), StoreError> {
        let expired = |db: &Connection| -> rusqlite::Result<Vec<Text<ExecutionId>>> {
            let mut select = db.prepare_cached("SELECT id FROM executions WHERE lease_until < ?1")?;
            select.query_map([Timestamp::now().as_microsecond()], |row| row.get(0))?.collect()
        };
        if self.db.read(expired).await?.is_empty() {
            return Ok(());
        }
        let error =
            CallError::new(ErrorCode::Interrupted, "the process that ran this call died, so its outcome is unknown");
        let work = move |db: &Connection| expired(db)?.into_iter().try_for_each(|Text(id)| end(db, id, &error));
        self.db.write(Durability::Committed, work).await
    }
}

pub(super) fn lease_end() -> i64 {
    Timestamp::now().as_microsecond() + LEASE.as_micros() as i64
}

/// Ends a call that no process is running.
pub(super) fn end(db: &Connection, id: ExecutionId, error: &CallError) -> rusqlite::Result<()> {
    db.prepare_cached("UPDATE executions SET status = ?2, error = ?3, lease_until = NULL WHERE id = ?1")?
        .execute(params![Text(id), Text(error.code.status()), Json(error)])?;
    leave_to_count(db, id)
}

fn leave_to_count(db: &Connection, id: ExecutionId) -> rusqlite::Result<()> {
    db.prepare_cached("INSERT INTO uncounted (id) VALUES (?1) ON CONFLICT DO NOTHING")?.execute([Text(id)]).map(drop)
}

fn save(
    db: &Connection,
    execution: &Execution,
    request_hash: Option<&str>,
    lease: Option<(&str, i64)>,
) -> rusqlite::Result<()> {
    let sql = "
        INSERT INTO executions (
            id, skill, version, caller, mode, parent, conversation, started_at, input, status, mock, truncated,
            attempts, duration_ms, process, lease_until, error, usage, traceback, printed, output, model, step,
            agent, user_name, traceparent, request_id, request_hash, approved_by
        )
        VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16, ?17, ?18, ?19, ?20, ?21,
                ?22, ?23, ?24, ?25, ?26, ?27, ?28, ?29)
        ON CONFLICT (id) DO UPDATE SET
            status = ?10, mock = ?11, truncated = ?12, attempts = ?13, duration_ms = ?14, process = ?15,
            lease_until = ?16, error = ?17, usage = ?18, traceback = ?19, printed = ?20, output = ?21, model = ?22,
            request_id = ?27";
    let (process, lease_until) = lease.unzip();
    db.prepare_cached(sql)?.execute(params![
        Text(execution.id),
        execution.skill,
        execution.version,
        execution.caller,
        Text(execution.mode),
        execution.parent.map(Text),
        execution.origin.conversation,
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
        execution.origin.agent,
        execution.origin.user,
        execution.origin.traceparent,
        execution.request_id,
        request_hash,
        execution.approved_by,
    ])?;
    Ok(())
}
