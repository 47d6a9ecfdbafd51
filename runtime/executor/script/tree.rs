//! A script's process and everything that it starts. None of it outlives the [`Tree`] or the runtime.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use tempfile::TempDir;
use tokio::process::{Child, Command};

/// Every descendant inherits this variable, which gives away one that left its process group.
const MARK: &str = "SKILL_PROCESS";

/// Waits on a pipe that only the runtime holds, reading the list of live process groups. The pipe
/// closes however the runtime ends, `kill -9` included, and then the last list is killed.
const JANITOR: &str = r#"
while read -r line; do groups=$line; done
[ -n "$groups" ] || exit 0
for group in $groups; do kill -s KILL -- "-$group"; done
for file in $(grep -lsF "$1" /proc/[0-9]*/environ); do pid=${file#/proc/}; kill -s KILL "${pid%/*}"; done
"#;

/// Starts trees, and sees that they die with the runtime.
pub struct Keeper {
    runtime_id: String,
    started: AtomicU64,
    state: Mutex<KeeperState>,
}

#[derive(Default)]
struct KeeperState {
    janitor: Option<std::process::Child>,
    groups: BTreeSet<i32>,
}

impl Keeper {
    pub fn new() -> Arc<Self> {
        let runtime_id = uuid::Uuid::now_v7().simple().to_string();
        Arc::new(Self { runtime_id, started: AtomicU64::new(0), state: Mutex::default() })
    }

    pub fn spawn(self: &Arc<Self>, mut command: Command, temporary: Option<TempDir>) -> io::Result<Tree> {
        self.start_janitor()?;
        let mark = format!("{}.{}.", self.runtime_id, self.started.fetch_add(1, Ordering::Relaxed));
        // Its own group also keeps the terminal's Ctrl-C from reaching it.
        let child = command.env(MARK, &mark).process_group(0).spawn()?;
        let leader = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)).ok_or(io::ErrorKind::NotFound)?;
        self.update(|groups| groups.insert(leader.as_raw_pid()));
        Ok(Tree { child, leader, mark: format!("{MARK}={mark}"), keeper: Some(self.clone()), _temporary: temporary })
    }

    fn start_janitor(&self) -> io::Result<()> {
        let mut state = self.state.lock();
        if state.janitor.as_mut().is_none_or(|janitor| !matches!(janitor.try_wait(), Ok(None))) {
            let mut janitor = std::process::Command::new("/bin/sh");
            janitor.args(["-c", JANITOR, "skilldeck-janitor", &format!("{MARK}={}", self.runtime_id)]);
            janitor.env_clear().env("PATH", "/usr/bin:/bin").current_dir("/").process_group(0);
            state.janitor = Some(janitor.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?);
        }
        Ok(())
    }

    fn update(&self, change: impl FnOnce(&mut BTreeSet<i32>) -> bool) {
        let mut state = self.state.lock();
        change(&mut state.groups);
        let line = state.groups.iter().map(i32::to_string).collect::<Vec<_>>().join(" ") + "\n";
        if let Some(pipe) = state.janitor.as_mut().and_then(|janitor| janitor.stdin.as_mut()) {
            // A janitor that has died is replaced at the next spawn.
            let _ = pipe.write_all(line.as_bytes());
        }
    }
}

impl Drop for Keeper {
    /// Every tree holds the keeper, so by now the janitor has nothing left to do.
    fn drop(&mut self) {
        if let Some(mut janitor) = self.state.get_mut().janitor.take() {
            let _ = janitor.kill();
            let _ = janitor.wait();
        }
    }
}

pub struct Tree {
    pub child: Child,
    leader: Pid,
    mark: String,
    /// `None` once killed.
    keeper: Option<Arc<Keeper>>,
    /// Removed after the processes are killed.
    _temporary: Option<TempDir>,
}

impl Tree {
    pub fn kill(&mut self) {
        let Some(keeper) = self.keeper.take() else { return };
        // Descendants are listed first, while they still hang from the leader.
        let descendants = if self.child.id().is_some() { strays::below(self.leader) } else { Vec::new() };
        let _ = kill_process_group(self.leader, Signal::KILL);
        for stray in descendants.into_iter().chain(strays::marked(&self.mark)) {
            let _ = kill_process(stray, Signal::KILL);
        }
        keeper.update(|groups| groups.remove(&self.leader.as_raw_pid()));
    }
}

impl Drop for Tree {
    fn drop(&mut self) {
        self.kill();
    }
}

/// `exited with status 3`, `was killed by SIGSEGV`
pub fn describe_exit(status: ExitStatus) -> String {
    let name = |signal| match signal {
        libc::SIGSEGV => "SIGSEGV (a segmentation fault)".to_owned(),
        libc::SIGABRT => "SIGABRT".to_owned(),
        libc::SIGBUS => "SIGBUS".to_owned(),
        libc::SIGKILL => "SIGKILL (perhaps for lack of memory)".to_owned(),
        libc::SIGTERM => "SIGTERM".to_owned(),
        other => format!("signal {other}"),
    };
    match status.signal() {
        Some(signal) => format!("was killed by {}", name(signal)),
        None => format!("exited with status {}", status.code().unwrap_or_default()),
    }
}

/// Finds the processes that called `setsid`, which a signal to the group would miss.
#[cfg(target_os = "linux")]
mod strays {
    use std::fs;

    use rustix::process::Pid;

    fn parse(pid: &str) -> Option<Pid> {
        Pid::from_raw(pid.parse().ok()?)
    }

    pub fn below(root: Pid) -> Vec<Pid> {
        let mut found = vec![root];
        let mut next = 0;
        while let Some(parent) = found.get(next) {
            for thread in fs::read_dir(format!("/proc/{}/task", parent.as_raw_pid())).into_iter().flatten().flatten() {
                let children = fs::read_to_string(thread.path().join("children")).unwrap_or_default();
                found.extend(children.split_whitespace().filter_map(parse));
            }
            next += 1;
        }
        found
    }

    pub fn marked(mark: &str) -> Vec<Pid> {
        let has_mark = |entry: fs::DirEntry| {
            let pid = parse(entry.file_name().to_str()?)?;
            memchr::memmem::find(&fs::read(entry.path().join("environ")).ok()?, mark.as_bytes()).map(|_| pid)
        };
        fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(has_mark).collect()
    }
}

/// Elsewhere there is no cheap way to list them, and the process group is all that is killed.
#[cfg(not(target_os = "linux"))]
mod strays {
    use rustix::process::Pid;

    pub fn below(_root: Pid) -> Vec<Pid> {
        Vec::new()
    }

    pub fn marked(_mark: &str) -> Vec<Pid> {
        Vec::new()
    }
}
