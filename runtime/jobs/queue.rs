//! Starts queued calls. Each skill has only a share of the places, so that a slow one cannot starve the others.

use std::collections::HashMap;
use std::time::Duration;

use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::Jobs;
use crate::protocol::{Execution, Job};
use crate::store::StoreError;

/// For calls that another process has queued or approved.
const POLL: Duration = Duration::from_millis(200);
const MAX_OF_ONE_SKILL: usize = 8;

impl Jobs<'_> {
    pub(super) async fn work_through_queue(self, stop: &CancellationToken, abort: &CancellationToken) {
        let (mut calls, mut running) = (JoinSet::new(), HashMap::<String, usize>::new());
        while !stop.is_cancelled() {
            for (record, job) in self.claim(&running).await.map_err(self.report).unwrap_or_default() {
                let (gateway, skill, cancel) = (self.gateway.clone(), record.skill.clone(), abort.child_token());
                *running.entry(skill.clone()).or_default() += 1;
                calls.spawn(async move {
                    gateway.resume(record, job, cancel).await;
                    skill
                });
            }
            let ended = tokio::select! {
                Some(ended) = calls.join_next() => Some(ended),
                _ = tokio::time::timeout(POLL, self.gateway.queued().notified()) => None,
                () = stop.cancelled() => None,
            };
            for skill in ended.into_iter().chain(std::iter::from_fn(|| calls.try_join_next())).flatten() {
                running.entry(skill).and_modify(|count| *count -= 1);
            }
            running.retain(|_, count| *count > 0);
        }
        calls.join_all().await;
    }

    /// The free places go first to the skills that have the fewest.
    async fn claim(self, running: &HashMap<String, usize>) -> Result<Vec<(Execution, Job)>, StoreError> {
        let (catalog, mut wanted) = (self.registry.catalog(), Vec::new());
        for queue in self.store.queues().await?.into_iter().filter(|queue| queue.is_ready) {
            let limit = catalog.get(&queue.skill).map_or(1, |version| self.gateway.concurrency(&version.skill));
            let places = running.get(&queue.skill).copied().unwrap_or_default()..limit.min(MAX_OF_ONE_SKILL);
            wanted.extend(places.take(queue.length as usize).map(|place| (place, queue.skill.clone())));
        }
        wanted.sort_by_key(|&(place, _)| place);
        wanted.truncate(self.config.workers.max.get().saturating_sub(running.values().sum()));
        if wanted.is_empty() {
            return Ok(Vec::new());
        }
        self.store.claim_jobs(wanted.into_iter().map(|(_, skill)| skill).collect()).await
    }
}
