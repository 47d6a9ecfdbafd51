//! Warm workers: kept per version, bounded in number, stopped when idle.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::Failure;
use super::worker::Worker;
use crate::config::WorkerLimits;

pub struct Pool {
    /// A permit for each script that may be running. Idle workers use the permits that are free.
    slots: Semaphore,
    /// The longest idle first.
    idle: Mutex<VecDeque<Idle>>,
}

struct Idle {
    key: u64,
    worker: Worker,
    since: Instant,
}

/// A worker in use. Dropped without being released, as on a timeout, it is killed.
pub struct Lease<'a> {
    pub worker: Worker,
    key: Option<u64>,
    _slot: Option<SemaphorePermit<'a>>,
}

impl Pool {
    pub fn start(limits: WorkerLimits) -> Arc<Self> {
        let slots = Semaphore::new(limits.max.get().min(Semaphore::MAX_PERMITS));
        let pool = Arc::new(Self { slots, idle: Mutex::default() });
        tokio::spawn(stop_idle_workers(Arc::downgrade(&pool), limits.idle));
        pool
    }

    /// Room for one more process, made by stopping the longest idle worker if need be.
    pub async fn slot(&self, has_place: bool) -> Option<SemaphorePermit<'_>> {
        let slot = self.acquire(has_place).await;
        self.make_room().await;
        slot
    }

    /// A call that `has_place` through a script above it takes a permit only if one is free.
    async fn acquire(&self, has_place: bool) -> Option<SemaphorePermit<'_>> {
        if has_place { self.slots.try_acquire().ok() } else { self.slots.acquire().await.ok() }
    }

    async fn make_room(&self) {
        let evicted = {
            let mut idle = self.idle.lock();
            if idle.len() > self.slots.available_permits() { idle.pop_front() } else { None }
        };
        if let Some(evicted) = evicted {
            evicted.worker.stop().await;
        }
    }

    /// Workers with one `key` can stand in for each other. With none, the worker is new and serves one call.
    pub async fn lease(
        &self,
        key: Option<u64>,
        has_place: bool,
        start: impl FnOnce() -> Result<Worker, Failure>,
    ) -> Result<Lease<'_>, Failure> {
        let slot = self.acquire(has_place).await;
        let worker = match key.and_then(|key| self.take_warm(key)) {
            Some(worker) => worker,
            None => {
                self.make_room().await;
                start()?
            }
        };
        Ok(Lease { worker, key, _slot: slot })
    }

    /// The most recently used, so that the rest can go idle after a burst.
    fn take_warm(&self, key: u64) -> Option<Worker> {
        loop {
            let mut worker = {
                let mut idle = self.idle.lock();
                let at = idle.iter().rposition(|idle| idle.key == key)?;
                idle.remove(at)?.worker
            };
            if worker.is_alive() {
                return Some(worker);
            }
        }
    }

    pub async fn release(&self, Lease { worker, key, _slot }: Lease<'_>) {
        match key.filter(|_| worker.is_reusable()) {
            Some(key) => self.idle.lock().push_back(Idle { key, worker, since: Instant::now() }),
            None => worker.stop().await,
        }
    }

    /// Stops the workers that have been idle for `longer_than`.
    pub async fn stop_idle(&self, longer_than: Duration) {
        let expired: Vec<Idle> = {
            let mut idle = self.idle.lock();
            let count = idle.partition_point(|idle| idle.since.elapsed() >= longer_than);
            idle.drain(..count).collect()
        };
        join_all(expired.into_iter().map(|idle| idle.worker.stop())).await;
    }
}

async fn stop_idle_workers(pool: Weak<Pool>, limit: Duration) {
    loop {
        tokio::time::sleep(limit / 4).await;
        let Some(pool) = pool.upgrade() else { return };
        pool.stop_idle(limit).await;
    }
}
