//! Everything that can refuse a call before it starts.

use std::sync::Arc;
use std::time::Instant;

use serde_json::Value;

use super::{Call, Inner, Redactor, bundled, cancelled};
use crate::config::Paths;
use crate::protocol::{CallError, CallRequest, Confirmation, ErrorCode, Mode, SideEffect};
use crate::registry::Version;

const MAX_PARAMS_BYTES: usize = 8 << 20;
/// Deeper values could be stored but not read back.
const MAX_PARAMS_DEPTH: usize = 64;

/// A call that may go ahead. Its parameters are in its record.
pub struct Admitted {
    pub version: Arc<Version>,
    pub side_effect: SideEffect,
    /// The skill whose files a built-in skill reads or runs.
    pub subject: Option<Arc<Version>>,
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
                let missing = || {
                    format!(
                        "`{0}` has no version {wanted}; `skilldeck show {0}` lists its versions",
                        serving.skill.name
                    )
                };
                pinned.ok_or_else(|| CallError::new(ErrorCode::NotFound, missing()))?
            }
            None => serving.clone(),
        };
        let skill = &version.skill;
        call.record.version = Some(version.number);
        call.redactor = Redactor::of(skill, &self.config.environment);
        self.permit(&serving, call)?;

        // A pin must not be a way around a skill that has since been marked as riskier.
        let side_effect = skill.side_effect().max(serving.skill.side_effect());
        let mocked = call.context.mode == Mode::Test && side_effect > SideEffect::Readonly;
        if !mocked {
            let not_ready =
                |reason| CallError::new(ErrorCode::NotReady, format!("`{}` is not ready: {reason}", skill.name));
            self.executor.readiness(skill).map_err(not_ready)?;
        }
        skill.accept(&mut call.record.input).map_err(invalid)?;

        let mut subject = None;
        if let Some(name) = bundled::subject_name(skill, &call.record.input) {
            let found = self.serving(name)?;
            self.permit(&found, call)?;
            bundled::check_file(&found.skill, &call.record.input).map_err(invalid)?;
            call.redactor = Redactor::of(&found.skill, &self.config.environment);
            subject = Some(found);
        }
        self.limiters.count_call(&serving.skill)?;
        if !mocked {
            self.approve(&serving, side_effect, call).await?;
        }
        call.record.mock = mocked;
        Ok(Admitted { version, side_effect, subject })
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
        if side_effect == SideEffect::Readonly || (side_effect == SideEffect::Write && rights.writes_confirmed) {
            return Ok(());
        }
        let skill = &serving.skill;
        let declared = skill.declared_side_effect.is_some() || side_effect != skill.side_effect();
        let Some(person) = &rights.person else {
            return Err(CallError::new(ErrorCode::ConfirmationRequired, nobody_to_ask(serving, side_effect, declared)));
        };
        let question = Confirmation { skill: &skill.name, side_effect, declared, params: &call.record.input };
        let agreed = call.context.cancel.run_until_cancelled(person.confirm(question)).await;
        call.clock = Instant::now();
        match agreed.ok_or_else(cancelled)? {
            true => Ok(()),
            false => Err(CallError::new(ErrorCode::Declined, format!("the user declined to run `{}`", skill.name))),
        }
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
