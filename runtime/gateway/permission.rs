//! Who may call what, and who must agree first.

use super::{Call, Gateway, Inner, bundled, cancelled};
use crate::config::Paths;
use crate::protocol::{CallError, Confirmation, ErrorCode, Key, KeyScope, Policy, SideEffect};
use crate::registry::{MAX_NESTING, Version};
use crate::skill::Skill;

/// Below one outermost call, since loops within loops multiply.
const MAX_CALLS_IN_TREE: usize = 10_000;

pub enum Approval {
    Given,
    /// The call must wait in the queue for an admin.
    Awaited,
}

impl Gateway {
    /// Whether `key` may make a live call of `skill`, and of every step that it has.
    pub fn permit_key(&self, key: &Key, skill: &Skill) -> Result<(), CallError> {
        self.0.permit_key(&self.0.policy.last(), key, skill, Some(skill.side_effect()))
    }
}

impl Inner {
    /// With no `side_effect` the call has no effect, so that no allow-list matters.
    pub(super) fn permit_key(
        &self,
        policy: &Policy,
        key: &Key,
        skill: &Skill,
        side_effect: Option<SideEffect>,
    ) -> Result<(), CallError> {
        if policy.has_revoked(key) {
            return Err(forbidden(format!("the key `{}` has been revoked", key.name)));
        }
        self.objection(policy, key, skill, side_effect).map_or(Ok(()), |objection| Err(forbidden(objection)))?;
        // Refused now, and not after the earlier steps have run.
        let objection = skill.uses().iter().find_map(|name| {
            let step = self.registry.catalog().get(name)?.clone();
            self.objection(policy, key, &step.skill, side_effect.and(Some(step.skill.side_effect())))
        });
        objection
            .map_or(Ok(()), |objection| Err(forbidden(format!("a step of `{}` is refused: {objection}", skill.name))))
    }

    fn objection(&self, policy: &Policy, key: &Key, skill: &Skill, side_effect: Option<SideEffect>) -> Option<String> {
        let (name, owner) = (&skill.name, &key.name);
        let is_of =
            |agent: &String| self.config.agents.get(agent).is_some_and(|agent| agent.includes(name, &skill.tags));
        if let Some(agent) = key.agent.as_ref().filter(|agent| !is_of(agent) && !bundled::is_built_in(skill)) {
            return Some(format!("`{name}` is not one of the skills of the agent `{agent}`"));
        }
        match side_effect? {
            SideEffect::Readonly => None,
            SideEffect::Write if key.scope == KeyScope::Admin => None,
            effect if owner == Key::LOCAL || policy.lists(key, name, effect) => None,
            SideEffect::Write => Some(format!(
                "`{name}` may write{}, and the key `{owner}` is not on its allow-list; an admin adds it with `skilldeck allow {name} {owner}`",
                if skill.is_presumed_to_write() { ", since it declares no `side_effect`" } else { "" }
            )),
            SideEffect::Dangerous => Some(format!(
                "`{name}` is dangerous, and closed to `{owner}` until an admin opens it with `skilldeck allow {name} {owner}`"
            )),
        }
    }

    pub(super) async fn approve(
        &self,
        serving: &Version,
        side_effect: SideEffect,
        call: &Call<'_>,
    ) -> Result<Approval, CallError> {
        let (rights, skill) = (&call.context.rights, &serving.skill);
        if rights.key.is_some() {
            return match side_effect == SideEffect::Write || rights.is_approved {
                true => Ok(Approval::Given),
                false if call.context.lineage.ancestors.is_empty() && !call.was_queued => Ok(Approval::Awaited),
                false => {
                    let message =
                        format!("refused: `{}` is dangerous, and no admin has approved this call", skill.name);
                    Err(CallError::new(ErrorCode::ConfirmationRequired, message))
                }
            };
        }
        if side_effect == SideEffect::Write && rights.writes_confirmed {
            return Ok(Approval::Given);
        }
        let declared = !skill.is_presumed_to_write() || side_effect != skill.side_effect();
        let Some(person) = &rights.person else {
            return Err(CallError::new(ErrorCode::ConfirmationRequired, nobody_to_ask(serving, side_effect, declared)));
        };
        let question = Confirmation { skill: &skill.name, side_effect, declared, params: &call.record.input };
        let asking = call.context.lineage.tree.off_the_clock(person.confirm(question));
        match call.context.cancel.run_until_cancelled(asking).await.ok_or_else(cancelled)? {
            true => Ok(Approval::Given),
            false => Err(CallError::new(ErrorCode::Declined, format!("the user declined to run `{}`", skill.name))),
        }
    }
}

pub fn in_service(skill: &Skill, call: &Call<'_>) -> Result<(), CallError> {
    let name = &skill.name;
    if !call.context.rights.reach(name) {
        return Err(forbidden(format!("`{name}` is not one of this agent's skills")));
    }
    let disabled =
        || CallError::new(ErrorCode::Disabled, format!("`{name}` is disabled; `skilldeck enable {name}` enables it"));
    skill.enabled.then_some(()).ok_or_else(disabled)
}

/// What holds between a call and the calls above and below it.
pub fn permit_descent(skill: &Skill, side_effect: SideEffect, call: &Call<'_>) -> Result<(), CallError> {
    let (name, lineage) = (&skill.name, &call.context.lineage);
    // Refused now, and not after the earlier steps have run.
    if let Some(step) = skill.uses().iter().find(|step| !call.context.rights.reach(step)) {
        return Err(forbidden(format!("`{name}` calls `{step}`, which is not one of this agent's skills")));
    }
    if let Some(above) = lineage.ancestors.iter().rfind(|above| above.side_effect < side_effect) {
        return Err(forbidden(format!(
            "`{0}` is `{1}`, so it cannot call `{name}`, which is `{side_effect}`; declare `side_effect: {side_effect}` for `{0}`",
            above.skill, above.side_effect
        )));
    }
    match lineage.ancestors.first() {
        Some(root) if lineage.ancestors.len() > MAX_NESTING => {
            Err(forbidden(format!("the calls under `{}` are nested more than {MAX_NESTING} deep", root.skill)))
        }
        Some(root) if lineage.tree.count_call() > MAX_CALLS_IN_TREE => {
            Err(forbidden(format!("`{}` has reached the limit of {MAX_CALLS_IN_TREE} calls", root.skill)))
        }
        _ => Ok(()),
    }
}

pub fn forbidden(message: String) -> CallError {
    CallError::new(ErrorCode::Forbidden, message)
}

fn nobody_to_ask(serving: &Version, side_effect: SideEffect, declared: bool) -> String {
    let name = &serving.skill.name;
    if side_effect == SideEffect::Dangerous {
        return format!(
            "refused: `{name}` is dangerous, so a person must confirm each call at a terminal; --yes does not cover it"
        );
    }
    let refusal =
        format!("refused: `{name}` may write, and nobody is here to confirm it; --yes confirms writes in advance");
    match serving.path.as_deref().map(Paths::shown).filter(|_| !declared) {
        Some(path) => format!(
            "{refusal}. It declares no `side_effect`: if it changes nothing, add `side_effect: readonly` to {}",
            path.display()
        ),
        None => refusal,
    }
}
