//! The admin token, keys, and allow-lists.

use std::io::Write;
use std::num::NonZeroU32;
use std::path::PathBuf;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Actor, conflict, invalid};
use crate::agent::Scope;
use crate::app::{Error, Runtime};
use crate::protocol::text::did_you_mean;
use crate::protocol::{AllowList, Key, KeyScope, SideEffect};
use crate::skill::is_valid_name;

const TOKEN_VARIABLE: &str = "SKILLDECK_TOKEN";

pub struct AdminToken {
    pub secret: String,
    /// `None` when it comes from the environment.
    pub file: Option<PathBuf>,
    pub is_new: bool,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(example = serde_json::json!({"name": "support-bot", "scope": "execute", "rate_limit": 600}))]
pub struct NewKey {
    pub name: String,
    #[serde(default)]
    pub scope: KeyScope,
    /// One of `[agents]`, whose skills are then the only ones that it reaches.
    pub agent: Option<String>,
    /// Calls and chat turns a minute.
    #[schemars(range(max = u32::MAX))]
    pub rate_limit: Option<NonZeroU32>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct IssuedKey {
    #[serde(flatten)]
    pub key: Key,
    /// It is shown only this once.
    pub token: String,
}

impl Runtime {
    /// `SKILLDECK_TOKEN`, or else the project's own, which is made the first time.
    pub fn admin_token(&self) -> Result<AdminToken, Error> {
        let token = match self.config().environment.get(TOKEN_VARIABLE) {
            Some(secret) => AdminToken { secret: secret.trim().to_owned(), file: None, is_new: false },
            None => {
                let file = self.config().paths.state.join("token");
                let is_new = !file.exists();
                let secret = kept_secret(&file).map_err(|cause| Error::file(&file, cause))?;
                AdminToken { secret, file: Some(file), is_new }
            }
        };
        if token.secret.is_empty() || !token.secret.bytes().all(|byte| byte.is_ascii_graphic()) {
            let place = token.file.map_or_else(|| TOKEN_VARIABLE.into(), |file| file.display().to_string());
            return Err(Error::Invalid(format!(
                "the token in {place} must be ASCII with no spaces, or no header could carry it"
            )));
        }
        self.0.admin_hash.get_or_init(|| blake3::hash(token.secret.as_bytes()));
        Ok(token)
    }

    /// The holder of `token`. The admin token counts once [`Self::admin_token`] has been called.
    pub async fn authenticate(&self, token: &str) -> Result<Option<Actor>, Error> {
        // Hashes are compared in constant time, and how much of a hash matches tells nothing about the token.
        let hash = blake3::hash(token.as_bytes());
        let policy = self.0.gateway.policy().await?;
        let name = match self.0.admin_hash.get() == Some(&hash) {
            true => Some(Key::ADMIN),
            false => policy.names.get(hash.to_hex().as_str()).map(String::as_str),
        };
        Ok(name.map(|name| Actor { runtime: self.clone(), key: policy.key(name) }))
    }
}

impl Actor {
    pub async fn keys(&self) -> Result<Vec<Key>, Error> {
        self.key.require(KeyScope::Admin)?;
        let mut keys: Vec<Key> =
            self.runtime.0.gateway.policy().await?.keys.values().map(|key| Key::clone(key)).collect();
        keys.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(keys)
    }

