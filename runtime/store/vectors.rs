//! Sentence vectors by a hash of their embedder and text. It is a cache in the user's cache folder,
//! apart from any project's database, and may be deleted at any time.

use std::path::Path;

use rusqlite::{Connection, OptionalExtension, params};

use super::sqlite::{Durability, Sqlite};
use super::{StoreError, create_privately};

const MIGRATIONS: &[&str] = &["CREATE TABLE vectors (key BLOB PRIMARY KEY, vector BLOB NOT NULL)"];

pub type VectorKey = [u8; 32];

pub struct VectorCache(Sqlite);

impl VectorCache {
    pub async fn open(cache_dir: &Path) -> Result<Self, StoreError> {
        let dir = cache_dir.join("vectors");
        let path = dir.join("vectors.db");
        create_privately(&dir, &path).map_err(|cause| StoreError::failed(&path, cause))?;
        Sqlite::open(path, MIGRATIONS).await.map(Self)
    }

    pub async fn get(&self, keys: Vec<VectorKey>) -> Result<Vec<Option<Vec<f32>>>, StoreError> {
        let read = move |db: &Connection| {
            let mut select = db.prepare_cached("SELECT vector FROM vectors WHERE key = ?1")?;
            let decode = |row: &rusqlite::Row<'_>| {
                Ok(row.get_ref(0)?.as_blob()?.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect())
            };
            keys.iter().map(|key| select.query_row([key], decode).optional()).collect()
        };
        self.0.read(read).await
    }

    pub async fn put(&self, vectors: Vec<(VectorKey, Vec<f32>)>) -> Result<(), StoreError> {
        let write = move |db: &Connection| {
            let mut insert = db.prepare_cached("INSERT OR REPLACE INTO vectors (key, vector) VALUES (?1, ?2)")?;
            let encode = |vector: &[f32]| vector.iter().flat_map(|x| x.to_le_bytes()).collect::<Vec<u8>>();
            vectors.iter().try_for_each(|(key, vector)| insert.execute(params![key, encode(vector)]).map(drop))
        };
        self.0.write(Durability::Committed, write).await
    }
}
