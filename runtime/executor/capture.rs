//! Reads what a process sends, in bounded memory however much that is.

use std::collections::VecDeque;
use std::io;

use serde_json::Value;
use tokio::io::{AsyncBufRead, AsyncBufReadExt};
use tokio::net::unix::pipe::Receiver;

use super::{Failure, Output};
use crate::protocol::ErrorCode;
use crate::template::as_text;

pub const MAX_OUTPUT_BYTES: usize = 2 << 20;
/// This much of the start of what a skill prints is kept, and as much of the end.
const PRINTED_EDGE_BYTES: usize = 32 << 10;
/// The most that a pipe can hold, so a child that never stops printing cannot hold up the reply.
const MAX_DRAIN_BYTES: usize = 1 << 20;

/// What a skill wrote to stdout and stderr.
#[derive(Default)]
pub struct Printed {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    dropped: usize,
}

impl Printed {
    pub fn push(&mut self, bytes: &[u8]) {
        let (head, rest) = bytes.split_at(bytes.len().min(PRINTED_EDGE_BYTES - self.head.len()));
        self.head.extend(head);
        self.tail.extend(rest);
        let excess = self.tail.len().saturating_sub(PRINTED_EDGE_BYTES);
        self.tail.drain(..excess);
        self.dropped += excess;
    }

    /// What is kept so far, not redacted.
    pub(super) fn peek(&self) -> String {
        String::from_utf8_lossy(&self.head.iter().chain(&self.tail).copied().collect::<Vec<u8>>()).into_owned()
    }

    /// The text; or its start, with the number of bytes left out and its end.
    pub fn into_text(mut self) -> (String, Option<(usize, String)>) {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        if self.dropped == 0 {
            self.head.extend(self.tail);
            return (text(&self.head), None);
        }
        (text(&self.head), Some((self.dropped, text(self.tail.make_contiguous()))))
    }
}

/// The reading end of a process's stdout or stderr.
pub struct Pipe(Receiver);

impl Pipe {
    pub fn new() -> io::Result<(Self, io::PipeWriter)> {
        let (reader, writer) = io::pipe()?;
        Ok((Self(Receiver::from_owned_fd(reader.into())?), writer))
    }

    /// Never returns, not even at the end of the pipe: the process's exit is what ends a wait.
    pub async fn follow(&self, mut sink: impl FnMut(&[u8])) -> std::convert::Infallible {
        while self.0.readable().await.is_ok() {
            match self.0.try_io(|| self.read_available(&mut sink)) {
                Ok(true) => tokio::task::yield_now().await,
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                Ok(false) | Err(_) => break,
            }
        }
        std::future::pending().await
    }

    /// Takes what is in the pipe now. It asks the pipe itself, since tokio may not have heard yet.
    pub fn drain(&self, sink: impl FnMut(&[u8])) {
        let _ = self.read_available(sink);
    }

    /// Returns whether the pipe is still open.
    fn read_available(&self, mut sink: impl FnMut(&[u8])) -> io::Result<bool> {
        let mut buffer = [std::mem::MaybeUninit::uninit(); 16 << 10];
        let mut total = 0;
        while total < MAX_DRAIN_BYTES {
            let (bytes, _) = rustix::io::read(&self.0, &mut buffer)?;
            if bytes.is_empty() {
                return Ok(false);
            }
            sink(bytes);
            total += bytes.len();
        }
        Ok(true)
    }
}

/// The first bytes of a stream, up to a limit.
pub struct Capped {
    pub bytes: Vec<u8>,
    pub overflowed: bool,
    limit: usize,
}

impl Capped {
    pub fn new(limit: usize) -> Self {
        Self { bytes: Vec::new(), overflowed: false, limit }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        let room = self.limit - self.bytes.len();
        self.overflowed |= bytes.len() > room;
        self.bytes.extend(&bytes[..bytes.len().min(room)]);
    }

    /// `None` if the stream ends before the line does.
    pub async fn read_line(mut self, reader: &mut (impl AsyncBufRead + Unpin)) -> Option<Self> {
        loop {
            let available = reader.fill_buf().await.ok().filter(|available| !available.is_empty())?;
            let end = memchr::memchr(b'\n', available);
            let length = end.unwrap_or(available.len());
            self.push(&available[..length]);
            reader.consume(length + usize::from(end.is_some()));
            if end.is_some() {
                return Some(self);
            }
        }
    }
}

/// `json` is the whole result, or its start if `cut`.
pub fn parse_output(json: &[u8], cut: bool) -> Result<Output, Failure> {
    if !cut {
        let invalid = |error| Failure::new(ErrorCode::InvalidOutput, format!("the result is not JSON: {error}"));
        return serde_json::from_slice(json).map(Output::Whole).map_err(invalid);
    }
    let text = String::from_utf8_lossy(json);
    let text = text.trim_end_matches(char::REPLACEMENT_CHARACTER);
    // A result that is one long string reads better decoded. The cut may lie in a pair of `\uXXXX`.
    let closed = |back: usize| serde_json::from_str(&format!("{}\"", text.get(..text.len().checked_sub(back)?)?)).ok();
    let decoded = text.starts_with('"').then(|| (0..12).find_map(closed)).flatten();
    Ok(Output::Prefix(decoded.unwrap_or_else(|| text.to_owned())))
}

/// For a result that was made in this process.
pub fn capped(result: Value) -> Output {
    let text = as_text(&result);
    match text.len() > MAX_OUTPUT_BYTES {
        true => Output::Prefix(text[..text.floor_char_boundary(MAX_OUTPUT_BYTES)].to_owned()),
        false => Output::Whole(result),
    }
}
