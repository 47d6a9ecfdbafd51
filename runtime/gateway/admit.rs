//! Everything that can refuse a call before it starts.

use std::path::PathBuf;
use std::sync::Arc;

use serde_json::Value;

use super::{Call, Inner, Redactor, bundled, cancelled};
use crate::config::Paths;
use crate::protocol::{CallError, CallRequest, Confirmation, ErrorCode, Mode, OneStep, SideEffect, SkillKind};
use crate::registry::{MAX_NESTING, Version};
use crate::skill::{Run, Skill};

const MAX_PARAMS_BYTES: usize = 8 << 20;
/// Deeper values could be stored but not read back.
const MAX_PARAMS_DEPTH: usize = 64;
/// Below one outermost call, since loops within loops multiply.
const MAX_CALLS_IN_TREE: usize = 10_000;

/// A call that may go ahead. Its parameters are in its record.
pub struct Admitted {
    pub version: Arc<Version>,
    pub side_effect: SideEffect,
    /// The skill whose files a built-in skill reads or runs.
    pub subject: Option<Arc<Version>>,
    /// Files outside the sandbox that a person handed over.
    pub shared: Vec<PathBuf>,
    pub step: Option<OneStep>,
    /// Whoever agreed to it agreed to the writes that it is made of.
    pub was_confirmed: bool,
}

impl Inner {
    pub(super) async fn admit(&self, request: CallRequest, call: &mut Call<'_>) -> Result<Admitted, CallError> {
        let invalid = |fault| CallError::new(ErrorCode::InvalidParams, fault);
        check_size(&request.params).map_err(invalid)?;
        call.record.input = request.params;

        let serving = self.serving(&request.skill)?;
        call.record.skill.clone_from(&serving.skill.name);
        let version = match &request.version {
            Some(wanted) => {
                let pinned = self.registry.pinned(&serving, wanted).await.map_err(internal)?;
                pinned.ok_or_else(|| CallError::new(ErrorCode::NotFound, serving.lacks(wanted)))?
            }
            None => serving.clone(),
        };
        let skill = &version.skill;
        call.record.version = Some(version.number);
        call.redactor = Redactor::of(Some(skill), &call.context.lineage, &self.config.environment);
        self.permit(&serving, call)?;

        // A pin must not be a way around a skill that has since been marked as riskier.
        let side_effect = skill.side_effect().max(serving.skill.side_effect());
        permit_descent(skill, side_effect, call)?;
        if request.step.is_some() && skill.workflow().is_none() {
            return Err(invalid(format!("`{}` is not a workflow, so it has no steps", skill.name)));
        }
        let is_rehearsal = call.context.mode == Mode::Test && side_effect > SideEffect::Readonly;
        let has_test_url =
            matches!(&skill.run, Run::Http(http) if http.test_url.is_some()) && side_effect == skill.side_effect();
        let mocked = is_rehearsal && !has_test_url && skill.workflow().is_none();
        // A rehearsal, or a single step, may not touch the part that is lacking.
        let readiness = match is_rehearsal || request.step.is_some() {
            true => skill.broken_link().map_or(Ok(()), |fault| Err(fault.to_owned())),
            false => self.readiness(skill),
        };
        readiness.map_err(|reason| {
            CallError::new(ErrorCode::NotReady, format!("`{}` is not ready: {reason}", skill.name))
        })?;
        skill.accept(&mut call.record.input).map_err(invalid)?;

        let mut subject = None;
        if let Some(name) = bundled::subject_name(skill, &call.record.input) {
            let found = self.serving(name)?;
            self.permit(&found, call)?;
            bundled::check_file(&found.skill, &call.record.input).map_err(invalid)?;
            call.redactor = Redactor::of(Some(&found.skill), &call.context.lineage, &self.config.environment);
            subject = Some(found);
        }
        self.limiters.count_call(&serving.skill)?;
        // A single step is confirmed, or not, as the call that it makes.
        let needs_approval = side_effect > SideEffect::Readonly && !is_rehearsal && request.step.is_none();
        if needs_approval {
            self.approve(&serving, side_effect, call).await?;
        }
        let shared = match skill.kind() == SkillKind::Script && !mocked {
            true => self.share_files(skill, call).await?,
            false => Vec::new(),
        };
        call.record.mock = mocked;
        Ok(Admitted { version, side_effect, subject, shared, step: request.step, was_confirmed: needs_approval })
    }

