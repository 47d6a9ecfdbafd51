//! One Python or JavaScript process that serves the calls of one version, one at a time.
//!
//! It talks over a socket on descriptor 3, so nothing that the skill prints can reach the protocol.
//! A request is a line of JSON parameters, after a line of `T` and the `traceparent` if that has changed.
//! A reply is a tag and a line of JSON: `R` and the result,
//! `E` and an error, or `L` and the error that kept the code from loading. Before it, the worker may send `C` and a call of
//! another skill, each of which gets `A` and its envelope.

use std::os::fd::AsRawFd;
use std::process::Stdio;
use std::time::Duration;

use futures_util::stream::{self, FuturesUnordered, StreamExt};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::{AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};
use tokio::process::Command;

use super::capture::{Capped, MAX_OUTPUT_BYTES, Pipe, Printed, parse_output};
use super::launch::{Launcher, plumbing_failed};
use super::tree::{Tree, describe_exit};
use super::{Children, Code, Failure, Output};
use crate::protocol::{Bundle, CallRequest, ErrorCode};
use crate::skill::folder::lay_out;
use crate::skill::{Function, Language};

const CHANNEL_FD: i32 = 3;
/// How long a worker has to flush its files and exit once its channel is closed.
const EXIT_GRACE: Duration = Duration::from_millis(500);
/// Of one call's calls of other skills. The rest wait in the channel.
const MAX_OPEN_CALLS: usize = 8;

pub struct Worker {
    tree: Tree,
    replies: BufReader<OwnedReadHalf>,
    requests: OwnedWriteHalf,
    printing: Pipe,
    reusable: bool,
    /// What its environment has now.
    traceparent: String,
}

#[derive(Deserialize)]
struct Raised {
    message: String,
    traceback: Option<Box<str>>,
}

#[derive(Deserialize)]
struct ChildCall {
    id: u64,
    skill: String,
    params: Value,
}

impl Worker {
    pub fn start(launcher: &Launcher, code: &Code<'_>, function: &Function) -> Result<Self, Failure> {
        let (flags, name, source): (&[&str], _, _) = match function.language {
            // Unbuffered, for C's stdio too, so that a print is in the pipe before the reply is sent.
            Language::Python => (&["-u", "-X", "utf8"], "skilldeck_worker.py", include_str!("skilldeck_worker.py")),
            Language::JavaScript => (&[], "skilldeck_worker.mjs", include_str!("skilldeck_worker.mjs")),
        };
        let bundle = Bundle::of_texts([(name, source)]);
        let dir = launcher.config.paths.cache.join("workers").join(&bundle.digest(None)[..16]);
        lay_out(&bundle, &dir)
            .map_err(|error| Failure::new(ErrorCode::Internal, format!("cannot write {}: {error}", dir.display())))?;

        let declared: Vec<&str> = code.skill.parameters.properties().map(|(name, _)| name).collect();
        let setup =
            json!({"root": code.snapshot, "entry": function.entry, "names": function.names, "declared": declared});
        let (ours, theirs) = std::os::unix::net::UnixStream::pair().map_err(plumbing_failed)?;
        let (printing, printing_end) = Pipe::new().map_err(plumbing_failed)?;
        let mut launch = launcher.launch(function.language.interpreter(), code, Some(&dir))?;
        let command = &mut launch.command;
        command.args(flags).arg(dir.join(name)).arg(setup.to_string());
        command.stdin(Stdio::null()).stdout(printing_end.try_clone().map_err(plumbing_failed)?).stderr(printing_end);
        pass_channel(command, theirs.as_raw_fd());
        let tree = launcher.spawn(launch)?;

        let channel = ours.set_nonblocking(true).and_then(|()| UnixStream::from_std(ours)).map_err(plumbing_failed)?;
        let (replies, requests) = channel.into_split();
        Ok(Self {
            tree,
            replies: BufReader::with_capacity(64 << 10, replies),
            requests,
            printing,
            reusable: false,
            traceparent: String::new(),
        })
    }

    pub fn is_alive(&mut self) -> bool {
        matches!(self.tree.child.try_wait(), Ok(None))
    }

    pub fn is_reusable(&self) -> bool {
        self.reusable
    }

