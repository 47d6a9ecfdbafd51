//! How the skills are doing. All of it is read from rollups, so it takes no longer as the records grow.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Actor, invalid};
use crate::app::Error;
use crate::protocol::{Commonest, ExecutionId, KeyScope, Period, Status, Tally, TallyRow, Usage, UsageRow, Window};
use crate::store::MINUTES_KEPT;

const DEFAULT_HOURS: u32 = 24;
const MAX_HOURS: u32 = 87_600;
const MAX_POINTS: i64 = 4000;
const MAX_STANDINGS: usize = 100;
const TREND_DAYS: i64 = 7;
const VALUES_LISTED: usize = 20;

#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TimeRange {
    /// How far back to look; 24 by default. It is rounded out to a whole minute, hour or UTC day.
    #[schemars(range(min = 1, max = 87_600))]
    pub hours: Option<u32>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SeriesQuery {
    /// Left out, it is all skills together.
    pub skill: Option<String>,
    #[schemars(range(max = u32::MAX))]
    pub version: Option<u32>,
    /// 24 by default.
    #[schemars(range(min = 1, max = 87_600))]
    pub hours: Option<u32>,
    /// By default it suits `hours`. Minutes reach back 48 hours.
    pub step: Option<Period>,
}

/// Of live calls. Mocks and test mode are left out.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Figures {
    /// Successes, failures and cancelled calls.
    pub calls: u64,
    pub successes: u64,
    pub failures: u64,
    /// They never started, and are in no other figure.
    pub refused: u64,
    /// Successes over successes and failures.
    pub success_rate: Option<f64>,
    pub mean_ms: Option<f64>,
    pub p50_ms: Option<f64>,
    pub p95_ms: Option<f64>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Health {
    /// 100 × success rate × (1 − half of p95 as a share of the timeout).
    pub score: u8,
    pub light: Light,
}

