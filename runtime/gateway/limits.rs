//! Rate limits, and each skill's concurrency, counted within this process.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::protocol::text::count;
use crate::protocol::{CallError, ErrorCode, Key, Lineage, SkillKind};
use crate::skill::Skill;

const WINDOW: Duration = Duration::from_secs(60);
const DEFAULT_SCRIPT_CONCURRENCY: usize = 8;
const DEFAULT_CONCURRENCY: usize = 256;
/// Calls of one skill that may wait for their turn.
const MAX_WAITING: usize = 1024;

pub struct Limiters {
    /// Fewer than all the workers, so that one script that hangs cannot starve the others.
    most_of_one_script: usize,
    /// For the calls of a script after its first. Several slow scripts then still leave workers for the rest.
    further_workers: Arc<Semaphore>,
    /// When the calls of the last minute were let through, for each skill and key that has a limit.
    recent: Mutex<HashMap<String, VecDeque<Instant>>>,
    /// By name and limit, so that an edit to the limit takes effect.
    lines: Mutex<HashMap<(String, usize), Arc<Line>>>,
}

struct Line {
    turns: Arc<Semaphore>,
    first_worker: Arc<Semaphore>,
    places: Semaphore,
}

impl Limiters {
    pub fn new(workers: usize) -> Self {
        let most_of_one_script = (workers - workers.div_ceil(4)).max(1);
        Self {
            most_of_one_script,
            further_workers: Semaphore::new((most_of_one_script - 1).min(Semaphore::MAX_PERMITS)).into(),
            recent: Mutex::default(),
            lines: Mutex::default(),
        }
    }

    /// A call that one limit refuses does not count against the other.
    pub fn count_call(&self, skill: Option<&Skill>, key: Option<&Key>) -> Result<(), CallError> {
        let of_key = key.and_then(|key| key.rate_limit.map(|limit| (format!("the key `{}`", key.name), limit)));
        let of_skill =
            skill.and_then(|skill| skill.limits.rate_limit.map(|limit| (format!("`{}`", skill.name), limit)));
        let limits: Vec<_> = of_key.into_iter().chain(of_skill).collect();
        if limits.is_empty() {
            return Ok(());
        }
        let mut recent = self.recent.lock();
        for (holder, limit) in &limits {
            let (times, limit) = (recent.entry(holder.clone()).or_default(), limit.get() as usize);
            times.drain(..times.partition_point(|time| time.elapsed() >= WINDOW));
            if let Some(blocking) = times.len().checked_sub(limit).map(|at| times[at]) {
                let wait = WINDOW.saturating_sub(blocking.elapsed()).as_secs() + 1;
                let message = format!("{holder} allows {} a minute; try again in {wait} s", count(limit, "call"));
                return Err(CallError::new(ErrorCode::RateLimited, message).retry_after(wait as f64));
            }
        }
        limits.into_iter().for_each(|(holder, _)| recent.entry(holder).or_default().push_back(Instant::now()));
        Ok(())
    }

    pub fn concurrency(&self, skill: &Skill) -> usize {
        let declared = skill.limits.concurrency.map(usize::from);
        match skill.kind() {
            SkillKind::Script => declared.unwrap_or(DEFAULT_SCRIPT_CONCURRENCY).min(self.most_of_one_script),
            _ => declared.unwrap_or(DEFAULT_CONCURRENCY),
        }
    }

    pub async fn wait_for_turn(
        &self,
        skill: &Skill,
        lineage: &Lineage,
        was_queued: bool,
    ) -> Result<[Option<OwnedSemaphorePermit>; 2], CallError> {
        // A skill that calls itself would be waiting for its own turn to end.
        if lineage.ancestors.iter().any(|above| above.skill == skill.name) {
            return Ok([None, None]);
        }
        let limit = self.concurrency(skill);
        let new = || {
            Arc::new(Line {
                turns: Semaphore::new(limit).into(),
                first_worker: Semaphore::new(1).into(),
                places: Semaphore::new(MAX_WAITING),
            })
        };
        let line = self.lines.lock().entry((skill.name.clone(), limit)).or_insert_with(new).clone();
        let place = line.places.try_acquire();
        if place.is_err() && !was_queued {
            let message = format!("{MAX_WAITING} calls of `{}` are waiting already", skill.name);
            return Err(CallError::new(ErrorCode::Overloaded, message).retry_after(1.0));
        }
        let turn = line.turns.clone().acquire_owned().await.ok();
        // A script that waits for this call has a worker already, and lends it.
        if skill.kind() != SkillKind::Script || lineage.ancestors.iter().any(|above| above.is_script) {
            return Ok([turn, None]);
        }
        let worker = tokio::select! {
            biased;
            first = line.first_worker.clone().acquire_owned() => first,
            further = self.further_workers.clone().acquire_owned() => further,
        };
        Ok([turn, worker.ok()])
    }
}