    pub async fn call(
        &mut self,
        params: &Value,
        children: Children<'_>,
        printed: &mut Printed,
    ) -> Result<Output, Failure> {
        if std::mem::take(&mut self.reusable) {
            // What a background thread printed since the last call is not this caller's to see.
            self.printing.drain(|_| {});
        }
        let traceparent = children.context.origin.valid_traceparent().unwrap_or_default();
        let request = match self.traceparent == traceparent {
            true => format!("{params}\n"),
            false => format!("T{traceparent}\n{params}\n"),
        };
        traceparent.clone_into(&mut self.traceparent);
        let exchange = exchange(&mut self.requests, &mut self.replies, request, children);
        // A forked child may hold the channel open after the worker has died, so its exit is watched too.
        let reply = tokio::select! {
            biased;
            reply = exchange => reply,
            _ = self.tree.child.wait() => None,
            never = self.printing.follow(|bytes| printed.push(bytes)) => match never {},
        };
        let result = match reply {
            Some(reply) => self.read_reply(&reply),
            None => Err(self.post_mortem().await),
        };
        self.printing.drain(|bytes| printed.push(bytes));
        result
    }

    fn read_reply(&mut self, reply: &Capped) -> Result<Output, Failure> {
        let (tag, json) = reply.bytes.split_first().unwrap_or((&0, &[]));
        if *tag == b'R' {
            // A worker that has built a huge result keeps the memory, so it is not kept.
            self.reusable = !reply.overflowed;
            return parse_output(json, reply.overflowed);
        }
        let Ok(Raised { message, traceback }) = serde_json::from_slice(json) else {
            let fault = match (reply.overflowed, tag) {
                (true, b'C') => "gave `execute` parameters over the limit of 2 MB",
                (true, _) => "raised an error too large to keep",
                (false, _) => "wrote to its worker's channel",
            };
            return Err(Failure::new(ErrorCode::SkillError, format!("the skill {fault}")));
        };
        self.reusable = *tag == b'E';
        Err(Failure { traceback, ..Failure::new(ErrorCode::SkillError, message) })
    }

    async fn post_mortem(&mut self) -> Failure {
        let how = match tokio::time::timeout(EXIT_GRACE, self.tree.child.wait()).await {
            Ok(Ok(status)) => describe_exit(status),
            _ => "closed its worker's channel".to_owned(),
        };
        self.tree.kill();
        Failure::new(ErrorCode::Crashed, format!("the skill's process {how} before it answered")).with_last_words()
    }

    pub async fn stop(self) {
        let Self { mut tree, requests, replies, printing, .. } = self;
        drop((requests, replies));
        tokio::select! {
            _ = tokio::time::timeout(EXIT_GRACE, tree.child.wait()) => {}
            never = printing.follow(|_| {}) => match never {},
        }
    }
}

/// Sends the parameters, and serves the worker's calls until its reply comes. `None` if the channel closes first.
async fn exchange(
    requests: &mut OwnedWriteHalf,
    replies: &mut BufReader<OwnedReadHalf>,
    request: String,
    children: Children<'_>,
) -> Option<Capped> {
    requests.write_all(request.as_bytes()).await.ok()?;
    // As a stream, so that a line half read survives the wake-up for an answer.
    let mut lines = std::pin::pin!(stream::unfold(replies, |replies| async move {
        Capped::new(MAX_OUTPUT_BYTES + 1).read_line(replies).await.map(|line| (line, replies))
    }));
    let mut open = FuturesUnordered::new();
    loop {
        tokio::select! {
            line = lines.next(), if open.len() < MAX_OPEN_CALLS => {
                let line = line?;
                let call = line.bytes.strip_prefix(b"C").and_then(|json| serde_json::from_slice(json).ok());
                let Some(ChildCall { id, skill, params }) = call else { return Some(line) };
                open.push(async move { (id, children.call(CallRequest::new(&skill, params), None).await) });
            }
            Some((id, envelope)) = open.next() => {
                requests.write_all(format!("A{}\n", json!({"id": id, "envelope": envelope})).as_bytes()).await.ok()?;
            }
        }
    }
}

#[expect(unsafe_code, reason = "std has no safe way to give a child a fourth descriptor")]
fn pass_channel(command: &mut Command, channel: i32) {
    // SAFETY: the closure calls only `dup2` and `fcntl`, which are safe between fork and exec, and the
    // caller keeps `channel` open until the spawn. `dup2` onto itself would leave close-on-exec set.
    unsafe {
        command.pre_exec(move || {
            match libc::dup2(channel, CHANNEL_FD) == -1 || libc::fcntl(CHANNEL_FD, libc::F_SETFD, 0) == -1 {
                true => Err(std::io::Error::last_os_error()),
                false => Ok(()),
            }
        });
    }
}
