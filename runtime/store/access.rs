//! Keys, allow-lists and canaries.

use std::num::NonZeroU32;

use jiff::Timestamp;
use rusqlite::{Connection, Row, params};

use super::audit::any;
use super::columns::{self, Json, Text};
use super::{Store, StoreError};
use crate::protocol::{AllowList, Canary, Deed, Key, Policy};

impl Store {
    /// `None` if it is still at the revision `known`.
    pub(crate) async fn policy(&self, known: Option<i64>) -> Result<Option<Policy>, StoreError> {
        let read = move |db: &Connection| {
            let revision = db.prepare_cached("SELECT revision FROM project")?.query_row([], |row| row.get(0))?;
            (Some(revision) != known).then(|| read_policy(db, revision)).transpose()
        };
        self.db.read(read).await
    }

    /// `None` if the name is taken, also by a revoked key, whose records must not pass to another.
    pub(crate) async fn add_key(&self, key: Key, hash: String, deed: Deed) -> Result<Option<()>, StoreError> {
        let sql = "INSERT INTO keys (name, hash, scope, agent, rate_limit, created_at) VALUES (?1, ?2, ?3, ?4, ?5, ?6)
                   ON CONFLICT DO NOTHING";
        let (rate_limit, created_at) = (key.rate_limit.map(NonZeroU32::get), key.created_at.as_microsecond());
        self.change(deed, move |db, _| {
            db.execute(sql, params![key.name, hash, Text(key.scope), key.agent, rate_limit, created_at]).map(any)
        })
        .await
    }

    pub(crate) async fn revoke_key(&self, name: String, deed: Deed) -> Result<Option<()>, StoreError> {
        let sql = "UPDATE keys SET revoked_at = ?2 WHERE name = ?1 AND revoked_at IS NULL";
        self.change(deed, move |db, _| db.execute(sql, params![name, Timestamp::now().as_microsecond()]).map(any)).await
    }

    pub(crate) async fn set_allow_list(&self, skill: String, list: AllowList, deed: Deed) -> Result<(), StoreError> {
        let sql = "INSERT INTO allow_lists (skill, list) VALUES (?1, ?2) ON CONFLICT (skill) DO UPDATE SET list = ?2";
        self.change(deed, move |db, _| db.execute(sql, params![skill, Json(list)]).map(any)).await.map(drop)
    }

    /// The version is approved with it, if it is a draft.
    pub(crate) async fn set_canary(&self, skill: String, canary: Option<Canary>, deed: Deed) -> Result<(), StoreError> {
        let work = move |db: &Connection, deed: &mut Deed| {
            let removed = db.execute("DELETE FROM canaries WHERE skill = ?1", [&skill])?;
            let Some(Canary { version, percent }) = canary else { return Ok(any(removed)) };
            super::versions::approve(db, &skill, version, &deed.author)?;
            let sql = "INSERT INTO canaries (skill, number, percent) VALUES (?1, ?2, ?3)";
            db.execute(sql, params![skill, version, percent]).map(any)
        };
        self.change(deed, work).await.map(drop)
    }
}

fn read_policy(db: &Connection, revision: i64) -> rusqlite::Result<Policy> {
    let mut policy = Policy {
        revision,
        keys: columns::all(db, "SELECT * FROM keys", |row| Ok((row.get("name")?, key(row)?.into())))?,
        names: columns::all(db, "SELECT hash, name FROM keys WHERE revoked_at IS NULL", |row| {
            <(String, String)>::try_from(row)
        })?,
        allow_lists: columns::all(db, "SELECT * FROM allow_lists", |row| {
            Ok((row.get("skill")?, columns::json(row, "list")?))
        })?,
        canaries: columns::all(db, "SELECT * FROM canaries", |row| {
            Ok((row.get("skill")?, Canary { version: row.get("number")?, percent: row.get("percent")? }))
        })?,
        ..Policy::default()
    };
    let sql = "SELECT skill, number FROM versions WHERE status = 'revoked'";
    let revoked: Vec<(String, u32)> = columns::all(db, sql, |row| row.try_into())?;
    for (skill, number) in revoked {
        policy.revoked.entry(skill).or_default().insert(number);
    }
    Ok(policy)
}

fn key(row: &Row<'_>) -> rusqlite::Result<Key> {
    Ok(Key {
        name: row.get("name")?,
        scope: columns::text(row, "scope")?,
        agent: row.get("agent")?,
        rate_limit: row.get::<_, Option<u32>>("rate_limit")?.and_then(NonZeroU32::new),
        created_at: columns::time(row, "created_at")?,
        revoked_at: columns::optional_time(row, "revoked_at")?,
    })
}
