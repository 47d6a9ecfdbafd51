//! What an admin does with versions: publish, roll back, revoke, try as a canary, and take out of service.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::editing::stale;
use super::skills::History;
use super::{Actor, SkillDetail, conflict, invalid};
use crate::app::Error;
use crate::config::Paths;
use crate::protocol::text::quoted_list;
use crate::protocol::{
    Bundle, CallError, CallRequest, Canary, ErrorCode, KeyScope, SkillStatus, VersionInfo, VersionRef, VersionStatus,
};
use crate::skill::{Diff, edit};

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(example = serde_json::json!({}))]
pub struct Release {
    /// If given, the version must have this digest.
    pub digest: Option<String>,
    /// The serving version, if it has changed since the draft was begun and is to be replaced all the same.
    #[schemars(range(max = u32::MAX))]
    pub replaces: Option<u32>,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(example = serde_json::json!({"version": 1, "percent": 10}))]
pub struct NewCanary {
    #[schemars(range(max = u32::MAX))]
    pub version: u32,
    #[schemars(range(min = 1, max = 100))]
    pub percent: u8,
    /// Approves the version if it is a draft, without writing it to the folder.
    #[serde(default)]
    pub approve: bool,
}

impl Actor {
    /// `to` is by default the open draft or else the serving version, and `from` the serving one or else the one before.
    pub async fn diff(&self, name: &str, from: Option<&VersionRef>, to: Option<&VersionRef>) -> Result<Diff, Error> {
        let history = self.history(name).await?;
        let to = to.map_or_else(|| history.latest(), |wanted| history.find(wanted))?;
        let usual = history
            .serving_number()
            .filter(|&serving| serving != to.number)
            .and_then(|serving| history.numbered(serving).ok());
        let from = from
            .map(|wanted| history.find(wanted))
            .transpose()?
            .or(usual)
            .or_else(|| approved_before(&history, Some(to.number)));
        let side = async |info: &VersionInfo| {
            Ok::<_, Error>((self.load(&history, info).await?, self.store().bundle(&history.name, info.number).await?))
        };
        let (after, before) = (side(to).await?, if let Some(from) = from { Some(side(from).await?) } else { None });
        let before = before.as_ref().map(|(version, bundle)| (version.number, &version.skill, bundle));
        Ok(Diff::between(before, (to.number, &after.0.skill, &after.1)))
    }

    /// Approves a version and writes it to the skill's folder. A number always means the same files, so what is
    /// approved is what was read.
    pub async fn publish(&self, name: &str, number: u32, release: &Release) -> Result<SkillDetail, Error> {
        self.key.require(KeyScope::Admin)?;
        let _alone = self.begin_edit().await?;
        let history = self.history(name).await?;
        self.release(&history, number, release).await?;
        self.serving(&history).await
    }

    pub(super) async fn release(&self, history: &History, number: u32, release: &Release) -> Result<(), Error> {
        let (name, info, serving) = (&history.name, history.numbered(number)?, history.serving_number());
        if release.digest.as_ref().is_some_and(|digest| *digest != info.digest) {
            return Err(CallError::new(ErrorCode::Stale, format!("version {number} of `{name}` has another digest"))
                .at("digest")
                .into());
        }
        let is_draft = info.status.is_draft() || history.draft == Some(number);
        if let Some(now) = serving.filter(|&now| is_draft && ![info.base, release.replaces].contains(&Some(now))) {
            let message = format!(
                "`{name}` has changed to version {now} since draft {number} was begun, and publishing would undo that; see the diff, then name version {now} under `replaces`"
            );
            return Err(CallError::new(ErrorCode::Conflict, message).at("replaces").into());
        }
        self.put_in_service(history, info, "publish").await
    }

    /// Serves an approved version again: by default the one before, or the last of a deleted skill. `seen` is the digest
    /// of the serving version.
    pub async fn roll_back(
        &self,
        name: &str,
        wanted: Option<&VersionRef>,
        seen: Option<&str>,
    ) -> Result<SkillDetail, Error> {
        self.key.require(KeyScope::Admin)?;
        let _alone = self.begin_edit().await?;
        let history = self.history(name).await?;
        if let Some(serving) =
            history.serving.as_ref().filter(|serving| seen.is_some_and(|seen| seen != serving.digest))
        {
            return Err(stale(name, serving.number));
        }
        let info = match wanted {
            Some(wanted) => history.find(wanted)?,
            None => self.release_before(&history).await?,
        };
        if info.status.is_draft() {
            return Err(conflict(format!(
                "version {} of `{name}` was never approved; publish it instead",
                info.number
            )));
        }
        self.put_in_service(&history, info, "rollback").await?;
        self.serving(&history).await
    }