    fn serving(&self, name: &str) -> Result<Arc<Version>, CallError> {
        self.registry.catalog().find(name).cloned().map_err(|reason| CallError::new(ErrorCode::NotFound, reason))
    }

    fn permit(&self, serving: &Version, call: &Call<'_>) -> Result<(), CallError> {
        let name = &serving.skill.name;
        if !call.context.rights.reach(name) {
            return Err(CallError::new(ErrorCode::Forbidden, format!("`{name}` is not one of this agent's skills")));
        }
        if !serving.skill.enabled {
            return Err(CallError::new(
                ErrorCode::Disabled,
                format!("`{name}` is disabled; `skilldeck enable {name}` enables it"),
            ));
        }
        Ok(())
    }

    async fn approve(&self, serving: &Version, side_effect: SideEffect, call: &mut Call<'_>) -> Result<(), CallError> {
        let rights = &call.context.rights;
        if side_effect == SideEffect::Write && rights.writes_confirmed {
            return Ok(());
        }
        let skill = &serving.skill;
        let declared = !skill.is_presumed_to_write() || side_effect != skill.side_effect();
        let Some(person) = &rights.person else {
            return Err(CallError::new(ErrorCode::ConfirmationRequired, nobody_to_ask(serving, side_effect, declared)));
        };
        let question = Confirmation { skill: &skill.name, side_effect, declared, params: &call.record.input };
        let asking = call.context.lineage.tree.off_the_clock(person.confirm(question));
        match call.context.cancel.run_until_cancelled(asking).await.ok_or_else(cancelled)? {
            true => Ok(()),
            false => Err(CallError::new(ErrorCode::Declined, format!("the user declined to run `{}`", skill.name))),
        }
    }
}

/// What holds between a call and the calls above and below it.
fn permit_descent(skill: &Skill, side_effect: SideEffect, call: &Call<'_>) -> Result<(), CallError> {
    let (name, lineage) = (&skill.name, &call.context.lineage);
    let forbidden = |message| Err(CallError::new(ErrorCode::Forbidden, message));
    // Refused now, and not after the earlier steps have run.
    if let Some(step) = skill.uses().iter().find(|step| !call.context.rights.reach(step)) {
        return forbidden(format!("`{name}` calls `{step}`, which is not one of this agent's skills"));
    }
    if let Some(above) = lineage.ancestors.iter().rfind(|above| above.side_effect < side_effect) {
        return forbidden(format!(
            "`{0}` is `{1}`, so it cannot call `{name}`, which is `{side_effect}`; declare `side_effect: {side_effect}` for `{0}`",
            above.skill, above.side_effect
        ));
    }
    match lineage.ancestors.first() {
        Some(root) if lineage.ancestors.len() > MAX_NESTING => {
            forbidden(format!("the calls under `{}` are nested more than {MAX_NESTING} deep", root.skill))
        }
        Some(root) if lineage.tree.count_call() > MAX_CALLS_IN_TREE => {
            forbidden(format!("`{}` has reached the limit of {MAX_CALLS_IN_TREE} calls", root.skill))
        }
        _ => Ok(()),
    }
}

pub fn internal(error: impl ToString) -> CallError {
    CallError::new(ErrorCode::Internal, error.to_string())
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

fn check_size(params: &Value) -> Result<(), String> {
    fn size(value: &Value, depth: usize) -> Option<usize> {
        let inner = |value| size(value, depth.checked_sub(1)?).map(|bytes| bytes + 1);
        match value {
            Value::Array(items) => items.iter().map(inner).sum(),
            Value::Object(fields) => fields.iter().map(|(key, value)| Some(key.len() + inner(value)?)).sum(),
            Value::String(text) => Some(text.len()),
            _ => Some(4),
        }
    }
    match size(params, MAX_PARAMS_DEPTH) {
        None => Err(format!("the parameters are nested more than {MAX_PARAMS_DEPTH} deep")),
        Some(bytes) if bytes > MAX_PARAMS_BYTES => {
            Err(format!("the parameters are over the limit of {} MB", MAX_PARAMS_BYTES >> 20))
        }
        Some(_) => Ok(()),
    }
}
