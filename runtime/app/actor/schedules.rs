//! Schedules. Each acts as the key that made it, and below admin a key sees only its own.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Actor, conflict, invalid};
use crate::app::Error;
use crate::jobs::schedule::{self, Timetable, brought_up_to_date};
use crate::protocol::{CallError, CallRequest, Envelope, ErrorCode, Key, KeyScope, Object, Schedule};
use crate::skill::is_valid_name;

const MAX_OF_ONE_KEY: usize = 200;
const MAX_PARAMS_BYTES: usize = 64 << 10;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(example = json!({"skill": "current_time", "params": {"place": "Tokyo"}, "cron": "30 9 * * MON-FRI", "zone": "Asia/Shanghai"}))]
pub struct NewSchedule {
    /// By default the skill's.
    pub name: Option<String>,
    /// A name, or `name@version`.
    #[serde(alias = "skill_id")]
    pub skill: String,
    #[serde(default)]
    pub params: Object,
    /// Five fields, or six with seconds first.
    pub cron: String,
    /// By default this machine's.
    #[serde(alias = "timezone")]
    pub zone: Option<String>,
    /// After runs were missed, one run makes up for them.
    #[serde(default)]
    pub catch_up: bool,
}

impl Actor {
    pub async fn schedules(&self) -> Result<Vec<Schedule>, Error> {
        Ok(self
            .own_schedules()
            .await?
            .into_iter()
            .map(|schedule| brought_up_to_date(schedule, Timestamp::now()))
            .collect())
    }

    /// What would be refused at every run is refused now.
    pub async fn add_schedule(&self, new: NewSchedule) -> Result<Schedule, Error> {
        let zone = new.zone.unwrap_or_else(|| jiff::tz::TimeZone::system().iana_name().unwrap_or("UTC").to_owned());
        let next_run = Timetable::parse(&new.cron, &zone)?.after(Timestamp::now());
        next_run.ok_or_else(|| invalid("cron", format!("`{}` never comes to pass", new.cron)))?;
        let request = CallRequest::new(&new.skill, Value::Object(new.params));
        let serving = self.runtime.skill(&request.skill).ok().filter(|serving| self.sees(serving));
        let serving = serving.ok_or_else(|| {
            CallError::new(ErrorCode::NotFound, format!("no skill named `{}` is open to this key", request.skill))
                .at("skill")
        })?;
        let version = match &request.version {
            Some(wanted) => self
                .runtime
                .0
                .registry
                .pinned(&serving, wanted)
                .await?
                .ok_or_else(|| invalid("skill", serving.lacks(wanted)))?,
            None => serving,
        };
        self.runtime.0.gateway.permit_key(&self.key, &version.skill)?;
        version.skill.accept(&mut request.params.clone())?;

        let name = new.name.unwrap_or_else(|| version.skill.name.clone());
        if !is_valid_name(&name) {
            return Err(invalid("name", "a schedule's name is 1 to 64 of A-Z, a-z, 0-9, _ and -"));
        }
        if request.params.to_string().len() > MAX_PARAMS_BYTES {
            return Err(invalid(
                "params",
                format!("a schedule's parameters are limited to {} KB", MAX_PARAMS_BYTES >> 10),
            ));
        }
        if !self.is(KeyScope::Admin) && self.own_schedules().await?.len() >= MAX_OF_ONE_KEY {
            return Err(conflict(format!("a key may have {MAX_OF_ONE_KEY} schedules")));
        }
        let schedule = Schedule {
            skill: request.version.iter().fold(version.skill.name.clone(), |name, pin| format!("{name}@{pin}")),
            params: request.params,
            cron: new.cron,
            catch_up: new.catch_up,
            paused: false,
            creator: self.key.name.clone(),
            last_execution: None,
            missed: 0,
            last_missed: None,
            name,
            zone,
            next_run,
        };
        let deed = self
            .deed("add_schedule")
            .on(&version.skill.name, None)
            .about(format!("{}: {} in {}", schedule.name, schedule.cron, schedule.zone));
        let taken = || {
            CallError::new(
                ErrorCode::Conflict,
                format!("there is a schedule named `{}`; give this one another name", schedule.name),
            )
            .at("name")
        };
        self.store().add_schedule(schedule.clone(), deed).await?.ok_or_else(taken)?;
        Ok(schedule)
    }

    pub async fn remove_schedule(&self, name: &str) -> Result<(), Error> {
        let schedule = self.schedule(name).await?;
        Ok(self.store().remove_schedule(schedule.name, self.deed("remove_schedule").about(name)).await?)
    }

    /// The runs that fall in a pause are not counted as missed.
    pub async fn pause_schedule(&self, name: &str, paused: bool) -> Result<Schedule, Error> {
        let change = |schedule: Schedule| match schedule.paused == paused {
            true => schedule,
            false => {
                let next_run = Timetable::parse(&schedule.cron, &schedule.zone)
                    .ok()
                    .filter(|_| !paused)
                    .and_then(|it| it.after(Timestamp::now()));
                Schedule { paused, next_run, ..schedule }
            }
        };
        self.change_schedule(name, if paused { "pause_schedule" } else { "resume_schedule" }, change).await
    }

    /// Makes its call now, which also makes up for what it has missed.
    pub async fn run_schedule(&self, name: &str) -> Result<Envelope, Error> {
        let schedule = self.schedule(name).await?;
        // With no server running, nothing would take it from the queue.
        let is_here = self.key.name == Key::LOCAL;
        let envelope = schedule::call(&self.runtime.0.gateway, &schedule, None, !is_here).await?;
        let last_execution = Some(envelope.execution_id);
        self.change_schedule(name, "run_schedule", |schedule| Schedule {
            missed: 0,
            last_missed: None,
            last_execution,
            ..schedule
        })
        .await?;
        Ok(envelope)
    }

    async fn change_schedule(
        &self,
        name: &str,
        action: &'static str,
        change: impl Fn(Schedule) -> Schedule,
    ) -> Result<Schedule, Error> {
        // The server may be advancing it in the same moment.
        loop {
            let stored = self.schedule(name).await?;
            let (was_next, changed) = (stored.next_run, change(brought_up_to_date(stored, Timestamp::now())));
            if self.store().advance_schedule(changed.clone(), was_next).await? {
                self.store().note(self.deed(action).about(name)).await?;
                return Ok(changed);
            }
        }
    }

    async fn schedule(&self, name: &str) -> Result<Schedule, Error> {
        let found = self.own_schedules().await?.into_iter().find(|schedule| schedule.name == name);
        found.ok_or_else(|| Error::NotFound(format!("there is no schedule named `{name}`")))
    }

    async fn own_schedules(&self) -> Result<Vec<Schedule>, Error> {
        let mut schedules = self.store().schedules().await?;
        schedules.retain(|schedule| self.is(KeyScope::Admin) || schedule.creator == self.key.name);
        Ok(schedules)
    }
}
