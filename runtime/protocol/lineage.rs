//! Where a call stands in its tree of calls, and the clock that the tree shares.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::SideEffect;

/// How often a deadline is looked at again while its clock is stopped.
const RECHECK: Duration = Duration::from_millis(20);

/// The runtime fills this in for the calls that a skill makes.
#[derive(Clone, Default)]
pub struct Lineage {
    /// The outermost first.
    pub(crate) ancestors: Vec<Arc<Ancestor>>,
    /// The workflow step that this call is, as `fetch[2]`.
    pub(crate) step: Option<String>,
    pub(crate) tree: Arc<Tree>,
}

pub(crate) struct Ancestor {
    pub skill: String,
    /// No call below it may be riskier.
    pub side_effect: SideEffect,
    /// It holds one of the places for script processes while it waits.
    pub is_script: bool,
    /// Their names. It may pass the values on, and they must stay out of its children's records too.
    pub secrets: Vec<String>,
}

/// Deadlines and durations are on this clock. It stops while a person is asked or packages are installed.
#[derive(Default)]
pub(crate) struct Tree {
    calls: AtomicUsize,
    stops: Mutex<Stops>,
}

#[derive(Default)]
struct Stops {
    total: Duration,
    /// When the clock stopped, and how many are keeping it so.
    current: Option<(Instant, usize)>,
}

impl Tree {
    /// Returns the number of calls so far, with this one.
    pub fn count_call(&self) -> usize {
        self.calls.fetch_add(1, Ordering::Relaxed) + 1
    }

    pub fn now(&self) -> Instant {
        let stops = self.stops.lock();
        stops.current.map_or_else(Instant::now, |(since, _)| since) - stops.total
    }

    pub async fn sleep_until(&self, deadline: Instant) {
        while let Some(left) = deadline.checked_duration_since(self.now()).filter(|left| !left.is_zero()) {
            let is_stopped = self.stops.lock().current.is_some();
            tokio::time::sleep(if is_stopped { left.max(RECHECK) } else { left }).await;
        }
    }

    pub async fn off_the_clock<T>(&self, work: impl Future<Output = T>) -> T {
        self.stops.lock().current.get_or_insert((Instant::now(), 0)).1 += 1;
        let _restart = Restart(&self.stops);
        work.await
    }
}

struct Restart<'a>(&'a Mutex<Stops>);

impl Drop for Restart<'_> {
    fn drop(&mut self) {
        let mut stops = self.0.lock();
        match stops.current.take() {
            Some((since, 1)) => stops.total += since.elapsed(),
            others => stops.current = others.map(|(since, holders)| (since, holders - 1)),
        }
    }
}
