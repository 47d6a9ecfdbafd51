//! Whether a skill can run on this machine: itself, and the steps that a workflow cannot do without.

use std::collections::HashSet;

use super::Inner;
use crate::registry::Catalog;
use crate::skill::Skill;

impl Inner {
    pub(super) fn readiness(&self, skill: &Skill) -> Result<(), String> {
        self.readiness_within(skill, &self.registry.catalog(), &mut HashSet::new())
    }

    /// `seen` keeps a skill that many steps call from being looked at more than once.
    fn readiness_within(
        &self,
        skill: &Skill,
        catalog: &Catalog,
        seen: &mut HashSet<(String, u32)>,
    ) -> Result<(), String> {
        if let Some(fault) = skill.broken_link() {
            return Err(fault.to_owned());
        }
        let with_setup = |reason| skill.setup.iter().fold(reason, |reason, setup| format!("{reason}. {setup}"));
        self.executor.readiness(skill).map_err(with_setup)?;
        for (step, target) in skill.workflow().iter().flat_map(|it| it.calls()).filter(|(step, _)| step.is_essential())
        {
            let (Ok(serving), Ok(called)) = (catalog.find(&target.skill), catalog.called_by(target)) else { continue };
            let fault = |reason| format!("step `{}` needs `{}`, {reason}", step.id, target.skill);
            if !serving.skill.enabled {
                return Err(fault("which is disabled".to_owned()));
            }
            if seen.insert((called.skill.name.clone(), called.number)) {
                self.readiness_within(&called.skill, catalog, seen).map_err(|reason| fault(format!("and {reason}")))?;
            }
        }
        Ok(())
    }
}