    /// No pin, canary, queued call or rollback reaches it again, nor a version that differs from it only in status.
    pub async fn revoke(&self, name: &str, number: u32) -> Result<VersionInfo, Error> {
        self.key.require(KeyScope::Admin)?;
        let _alone = self.begin_edit().await?;
        let history = self.history(name).await?;
        let info = history.numbered(number)?.clone();
        let copies = self.copies_of(&history, number).await?;
        if let Some(serving) = history.serving_number().filter(|serving| copies.contains(serving)) {
            let what = if serving == number { String::new() } else { format!(", as version {serving}") };
            return Err(conflict(format!(
                "version {number} of `{name}` is serving{what}; roll back or publish a fix first"
            )));
        }
        for copy in copies {
            self.store().revoke(history.name.clone(), copy, self.deed("revoke").on(&history.name, copy)).await?;
        }
        self.take_effect().await.map(|()| VersionInfo { status: VersionStatus::Revoked, ..info })
    }

    /// `None` ends the canary, as publishing and rolling back do.
    pub async fn set_canary(&self, name: &str, wanted: Option<NewCanary>) -> Result<SkillDetail, Error> {
        self.key.require(KeyScope::Admin)?;
        let _alone = self.begin_edit().await?;
        let history = self.history(name).await?;
        let serving = self.runtime.skill(name)?;
        let mut deed = self.deed("end_canary").on(&history.name, None);
        if let Some(NewCanary { version, percent, approve }) = wanted {
            let info = history.numbered(version)?;
            let fault = match info.status {
                _ if !(1..=100).contains(&percent) => {
                    return Err(invalid("percent", "`percent` must be from 1 to 100"));
                }
                _ if version == serving.number => Some("is the serving one"),
                VersionStatus::Revoked => Some("has been revoked"),
                status if status.is_draft() && !approve => {
                    Some("is a draft; `--approve`, or `\"approve\": true`, approves it for this")
                }
                _ => (!self.load(&history, info).await?.skill.can_stand_in_for(&serving.skill))
                    .then_some("has other parameters, or another side effect, than the serving one"),
            };
            if let Some(fault) = fault {
                return Err(CallError::new(ErrorCode::Conflict, format!("version {version} of `{name}` {fault}"))
                    .at("version")
                    .into());
            }
            deed = self.deed("canary").on(&history.name, version).about(format!("{percent}%"));
        }
        let canary = wanted.map(|NewCanary { version, percent, .. }| Canary { version, percent });
        self.store().set_canary(history.name.clone(), canary, deed).await?;
        self.take_effect().await?;
        self.serving(&history).await
    }

    /// Writes `enabled` and `deprecated` to SKILL.md, so that the choice is in the project's files.
    pub async fn set_status(&self, name: &str, status: SkillStatus) -> Result<SkillDetail, Error> {
        self.key.require(KeyScope::Admin)?;
        let _alone = self.begin_edit().await?;
        let (version, history) = (self.runtime.skill(name)?, self.history(name).await?);
        let (action, keys): (_, &[_]) = match status {
            _ if status == version.status() => return self.serving(&history).await,
            SkillStatus::Active => ("enable", &[("enabled", None), ("deprecated", None)]),
            SkillStatus::Deprecated => ("deprecate", &[("enabled", None), ("deprecated", Some("true"))]),
            SkillStatus::Disabled => ("disable", &[("enabled", Some("false"))]),
            _ => return Err(invalid("status", "`status` must be `active`, `deprecated` or `disabled`")),
        };
        // The off switch works even while a broken edit leaves the last good version serving.
        match &version.path {
            Some(path) if status == SkillStatus::Disabled && edit::set_keys(path, keys).is_ok() => {
                drop(self.runtime.refresh().await?)
            }
            _ => self.runtime.set_keys(name, keys).await?,
        }
        let now = self.runtime.skill(name)?.number;
        self.store().note(self.deed(action).on(&history.name, now)).await?;
        self.take_effect().await?;
        self.serving(&history).await
    }

