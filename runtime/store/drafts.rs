//! The life of a version: drafted, tested, approved, revoked.

use std::collections::BTreeMap;

use rusqlite::{Connection, OptionalExtension, params};

use super::audit::any;
use super::sqlite::Durability;
use super::versions::{add_version, approve, known_number, set_folder};
use super::{Store, StoreError, columns};
use crate::protocol::{Deed, Import};

impl Store {
    /// The open draft of each skill that has one.
    pub(crate) async fn drafts(&self) -> Result<BTreeMap<String, u32>, StoreError> {
        self.db.read(|db| columns::all(db, "SELECT skill, number FROM drafts", |row| row.try_into())).await
    }

    pub(crate) async fn draft(&self, skill: &str) -> Result<Option<u32>, StoreError> {
        let skill = skill.to_owned();
        self.db.read(move |db| open_draft(db, &skill)).await
    }

    /// The skills that were ever approved, each with its latest such version.
    pub(crate) async fn approved_skills(&self) -> Result<BTreeMap<String, u32>, StoreError> {
        let sql = "SELECT skill, MAX(number) FROM versions WHERE status IN ('approved', 'revoked') GROUP BY skill";
        self.db.read(move |db| columns::all(db, sql, |row| row.try_into())).await
    }

    /// Makes the files the skill's open draft and returns its number, unless the open draft is no longer `replaces`.
    pub(crate) async fn save_draft(
        &self,
        import: Import,
        replaces: Option<u32>,
        base: Option<u32>,
        deed: Deed,
    ) -> Result<Option<u32>, StoreError> {
        let work = move |db: &Connection, deed: &mut Deed| {
            if open_draft(db, &import.skill)? != replaces {
                return Ok(None);
            }
            let number = match known_number(db, &import)? {
                Some(number) => number,
                None => add_version(db, &import, &deed.author)?,
            };
            db.execute(
                "UPDATE versions SET base = ?3 WHERE skill = ?1 AND number = ?2",
                params![import.skill, number, base],
            )?;
            let open =
                "INSERT INTO drafts (skill, number) VALUES (?1, ?2) ON CONFLICT (skill) DO UPDATE SET number = ?2";
            db.execute(open, params![import.skill, number])?;
            deed.version = Some(number);
            Ok(Some(number))
        };
        self.change(deed, work).await
    }

    /// Its versions stay, and a canary of it ends.
    pub(crate) async fn discard_draft(&self, skill: String, deed: Deed) -> Result<Option<()>, StoreError> {
        self.change(deed, move |db, deed| {
            deed.version = open_draft(db, &skill)?;
            db.execute("DELETE FROM canaries WHERE skill = ?1 AND number = ?2", params![skill, deed.version])?;
            db.execute("DELETE FROM drafts WHERE skill = ?1", [skill]).map(any)
        })
        .await
    }

    pub(crate) async fn mark_tested(&self, skill: String, number: u32) -> Result<(), StoreError> {
        let sql = "UPDATE versions SET status = 'tested' WHERE skill = ?1 AND number = ?2 AND status = 'draft'";
        self.db.write(Durability::Committed, move |db| db.execute(sql, params![skill, number]).map(drop)).await
    }

    /// Records that `folder` now holds this version, which ends any canary.
    pub(crate) async fn publish(
        &self,
        folder: String,
        skill: String,
        number: u32,
        deed: Deed,
    ) -> Result<(), StoreError> {
        let work = move |db: &Connection, deed: &mut Deed| {
            approve(db, &skill, number, &deed.author)?;
            set_folder(db, &folder, None, &skill, number)?;
            db.execute("DELETE FROM canaries WHERE skill = ?1", [&skill])?;
            db.execute("DELETE FROM drafts WHERE skill = ?1 AND number = ?2", params![skill, number])?;
            // Later drafts of the same line of work were built on this one.
            let rebase =
                "UPDATE versions SET base = ?2 WHERE skill = ?1 AND number > ?2 AND status IN ('draft', 'tested')
                          AND base IS NOT DISTINCT FROM (SELECT base FROM versions WHERE skill = ?1 AND number = ?2)";
            if deed.action == "publish" {
                db.execute(rebase, params![skill, number])?;
            }
            Ok(Some(()))
        };
        self.change(deed, work).await.map(drop)
    }

    pub(crate) async fn revoke(&self, skill: String, number: u32, deed: Deed) -> Result<(), StoreError> {
        let work = move |db: &Connection, _: &mut Deed| {
            db.execute("DELETE FROM canaries WHERE skill = ?1 AND number = ?2", params![skill, number])?;
            db.execute("DELETE FROM drafts WHERE skill = ?1 AND number = ?2", params![skill, number])?;
            let sql = "UPDATE versions SET status = 'revoked' WHERE skill = ?1 AND number = ?2 AND status <> 'revoked'";
            db.execute(sql, params![skill, number]).map(any)
        };
        self.change(deed, work).await.map(drop)
    }

    /// A later skill of the same name inherits no rights. The versions stay.
    pub(crate) async fn archive(&self, skill: String, deed: Deed) -> Result<(), StoreError> {
        let work = move |db: &Connection, _: &mut Deed| {
            for table in ["drafts", "canaries", "allow_lists"] {
                db.execute(&format!("DELETE FROM {table} WHERE skill = ?1"), [&skill])?;
            }
            Ok(Some(()))
        };
        self.change(deed, work).await.map(drop)
    }
}

fn open_draft(db: &Connection, skill: &str) -> rusqlite::Result<Option<u32>> {
    db.prepare_cached("SELECT number FROM drafts WHERE skill = ?1")?.query_row([skill], |row| row.get(0)).optional()
}
