//! The audit log. An entry is committed with the change that it tells of.

use jiff::Timestamp;
use rusqlite::{Connection, Row, params};

use super::sqlite::Durability;
use super::{Store, StoreError, columns};
use crate::protocol::{AuditEntry, Deed};

impl Store {
    /// Runs `work`, and if it returns something, logs `deed` and tells other processes that things have changed.
    pub(super) async fn change<T: Send + 'static>(
        &self,
        mut deed: Deed,
        work: impl FnOnce(&Connection, &mut Deed) -> rusqlite::Result<Option<T>> + Send + 'static,
    ) -> Result<Option<T>, StoreError> {
        let logged = move |db: &Connection| {
            let outcome = work(db, &mut deed)?;
            if outcome.is_some() {
                log(db, &deed)?;
                db.execute("UPDATE project SET revision = revision + 1", [])?;
            }
            Ok(outcome)
        };
        self.db.write(Durability::Synced, logged).await
    }

    /// For a change that was made outside the database.
    pub(crate) async fn note(&self, deed: Deed) -> Result<(), StoreError> {
        self.change(deed, |_, _| Ok(Some(()))).await.map(drop)
    }

    /// Newest first.
    pub(crate) async fn audit(
        &self,
        skill: Option<String>,
        before: Option<i64>,
        limit: u32,
    ) -> Result<Vec<AuditEntry>, StoreError> {
        let of_skill = if skill.is_some() { "skill = ?1" } else { "?1 IS NULL" };
        let sql = format!("SELECT * FROM audit WHERE {of_skill} AND id < ?2 ORDER BY id DESC LIMIT ?3");
        let before = before.unwrap_or(i64::MAX);
        self.db
            .read(move |db| db.prepare_cached(&sql)?.query_map(params![skill, before, limit], entry)?.collect())
            .await
    }
}

pub(super) fn log(db: &Connection, deed: &Deed) -> rusqlite::Result<()> {
    let Deed { author, action, skill, version, detail } = deed;
    db.prepare_cached("INSERT INTO audit (at, author, action, skill, version, detail) VALUES (?1, ?2, ?3, ?4, ?5, ?6)")?
        .execute(params![Timestamp::now().as_microsecond(), author, action, skill, version, detail])
        .map(drop)
}

/// For [`Store::change`]: something, if a statement changed any row.
pub(super) fn any(rows: usize) -> Option<()> {
    (rows > 0).then_some(())
}

fn entry(row: &Row<'_>) -> rusqlite::Result<AuditEntry> {
    Ok(AuditEntry {
        id: row.get("id")?,
        at: columns::time(row, "at")?,
        author: row.get("author")?,
        action: row.get("action")?,
        skill: row.get("skill")?,
        version: row.get("version")?,
        detail: row.get("detail")?,
    })
}
