//! Schedules, and how far each has got.

use jiff::Timestamp;
use rusqlite::{Connection, Row, params};

use super::audit::any;
use super::columns::{self, Json, Text};
use super::sqlite::Durability;
use super::{Store, StoreError};
use crate::protocol::{Deed, Schedule};

impl Store {
    pub(crate) async fn schedules(&self) -> Result<Vec<Schedule>, StoreError> {
        self.db.read(|db| columns::all(db, "SELECT * FROM schedules ORDER BY name", read)).await
    }

    pub(crate) async fn due_schedules(&self, now: Timestamp) -> Result<Vec<Schedule>, StoreError> {
        let sql = "SELECT * FROM schedules WHERE next_run <= ?1";
        self.db.read(move |db| db.prepare_cached(sql)?.query_map([now.as_microsecond()], read)?.collect()).await
    }

    /// `None` if the name is taken.
    pub(crate) async fn add_schedule(&self, schedule: Schedule, deed: Deed) -> Result<Option<()>, StoreError> {
        let sql = "INSERT INTO schedules (name, skill, params, cron, zone, catch_up, paused, creator, next_run, missed)
                   VALUES (?1, ?2, ?3, ?4, ?5, ?6, FALSE, ?7, ?8, 0) ON CONFLICT DO NOTHING";
        let Schedule { name, skill, params, cron, zone, catch_up, creator, next_run, .. } = schedule;
        let next_run = next_run.map(Timestamp::as_microsecond);
        self.change(deed, move |db, _| {
            db.execute(sql, params![name, skill, Json(params), cron, zone, catch_up, creator, next_run]).map(any)
        })
        .await
    }

    pub(crate) async fn remove_schedule(&self, name: String, deed: Deed) -> Result<(), StoreError> {
        self.change(deed, move |db, _| db.execute("DELETE FROM schedules WHERE name = ?1", [name]).map(any))
            .await
            .map(drop)
    }

    /// Saves what has changed of `schedule`, unless its next run is no longer `was_next`: then another process has.
    pub(crate) async fn advance_schedule(
        &self,
        schedule: Schedule,
        was_next: Option<Timestamp>,
    ) -> Result<bool, StoreError> {
        let sql = "UPDATE schedules SET paused = ?2, next_run = ?3, last_execution = ?4, missed = ?5, last_missed = ?6
                   WHERE name = ?1 AND next_run IS NOT DISTINCT FROM ?7";
        let work = move |db: &Connection| {
            let Schedule { name, paused, next_run, last_execution, missed, last_missed, .. } = schedule;
            let [next_run, last_missed, was_next] =
                [next_run, last_missed, was_next].map(|it| it.map(Timestamp::as_microsecond));
            db.execute(sql, params![name, paused, next_run, last_execution.map(Text), missed, last_missed, was_next])
        };
        Ok(self.db.write(Durability::Committed, work).await? > 0)
    }
}

fn read(row: &Row<'_>) -> rusqlite::Result<Schedule> {
    Ok(Schedule {
        name: row.get("name")?,
        skill: row.get("skill")?,
        params: columns::json(row, "params")?,
        cron: row.get("cron")?,
        zone: row.get("zone")?,
        catch_up: row.get("catch_up")?,
        paused: row.get("paused")?,
        creator: row.get("creator")?,
        next_run: columns::optional_time(row, "next_run")?,
        last_execution: columns::optional_text(row, "last_execution")?,
        missed: row.get("missed")?,
        last_missed: columns::optional_time(row, "last_missed")?,
    })
}
