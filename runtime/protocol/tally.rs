//! Counts that can be added together, from which all statistics are read.

use std::collections::BTreeMap;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{ExecutionId, Status, Usage};

/// Each doubling of a duration is cut into this many bins, which puts a percentile within 4.4%.
const BINS_IN_DOUBLING: f64 = 8.0;
/// The first bin ends at two to the power of this, in milliseconds.
const LEAST_POWER: f64 = -6.0;
const MAX_VALUES: usize = 64;

/// The length of the periods that calls are counted in. They start on the UTC minute, hour and day.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Period {
    Minute,
    Hour,
    Day,
    #[serde(skip)]
    AllTime,
}

impl Period {
    pub(crate) const ALL: [Self; 4] = [Self::Minute, Self::Hour, Self::Day, Self::AllTime];

    pub(crate) fn seconds(self) -> i64 {
        match self {
            Self::Minute => 60,
            Self::Hour => 3600,
            Self::Day => 86_400,
            Self::AllTime => i64::MAX,
        }
    }

    /// In seconds since 1970.
    pub(crate) fn start_of(self, time: Timestamp) -> i64 {
        time.as_second() / self.seconds() * self.seconds()
    }
}

/// The periods of one length from `since` until now.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Window {
    pub period: Period,
    pub since: i64,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Tally {
    pub successes: u64,
    pub failures: u64,
    pub cancelled: u64,
    /// They never started, so they are in no rate and no duration.
    pub refused: u64,
    pub total_ms: f64,
    /// How many durations fell in each bin.
    pub bins: Vec<u64>,
    pub last: Option<(ExecutionId, Status)>,
}

impl Tally {
    pub fn count(&mut self, id: ExecutionId, status: Status, has_started: bool, duration_ms: f64) {
        *match status {
            Status::Success => &mut self.successes,
            Status::Cancelled => &mut self.cancelled,
            _ if has_started || matches!(status, Status::Interrupted | Status::Timeout) => &mut self.failures,
            _ => return self.refused += 1,
        } += 1;
        self.note_last(Some((id, status)));
        if has_started {
            self.total_ms += duration_ms;
            self.add_to_bin(bin_of(duration_ms), 1);
        }
    }

    pub fn add(&mut self, other: &Self) {
        self.successes += other.successes;
        self.failures += other.failures;
        self.cancelled += other.cancelled;
        self.refused += other.refused;
        self.total_ms += other.total_ms;
        self.bins.resize(self.bins.len().max(other.bins.len()), 0);
        self.bins.iter_mut().zip(&other.bins).for_each(|(own, more)| *own += more);
        self.note_last(other.last);
    }

    pub fn add_to_bin(&mut self, bin: usize, count: u64) {
        self.bins.resize(self.bins.len().max(bin + 1), 0);
        self.bins[bin] += count;
    }

    pub fn calls(&self) -> u64 {
        self.successes + self.failures + self.cancelled
    }

    pub fn timed(&self) -> u64 {
        self.bins.iter().sum()
    }

    /// Exact where `milliseconds` is a power of two.
    pub fn at_most(&self, milliseconds: f64) -> u64 {
        self.bins.iter().take(bin_of(milliseconds) + 1).sum()
    }

    pub fn percentile(&self, share: f64) -> Option<f64> {
        let (rank, mut seen) = (((self.timed() as f64 * share).ceil() as u64).max(1), 0);
        let bin = self.bins.iter().position(|count| {
            seen += count;
            seen >= rank
        })?;
        Some(((bin as f64 - 0.5) / BINS_IN_DOUBLING + LEAST_POWER).exp2())
    }

    fn note_last(&mut self, other: Option<(ExecutionId, Status)>) {
        self.last = self.last.into_iter().chain(other).max_by_key(|&(id, _)| id);
    }
}

fn bin_of(milliseconds: f64) -> usize {
    ((milliseconds.log2() - LEAST_POWER) * BINS_IN_DOUBLING).ceil() as usize
}

#[derive(Clone, Debug)]
pub(crate) struct TallyRow {
    pub start: i64,
    pub skill: String,
    pub version: u32,
    pub tally: Tally,
}

#[derive(Clone, Debug)]
pub(crate) struct UsageRow {
    pub agent: String,
    /// Empty for a chat's own requests.
    pub skill: String,
    pub model: String,
    pub usage: Usage,
}

/// The commonest values of one parameter, by Misra and Gries's method. Up to 64 values are counted exactly. Past that a
/// count may be low, by at most a 65th of all calls.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Commonest(BTreeMap<String, (u64, u64)>);

impl Commonest {
    pub fn count(&mut self, value: &Value) {
        let (seen, weight) = self.0.entry(value.to_string()).or_default();
        (*seen, *weight) = (*seen + 1, *weight + 1);
    }

    pub fn add(&mut self, other: &Self) {
        for (value, (seen, weight)) in &other.0 {
            let own = self.0.entry(value.clone()).or_default();
            *own = (own.0 + seen, own.1 + weight);
        }
    }

    pub fn trim(&mut self) {
        let mut weights: Vec<u64> = self.0.values().map(|&(_, weight)| weight).collect();
        if weights.len() > MAX_VALUES {
            let cut = *weights.select_nth_unstable_by(MAX_VALUES, |a, b| b.cmp(a)).1;
            self.0.retain(|_, (_, weight)| {
                *weight = weight.saturating_sub(cut);
                *weight > 0
            });
        }
    }

    pub fn seen(&self, value: &Value) -> u64 {
        self.0.get(&value.to_string()).map_or(0, |&(seen, _)| seen)
    }

    /// The commonest first.
    pub fn ranked(&self) -> Vec<(Value, u64)> {
        let read = |(value, &(seen, _)): (&String, &(u64, u64))| Some((serde_json::from_str(value).ok()?, seen));
        let mut ranked: Vec<(Value, u64)> = self.0.iter().filter_map(read).collect();
        ranked.sort_by_key(|&(_, seen)| std::cmp::Reverse(seen));
        ranked
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_of_added_tallies_are_within_their_bin() {
        let (mut odd, mut even) = (Tally::default(), Tally::default());
        for milliseconds in 1..=1000 {
            let half = if milliseconds % 2 == 1 { &mut odd } else { &mut even };
            half.count(ExecutionId::nil(), Status::Success, true, milliseconds.into());
        }
        odd.add(&even);
        for (share, exact) in [(0.5, 500.0), (0.95, 950.0)] {
            assert!((odd.percentile(share).unwrap() / exact - 1.0).abs() < 0.045);
        }
        assert_eq!((odd.at_most(256.0), Tally::default().percentile(0.5)), (256, None));
    }

    #[test]
    fn a_common_value_is_found_though_it_comes_late_among_many_rare_ones() {
        let mut values = Commonest::default();
        for call in 0..10_000 {
            values.count(&if call > 5000 && call % 10 == 0 { "北京".into() } else { (call / 2).into() });
            values.trim();
        }
        let (value, seen) = values.ranked().remove(0);
        assert!(value == "北京" && (499 - 10_000 / 65..=499).contains(&seen), "{value} {seen}");
    }
}
