//! Numbered migrations. A released one is never edited; a change is a new file.

use std::path::Path;

use rusqlite::{Connection, TransactionBehavior};

use super::StoreError;

pub const PROJECT: &[&str] = &[include_str!("migrations/0001_initial.sql")];

pub fn to_latest(connection: &mut Connection, path: &Path, migrations: &[&str]) -> Result<(), StoreError> {
    let known = migrations.len() as u32;
    match upgrade(connection, migrations).map_err(|cause| StoreError::failed(path, cause))? {
        found if found > known => Err(StoreError::TooNew { path: path.to_owned(), found, known }),
        _ => Ok(()),
    }
}

/// Returns the format that the database had.
fn upgrade(connection: &mut Connection, migrations: &[&str]) -> rusqlite::Result<u32> {
    let format = |connection: &Connection| connection.pragma_query_value(None, "user_version", |row| row.get(0));
    let found: u32 = format(connection)?;
    if found as usize >= migrations.len() {
        return Ok(found);
    }
    // Read again under the write lock: another process may have just done the work.
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let found: u32 = format(&transaction)?;
    for (migration, number) in migrations.iter().zip(1_u32..).skip(found as usize) {
        transaction.execute_batch(migration)?;
        transaction.pragma_update(None, "user_version", number)?;
    }
    transaction.commit()?;
    Ok(found)
}
