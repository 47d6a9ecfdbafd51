//! The queue of calls that have not started. Taking one from it and leasing its record are one transaction, so a
//! call is either still queued or never run again.

use rusqlite::{Connection, OptionalExtension, Row, params};

use super::audit::any;
use super::columns::{self, Json, Text};
use super::executions::{end, lease_end};
use super::sqlite::Durability;
use super::{Store, StoreError, records};
use crate::protocol::{CallError, Deed, Execution, ExecutionId, Job, Status};

pub const MAX_QUEUED_OF_SKILL: u32 = 1000;
const MAX_QUEUED: u32 = 10_000;

#[derive(Clone, Debug)]
pub struct Queue {
    pub skill: String,
    /// `false` for the calls that await approval.
    pub is_ready: bool,
    pub length: u32,
}

impl Store {
    /// The one whose first call has waited longest comes first.
    pub(crate) async fn queues(&self) -> Result<Vec<Queue>, StoreError> {
        let sql = "SELECT skill, ready, COUNT(*) FROM jobs GROUP BY ready, skill ORDER BY MIN(id)";
        let queue = |row: &Row<'_>| Ok(Queue { skill: row.get(0)?, is_ready: row.get(1)?, length: row.get(2)? });
        self.db.read(move |db| columns::all(db, sql, queue)).await
    }

    /// Takes the first call that is ready from the queue of each of `skills`, which may repeat.
    pub(crate) async fn claim_jobs(&self, skills: Vec<String>) -> Result<Vec<(Execution, Job)>, StoreError> {
        let process = self.process.clone();
        let claim = move |db: &Connection, skill: &String| {
            let take = "DELETE FROM jobs WHERE id = (SELECT MIN(id) FROM jobs WHERE ready = TRUE AND skill = ?1) RETURNING id, job";
            let taken = |row: &Row<'_>| Ok((columns::text(row, "id")?, columns::json(row, "job")?));
            let Some((id, job)) = db.prepare_cached(take)?.query_row([skill], taken).optional()? else {
                return Ok(None);
            };
            db.prepare_cached("UPDATE executions SET process = ?2, lease_until = ?3 WHERE id = ?1")?
                .execute(params![Text(id), &*process, lease_end()])?;
            Ok(Some((records::by_id(db, id)?, job)))
        };
        self.db
            .write(Durability::Synced, move |db| {
                skills.iter().filter_map(|skill| claim(db, skill).transpose()).collect()
            })
            .await
    }

    /// `None` if the call is not awaiting approval.
    pub(crate) async fn approve_job(&self, id: ExecutionId, deed: Deed) -> Result<Option<()>, StoreError> {
        let work = move |db: &Connection, deed: &mut Deed| {
            if db.execute("UPDATE jobs SET ready = TRUE WHERE id = ?1 AND NOT ready", [Text(id)])? == 0 {
                return Ok(None);
            }
            let sql = "UPDATE executions SET status = ?2, approved_by = ?3 WHERE id = ?1";
            db.execute(sql, params![Text(id), Text(Status::Running), deed.author]).map(any)
        };
        self.change(deed, work).await
    }

    /// `None` if the call is not awaiting approval.
    pub(crate) async fn deny_job(
        &self,
        id: ExecutionId,
        error: CallError,
        deed: Deed,
    ) -> Result<Option<()>, StoreError> {
        let work = move |db: &Connection, _: &mut Deed| {
            let removed = db.execute("DELETE FROM jobs WHERE id = ?1 AND NOT ready", [Text(id)])?;
            any(removed).map(|()| end(db, id, &error)).transpose()
        };
        self.change(deed, work).await
    }

    /// Ends a queued call with `error`, or asks the process that runs it to stop.
    pub(crate) async fn cancel(&self, id: ExecutionId, error: CallError) -> Result<(), StoreError> {
        let ask = "UPDATE executions SET cancelling = TRUE WHERE id = ?1 AND lease_until IS NOT NULL";
        let work = move |db: &Connection| match db.execute("DELETE FROM jobs WHERE id = ?1", [Text(id)])? {
            0 => db.execute(ask, [Text(id)]).map(drop),
            _ => end(db, id, &error),
        };
        self.db.write(Durability::Synced, work).await
    }
}

pub(super) fn is_full(db: &Connection, skill: &str) -> rusqlite::Result<bool> {
    let sql = "SELECT (SELECT COUNT(*) FROM jobs WHERE ready IN (FALSE, TRUE) AND skill = ?1) >= ?2
                   OR (SELECT COUNT(*) FROM jobs) >= ?3";
    db.prepare_cached(sql)?.query_row(params![skill, MAX_QUEUED_OF_SKILL, MAX_QUEUED], |row| row.get(0))
}

pub(super) fn add(db: &Connection, execution: &Execution, job: &Job) -> rusqlite::Result<()> {
    db.prepare_cached("INSERT INTO jobs (id, skill, ready, job) VALUES (?1, ?2, ?3, ?4)")?
        .execute(params![Text(execution.id), execution.skill, execution.status == Status::Running, Json(job)])
        .map(drop)
}
