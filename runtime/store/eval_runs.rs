//! The latest evals that were run through the API.

use rusqlite::{Connection, OptionalExtension, Row, params};
use serde_json::Value;

use super::columns::{self, Json};
use super::sqlite::Durability;
use super::{Store, StoreError};
use crate::protocol::EvalRun;

const KEPT: u32 = 100;

impl Store {
    /// Returns the id that it is given.
    pub(crate) async fn add_eval_run(&self, run: EvalRun, suites: Value) -> Result<u32, StoreError> {
        let sql = "INSERT INTO eval_runs (at, author, mode, passed, cases, cases_passed, suites)
                   VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7) RETURNING id";
        let add = move |db: &Connection| {
            let EvalRun { at, author, mode, passed, cases, cases_passed, .. } = run;
            let values = params![at.as_microsecond(), author, mode, passed, cases, cases_passed, Json(suites)];
            let id: u32 = db.query_row(sql, values, |row| row.get(0))?;
            db.execute("DELETE FROM eval_runs WHERE id <= ?1 - ?2", [id, KEPT]).map(|_| id)
        };
        self.db.write(Durability::Committed, add).await
    }

    /// Newest first.
    pub(crate) async fn eval_runs(&self) -> Result<Vec<EvalRun>, StoreError> {
        let sql = "SELECT id, at, author, mode, passed, cases, cases_passed FROM eval_runs ORDER BY id DESC";
        self.db.read(move |db| db.prepare_cached(sql)?.query_map([], run)?.collect()).await
    }

    pub(crate) async fn eval_run(&self, id: u32) -> Result<Option<(EvalRun, Value)>, StoreError> {
        let whole = |row: &Row<'_>| Ok((run(row)?, columns::json(row, "suites")?));
        self.db.read(move |db| db.query_row("SELECT * FROM eval_runs WHERE id = ?1", [id], whole).optional()).await
    }
}

fn run(row: &Row<'_>) -> rusqlite::Result<EvalRun> {
    Ok(EvalRun {
        id: row.get("id")?,
        at: columns::time(row, "at")?,
        author: row.get("author")?,
        mode: row.get("mode")?,
        passed: row.get("passed")?,
        cases: row.get("cases")?,
        cases_passed: row.get("cases_passed")?,
    })
}
