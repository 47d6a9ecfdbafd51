//! An HTTP server on loopback that gives the replies it is handed, and keeps the requests.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::Value;

use super::eventually;

#[derive(Clone)]
pub struct Reply {
    status: u16,
    headers: String,
    body: Vec<u8>,
    /// Sent in writes of this many bytes.
    piece: usize,
    ending: Ending,
    /// It is held back until this many requests have been open at once.
    company: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Ending {
    Close,
    KeepAlive,
    /// The connection stays open, and silent.
    Stall,
    /// The body is sent again and again.
    Repeat,
}

impl Reply {
    pub fn header(mut self, line: &str) -> Self {
        self.headers.push_str(&format!("{line}\r\n"));
        self
    }

    pub fn in_pieces_of(self, piece: usize) -> Self {
        Self { piece, ..self }
    }

    pub fn then_stall(self) -> Self {
        Self { ending: Ending::Stall, ..self }
    }

    pub fn for_ever(self) -> Self {
        Self { ending: Ending::Repeat, ..self }
    }

    pub fn kept_alive(self) -> Self {
        let length = format!("Content-Length: {}", self.body.len());
        Self { ending: Ending::KeepAlive, ..self.header(&length) }
    }

    pub fn once_open(self, company: usize) -> Self {
        Self { company, ..self }
    }
}

pub fn bytes(status: u16, body: impl Into<Vec<u8>>) -> Reply {
    Reply { status, headers: String::new(), body: body.into(), piece: usize::MAX, ending: Ending::Close, company: 0 }
}

pub fn status(status: u16, body: impl ToString) -> Reply {
    bytes(status, body.to_string())
}

pub fn typed(content_type: &str, body: impl Into<Vec<u8>>) -> Reply {
    bytes(200, body).header(&format!("Content-Type: {content_type}"))
}

pub fn as_json(body: Value) -> Reply {
    typed("application/json", body.to_string())
}

pub fn redirect(code: u16, location: &str) -> Reply {
    status(code, "").header(&format!("Location: {location}"))
}

#[derive(Clone)]
pub struct Request {
    /// Such as `GET /a?b=1`.
    pub line: String,
    /// The request line and headers, in lower case.
    pub head: String,
    pub text: String,
    /// Null unless `text` is JSON.
    pub body: Value,
}

type Answer = Box<dyn Fn(&Request) -> Reply + Send>;

#[derive(Default)]
struct Script {
    replies: VecDeque<Reply>,
    /// For requests that may come in any order.
    answer: Option<Answer>,
    requests: Vec<Request>,
    connections: usize,
    open: usize,
    most_open: usize,
}

pub struct ScriptedServer {
    pub port: u16,
    script: Arc<Mutex<Script>>,
}

impl ScriptedServer {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { port: listener.local_addr().unwrap().port(), script: Arc::default() };
        let script = server.script.clone();
        std::thread::spawn(move || {
            for connection in listener.incoming().flatten() {
                let script = script.clone();
                script.lock().unwrap().connections += 1;
                std::thread::spawn(move || serve(connection, &script));
            }
        });
        server
    }

    pub fn answering(answer: impl Fn(&Request) -> Reply + Send + 'static) -> Self {
        let server = Self::start();
        server.answer_with(answer);
        server
    }

    pub fn origin(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    pub fn queue(&self, replies: impl IntoIterator<Item = Reply>) {
        self.script.lock().unwrap().replies.extend(replies);
    }

    pub fn answer_with(&self, answer: impl Fn(&Request) -> Reply + Send + 'static) {
        self.script.lock().unwrap().answer = Some(Box::new(answer));
    }

    /// Forgets the requests so far, and the replies not given.
    pub fn reset(&self) {
        *self.script.lock().unwrap() = Script::default();
    }

    pub fn received(&self) -> Vec<Request> {
        self.script.lock().unwrap().requests.clone()
    }

    pub fn lines(&self) -> Vec<String> {
        self.received().into_iter().map(|request| request.line).collect()
    }

    pub fn connections(&self) -> usize {
        self.script.lock().unwrap().connections
    }

    pub fn most_at_once(&self) -> usize {
        self.script.lock().unwrap().most_open
    }
}

fn serve(connection: TcpStream, script: &Mutex<Script>) -> std::io::Result<()> {
    connection.set_nodelay(true)?;
    let mut reader = BufReader::new(connection);
    while let Some(request) = read_request(&mut reader)? {
        let reply = {
            let mut script = script.lock().unwrap();
            let reply = script.replies.pop_front().or_else(|| script.answer.as_ref().map(|answer| answer(&request)));
            script.requests.push(request);
            script.open += 1;
            script.most_open = script.most_open.max(script.open);
            reply.unwrap_or_else(|| status(418, "the script has no more replies"))
        };
        eventually("the other requests", || script.lock().unwrap().most_open >= reply.company);
        {
            let mut script = script.lock().unwrap();
            script.open = script.open.saturating_sub(1);
        }
        let close = if reply.ending == Ending::KeepAlive { "" } else { "Connection: close\r\n" };
        write!(reader.get_mut(), "HTTP/1.1 {} Scripted\r\n{close}{}\r\n", reply.status, reply.headers)?;
        let times = if reply.ending == Ending::Repeat { usize::MAX } else { 1 };
        for piece in std::iter::repeat_n(&reply.body, times).flat_map(|body| body.chunks(reply.piece)) {
            reader.get_mut().write_all(piece)?;
        }
        match reply.ending {
            Ending::KeepAlive => {}
            Ending::Stall => return reader.read_to_end(&mut Vec::new()).map(drop),
            Ending::Close | Ending::Repeat => break,
        }
    }
    Ok(())
}

fn read_request(reader: &mut impl BufRead) -> std::io::Result<Option<Request>> {
    let mut head = String::new();
    while reader.read_line(&mut head)? > 2 {}
    let Some((line, _)) = head.split_once(" HTTP/") else { return Ok(None) };
    let (line, head) = (line.to_owned(), head.to_lowercase());
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body)?;
    let text = String::from_utf8_lossy(&body).into_owned();
    Ok(Some(Request { line, head, body: serde_json::from_str(&text).unwrap_or_default(), text }))
}
