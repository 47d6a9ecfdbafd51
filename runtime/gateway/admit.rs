//! Everything that can refuse a call before it starts.

use std::path::PathBuf;
use std::sync::Arc;

use serde_json::Value;

use super::permission::{Approval, in_service, permit_descent};
use super::version::Chosen;
use super::{Call, Inner, Redactor, bundled, internal};
use crate::protocol::{CallError, CallRequest, ErrorCode, KeyScope, Mode, OneStep, Policy, SideEffect, SkillKind};
use crate::registry::Version;
use crate::skill::{Run, Skill};

const MAX_PARAMS_BYTES: usize = 8 << 20;
/// Deeper values could be stored but not read back.
const MAX_PARAMS_DEPTH: usize = 64;

/// A call that may go ahead. Its parameters are in its record.
pub struct Admitted {
    pub version: Arc<Version>,
    pub is_draft: bool,
    pub side_effect: SideEffect,
    /// The skill whose files a built-in skill reads or runs.
    pub subject: Option<Arc<Version>>,
    /// Files outside the sandbox that a person handed over.
    pub shared: Vec<PathBuf>,
    pub step: Option<OneStep>,
    /// Whoever agreed to it agreed to the writes that it is made of.
    pub was_confirmed: bool,
    pub awaits_approval: bool,
    /// Its caller is answered before it ends.
    pub is_deferred: bool,
}

impl Inner {
    pub(super) async fn admit(&self, request: CallRequest, call: &mut Call<'_>) -> Result<Admitted, CallError> {
        let (context, policy) = (call.context, self.policy().await.map_err(internal)?);
        check_size(&request.params).map_err(invalid)?;
        call.record.input = request.params;

        let Chosen { serving, version, is_draft } =
            self.choose(&request.skill, request.version.as_ref(), &policy, call).await?;
        let skill = &version.skill;
        call.record.skill.clone_from(&skill.name);
        call.record.version = Some(version.number);
        // Nothing of it is run, and even redaction would tell its author whether a guess at a secret is right.
        let is_untrusted = is_draft && !context.rights.runs_drafts;
        if !is_untrusted {
            call.redactor = Redactor::of(Some(skill), &context.lineage, &self.config.environment);
        }
        // A pin must not be a way around a skill that has since been marked as riskier.
        let side_effect = skill.side_effect().max(serving.skill.side_effect());
        let is_rehearsal = is_untrusted || (context.mode == Mode::Test && side_effect > SideEffect::Readonly);
        let has_test_url =
            matches!(&skill.run, Run::Http(http) if http.test_url.is_some()) && side_effect == skill.side_effect();
        let mocked = is_untrusted || (is_rehearsal && !has_test_url && skill.workflow().is_none());

        let key = context.rights.key.as_deref();
        if let Some(key) = key {
            let least_scope = if mocked || !has_test_url { KeyScope::Edit } else { KeyScope::Admin };
            let effect = Some(side_effect).filter(|_| !(is_rehearsal && key.scope >= least_scope));
            self.permit_key(&policy, key, &serving.skill, effect)?;
        }
        if !is_draft {
            in_service(&serving.skill, call)?;
        }
        permit_descent(skill, side_effect, call)?;
        if request.step.is_some() && skill.workflow().is_none() {
            return Err(invalid(format!("`{}` is not a workflow, so it has no steps", skill.name)).at("step"));
        }
        // A rehearsal, or a single step, may not touch the part that is lacking.
        let readiness = match is_rehearsal || request.step.is_some() {
            true => Self::soundness(&version, &policy),
            false => self.readiness(&version, &policy),
        };
        readiness.map_err(|reason| {
            CallError::new(ErrorCode::NotReady, format!("`{}` is not ready: {reason}", skill.name))
        })?;
        skill.accept(&mut call.record.input)?;
        let subject = self.subject(skill, &policy, call)?;

        let is_outermost = context.lineage.ancestors.is_empty();
        if !call.was_queued {
            self.limiters.count_call(Some(&serving.skill), key.filter(|_| is_outermost))?;
        }
        // A single step is confirmed, or not, as the call that it makes.
        let was_confirmed = side_effect > SideEffect::Readonly && !is_rehearsal && request.step.is_none();
        let awaits_approval =
            was_confirmed && matches!(self.approve(&serving, side_effect, call).await?, Approval::Awaited);
        let shared = match skill.kind() == SkillKind::Script && !mocked {
            true => self.share_files(skill, call).await?,
            false => Vec::new(),
        };
        call.record.mock = mocked;
        let in_background = request.background.unwrap_or(skill.background && context.mode == Mode::Live);
        let is_deferred = awaits_approval || (in_background && is_outermost && !call.was_queued);
        Ok(Admitted {
            version,
            is_draft,
            side_effect,
            subject,
            shared,
            step: request.step,
            was_confirmed,
            awaits_approval,
            is_deferred,
        })
    }

    fn subject(&self, skill: &Skill, policy: &Policy, call: &mut Call<'_>) -> Result<Option<Arc<Version>>, CallError> {
        let Some(name) = bundled::subject_name(skill, &call.record.input) else { return Ok(None) };
        let (context, found) = (call.context, self.serving(name, policy, call.context)?);
        if let Some(key) = &context.rights.key {
            self.permit_key(policy, key, &found.skill, Some(found.skill.side_effect()))?;
        }
        in_service(&found.skill, call)?;
        Self::soundness(&found, policy).map_err(|reason| CallError::new(ErrorCode::NotReady, reason))?;
        bundled::check_file(&found.skill, &call.record.input).map_err(invalid)?;
        call.redactor = Redactor::of(Some(&found.skill), &context.lineage, &self.config.environment);
        Ok(Some(found))
    }
}

fn invalid(fault: String) -> CallError {
    CallError::new(ErrorCode::InvalidParams, fault)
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
