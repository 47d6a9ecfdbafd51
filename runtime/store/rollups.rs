//! Adds finished calls to the rollups, a batch at a time and each exactly once.

use std::collections::BTreeMap;

use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension, Row, params};
use serde_json::Value;

use super::columns::{self, Json, Text};
use super::sqlite::Durability;
use super::statistics::{encode_bins, read_tally};
use super::{Store, StoreError};
use crate::protocol::{Commonest, ExecutionId, Mode, Object, Period, Tally, Usage, UsageRow};

/// Few enough that the calls waiting to be recorded are not held up.
const BATCH: usize = 1000;
/// Values are counted only in parameters of up to this size, and only if they are short themselves.
const MAX_INPUT_BYTES: usize = 16 << 10;
const MAX_VALUE_CHARS: usize = 64;
/// For one skill in one period, since a caller can make up names.
const MAX_PARAMETERS: u32 = 32;

/// A period's length and start, and a skill.
type Place = (Period, i64, String);

#[derive(Default)]
struct Batch {
    ids: Vec<ExecutionId>,
    calls: BTreeMap<(Place, u32), Tally>,
    values: BTreeMap<(Place, String), Commonest>,
    usage: Vec<(Timestamp, UsageRow)>,
}

impl Store {
    /// Returns once the calls that had ended when it began are counted.
    pub(crate) async fn roll_up(&self) -> Result<(), StoreError> {
        let _alone = self.rolling.lock().await;
        loop {
            let batch = self.db.read(read_batch).await?;
            let is_last = batch.ids.len() < BATCH;
            let is_counted =
                batch.ids.is_empty() || self.db.write(Durability::Committed, move |db| batch.save(db)).await?;
            if is_last && is_counted {
                return Ok(());
            }
        }
    }
}

fn read_batch(db: &Connection) -> rusqlite::Result<Batch> {
    let sql = format!(
        "SELECT id, skill, version, mode, mock, status, attempts, started_at, duration_ms, agent, model, usage,
                CASE WHEN octet_length(input) <= {MAX_INPUT_BYTES} THEN input END AS input
         FROM (SELECT id FROM uncounted ORDER BY id LIMIT {BATCH}) CROSS JOIN executions USING (id)"
    );
    let (mut batch, mut select) = (Batch::default(), db.prepare_cached(&sql)?);
    let mut rows = select.query([])?;
    while let Some(row) = rows.next()? {
        batch.add(row)?;
    }
    batch.widen();
    Ok(batch)
}

impl Batch {
    /// Counts one call, by the minute. The columns are taken by number, which is several times faster.
    fn add(&mut self, row: &Row<'_>) -> rusqlite::Result<()> {
        let (Text(id), skill, version): (_, String, Option<u32>) = (row.get(0)?, row.get(1)?, row.get(2)?);
        let (Text(mode), is_mock, Text(status)): (Text<Mode>, bool, _) = (row.get(3)?, row.get(4)?, row.get(5)?);
        let (has_started, time) =
            (row.get::<_, u32>(6)? > 0, Timestamp::from_microsecond(row.get(7)?).unwrap_or_default());
        self.ids.push(id);
        if let (Some(model), Some(Json(usage))) = (row.get(10)?, row.get(11)?) {
            let agent = row.get::<_, Option<String>>(9)?.unwrap_or_default();
            self.usage.push((time, UsageRow { agent, skill: skill.clone(), model, usage }));
        }
        // A name that matched no skill has no version, and is not worth a row.
        let Some(version) = version.filter(|_| mode == Mode::Live && !is_mock) else { return Ok(()) };
        if has_started && let Some(Json::<Object>(input)) = row.get(12)? {
            let is_short = |value: &Value| match value {
                Value::String(text) => text.chars().nth(MAX_VALUE_CHARS).is_none(),
                other => other.is_number() || other.is_boolean(),
            };
            for (name, value) in
                input.into_iter().filter(|(name, value)| name.len() <= MAX_VALUE_CHARS && is_short(value))
            {
                let place = (Period::Hour, Period::Hour.start_of(time), skill.clone());
                self.values.entry((place, name)).or_default().count(&value);
            }
        }
        let place = (Period::Minute, Period::Minute.start_of(time), skill);
        self.calls.entry((place, version)).or_default().count(id, status, has_started, row.get(8)?);
        Ok(())
    }

    /// From the shortest periods to the longer ones, and to all skills together.
    fn widen(&mut self) {
        let within = |period: Period, start: i64| period.start_of(Timestamp::from_second(start).unwrap_or_default());
        for (((_, start, skill), version), tally) in std::mem::take(&mut self.calls) {
            for (period, (skill, version)) in
                Period::ALL.into_iter().flat_map(|period| [(period, (&*skill, version)), (period, ("", 0))])
            {
                self.calls.entry(((period, within(period, start), skill.to_owned()), version)).or_default().add(&tally);
            }
        }
        for (((_, start, skill), name), values) in self.values.clone() {
            self.values.entry(((Period::Day, within(Period::Day, start), skill), name)).or_default().add(&values);
        }
    }

