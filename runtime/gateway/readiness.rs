//! Whether a skill can run on this machine: itself, and the steps that a workflow cannot do without.

use std::collections::HashSet;

use super::{Gateway, Inner};
use crate::protocol::Policy;
use crate::registry::Version;

impl Gateway {
    /// Why `version` cannot run on this machine, if it cannot.
    pub fn readiness(&self, version: &Version) -> Result<(), String> {
        self.0.readiness(version, &self.0.policy.last())
    }
}

impl Inner {
    /// Why it could not run on any machine.
    pub(super) fn soundness(version: &Version, policy: &Policy) -> Result<(), String> {
        if policy.is_revoked(&version.skill.name, version.number) {
            return Err(format!("its version {} has been revoked", version.number));
        }
        version.skill.broken_link().map_or(Ok(()), |fault| Err(fault.to_owned()))
    }

    pub(super) fn readiness(&self, version: &Version, policy: &Policy) -> Result<(), String> {
        self.readiness_within(version, policy, &mut HashSet::new())
    }

    /// `seen` keeps a skill that many steps call from being looked at more than once.
    fn readiness_within(
        &self,
        version: &Version,
        policy: &Policy,
        seen: &mut HashSet<(String, u32)>,
    ) -> Result<(), String> {
        Self::soundness(version, policy)?;
        let skill = &version.skill;
        let with_setup = |reason| skill.setup.iter().fold(reason, |reason, setup| format!("{reason}. {setup}"));
        self.executor.readiness(skill).map_err(with_setup)?;
        let Some(workflow) = skill.workflow() else { return Ok(()) };
        let catalog = self.registry.catalog();
        for (step, target) in workflow.calls().filter(|(step, _)| step.is_essential()) {
            let (Ok(serving), Ok(called)) = (catalog.find(&target.skill), catalog.called_by(target)) else { continue };
            let fault = |reason| format!("step `{}` needs `{}`, {reason}", step.id, target.skill);
            if !serving.skill.enabled {
                return Err(fault("which is disabled".to_owned()));
            }
            if seen.insert((called.skill.name.clone(), called.number)) {
                self.readiness_within(called, policy, seen).map_err(|reason| fault(format!("and {reason}")))?;
            }
        }
        Ok(())
    }
}