    /// Its versions and records stay, and a rollback brings it back.
    pub async fn delete(&self, name: &str, seen: Option<&str>) -> Result<(), Error> {
        self.key.require(KeyScope::Admin)?;
        let _alone = self.begin_edit().await?;
        let (history, catalog) = (self.history(name).await?, self.runtime.catalog());
        let name = &history.name;
        let latest = history.latest()?;
        if seen.is_some_and(|seen| seen != latest.digest) {
            return Err(stale(name, latest.number));
        }
        let mut deed = self.deed("delete").on(name, latest.number);
        if let Some(serving) = &history.serving {
            let schedules = self.store().schedules().await?;
            let calling =
                schedules.iter().filter(|schedule| CallRequest::new(&schedule.skill, ().into()).skill == *name);
            let users = [
                ("workflows", catalog.users_of(name).into_iter().filter(|user| user != name).collect::<Vec<_>>()),
                ("schedules", calling.map(|schedule| &*schedule.name).collect()),
            ];
            if let Some((kind, users)) = users.iter().find(|(_, users)| !users.is_empty()) {
                return Err(conflict(format!("`{name}` is used by these {kind}: {}", quoted_list(users))));
            }
            let kept = self.runtime.0.registry.remove(serving).await?;
            deed = deed.about(format!("its folder is now {}", Paths::shown(&kept).display()));
        }
        self.store().archive(name.clone(), deed).await?;
        self.take_effect().await
    }

    async fn put_in_service(&self, history: &History, info: &VersionInfo, action: &'static str) -> Result<(), Error> {
        let (name, number) = (&history.name, info.number);
        if info.status == VersionStatus::Revoked {
            return Err(conflict(format!("version {number} of `{name}` has been revoked")));
        }
        if history.serving_number() == Some(number) {
            return Ok(());
        }
        // What was once in the folder need not meet the rules for files from outside.
        if info.status.is_draft() {
            self.examine(Some(name), &self.store().bundle(name, number).await?).await?.usable(true)?;
        }
        let replacing = history.serving_number().map(|serving| format!("in place of version {serving}"));
        let deed = self.deed(action).on(name, number).about(replacing.unwrap_or_default());
        self.runtime.0.registry.publish(name, number, history.serving.as_deref(), deed).await?;
        self.take_effect().await
    }

    /// Disabling or deprecating a skill makes a version too. These are the versions that differ from `number` at most
    /// in that, the newest first.
    async fn copies_of(&self, history: &History, number: u32) -> Result<Vec<u32>, Error> {
        let without_status = async |number| {
            let mut bundle = self.store().bundle(&history.name, number).await?;
            let remove = |text: String, key| edit::with_value(&text, key, &Value::Null).unwrap_or(text);
            let text = ["enabled", "deprecated"].into_iter().fold(bundle.document().to_owned(), remove);
            bundle.set(Bundle::DOCUMENT, Some(text.into_bytes()));
            Ok::<_, Error>(bundle.digest(None))
        };
        let (wanted, mut copies) = (without_status(number).await?, Vec::new());
        for info in &history.versions {
            if without_status(info.number).await? == wanted {
                copies.push(info.number);
            }
        }
        Ok(copies)
    }

    /// The one before the serving code, as it was when it was enabled. Of a deleted skill, the last.
    async fn release_before<'a>(&self, history: &'a History) -> Result<&'a VersionInfo, Error> {
        let none = || conflict(format!("`{}` has no earlier version", history.name));
        let Some(serving) = history.serving_number() else { return approved_before(history, None).ok_or_else(none) };
        let first_copy = self.copies_of(history, serving).await?.pop();
        let before = approved_before(history, first_copy).ok_or_else(none)?;
        for copy in self.copies_of(history, before.number).await? {
            let info = history.numbered(copy)?;
            if info.status == VersionStatus::Approved && self.load(history, info).await?.skill.enabled {
                return Ok(info);
            }
        }
        Ok(before)
    }

    async fn serving(&self, history: &History) -> Result<SkillDetail, Error> {
        self.skill(&history.name, Some(&"serving".into())).await
    }
}

fn approved_before(history: &History, number: Option<u32>) -> Option<&VersionInfo> {
    history
        .versions
        .iter()
        .find(|info| info.status == VersionStatus::Approved && number.is_none_or(|number| info.number < number))
}