    /// `false` if another process has counted any of these calls meanwhile.
    fn save(self, db: &Connection) -> rusqlite::Result<bool> {
        let mut is_uncounted = db.prepare_cached("SELECT 1 FROM uncounted WHERE id = ?1")?;
        for &id in &self.ids {
            if !is_uncounted.exists([Text(id)])? {
                return Ok(false);
            }
        }
        let mut remove = db.prepare_cached("DELETE FROM uncounted WHERE id = ?1")?;
        self.ids.iter().try_for_each(|&id| remove.execute([Text(id)]).map(drop))?;
        self.calls.into_iter().try_for_each(|((place, version), tally)| add_calls(db, place, version, tally))?;
        self.values.into_iter().try_for_each(|((place, name), values)| add_values(db, place, &name, values))?;
        self.usage.iter().try_for_each(|(time, row)| add_usage(db, *time, row)).map(|()| true)
    }
}

fn add_calls(db: &Connection, (period, start, skill): Place, version: u32, mut tally: Tally) -> rusqlite::Result<()> {
    let select = "SELECT * FROM call_rollups WHERE period = ?1 AND start = ?2 AND skill = ?3 AND version = ?4";
    let stored = db.prepare_cached(select)?.query_row(params![period.seconds(), start, skill, version], read_tally);
    stored.optional()?.iter().for_each(|stored| tally.add(stored));
    let upsert = "
        INSERT INTO call_rollups VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12)
        ON CONFLICT (period, start, skill, version) DO UPDATE SET
            successes = ?5, failures = ?6, cancelled = ?7, refused = ?8, total_ms = ?9, bins = ?10, last_id = ?11,
            last_status = ?12";
    let [successes, failures, cancelled, refused] =
        [tally.successes, tally.failures, tally.cancelled, tally.refused].map(u64::cast_signed);
    let (last_id, last_status) = tally.last.map(|(id, status)| (Text(id), Text(status))).unzip();
    let bins = encode_bins(&tally.bins);
    db.prepare_cached(upsert)?.execute(params![
        period.seconds(),
        start,
        skill,
        version,
        successes,
        failures,
        cancelled,
        refused,
        tally.total_ms,
        bins,
        last_id,
        last_status
    ])?;
    Ok(())
}

fn add_values(
    db: &Connection,
    (period, start, skill): Place,
    parameter: &str,
    mut values: Commonest,
) -> rusqlite::Result<()> {
    let here = "FROM value_rollups WHERE skill = ?1 AND period = ?2 AND start = ?3";
    let mut select = db.prepare_cached(&format!("SELECT commonest {here} AND parameter = ?4"))?;
    match select
        .query_row(params![skill, period.seconds(), start, parameter], |row| columns::json(row, "commonest"))
        .optional()?
    {
        Some(stored) => values.add(&stored),
        None => {
            let mut count = db.prepare_cached(&format!("SELECT COUNT(*) {here}"))?;
            if count.query_row(params![skill, period.seconds(), start], |row| row.get::<_, u32>(0))? >= MAX_PARAMETERS {
                return Ok(());
            }
        }
    }
    values.trim();
    let upsert = "INSERT INTO value_rollups (skill, period, start, parameter, commonest) VALUES (?1, ?2, ?3, ?4, ?5)
                  ON CONFLICT (skill, period, start, parameter) DO UPDATE SET commonest = ?5";
    db.prepare_cached(upsert)?.execute(params![skill, period.seconds(), start, parameter, Json(values)]).map(drop)
}

pub(super) fn add_usage(db: &Connection, time: Timestamp, row: &UsageRow) -> rusqlite::Result<()> {
    let sql = "
        INSERT INTO usage_rollups AS old VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)
        ON CONFLICT (period, start, agent, skill, model) DO UPDATE SET
            input_tokens = old.input_tokens + ?6, output_tokens = old.output_tokens + ?7,
            cost = COALESCE(old.cost + ?8, old.cost, ?8)";
    let (UsageRow { agent, skill, model, usage: Usage { input_tokens, output_tokens, cost } }, mut upsert) =
        (row, db.prepare_cached(sql)?);
    let (input, output) = (input_tokens.cast_signed(), output_tokens.cast_signed());
    Period::ALL.into_iter().try_for_each(|period| {
        upsert
            .execute(params![period.seconds(), period.start_of(time), agent, skill, model, input, output, cost])
            .map(drop)
    })
}
