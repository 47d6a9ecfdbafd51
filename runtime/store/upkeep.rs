//! Retention and backup.

use std::path::Path;

use jiff::{SignedDuration, Timestamp};
use rusqlite::{Connection, params};

use super::records::id_at;
use super::sqlite::Durability;
use super::{Store, StoreError};
use crate::protocol::Period;

/// Few enough that the calls waiting to be recorded are not held up.
const BATCH: usize = 500;
/// Rollups by the minute go after this. Those by the hour and the day stay.
pub const MINUTES_KEPT: SignedDuration = SignedDuration::from_hours(48);

impl Store {
    /// Deletes the finished calls and the conversations from before `cutoff`, if there is one.
    pub(crate) async fn prune(&self, cutoff: Option<Timestamp>) -> Result<(), StoreError> {
        let minutes_from = Period::Minute.start_of(Timestamp::now() - MINUTES_KEPT);
        for table in ["call_rollups", "usage_rollups"] {
            let sql = format!("DELETE FROM {table} WHERE period = ?1 AND start < ?2");
            self.db
                .write(Durability::Committed, move |db| db.execute(&sql, [Period::Minute.seconds(), minutes_from]))
                .await?;
        }
        let Some(cutoff) = cutoff else { return Ok(()) };
        let calls = "DELETE FROM executions WHERE id IN (
            SELECT id FROM executions WHERE id < ?1 AND status NOT IN ('running', 'awaiting_approval')
            AND id NOT IN (SELECT id FROM uncounted) LIMIT ?2)";
        let conversations =
            "DELETE FROM conversations WHERE id IN (SELECT id FROM conversations WHERE updated_at < ?1 LIMIT ?2)";
        let delete_some = move |db: &Connection| {
            let limit = BATCH as i64;
            Ok(db.execute(calls, params![id_at(cutoff), limit])?
                + db.execute(conversations, [cutoff.as_microsecond(), limit])?)
        };
        while self.db.write(Durability::Committed, delete_some).await? > 0 {}
        Ok(())
    }

    /// Copies one moment's state into `file`, which must be empty, while others go on writing. The calls that
    /// are waiting may have run by the time that it is restored, so in the copy they are interrupted.
    pub(crate) async fn copy_into(&self, file: &Path) -> Result<(), StoreError> {
        let file = file.to_string_lossy().into_owned();
        let copy = move |db: &mut Connection| {
            db.execute("VACUUM INTO ?1", [&file])?;
            Connection::open(&file)?.execute_batch(
                "UPDATE executions SET lease_until = 0 WHERE id IN (SELECT id FROM jobs); DELETE FROM jobs",
            )
        };
        self.db.with_reader(copy).await
    }
}
