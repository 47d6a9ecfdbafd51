//! Any program, in a process of its own for each call.

use std::io::{BufRead, BufReader, Read};
use std::process::{ExitStatus, Stdio};

use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;

use super::capture::{Capped, MAX_OUTPUT_BYTES, Pipe, Printed, parse_output};
use super::launch::{Launch, Launcher, plumbing_failed};
use super::tree::describe_exit;
use super::{Code, Failure, Output};
use crate::protocol::ErrorCode;
use crate::skill::{Language, Skill};

/// JSON on stdin, JSON on stdout.
pub async fn run(
    launcher: &Launcher,
    code: &Code<'_>,
    words: &[String],
    params: &Value,
    traceparent: Option<&str>,
    printed: &mut Printed,
) -> Result<Output, Failure> {
    let resolved = words.iter().map(|word| resolve(word, code));
    let mut command = command_for(launcher, code, &words[0], resolved.skip(1))?;
    command.command.envs(traceparent.map(|trace| ("TRACEPARENT", trace)));
    let mut stdout = Capped::new(MAX_OUTPUT_BYTES);
    let status =
        run_to_exit(launcher, command, format!("{params}\n"), |bytes| stdout.push(bytes), |bytes| printed.push(bytes))
            .await?;
    let text = stdout.bytes.trim_ascii();
    if !status.success() {
        printed.push(text);
        let code = if status.code().is_some() { ErrorCode::SkillError } else { ErrorCode::Crashed };
        return Err(Failure::new(code, format!("the command {}", describe_exit(status))).with_last_words());
    }
    if text.is_empty() {
        return Ok(Output::Whole(Value::Null));
    }
    parse_output(text, stdout.overflowed).or_else(|_| {
        // Progress lines before the result belong to the record. Earlier JSON is not one of those.
        let opens_json = |line: &[u8]| {
            line.starts_with(b"{") || serde_json::from_slice::<Vec<Value>>(line).is_ok() || line.trim_ascii() == b"["
        };
        let lines = text.split_inclusive(|&byte| byte == b'\n');
        let (progress, result) = text.split_at(lines.take_while(|line| !opens_json(line)).map(<[u8]>::len).sum());
        printed.push(progress);
        parse_output(result, false).map_err(|_| {
            printed.push(result);
            Failure::new(ErrorCode::InvalidOutput, "the command must print its result as one JSON value on stdout")
                .with_last_words()
        })
    })
}

/// For scripts written to be run by hand: arguments in, text out, and an exit status that is news, not a fault.
pub async fn run_for_text(
    launcher: &Launcher,
    code: &Code<'_>,
    words: &[String],
    printed: &mut Printed,
) -> Result<Output, Failure> {
    let command = command_for(launcher, code, &words[0], words[1..].iter().cloned())?;
    let (mut stdout, mut stderr) = (Capped::new(MAX_OUTPUT_BYTES / 2), Capped::new(MAX_OUTPUT_BYTES / 4));
    let on_stderr = |bytes: &[u8]| {
        stderr.push(bytes);
        printed.push(bytes);
    };
    let status = run_to_exit(launcher, command, String::new(), |bytes| stdout.push(bytes), on_stderr).await?;
    let text = |stream: &Capped| String::from_utf8_lossy(&stream.bytes).into_owned();
    match status.code() {
        None => {
            Err(Failure::new(ErrorCode::Crashed, format!("the script {}", describe_exit(status))).with_last_words())
        }
        Some(_) if stdout.overflowed => Ok(Output::Prefix(text(&stdout))),
        Some(_) if stderr.overflowed => Ok(Output::Prefix(text(&stdout) + &text(&stderr))),
        Some(exit_code) => {
            Ok(Output::Whole(json!({"exit_code": exit_code, "stdout": text(&stdout), "stderr": text(&stderr)})))
        }
    }
}

pub fn is_bundled(word: &str, skill: &Skill) -> bool {
    skill.files.iter().any(|file| file == word.trim_start_matches("./"))
}

/// A word that names one of the skill's files means that file, not one in the workspace.
fn resolve(word: &str, code: &Code<'_>) -> String {
    match is_bundled(word, code.skill) {
        true => code.snapshot.join(word.trim_start_matches("./")).to_string_lossy().into_owned(),
        false => word.to_owned(),
    }
}

/// A bundled script runs through its interpreter, because archives and checkouts lose the executable bit.
fn command_for(
    launcher: &Launcher,
    code: &Code<'_>,
    program: &str,
    arguments: impl Iterator<Item = String>,
) -> Result<Launch, Failure> {
    let path = resolve(program, code);
    let mut words = if is_bundled(program, code.skill) { interpreter_of(&path) } else { Vec::new() };
    words.push(path);
    let mut launch = launcher.launch(&words[0], code, None)?;
    launch.command.args(&words[1..]).args(arguments);
    Ok(launch)
}

fn interpreter_of(path: &str) -> Vec<String> {
    let mut first_line = String::new();
    if let Ok(file) = std::fs::File::open(path) {
        let _ = BufReader::new(file.take(256)).read_line(&mut first_line);
    }
    let by_extension = match path.rsplit('.').next() {
        Some("sh" | "bash") => Some("bash"),
        Some("rb") => Some("ruby"),
        Some("pl") => Some("perl"),
        _ => Language::of_file(path).map(Language::interpreter),
    };
    match first_line.strip_prefix("#!") {
        // Whichever Python the line names, or uv, would not have the skill's packages.
        Some(line) if line.contains("python") || line.contains("uv run") => vec!["python3".to_owned()],
        Some(line) => line.split_whitespace().map(str::to_owned).collect(),
        None => by_extension.map(str::to_owned).into_iter().collect(),
    }
}

pub async fn run_to_exit(
    launcher: &Launcher,
    mut launch: Launch,
    input: String,
    mut on_stdout: impl FnMut(&[u8]),
    mut on_stderr: impl FnMut(&[u8]),
) -> Result<ExitStatus, Failure> {
    let (stdout, stdout_end) = Pipe::new().map_err(plumbing_failed)?;
    let (stderr, stderr_end) = Pipe::new().map_err(plumbing_failed)?;
    launch.command.stdin(Stdio::piped()).stdout(stdout_end).stderr(stderr_end);
    let mut tree = launcher.spawn(launch)?;
    let stdin = tree.child.stdin.take();
    let feed = async {
        // A program need not read its input. Either way stdin is closed, so that it cannot wait for more.
        if let Some(mut stdin) = stdin {
            let _ = stdin.write_all(input.as_bytes()).await;
        }
        std::future::pending().await
    };
    // The exit ends the call, not the pipes: a background child may hold those open.
    let status = tokio::select! {
        status = tree.child.wait() => status.map_err(plumbing_failed)?,
        never = feed => never,
        never = stdout.follow(&mut on_stdout) => match never {},
        never = stderr.follow(&mut on_stderr) => match never {},
    };
    tree.kill();
    stdout.drain(on_stdout);
    stderr.drain(on_stderr);
    Ok(status)
}
