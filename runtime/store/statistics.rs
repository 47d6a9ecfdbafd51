//! Reads the rollups.

use rusqlite::{Connection, Row, params};

use super::columns::{self, Text};
use super::{Store, StoreError};
use crate::protocol::{Commonest, Tally, TallyRow, Usage, UsageRow, Window};

/// A bin's number in the low 16 bits, and its count above them. Empty bins are left out.
const BIN_BITS: u32 = 16;

impl Store {
    /// Of one skill, or of all together if `skill` is empty. The earliest first.
    pub(crate) async fn tallies(&self, window: Window, skill: &str) -> Result<Vec<TallyRow>, StoreError> {
        let sql = "SELECT * FROM call_rollups INDEXED BY call_rollups_by_skill
                   WHERE skill = ?3 AND period = ?1 AND start >= ?2 ORDER BY start";
        let skill = skill.to_owned();
        let row = |row: &Row<'_>| {
            Ok(TallyRow { start: row.get(1)?, skill: row.get(2)?, version: row.get(3)?, tally: read_tally(row)? })
        };
        self.db
            .read(move |db| {
                db.prepare_cached(sql)?.query_map(params![window.period.seconds(), window.since, skill], row)?.collect()
            })
            .await
    }

    /// The whole window, for each version of each skill.
    pub(crate) async fn totals(&self, window: Window) -> Result<Vec<TallyRow>, StoreError> {
        let sql = "SELECT * FROM call_rollups WHERE period = ?1 AND start >= ?2 AND skill <> ''";
        let read = move |db: &Connection| {
            let mut totals = rustc_hash::FxHashMap::<(String, u32), Tally>::default();
            let mut select = db.prepare_cached(sql)?;
            let mut rows = select.query([window.period.seconds(), window.since])?;
            while let Some(row) = rows.next()? {
                add_row(totals.entry((row.get(2)?, row.get(3)?)).or_default(), row)?;
            }
            let total = |((skill, version), tally)| TallyRow { start: window.since, skill, version, tally };
            Ok(totals.into_iter().map(total).collect())
        };
        self.db.read(read).await
    }

    pub(crate) async fn usage(&self, window: Window) -> Result<Vec<UsageRow>, StoreError> {
        let sql = "SELECT agent, skill, model, SUM(input_tokens), SUM(output_tokens), SUM(cost) FROM usage_rollups
                   WHERE period = ?1 AND start >= ?2 GROUP BY agent, skill, model";
        let row = |row: &Row<'_>| {
            let usage = Usage { input_tokens: count(row, 3)?, output_tokens: count(row, 4)?, cost: row.get(5)? };
            Ok(UsageRow { agent: row.get(0)?, skill: row.get(1)?, model: row.get(2)?, usage })
        };
        self.db
            .read(move |db| db.prepare_cached(sql)?.query_map([window.period.seconds(), window.since], row)?.collect())
            .await
    }

    /// By the start of each period, the earliest first.
    pub(crate) async fn values(
        &self,
        window: Window,
        skill: &str,
        parameter: &str,
    ) -> Result<Vec<(i64, Commonest)>, StoreError> {
        let sql = "SELECT start, commonest FROM value_rollups
                   WHERE skill = ?3 AND period = ?1 AND start >= ?2 AND parameter = ?4 ORDER BY start";
        let (skill, parameter) = (skill.to_owned(), parameter.to_owned());
        let row = |row: &Row<'_>| Ok((row.get(0)?, columns::json(row, "commonest")?));
        let read = move |db: &Connection| {
            db.prepare_cached(sql)?
                .query_map(params![window.period.seconds(), window.since, skill, parameter], row)?
                .collect()
        };
        self.db.read(read).await
    }
}

pub(super) fn encode_bins(bins: &[u64]) -> Vec<u8> {
    bins.iter()
        .zip(0_u64..)
        .filter(|&(&count, _)| count > 0)
        .flat_map(|(count, bin)| (count << BIN_BITS | bin).to_le_bytes())
        .collect()
}

pub(super) fn read_tally(row: &Row<'_>) -> rusqlite::Result<Tally> {
    let mut tally = Tally::default();
    add_row(&mut tally, row).map(|()| tally)
}

/// `row` is a whole one of `call_rollups`.
fn add_row(tally: &mut Tally, row: &Row<'_>) -> rusqlite::Result<()> {
    let last = row.get::<_, Option<Text<_>>>(10)?.zip(row.get::<_, Option<Text<_>>>(11)?);
    tally.add(&Tally {
        successes: count(row, 4)?,
        failures: count(row, 5)?,
        cancelled: count(row, 6)?,
        refused: count(row, 7)?,
        total_ms: row.get(8)?,
        bins: Vec::new(),
        last: last.map(|(Text(id), Text(status))| (id, status)),
    });
    for packed in row.get_ref(9)?.as_blob()?.as_chunks().0.iter().rev().copied().map(u64::from_le_bytes) {
        tally.add_to_bin(usize::from(packed as u16), packed >> BIN_BITS);
    }
    Ok(())
}

fn count(row: &Row<'_>, column: usize) -> rusqlite::Result<u64> {
    row.get(column).map(i64::cast_unsigned)
}
