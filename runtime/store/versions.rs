//! Versions, their files, and the folders that they came from. A version is never changed.

use std::collections::HashMap;

use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension, params};

use super::columns::{self, Text};
use super::sqlite::Durability;
use super::{Store, StoreError, audit};
use crate::protocol::{Bundle, BundledFile, Deed, FolderRecord, Import, VersionInfo, VersionStatus};

/// The authors of what nobody signed.
const FOLDER: &str = "folder";
const PROGRAM: &str = "program";

impl Store {
    pub(crate) async fn folders(&self) -> Result<HashMap<String, FolderRecord>, StoreError> {
        let sql = "SELECT path, fingerprint, skill, number, digest FROM folders JOIN versions USING (skill, number)";
        let folder = |row: &rusqlite::Row<'_>| {
            let record =
                FolderRecord { fingerprint: row.get(1)?, skill: row.get(2)?, number: row.get(3)?, digest: row.get(4)? };
            Ok((row.get(0)?, record))
        };
        self.db.read(move |db| db.prepare_cached(sql)?.query_map([], folder)?.collect()).await
    }

    /// Returns each import's version number. Files that a skill has had before keep their old number.
    pub(crate) async fn import(&self, imports: Vec<Import>) -> Result<Vec<u32>, StoreError> {
        let work = move |db: &Connection| imports.iter().map(|import| import_one(db, import)).collect();
        self.db.write(Durability::Committed, work).await
    }

    /// The folders' versions stay.
    pub(crate) async fn forget_folders(&self, paths: Vec<String>) -> Result<(), StoreError> {
        let work = move |db: &Connection| {
            let mut delete = db.prepare_cached("DELETE FROM folders WHERE path = ?1 RETURNING skill, number")?;
            for path in &paths {
                if let Some((skill, number)) =
                    delete.query_row([path], |row| <(String, u32)>::try_from(row)).optional()?
                {
                    audit::log(db, &Deed::new(FOLDER, "remove").on(&skill, number).about(path))?;
                }
            }
            Ok(())
        };
        self.db.write(Durability::Committed, work).await
    }

    /// Newest first.
    pub async fn versions(&self, skill: &str) -> Result<Vec<VersionInfo>, StoreError> {
        let sql = "SELECT * FROM versions WHERE skill = ?1 ORDER BY number DESC";
        let skill = skill.to_owned();
        let version = |row: &rusqlite::Row<'_>| {
            Ok(VersionInfo {
                number: row.get("number")?,
                label: row.get("label")?,
                digest: row.get("digest")?,
                created_at: columns::time(row, "created_at")?,
                author: row.get("author")?,
                status: columns::text(row, "status")?,
                approved_by: row.get("approved_by")?,
                base: row.get("base")?,
            })
        };
        self.db.read(move |db| db.prepare_cached(sql)?.query_map([skill], version)?.collect()).await
    }

    pub(crate) async fn bundle(&self, skill: &str, number: u32) -> Result<Bundle, StoreError> {
        let sql = "SELECT path, content, executable FROM version_files JOIN blobs USING (hash)
                   WHERE skill = ?1 AND number = ?2 ORDER BY path";
        let skill = skill.to_owned();
        let file = |row: &rusqlite::Row<'_>| {
            Ok(BundledFile { path: row.get(0)?, content: row.get(1)?, executable: row.get(2)? })
        };
        let files = self.db.read(move |db| db.prepare_cached(sql)?.query_map(params![skill, number], file)?.collect());
        Ok(Bundle { files: files.await? })
    }
}

/// Whoever can write to the project's folders is trusted, so what they hold is approved.
fn import_one(db: &Connection, import: &Import) -> rusqlite::Result<u32> {
    let author = if import.folder.is_some() { FOLDER } else { PROGRAM };
    let number = match known_number(db, import)? {
        Some(number) => number,
        None => add_version(db, import, author)?,
    };
    approve(db, &import.skill, number, author)?;
    if let Some(folder) = &import.folder {
        let held = "SELECT 1 FROM folders WHERE path = ?1 AND skill = ?2 AND number = ?3";
        if !db.prepare_cached(held)?.exists(params![folder, import.skill, number])? {
            audit::log(db, &Deed::new(FOLDER, "import").on(&import.skill, number).about(folder))?;
            db.prepare_cached("DELETE FROM drafts WHERE skill = ?1 AND number = ?2")?
                .execute(params![import.skill, number])?;
            // The canary lacks this edit, which may be a fix.
            if db.prepare_cached("DELETE FROM canaries WHERE skill = ?1")?.execute([&import.skill])? > 0 {
                db.execute("UPDATE project SET revision = revision + 1", [])?;
            }
        }
        set_folder(db, folder, import.fingerprint.as_deref(), &import.skill, number)?;
    }
    Ok(number)
}

pub(super) fn known_number(db: &Connection, import: &Import) -> rusqlite::Result<Option<u32>> {
    db.prepare_cached("SELECT number FROM versions WHERE skill = ?1 AND digest = ?2")?
        .query_row([&import.skill, &import.digest], |row| row.get(0))
        .optional()
}

/// A revoked version stays revoked.
pub(super) fn approve(db: &Connection, skill: &str, number: u32, by: &str) -> rusqlite::Result<()> {
    let sql = "UPDATE versions SET status = 'approved', approved_by = ?3
               WHERE skill = ?1 AND number = ?2 AND status IN ('draft', 'tested')";
    db.prepare_cached(sql)?.execute(params![skill, number, by]).map(drop)
}

pub(super) fn set_folder(
    db: &Connection,
    path: &str,
    fingerprint: Option<&str>,
    skill: &str,
    number: u32,
) -> rusqlite::Result<()> {
    let sql = "INSERT INTO folders (path, fingerprint, skill, number) VALUES (?1, ?2, ?3, ?4)
               ON CONFLICT (path) DO UPDATE SET fingerprint = ?2, skill = ?3, number = ?4";
    db.prepare_cached(sql)?.execute(params![path, fingerprint, skill, number]).map(drop)
}

/// It starts as a draft.
pub(super) fn add_version(db: &Connection, import: &Import, author: &str) -> rusqlite::Result<u32> {
    let number: u32 = db
        .prepare_cached("SELECT COALESCE(MAX(number), 0) + 1 FROM versions WHERE skill = ?1")?
        .query_row([&import.skill], |row| row.get(0))?;
    db.prepare_cached("INSERT INTO versions (skill, number, label, digest, created_at, author, status) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)")?
        .execute(params![import.skill, number, import.label, import.digest, Timestamp::now().as_microsecond(), author, Text(VersionStatus::Draft)])?;
    let mut add_blob = db.prepare_cached("INSERT INTO blobs (hash, content) VALUES (?1, ?2) ON CONFLICT DO NOTHING")?;
    let mut add_file = db.prepare_cached(
        "INSERT INTO version_files (skill, number, path, hash, executable) VALUES (?1, ?2, ?3, ?4, ?5)",
    )?;
    for file in &import.bundle.files {
        let hash = blake3::hash(&file.content).to_hex();
        add_blob.execute(params![hash.as_str(), file.content])?;
        add_file.execute(params![import.skill, number, file.path, hash.as_str(), file.executable])?;
    }
    Ok(number)
}
