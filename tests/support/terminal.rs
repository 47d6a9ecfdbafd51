//! The binary in a pseudo-terminal, with an emulator to tell what a person would see.

use std::io::{Read, Write};
use std::sync::{Arc, Mutex};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};

use super::Project;

const ROWS: u16 = 60;
const COLUMNS: u16 = 110;

pub struct Terminal {
    child: Box<dyn Child + Send + Sync>,
    keys: Arc<Mutex<Box<dyn Write + Send>>>,
    seen: Arc<Mutex<(vt100::Parser, Vec<u8>)>>,
    _master: Box<dyn MasterPty + Send>,
}

impl Terminal {
    pub fn open(project: &Project, args: &[&str], environment: &[(&str, &str)]) -> Self {
        let pty = native_pty_system().openpty(PtySize { rows: ROWS, cols: COLUMNS, ..PtySize::default() }).unwrap();
        let mut command = CommandBuilder::new(env!("CARGO_BIN_EXE_skilldeck"));
        command.args(args);
        command.cwd(project.path(""));
        command.env_clear();
        command.env("TERM", "xterm-256color");
        project.environment().iter().for_each(|(name, value)| command.env(name, value));
        environment.iter().for_each(|(name, value)| command.env(name, value));
        let terminal = Self {
            child: pty.slave.spawn_command(command).unwrap(),
            keys: Arc::new(Mutex::new(pty.master.take_writer().unwrap())),
            seen: Arc::new(Mutex::new((
                vt100::Parser::new(ROWS.try_into().unwrap(), COLUMNS.try_into().unwrap(), 0),
                Vec::new(),
            ))),
            _master: pty.master,
        };
        let (mut output, keys, seen) =
            (terminal._master.try_clone_reader().unwrap(), terminal.keys.clone(), terminal.seen.clone());
        std::thread::spawn(move || {
            let mut byte = [0];
            while output.read_exact(&mut byte).is_ok() {
                let (emulator, raw) = &mut *seen.lock().unwrap();
                emulator.process(&byte);
                raw.extend(byte);
                if raw.ends_with(b"\x1b[6n") {
                    let (row, column) = emulator.screen().cursor_position();
                    let _ = keys.lock().unwrap().write_all(format!("\x1b[{};{}R", row + 1, column + 1).as_bytes());
                }
            }
        });
        terminal
    }

    pub fn chat(project: &Project) -> Self {
        let terminal = Self::open(project, &[], &[]);
        terminal.wait_for_prompt();
        terminal
    }

    pub fn screen(&self) -> String {
        self.seen.lock().unwrap().0.screen().contents()
    }

    /// Every byte that reached the terminal.
    pub fn raw(&self) -> String {
        String::from_utf8_lossy(&self.seen.lock().unwrap().1).into_owned()
    }

    pub fn press(&self, keys: &str) {
        self.keys.lock().unwrap().write_all(keys.as_bytes()).unwrap();
    }

    /// Types a line, and waits for `expected` and then for the next prompt.
    #[track_caller]
    pub fn enter(&self, line: &str, expected: &str) {
        self.press(&format!("{line}\r"));
        self.wait_for(expected);
        self.wait_for_prompt();
    }

    #[track_caller]
    pub fn wait_for(&self, text: &str) {
        self.wait_until(|screen| screen.contains(text));
    }

    #[track_caller]
    pub fn wait_for_prompt(&self) {
        self.wait_until(|screen| screen.trim_end().ends_with('›'));
    }

    #[track_caller]
    fn wait_until(&self, holds: impl Fn(&str) -> bool) {
        let start = std::time::Instant::now();
        while !holds(&self.screen()) {
            assert!(start.elapsed().as_secs() < 60, "the screen never got there:\n{}", self.screen());
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
    }

    pub fn exit_code(&mut self) -> u32 {
        self.child.wait().unwrap().exit_code()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill();
    }
}