/// Green above 95% of successes, amber from 80%, and red below.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Light {
    Green,
    Amber,
    Red,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct LastResult {
    pub execution_id: ExecutionId,
    pub status: Status,
    #[schemars(with = "String")]
    pub at: Timestamp,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Point {
    #[schemars(with = "String")]
    pub start: Timestamp,
    #[serde(flatten)]
    pub figures: Figures,
}

/// Of one skill, or one version of it.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Standing {
    pub skill: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<u32>,
    /// Of all calls; for a version, of its skill's.
    pub share: f64,
    #[serde(flatten)]
    pub figures: Figures,
    pub health: Option<Health>,
    pub last: Option<LastResult>,
    /// The last seven UTC days, today included.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub trend: Vec<Point>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Overview {
    #[schemars(with = "String")]
    pub since: Timestamp,
    #[serde(flatten)]
    pub figures: Figures,
    /// Those that were called, the busiest first.
    pub skills: Vec<Standing>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct SkillStatistics {
    #[schemars(with = "String")]
    pub since: Timestamp,
    #[serde(flatten)]
    pub standing: Standing,
    /// Those that were ever called, the newest first.
    pub versions: Vec<Standing>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Series {
    pub step: Period,
    pub points: Vec<Point>,
}

/// Of chat turns and prompt skills, each list with the most tokens first.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Spending {
    #[schemars(with = "String")]
    pub since: Timestamp,
    pub total: Usage,
    pub agents: Vec<Spent>,
    pub skills: Vec<Spent>,
    pub models: Vec<Spent>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Spent {
    /// Null for no agent; among skills, for what chats spent themselves.
    pub name: Option<String>,
    #[serde(flatten)]
    pub usage: Usage,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct CommonValues {
    pub step: Period,
    /// Of the periods that `counts` are for.
    #[schemars(with = "Vec<String>")]
    pub starts: Vec<Timestamp>,
    /// The commonest twenty.
    pub values: Vec<CommonValue>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct CommonValue {
    pub value: Value,
    pub calls: u64,
    pub counts: Vec<u64>,
}

/// One skill's rollups.
struct Past {
    recent: Vec<TallyRow>,
    week: Window,
    days: Vec<TallyRow>,
    ever: Vec<TallyRow>,
}

impl Actor {
    pub async fn overview(&self, range: TimeRange) -> Result<Overview, Error> {
        let window = self.window(KeyScope::Edit, range.hours, None).await?;
        let (mut all, mut by_skill) = (Tally::default(), BTreeMap::<String, Tally>::new());
        for row in self.store().totals(window).await? {
            all.add(&row.tally);
            by_skill.entry(row.skill).or_default().add(&row.tally);
        }
        let mut skills: Vec<Standing> =
            by_skill.iter().map(|(skill, tally)| self.standing(skill, tally, &all)).collect();
        skills.sort_by_key(|skill| std::cmp::Reverse(skill.figures.calls));
        Ok(Overview { since: time_at(window.since), figures: Figures::of(&all), skills })
    }

    pub async fn statistics(&self, name: &str, range: TimeRange) -> Result<SkillStatistics, Error> {
        let (name, window) = (self.history(name).await?.name, self.window(KeyScope::Edit, range.hours, None).await?);
        let (past, all) = (self.past(&name, window).await?, sum(&self.store().tallies(window, "").await?, None));
        let mut numbers: Vec<u32> = past.ever.iter().map(|row| row.version).collect();
        numbers.sort_by(|a, b| b.cmp(a));
        let of_version = |number| self.with_trend(&name, &past, Some(number), &sum(&past.recent, None));
        Ok(SkillStatistics {
            since: time_at(window.since),
            standing: self.with_trend(&name, &past, None, &all),
            versions: numbers.into_iter().map(of_version).collect(),
        })
    }

    /// For a page of a list: the last 24 hours of each of these skills, with its trend.
    pub async fn standings(&self, names: &[&str]) -> Result<Vec<Standing>, Error> {
        let window = self.window(KeyScope::Edit, None, None).await?;
        if names.len() > MAX_STANDINGS {
            return Err(invalid("names", format!("`names` may have at most {MAX_STANDINGS} names")));
        }
        let (all, mut standings) = (sum(&self.store().tallies(window, "").await?, None), Vec::new());
        for name in names {
            standings.push(self.with_trend(name, &self.past(name, window).await?, None, &all));
        }
        Ok(standings)
    }

    pub async fn series(&self, query: &SeriesQuery) -> Result<Series, Error> {
        let window = self.window(KeyScope::Edit, query.hours, query.step).await?;
        let name = match (&query.skill, query.version) {
            (Some(skill), _) => self.history(skill).await?.name,
            (None, Some(_)) => return Err(invalid("version", "`version` needs a `skill`")),
            (None, None) => String::new(),
        };
        Ok(Series {
            step: window.period,
            points: points(window, &self.store().tallies(window, &name).await?, query.version),
        })
    }

    pub async fn spending(&self, range: TimeRange) -> Result<Spending, Error> {
        let window = self.window(KeyScope::Edit, range.hours, None).await?;
        let rows = self.store().usage(window).await?;
        let by = |name_of: fn(&UsageRow) -> &str| {
            let mut sums = BTreeMap::<&str, Usage>::new();
            rows.iter().for_each(|row| *sums.entry(name_of(row)).or_default() += row.usage);
            let spent = |(name, usage): (&str, Usage)| Spent {
                name: Some(name.to_owned()).filter(|name| !name.is_empty()),
                usage,
            };
            let mut spent: Vec<Spent> = sums.into_iter().map(spent).collect();
            spent.sort_by_key(|spent| std::cmp::Reverse(spent.usage.input_tokens + spent.usage.output_tokens));
            spent
        };
        Ok(Spending {
            since: time_at(window.since),
            total: by(|_| "").pop().map(|all| all.usage).unwrap_or_default(),
            agents: by(|row| &row.agent),
            skills: by(|row| &row.skill),
            models: by(|row| &row.model),
        })
    }

    /// These are other callers' arguments, so only an admin sees them.
    pub async fn common_values(&self, name: &str, parameter: &str, range: TimeRange) -> Result<CommonValues, Error> {
        let step = (range.hours.unwrap_or(DEFAULT_HOURS) <= 48).then_some(Period::Hour);
        let window = self.window(KeyScope::Admin, range.hours, step).await?;
        let periods = self.store().values(window, &self.history(name).await?.name, parameter).await?;
        let mut all = Commonest::default();
        periods.iter().for_each(|(_, values)| all.add(values));
        let counts = |value: &Value| {
            let in_period = |start| {
                periods.binary_search_by_key(&start, |&(start, _)| start).map_or(0, |at| periods[at].1.seen(value))
            };
            starts(window).map(in_period).collect()
        };
        let values = all.ranked().into_iter().take(VALUES_LISTED).map(|(value, calls)| CommonValue {
            counts: counts(&value),
            value,
            calls,
        });
        Ok(CommonValues {
            step: window.period,
            starts: starts(window).map(time_at).collect(),
            values: values.collect(),
        })
    }

    /// The calls that have ended are counted first.
    pub(super) async fn window(
        &self,
        scope: KeyScope,
        hours: Option<u32>,
        step: Option<Period>,
    ) -> Result<Window, Error> {
        self.key.require(scope)?;
        let hours = Some(hours.unwrap_or(DEFAULT_HOURS)).filter(|hours| (1..=MAX_HOURS).contains(hours));
        let length = SignedDuration::from_hours(
            hours.ok_or_else(|| invalid("hours", format!("`hours` must be from 1 to {MAX_HOURS}")))?.into(),
        );
        let period = step.unwrap_or(match length.as_hours() {
            ..=1 => Period::Minute,
            2..=48 => Period::Hour,
            _ => Period::Day,
        });
        if length.as_secs() / period.seconds() > MAX_POINTS || (period == Period::Minute && length > MINUTES_KEPT) {
            return Err(invalid("step", "that `step` is too short for so many `hours`"));
        }
        self.store().roll_up().await?;
        Ok(Window { period, since: period.start_of(Timestamp::now() - length) })
    }

    async fn past(&self, skill: &str, window: Window) -> Result<Past, Error> {
        let since = Period::Day.start_of(Timestamp::now()) - (TREND_DAYS - 1) * Period::Day.seconds();
        let week = Window { period: Period::Day, since };
        Ok(Past {
            week,
            recent: self.store().tallies(window, skill).await?,
            days: self.store().tallies(week, skill).await?,
            ever: self.store().tallies(Window { period: Period::AllTime, since: 0 }, skill).await?,
        })
    }

    fn with_trend(&self, skill: &str, past: &Past, version: Option<u32>, whole: &Tally) -> Standing {
        Standing {
            version,
            last: LastResult::of(&sum(&past.ever, version)),
            trend: points(past.week, &past.days, version),
            ..self.standing(skill, &sum(&past.recent, version), whole)
        }
    }

    fn standing(&self, skill: &str, tally: &Tally, whole: &Tally) -> Standing {
        let (figures, timeout) =
            (Figures::of(tally), self.runtime.catalog().get(skill).map(|version| version.skill.limits.timeout));
        let slowness =
            figures.p95_ms.zip(timeout).map_or(0.0, |(p95, timeout)| (p95 / 1000.0 / timeout.as_secs_f64()).min(1.0));
        let health = |rate: f64| Health {
            score: (100.0 * rate * (1.0 - slowness / 2.0)).round() as u8,
            light: match rate {
                ..0.8 => Light::Red,
                ..=0.95 => Light::Amber,
                _ => Light::Green,
            },
        };
        Standing {
            skill: skill.to_owned(),
            version: None,
            share: tally.calls() as f64 / whole.calls().max(1) as f64,
            health: figures.success_rate.map(health),
            last: LastResult::of(tally),
            trend: Vec::new(),
            figures,
        }
    }
}

impl Figures {
    fn of(tally: &Tally) -> Self {
        let ratio = |part: f64, whole: u64| (whole > 0).then(|| part / whole as f64);
        let rounded = |milliseconds: f64| (milliseconds * 1000.0).round() / 1000.0;
        Self {
            calls: tally.calls(),
            successes: tally.successes,
            failures: tally.failures,
            refused: tally.refused,
            success_rate: ratio(tally.successes as f64, tally.successes + tally.failures),
            mean_ms: ratio(tally.total_ms, tally.timed()).map(rounded),
            p50_ms: tally.percentile(0.5).map(rounded),
            p95_ms: tally.percentile(0.95).map(rounded),
        }
    }
}

impl LastResult {
    fn of(tally: &Tally) -> Option<Self> {
        let (execution_id, status) = tally.last?;
        Some(Self {
            execution_id,
            status,
            at: Timestamp::from_millisecond((execution_id.as_u128() >> 80) as i64).ok()?,
        })
    }
}

fn sum(rows: &[TallyRow], version: Option<u32>) -> Tally {
    let mut sum = Tally::default();
    rows.iter().filter(|row| version.is_none_or(|version| version == row.version)).for_each(|row| sum.add(&row.tally));
    sum
}

/// One for every period, those with no calls too. `rows` are in order of time.
fn points(window: Window, rows: &[TallyRow], version: Option<u32>) -> Vec<Point> {
    let point = |start: i64| {
        let own = &rows[rows.partition_point(|row| row.start < start)..rows.partition_point(|row| row.start <= start)];
        Point { start: time_at(start), figures: Figures::of(&sum(own, version)) }
    };
    starts(window).map(point).collect()
}

fn starts(window: Window) -> impl Iterator<Item = i64> {
    (window.since..=Timestamp::now().as_second()).step_by(window.period.seconds() as usize)
}

fn time_at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap_or_default()
}
