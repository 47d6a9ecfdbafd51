//! What a server does besides answering: it runs the queued calls and the schedules, and keeps the store in order.

mod queue;
pub mod schedule;
mod upkeep;

use tokio_util::sync::CancellationToken;

use crate::config::Config;
use crate::gateway::Gateway;
use crate::registry::Registry;
use crate::store::{Store, StoreError};

#[derive(Clone, Copy)]
pub struct Jobs<'a> {
    pub config: &'a Config,
    pub store: &'a Store,
    pub registry: &'a Registry,
    pub gateway: &'a Gateway,
    /// Hears of a failure, after which the work is tried again.
    pub report: &'a (dyn Fn(StoreError) + Sync),
}

impl Jobs<'_> {
    /// After `stop` nothing more is started. The calls under way go on until they end, or until `abort`.
    pub async fn run(self, stop: &CancellationToken, abort: &CancellationToken) {
        let others = async { tokio::join!(self.fire_schedules(), self.count_calls(), self.prune()) };
        tokio::join!(self.work_through_queue(stop, abort), stop.run_until_cancelled(others));
    }
}
