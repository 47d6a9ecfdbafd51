//! Numbered migrations. A released one is never edited; a change is a new file.

use std::path::Path;

use rusqlite::{Connection, TransactionBehavior};

use super::StoreError;

const MIGRATIONS: &[&str] = &[include_str!("migrations/0001_initial.sql")];
const LATEST: u32 = MIGRATIONS.len() as u32;

pub fn to_latest(connection: &mut Connection, path: &Path) -> Result<(), StoreError> {
    match upgrade(connection).map_err(|cause| StoreError::failed(path, cause))? {
        found if found > LATEST => Err(StoreError::TooNew { path: path.to_owned(), found, known: LATEST }),
        _ => Ok(()),
    }
}

/// Returns the format that the database had.
fn upgrade(connection: &mut Connection) -> rusqlite::Result<u32> {
    let format = |connection: &Connection| connection.pragma_query_value(None, "user_version", |row| row.get(0));
    let found: u32 = format(connection)?;
    if found >= LATEST {
        return Ok(found);
    }
    // Read again under the write lock: another process may have just done the work.
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let found: u32 = format(&transaction)?;
    for (migration, number) in MIGRATIONS.iter().zip(1_u32..).skip(found as usize) {
        transaction.execute_batch(migration)?;
        transaction.pragma_update(None, "user_version", number)?;
    }
    transaction.commit()?;
    Ok(found)
}
