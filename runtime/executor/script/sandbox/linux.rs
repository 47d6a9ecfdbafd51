//! Landlock for files and signals, seccomp for the network, and none of root's powers over other processes.

use std::collections::BTreeMap;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::LazyLock;

use landlock::{
    ABI, Access as _, AccessFs, AccessNet, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError, Scope,
    path_beneath_rules,
};
use rustix::thread::{CapabilitySet, CapabilitySets, capabilities, set_capabilities, set_no_new_privs};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};
use tokio::process::Command;

use super::Access;

/// The newest that this code was written for. An older kernel enforces the part that it knows.
const WRITTEN_FOR: ABI = ABI::V10;
const DEVICES: [&str; 5] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"];
/// The sockets of the system's name services.
const RESOLVERS: [&str; 2] = ["/run/systemd/resolve", "/var/run/nscd"];

/// 0 or less where there is no Landlock.
#[expect(unsafe_code, reason = "the landlock crate does not tell the kernel's version before it restricts")]
static VERSION: LazyLock<libc::c_long> = LazyLock::new(|| {
    const ASK_VERSION: u32 = 1;
    // SAFETY: with this flag the call takes no attributes, and only returns a number.
    unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, std::ptr::null::<u8>(), 0_usize, ASK_VERSION) }
});

/// Unlike Landlock's rules on ports, this covers every protocol on every kernel.
static NO_NETWORK: LazyLock<Option<BpfProgram>> = LazyLock::new(|| {
    let not_local = SeccompCondition::new(0, SeccompCmpArgLen::Dword, SeccompCmpOp::Ne, libc::AF_UNIX as u64).ok()?;
    // io_uring can open a socket without the system call.
    let rules = BTreeMap::from([
        (libc::SYS_socket, vec![SeccompRule::new(vec![not_local]).ok()?]),
        (libc::SYS_io_uring_setup, vec![]),
    ]);
    let refusal = SeccompAction::Errno(libc::ENETDOWN as u32);
    SeccompFilter::new(rules, SeccompAction::Allow, refusal, std::env::consts::ARCH.try_into().ok()?)
        .ok()?
        .try_into()
        .ok()
});

pub fn is_available() -> bool {
    *VERSION > 0
}

/// What this kernel does not enforce.
pub fn gaps() -> Option<String> {
    if !is_available() {
        return Some("this system has no Landlock, so the limits on scripts' files are not enforced: they can read and write all that you can".into());
    }
    let since =
        [(3, "emptying files"), (6, "signalling your other processes"), (9, "connecting to local socket files")];
    let missing: Vec<&str> =
        since.into_iter().filter(|&(version, _)| *VERSION < version).map(|(_, what)| what).collect();
    (!missing.is_empty())
        .then(|| format!("this kernel's Landlock (ABI {}) cannot keep scripts from {}", *VERSION, missing.join(", ")))
}

#[expect(unsafe_code, reason = "the rules must take hold between fork and exec")]
pub fn confine(command: &mut Command, access: &Access) -> io::Result<()> {
    let rules = is_available().then(|| rules_for(access)).transpose().map_err(io::Error::other)?.flatten();
    let no_filter = || io::Error::other("the network cannot be cut on this processor");
    let filter = (!access.network).then(|| NO_NETWORK.as_ref().ok_or_else(no_filter)).transpose()?;
    // Root could otherwise read the runtime's environment. It keeps only its way past the owners of files.
    let kept = capabilities(None)?.effective & CapabilitySet::DAC_OVERRIDE;
    // SAFETY: the closure makes only system calls, on values made before the fork, and allocates nothing.
    unsafe {
        command.pre_exec(move || {
            set_no_new_privs(true)?;
            set_capabilities(
                None,
                CapabilitySets { effective: kept, permitted: kept, inheritable: CapabilitySet::empty() },
            )?;
            let is_restricted =
                |rules: &OwnedFd| libc::syscall(libc::SYS_landlock_restrict_self, rules.as_raw_fd(), 0) == 0;
            match rules.as_ref().is_none_or(is_restricted)
                && filter.is_none_or(|filter| seccompiler::apply_filter(filter).is_ok())
            {
                true => Ok(()),
                false => Err(io::Error::last_os_error()),
            }
        });
    }
    Ok(())
}

/// A path that does not exist is passed over.
fn rules_for(access: &Access) -> Result<Option<OwnedFd>, RulesetError> {
    let all = AccessFs::from_all(WRITTEN_FOR);
    let mut ruleset = Ruleset::default().handle_access(all)?.scope(Scope::from_all(WRITTEN_FOR))?;
    if !access.network {
        ruleset = ruleset.handle_access(AccessNet::from_all(WRITTEN_FOR))?;
    }
    let resolvers = RESOLVERS.iter().filter(|_| access.network);
    let created = (ruleset.create()?)
        .add_rules(path_beneath_rules(&access.read, AccessFs::from_read(WRITTEN_FOR)))?
        .add_rules(path_beneath_rules(&access.write, all & !(AccessFs::MakeBlock | AccessFs::MakeChar)))?
        .add_rules(path_beneath_rules(DEVICES, AccessFs::from_file(WRITTEN_FOR)))?
        .add_rules(path_beneath_rules(resolvers, AccessFs::from_read(WRITTEN_FOR) | AccessFs::ResolveUnix))?;
    Ok(created.into())
}
