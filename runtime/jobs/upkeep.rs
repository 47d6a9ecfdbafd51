//! Keeps the rollups current, and old records from piling up.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use super::Jobs;

const COUNT_EVERY: Duration = Duration::from_secs(1);
const PRUNE_EVERY: Duration = Duration::from_secs(3600);

impl Jobs<'_> {
    pub(super) async fn count_calls(self) {
        loop {
            self.store.interrupt_expired().await.and(self.store.roll_up().await).unwrap_or_else(self.report);
            tokio::time::sleep(COUNT_EVERY).await;
        }
    }

    pub(super) async fn prune(self) {
        loop {
            let kept = self.config.retention_days.map(|days| SignedDuration::from_hours(i64::from(days.get()) * 24));
            let cutoff = kept.map(|kept| Timestamp::now() - kept);
            self.store.roll_up().await.and(self.store.prune(cutoff).await).unwrap_or_else(self.report);
            tokio::time::sleep(PRUNE_EVERY).await;
        }
    }
}
