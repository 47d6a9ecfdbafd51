//! When a schedule is due, and what becomes of the runs that were missed.

use std::time::Duration;

use croner::Cron;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use super::Jobs;
use crate::gateway::Gateway;
use crate::protocol::{CallContext, CallError, CallRequest, CallSkill, Envelope, ErrorCode, Origin, Schedule};
use crate::store::StoreError;

const POLL: Duration = Duration::from_millis(200);
/// A run that is later than this, as after the machine has slept, is missed.
const GRACE: SignedDuration = SignedDuration::from_secs(60);
const MAX_MISSED_COUNTED: usize = 10_000;

pub struct Timetable {
    cron: Cron,
    zone: TimeZone,
}

impl Timetable {
    pub fn parse(cron: &str, zone: &str) -> Result<Self, CallError> {
        let invalid = |field, message| CallError::new(ErrorCode::InvalidRequest, message).at(field);
        let not_cron =
            |error| invalid("cron", format!("`{cron}` is not a cron pattern such as `30 9 * * MON-FRI`: {error}"));
        let no_zone = |_| invalid("zone", format!("`{zone}` is not a time zone such as Asia/Shanghai or UTC"));
        Ok(Self { cron: cron.parse().map_err(not_cron)?, zone: TimeZone::get(zone).map_err(no_zone)? })
    }

    pub fn after(&self, time: Timestamp) -> Option<Timestamp> {
        let whole = Timestamp::from_second(time.as_second()).ok()?.to_zoned_datetime(self.zone.clone());
        self.cron.find_next_occurrence(&whole, false).ok().map(|next| next.timestamp())
    }

    /// The runs from `first` until `now`. Of very many, only the earliest are listed.
    fn due(&self, first: Option<Timestamp>, now: Timestamp) -> Vec<Timestamp> {
        std::iter::successors(first, |&time| self.after(time))
            .take_while(|&time| time <= now)
            .take(MAX_MISSED_COUNTED)
            .collect()
    }
}

/// `schedule` as it stands at `now`, though no server may have been there to count what it has missed.
pub fn brought_up_to_date(mut schedule: Schedule, now: Timestamp) -> Schedule {
    if let Ok(timetable) = Timetable::parse(&schedule.cron, &schedule.zone) {
        let missed = timetable.due(schedule.next_run, now - GRACE);
        if let Some(&last) = missed.last() {
            (schedule.last_missed, schedule.next_run) = (Some(last), timetable.after(now));
            schedule.missed = schedule.missed.saturating_add(timetable.due(Some(missed[0]), now).len() as u32);
        }
    }
    schedule
}

/// Makes the schedule's call, with its creator's rights.
pub async fn call(
    gateway: &Gateway,
    schedule: &Schedule,
    request_id: Option<String>,
    background: bool,
) -> Result<Envelope, StoreError> {
    let origin = Origin { user: Some(format!("schedule:{}", schedule.name)), ..Origin::default() };
    let context = CallContext::of_key(gateway.policy().await?.key(&schedule.creator), origin);
    let request = CallRequest {
        request_id,
        background: Some(background),
        ..CallRequest::new(&schedule.skill, schedule.params.clone())
    };
    Ok(gateway.call(request, &context).await)
}

impl Jobs<'_> {
    pub(super) async fn fire_schedules(self) {
        let started = Timestamp::now();
        loop {
            let now = Timestamp::now();
            for schedule in self.store.due_schedules(now).await.map_err(self.report).unwrap_or_default() {
                self.fire(schedule, now, started.max(now - GRACE)).await.unwrap_or_else(self.report);
            }
            tokio::time::sleep(POLL).await;
        }
    }

    /// Only a run that is due at `earliest` or later is on time.
    async fn fire(self, mut schedule: Schedule, now: Timestamp, earliest: Timestamp) -> Result<(), StoreError> {
        let Ok(timetable) = Timetable::parse(&schedule.cron, &schedule.zone) else { return Ok(()) };
        let (was_next, mut due) = (schedule.next_run, timetable.due(schedule.next_run, now));
        let previous = match schedule.last_execution {
            Some(id) => self.store.execution(id).await?,
            None => None,
        };
        let is_free = previous.is_none_or(|previous| previous.status.is_final());
        if let Some(time) = due.pop_if(|&mut time| is_free && (time >= earliest || schedule.catch_up)) {
            // With this id, a crash before the schedule is advanced cannot make it run twice.
            let request_id = format!("schedule:{}:{time}", schedule.name);
            schedule.last_execution = Some(call(self.gateway, &schedule, Some(request_id), true).await?.execution_id);
        }
        schedule.missed = schedule.missed.saturating_add(due.len() as u32);
        (schedule.last_missed, schedule.next_run) = (due.pop().or(schedule.last_missed), timetable.after(now));
        self.store.advance_schedule(schedule, was_next).await.map(drop)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_daily_run_happens_once_on_the_days_that_the_clocks_change() {
        let timetable = Timetable::parse("30 2 * * *", "Europe/Berlin").unwrap();
        for (from, to) in [("2027-03-27T12:00Z", "2027-03-29T12:00Z"), ("2027-10-30T12:00Z", "2027-11-01T12:00Z")] {
            assert_eq!(timetable.due(timetable.after(from.parse().unwrap()), to.parse().unwrap()).len(), 2, "{from}");
        }
        let morning =
            Timetable::parse("0 9 * * *", "Asia/Shanghai").unwrap().after("2027-01-01T00:00Z".parse().unwrap());
        assert_eq!(morning, "2027-01-01T01:00Z".parse().ok());
    }
}
