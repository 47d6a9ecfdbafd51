//! The selectors in use. Building one indexes every skill, so chats and requests that are offered the same skills share it.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

use super::{Error, Runtime};
use crate::agent::Selector;
use crate::eval::lessons;
use crate::registry::Catalog;
use crate::router::Lessons;

const KEPT: usize = 8;

pub struct Choices {
    pub offerable: Catalog,
    pub selector: Selector,
    lessons: Lessons,
}

/// The most recently used first.
#[derive(Default)]
pub struct RecentChoices(Mutex<VecDeque<Arc<Choices>>>);

impl Runtime {
    pub(super) fn choices(&self, offerable: Catalog) -> Result<Arc<Choices>, Error> {
        let lessons = lessons::load(&self.config().paths.eval)?;
        let mut recent = self.0.choices.0.lock();
        let at = recent.iter().position(|kept| kept.offerable.is_same_as(&offerable) && kept.lessons == lessons);
        let choices = at.and_then(|at| recent.remove(at)).unwrap_or_else(|| {
            let selector = Selector::new(&offerable, &lessons, self.0.embedders.clone());
            Arc::new(Choices { offerable, selector, lessons })
        });
        recent.push_front(choices.clone());
        recent.truncate(KEPT);
        Ok(choices)
    }
}
