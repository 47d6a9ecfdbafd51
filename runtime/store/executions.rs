//! The record of every call.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use rusqlite::{Connection, Row, params, params_from_iter};

use super::columns::{self, Json, Text};
use super::sqlite::Durability;
use super::{Store, StoreError};
use crate::protocol::{CallError, ErrorCode, Execution, ExecutionFilter, ExecutionId, Status};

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
        tests.push("TRUE");
        let sql =
            format!("SELECT * FROM executions WHERE {} ORDER BY id DESC LIMIT {}", tests.join(" AND "), filter.limit);
        self.db.read(move |db| db.prepare(&sql)?.query_map(params_from_iter(values), read)?.collect()).await
    }
}

fn lease_end() -> i64 {
    Timestamp::now().as_microsecond() + LEASE.as_micros() as i64
}

fn interrupt_expired(db: &Connection) -> rusqlite::Result<()> {
    let sql = "UPDATE executions SET status = ?1, error_code = ?2, error_message = ?3, lease_until = NULL
               WHERE lease_until < ?4";
    let message = "the process that ran this call died, so its outcome is unknown";
    let now = Timestamp::now().as_microsecond();
    db.prepare_cached(sql)?.execute(params![Text(Status::Interrupted), Text(ErrorCode::Interrupted), message, now])?;
    Ok(())
}

fn save(db: &Connection, execution: &Execution, lease: Option<(&str, i64)>) -> rusqlite::Result<()> {
    let sql = "
        INSERT INTO executions (
            id, skill, version, caller, mode, parent, conversation, started_at, input, status, mock, truncated,
            attempts, duration_ms, process, lease_until, error_code, error_message, traceback, printed, output
        )
        VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16, ?17, ?18, ?19, ?20, ?21)
        ON CONFLICT (id) DO UPDATE SET
            status = ?10, mock = ?11, truncated = ?12, attempts = ?13, duration_ms = ?14, process = ?15,
            lease_until = ?16, error_code = ?17, error_message = ?18, traceback = ?19, printed = ?20, output = ?21";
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
        execution.error.as_ref().map(|error| Text(error.code)),
        execution.error.as_ref().map(|error| &error.message),
        execution.traceback,
        execution.printed,
        execution.output.as_ref().map(Json),
    ])?;
    Ok(())
}

fn read(row: &Row<'_>) -> rusqlite::Result<Execution> {
    let message: Option<String> = row.get("error_message")?;
    let code = columns::optional_text(row, "error_code")?;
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
        output: row.get::<_, Option<Json<_>>>("output")?.map(|Json(output)| output),
        mock: row.get("mock")?,
        truncated: row.get("truncated")?,
        error: code.zip(message).map(|(code, message)| CallError { code, message }),
        traceback: row.get("traceback")?,
        printed: row.get("printed")?,
        attempts: row.get("attempts")?,
        started_at: columns::time(row, "started_at")?,
        duration_ms: row.get("duration_ms")?,
    })
}
