//! What a script may reach, and the system's means of holding it to that.

#[cfg(target_os = "linux")]
mod linux;
mod places;

use std::path::PathBuf;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::process::Command;

#[cfg(target_os = "linux")]
pub use linux::{confine, gaps, is_available};
pub use places::{Place, Places};

/// Each path stands for all that is below it.
#[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "nothing enforces it here"))]
pub struct Access {
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    pub network: bool,
}

/// The limit is on data, not on address space, of which Node reserves gigabytes that it never uses.
#[expect(unsafe_code, reason = "std has no safe way to limit a child")]
pub fn cap_memory(command: &mut Command, megabytes: usize) {
    let bytes = ((megabytes as u64) << 20).min(getrlimit(Resource::Data).maximum.unwrap_or(u64::MAX));
    // SAFETY: the closure makes one system call and allocates nothing.
    unsafe {
        command.pre_exec(move || {
            // macOS refuses a limit below what the process has mapped already, and `gaps` says so.
            let _ = setrlimit(Resource::Data, Rlimit { current: Some(bytes), maximum: Some(bytes) });
            Ok(())
        });
    }
}

#[cfg(not(target_os = "linux"))]
pub fn confine(_command: &mut Command, _access: &Access) -> std::io::Result<()> {
    Ok(())
}

#[cfg(not(target_os = "linux"))]
pub fn is_available() -> bool {
    false
}

#[cfg(not(target_os = "linux"))]
pub fn gaps() -> Option<String> {
    Some("this system has no Landlock, so the limits on scripts' files, network and memory are not enforced".into())
}
