//! Each skill's rate limit and concurrency, counted within this process.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::protocol::text::count;
use crate::protocol::{CallError, ErrorCode, Lineage, SkillKind};
use crate::skill::Skill;

const WINDOW: Duration = Duration::from_secs(60);
/// Well under the number of workers, so that one script that hangs cannot take them all.
const DEFAULT_SCRIPT_CONCURRENCY: usize = 8;

#[derive(Default)]
pub struct Limiters {
    /// When each skill's calls of the last minute were let through.
    recent: Mutex<HashMap<String, VecDeque<Instant>>>,
    /// By name and limit, so that an edit to the limit takes effect.
    running: Mutex<HashMap<(String, usize), Arc<Semaphore>>>,
}

impl Limiters {
    pub fn count_call(&self, skill: &Skill) -> Result<(), CallError> {
        let Some(limit) = skill.limits.rate_limit.map(|limit| limit.get() as usize) else { return Ok(()) };
        let mut recent = self.recent.lock();
        let times = recent.entry(skill.name.clone()).or_default();
        times.drain(..times.partition_point(|time| time.elapsed() >= WINDOW));
        if let Some(blocking) = times.len().checked_sub(limit).map(|at| times[at]) {
            let wait = WINDOW.saturating_sub(blocking.elapsed()).as_secs() + 1;
            let message = format!("`{}` allows {} a minute; try again in {wait} s", skill.name, count(limit, "call"));
            return Err(CallError {
                retry_after: Some(wait as f64),
                ..CallError::new(ErrorCode::RateLimited, message)
            });
        }
        times.push_back(Instant::now());
        Ok(())
    }

    pub async fn wait_for_turn(&self, skill: &Skill, lineage: &Lineage) -> Option<OwnedSemaphorePermit> {
        // A skill that calls itself would be waiting for its own turn to end.
        if lineage.ancestors.iter().any(|above| above.skill == skill.name) {
            return None;
        }
        let default = (skill.kind() == SkillKind::Script).then_some(DEFAULT_SCRIPT_CONCURRENCY);
        let limit = skill.limits.concurrency.map(usize::from).or(default)?;
        let key = (skill.name.clone(), limit);
        let turns = self.running.lock().entry(key).or_insert_with(|| Arc::new(Semaphore::new(limit))).clone();
        turns.acquire_owned().await.ok()
    }
}
