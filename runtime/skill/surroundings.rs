//! The keys of `script` that say what its processes get: packages, files, the network and memory.

use serde_json::Value;

use super::keys::{Keys, list};

pub(super) const KEYS: [&str; 6] = ["dependencies", "network", "read", "write", "sandbox", "memory"];
const DEFAULT_MEMORY_MB: usize = 2048;

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Surroundings {
    /// As pip or npm takes them.
    pub dependencies: Vec<String>,
    pub sandbox: bool,
    pub network: bool,
    /// As written: relative to the project, or after `~/` to the user's home.
    pub read: Vec<String>,
    pub write: Vec<String>,
    /// For each process.
    pub memory_mb: usize,
}

impl Default for Surroundings {
    fn default() -> Self {
        Self {
            dependencies: Vec::new(),
            sandbox: true,
            network: true,
            read: Vec::new(),
            write: Vec::new(),
            memory_mb: DEFAULT_MEMORY_MB,
        }
    }
}

impl Surroundings {
    pub(super) fn parse(keys: &mut Keys) -> Result<Self, String> {
        let surroundings = Self {
            dependencies: keys.read("dependencies", DEPENDENCIES, dependencies)?.unwrap_or_default(),
            sandbox: keys.flag("sandbox")?.unwrap_or(true),
            network: keys.flag("network")?.unwrap_or(true),
            read: keys.list("read")?,
            write: keys.list("write")?,
            memory_mb: keys.whole("memory", 64..=1 << 24)?.unwrap_or(DEFAULT_MEMORY_MB),
        };
        if !surroundings.sandbox && !surroundings.network {
            return Err("`script.network: false` needs the sandbox, which `sandbox: false` turns off".into());
        }
        Ok(surroundings)
    }
}

pub(super) const DEPENDENCIES: &str = "a list of packages, such as [\"httpx>=0.27\"] or [dayjs@1]";

/// In `a>=1,<2` the comma is part of one requirement, though YAML splits an unquoted list there.
pub(super) fn dependencies(value: &Value) -> Option<Vec<String>> {
    let mut packages: Vec<String> = Vec::new();
    for item in list(value)? {
        match packages.last_mut() {
            Some(last) if item.starts_with(['<', '>', '=', '!', '~']) => *last = format!("{last},{item}"),
            // An installer would take it for an option.
            _ if item.is_empty() || item.starts_with('-') => return None,
            _ => packages.push(item),
        }
    }
    Some(packages)
}
