//! Which version a call reaches: the serving one, its canary, a pin or a draft.

use std::sync::Arc;

use super::permission::forbidden;
use super::{Call, Inner, internal};
use crate::protocol::text::did_you_mean;
use crate::protocol::{CallContext, CallError, ErrorCode, KeyScope, Mode, Policy, VersionRef};
use crate::registry::Version;

pub struct Chosen {
    /// The draft itself, for a skill that has only that.
    pub serving: Arc<Version>,
    pub version: Arc<Version>,
    pub is_draft: bool,
}

impl Inner {
    pub(super) async fn choose(
        &self,
        name: &str,
        wanted: Option<&VersionRef>,
        policy: &Policy,
        call: &Call<'_>,
    ) -> Result<Chosen, CallError> {
        let serving = self.serving(name, policy, call.context);
        if let Ok(serving) = &serving {
            let approved = match wanted {
                Some(wanted) if *wanted != VersionRef::Offered(serving.number) => {
                    self.registry.pinned(serving, wanted).await.map_err(internal)?
                }
                _ => Some(self.canary(serving, policy, call).await?.unwrap_or_else(|| serving.clone())),
            };
            if let Some(version) = approved {
                return Ok(Chosen { serving: serving.clone(), version, is_draft: false });
            }
        }
        let name = serving.as_ref().map_or(name, |serving| &serving.skill.name);
        match (self.draft(name, wanted, call.context).await?, serving, wanted) {
            (Some(version), serving, _) => {
                Ok(Chosen { serving: serving.unwrap_or_else(|_| version.clone()), version, is_draft: true })
            }
            (None, Ok(serving), Some(wanted)) => {
                Err(CallError::new(ErrorCode::NotFound, serving.lacks(wanted)).at("version"))
            }
            (None, serving, _) => serving.map(|serving| Chosen { version: serving.clone(), serving, is_draft: false }),
        }
    }

    /// A key is given no hint about what it may not see.
    pub(super) fn serving(
        &self,
        name: &str,
        policy: &Policy,
        context: &CallContext,
    ) -> Result<Arc<Version>, CallError> {
        let catalog = self.registry.catalog();
        let explain = |reason| match context.rights.key.as_ref().filter(|key| key.scope == KeyScope::Execute) {
            Some(key) => {
                let may_call = |version: &&Arc<Version>| {
                    self.permit_key(policy, key, &version.skill, Some(version.skill.side_effect())).is_ok()
                };
                let seen = catalog.versions().iter().filter(may_call).map(|version| &*version.skill.name);
                format!("no skill named `{name}`{}", did_you_mean(name, seen))
            }
            None => reason,
        };
        catalog.find(name).cloned().map_err(|reason| CallError::new(ErrorCode::NotFound, explain(reason)))
    }

    /// A conversation stays with one version.
    async fn canary(
        &self,
        serving: &Arc<Version>,
        policy: &Policy,
        call: &Call<'_>,
    ) -> Result<Option<Arc<Version>>, CallError> {
        let Some(canary) = policy.canaries.get(&serving.skill.name) else { return Ok(None) };
        let subject = call.context.origin.conversation.clone().unwrap_or_else(|| call.record.id.to_string());
        let hash = blake3::hash(format!("{} {} {subject}", serving.skill.name, canary.version).as_bytes());
        if u16::from_le_bytes([hash.as_bytes()[0], hash.as_bytes()[1]]) % 100 >= canary.percent.into() {
            return Ok(None);
        }
        let version = self.registry.pinned(serving, &VersionRef::Number(canary.version)).await.map_err(internal)?;
        // The folder may have been edited since the canary was set.
        Ok(version.filter(|version| version.skill.can_stand_in_for(&serving.skill)))
    }

    async fn draft(
        &self,
        name: &str,
        wanted: Option<&VersionRef>,
        context: &CallContext,
    ) -> Result<Option<Arc<Version>>, CallError> {
        let (rights, is_test) = (&context.rights, context.mode == Mode::Test);
        let may_see = rights.runs_drafts || rights.key.as_ref().is_some_and(|key| key.scope >= KeyScope::Edit);
        if !may_see || !context.lineage.ancestors.is_empty() {
            return Ok(None);
        }
        let found = self.registry.draft(name, wanted.unwrap_or(&VersionRef::Draft)).await.map_err(internal)?;
        let Some((version, info)) = found else { return Ok(None) };
        let (number, is_by_number) = (info.number, matches!(wanted, Some(VersionRef::Number(_))));
        match () {
            () if wanted.is_none() && !is_test => Err(CallError::new(
                ErrorCode::NotFound,
                format!("`{name}` is only a draft; publish it, or try it in test mode or as version {number}"),
            )),
            () if !rights.runs_drafts && !is_test => Err(forbidden(format!(
                "version {number} of `{name}` is a draft, which only an admin can really run; test mode gives its mock"
            ))),
            // "The draft" could be swapped for another by its author, between an admin's reading it and trying it.
            () if rights.runs_drafts && rights.key.is_some() && !is_by_number && info.author != context.caller => {
                let message = format!(
                    "the draft of `{name}` was written by {}; read it, then name it as version {number}",
                    info.author
                );
                Err(forbidden(message).at("version"))
            }
            () => Ok(Some(version)),
        }
    }
}
