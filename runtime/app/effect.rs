//! What an edit would do to the project's eval cases.

use std::sync::Arc;

use super::actor::Preview;
use super::{Error, EvalOptions, Runtime};
use crate::eval::{Outcome, baseline, lessons};
use crate::registry::{Catalog, Version};

impl Runtime {
    /// Scores the cases that `counts` with the router, before and after `candidate` takes its skill's place.
    pub(super) async fn effect_of(
        &self,
        candidate: Arc<Version>,
        counts: fn(&Outcome) -> bool,
    ) -> Result<Preview, Error> {
        let (before, taught) = (self.committed_catalog(), lessons::load(&self.config().paths.eval)?);
        let others = before.versions().iter().filter(|other| other.skill.name != candidate.skill.name).cloned();
        let after = Catalog::new(others.chain([candidate.clone()]).collect(), Vec::new());
        let (mut old, mut new): (Vec<Outcome>, Vec<Outcome>) = Default::default();
        for suite in self.suites(&EvalOptions::default(), &after)?.iter().filter(|suite| suite.catalog.is_none()) {
            old.extend(self.harness(&before, &taught).run(suite).await?.into_iter().filter(counts));
            new.extend(self.harness(&after, &taught).run(suite).await?.into_iter().filter(counts));
        }
        let passed = |outcomes: &[Outcome]| outcomes.iter().filter(|outcome| outcome.passed).count();
        let effect = baseline::compare(&baseline::verdicts(&old), &new, 0.0);
        Ok(Preview { cases: new.len(), passed_before: passed(&old), passed_after: passed(&new), effect })
    }
}
