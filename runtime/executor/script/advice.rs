//! The system refuses a script in its own words. This finds the key of SKILL.md that would have allowed it.

use std::path::Path;

use super::Code;
use super::sandbox::{self, Places};
use crate::protocol::SideEffect;

const MISSING_PACKAGE: [&str; 3] = ["No module named '", "Cannot find package '", "Cannot find module '"];
const NO_MEMORY: [&str; 7] = [
    "MemoryError",
    "can't start new thread",
    "out of memory",
    "Cannot allocate memory",
    "allocation failed",
    "bad_alloc",
    "memory exhausted",
];
const NO_NETWORK: [&str; 8] = [
    "Network is down",
    "ENETDOWN",
    "name resolution",
    "EAI_AGAIN",
    "ENOTFOUND",
    "fetch failed",
    "not resolve host",
    "t connect to server",
];
const DENIED: [&str; 6] = [
    "Permission denied",
    "EACCES",
    "权限不够",
    "Invalid cross-device link",
    "unable to open database file",
    "readonly database",
];

/// Python's locks between processes are files in a folder that every program shares, and their error names no path.
pub fn about_traceback(traceback: Option<&str>) -> Option<String> {
    let is_lock = traceback?.contains("SemLock(") && traceback?.contains("PermissionError");
    is_lock.then(|| "`multiprocessing` needs `script.write: [/dev/shm]`".into())
}

/// `evidence` is the error, or what the script last printed.
pub fn about(evidence: &str, code: &Code<'_>, places: &Places) -> Option<String> {
    let surroundings = &code.skill.surroundings;
    let line_with = |signs: &[&str]| evidence.lines().rev().find(|line| signs.iter().any(|sign| line.contains(sign)));
    let missing = MISSING_PACKAGE.iter().find_map(|sign| evidence.split_once(sign)?.1.split('\'').next());
    if let Some(module) = missing.filter(|module| !module.starts_with(['.', '/', '_'])) {
        return Some(code.toolchain.advice_on_missing(module));
    }
    if line_with(&NO_MEMORY).is_some() {
        return Some(format!("its memory is capped at {} MB, which `script.memory` raises", surroundings.memory_mb));
    }
    if !surroundings.sandbox || !sandbox::is_available() {
        return None;
    }
    if !surroundings.network && line_with(&NO_NETWORK).is_some() {
        return Some("the sandbox has cut its network, which `script.network: true` allows".into());
    }
    let line = line_with(&DENIED)?;
    let path = path_in(line).map(|path| places.real(Path::new(path)));
    let is_readonly = code.skill.side_effect() == SideEffect::Readonly;
    Some(match &path {
        Some(path) if path.starts_with(&code.snapshot) => "a skill's own folder is read-only; keep state in SKILL_DATA_DIR".into(),
        Some(path) if places.is_secret(path) => "the sandbox lets no script open that; a value that it needs goes under `secrets`".into(),
        Some(path) if places.is_trusted(path) => "the sandbox lets no script write that; to read it, list it under `script.read`".into(),
        Some(path) if path.starts_with(&places.workspace) && is_readonly => {
            "the sandbox lets a `readonly` skill only read workspace/; declare `side_effect: write`, or list the path under `script.write`".into()
        }
        Some(path) if path.starts_with(&places.workspace) => return None,
        _ if places.declared(code.skill).is_ok_and(|(_, write)| write.iter().any(|listed| listed.is_file())) => {
            "a file under `script.write` can only be changed in place; for a database, or to replace a file, list its folder".into()
        }
        _ => {
            let workspace = if is_readonly && path.is_none() { ", and `side_effect: write` lets it write workspace/" } else { "" };
            format!("if that is the sandbox, listing the path under `script.read` or `script.write` allows it{workspace}")
        }
    })
}

/// Python and Node quote the path last. A shell's tools put it before the cause.
fn path_in(line: &str) -> Option<&str> {
    let path = match line.split_once(": Permission denied") {
        Some((before, _)) if !before.ends_with('\'') => before.rsplit([' ', ':']).next(),
        _ => line.rsplit('\'').nth(1),
    };
    path.filter(|path| !path.is_empty())
}