    pub async fn add_key(&self, NewKey { name, scope, agent, rate_limit }: NewKey) -> Result<IssuedKey, Error> {
        self.key.require(KeyScope::Admin)?;
        if !is_valid_name(&name) || Key::is_built_in(&name.to_lowercase()) {
            return Err(invalid(
                "name",
                "a key's name is 1 to 64 of A-Z, a-z, 0-9, _ and -, and neither `admin` nor `cli`",
            ));
        }
        Scope::of(agent.as_deref(), self.runtime.config()).map_err(|fault| invalid("agent", fault))?;
        if agent.is_some() && scope != KeyScope::Execute {
            return Err(invalid("agent", "only a key with the scope `execute` can be held to one agent"));
        }
        let token = new_secret().map_err(|error| Error::Failed(error.to_string()))?;
        let key = Key { name, scope, agent, rate_limit, created_at: Timestamp::now(), revoked_at: None };
        let (hash, deed) = (
            blake3::hash(token.as_bytes()).to_hex().to_string(),
            self.deed("add_key").about(format!("{}, {scope}", key.name)),
        );
        let taken = || conflict(format!("there is, or was, a key named `{}`; a name is never used twice", key.name));
        self.store().add_key(key.clone(), hash, deed).await?.ok_or_else(taken)?;
        self.take_effect().await.map(|()| IssuedKey { key, token })
    }

    /// Its queued calls and its schedules are refused from now on too.
    pub async fn revoke_key(&self, name: &str) -> Result<Key, Error> {
        unknown_key(name, &self.keys().await?).map_or(Ok(()), |fault| Err(Error::NotFound(fault)))?;
        self.store().revoke_key(name.to_owned(), self.deed("revoke_key").about(name)).await?;
        self.take_effect().await?;
        Ok(Key::clone(&self.runtime.0.gateway.policy().await?.key(name)))
    }

    /// A list that was made before the skill became `dangerous` is as good as empty.
    pub async fn allow_list(&self, skill: &str) -> Result<AllowList, Error> {
        let (name, side_effect) = self.listed_skill(skill).await?;
        let list = self.runtime.0.gateway.policy().await?.allow_lists.get(&name).cloned();
        Ok(list.filter(|list| list.side_effect >= side_effect).unwrap_or(AllowList { keys: Vec::new(), side_effect }))
    }

    pub async fn set_allow_list(&self, skill: &str, mut keys: Vec<String>) -> Result<AllowList, Error> {
        let (name, side_effect) = self.listed_skill(skill).await?;
        keys.sort();
        keys.dedup();
        let known = self.keys().await?;
        let mut named = keys.iter().filter(|key| ![Key::EVERY, Key::ADMIN].contains(&key.as_str()));
        named.find_map(|key| unknown_key(key, &known)).map_or(Ok(()), |fault| Err(invalid("keys", fault)))?;
        let deed = self.deed("allow").on(&name, None).about(format!("{side_effect}: {}", keys.join(", ")));
        let list = AllowList { keys, side_effect };
        self.store().set_allow_list(name, list.clone(), deed).await?;
        self.take_effect().await.map(|()| list)
    }

    async fn listed_skill(&self, skill: &str) -> Result<(String, SideEffect), Error> {
        self.key.require(KeyScope::Admin)?;
        let history = self.history(skill).await?;
        let version = match &history.serving {
            Some(serving) => serving.clone(),
            None => self.load(&history, history.latest()?).await?,
        };
        Ok((history.name, version.skill.side_effect().max(SideEffect::Write)))
    }
}

fn kept_secret(file: &std::path::Path) -> std::io::Result<String> {
    if !file.exists() {
        // A temporary file is its owner's alone, and of two servers that start together one wins.
        let mut new = tempfile::NamedTempFile::new_in(file.parent().unwrap_or(file))?;
        writeln!(new, "{}", new_secret()?)?;
        new.as_file().sync_all()?;
        let _ = new.persist_noclobber(file);
    }
    Ok(std::fs::read_to_string(file)?.trim().to_owned())
}

fn new_secret() -> std::io::Result<String> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(|error| std::io::Error::other(error.to_string()))?;
    Ok(format!("skd_{}", BASE64_URL_SAFE_NO_PAD.encode(bytes)))
}

fn unknown_key(name: &str, keys: &[Key]) -> Option<String> {
    let names = || keys.iter().map(|key| &*key.name);
    names().all(|known| known != name).then(|| format!("there is no key named `{name}`{}", did_you_mean(name, names())))
}
