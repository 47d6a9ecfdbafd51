pub mod hub;
mod model;
mod project;
mod served;
mod server;
mod terminal;

use std::path::PathBuf;
use std::time::{Duration, Instant};

pub use model::*;
pub use project::*;
pub use served::*;
pub use server::*;
pub use terminal::Terminal;

/// Asserts that the text holds each of the parts.
macro_rules! assert_has {
    ($text:expr, $($part:expr),+ $(,)?) => {{
        let text = $text.to_string();
        $(assert!(text.contains(&$part.to_string()), "expected {:?} in:\n{text}", $part);)+
    }};
}
pub(crate) use assert_has;

/// Waits for something that another process will bring about. The limit only ends a hung test.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(60), "never happened: {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// A zombie counts as dead: in a container nothing may be there to reap it.
pub fn is_running(pid: &str) -> bool {
    let state = std::process::Command::new("ps").args(["-o", "stat=", "-p", pid.trim()]).output().unwrap().stdout;
    state.trim_ascii().first().is_some_and(|&first| first != b'Z')
}

/// Third-party test data, which is not in this repository.
pub fn shared_data(folder: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("SKILLDECK_TEST_DATA").unwrap()).join(folder).canonicalize().unwrap()
}

/// What the command printed.
#[track_caller]
pub fn succeed(command: &mut std::process::Command) -> String {
    let output = command.output().unwrap();
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success(), "{printed}");
    printed
}
