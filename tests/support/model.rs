//! A chat-completions server on loopback that gives the replies it is handed, and keeps the requests.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

#[derive(Clone)]
pub struct Reply {
    status: u16,
    headers: String,
    body: Vec<u8>,
    /// Sent in writes of this many bytes.
    piece: usize,
    /// The connection stays open, and silent, after the body.
    stalls: bool,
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
        Self { stalls: true, ..self }
    }
}

pub fn status(status: u16, body: impl ToString) -> Reply {
    Reply { status, headers: String::new(), body: body.to_string().into_bytes(), piece: usize::MAX, stalls: false }
}

pub fn raw(body: impl ToString) -> Reply {
    status(200, body).header("Content-Type: text/event-stream")
}

pub fn chunk(delta: Value) -> String {
    format!("data: {}\n\n", json!({"choices": [{"index": 0, "delta": delta}]}))
}

pub fn deltas(deltas: impl IntoIterator<Item = Value>, finish_reason: &str) -> Reply {
    let end = json!({"choices": [{"delta": {}, "finish_reason": finish_reason}], "usage": {"prompt_tokens": 100, "completion_tokens": 10}});
    raw(format!("{}data: {end}\n\ndata: [DONE]\n\n", deltas.into_iter().map(chunk).collect::<String>()))
}

/// Streams `text` a few characters at a time.
pub fn says(text: &str) -> Reply {
    let characters: Vec<char> = text.chars().collect();
    deltas(characters.chunks(3).map(|piece| json!({"content": String::from_iter(piece)})), "stop")
}

pub fn calls(name: &str, arguments: Value) -> Reply {
    calls_all(&[(name, arguments)])
}

pub fn calls_all(calls: &[(&str, Value)]) -> Reply {
    let delta = |(index, (name, arguments)): (usize, &(&str, Value))| json!({"tool_calls": [{"index": index, "id": format!("call{index}"), "function": {"name": name, "arguments": arguments.to_string()}}]});
    deltas(calls.iter().enumerate().map(delta), "tool_calls")
}

type Answer = Box<dyn Fn(&Request) -> Reply + Send>;

#[derive(Clone)]
pub struct Request {
    /// The request line and headers, in lower case.
    pub head: String,
    pub body: Value,
}

impl Request {
    pub fn tools(&self) -> Vec<&str> {
        self.body["tools"]
            .as_array()
            .into_iter()
            .flatten()
            .map(|tool| tool["function"]["name"].as_str().unwrap())
            .collect()
    }

    pub fn messages(&self) -> &[Value] {
        self.body["messages"].as_array().unwrap()
    }

    pub fn texts(&self, role: &str) -> Vec<&str> {
        let of_role = self.messages().iter().filter(|message| message["role"] == role);
        of_role.map(|message| message["content"].as_str().unwrap_or_default()).collect()
    }

    /// What providers answer 400 to: a call without its result or the reverse, broken arguments, or an empty message.
    fn assert_well_formed(&self) {
        let mut open: Vec<&Value> = Vec::new();
        for message in self.body["messages"].as_array().into_iter().flatten() {
            if message["role"] == "tool" {
                assert!(
                    !open.is_empty() && *open.remove(0) == message["tool_call_id"],
                    "an orphaned result in {}",
                    self.body
                );
                continue;
            }
            assert!(open.is_empty(), "a call without its result in {}", self.body);
            for call in message["tool_calls"].as_array().into_iter().flatten() {
                assert!(call["id"] != "" && !open.contains(&&call["id"]), "a bad id in {}", self.body);
                assert!(
                    serde_json::from_str::<Value>(call["function"]["arguments"].as_str().unwrap()).unwrap().is_object()
                );
                open.push(&call["id"]);
            }
            assert!(!open.is_empty() || message["content"] != "", "an empty message in {}", self.body);
        }
        assert!(open.is_empty(), "a call without its result in {}", self.body);
    }
}

#[derive(Default)]
struct Script {
    replies: VecDeque<Reply>,
    /// For requests that may come in any order.
    answer: Option<Answer>,
    requests: Vec<Request>,
}

pub struct ScriptedModel {
    port: u16,
    script: Arc<Mutex<Script>>,
}

impl ScriptedModel {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let model = Self { port: listener.local_addr().unwrap().port(), script: Arc::default() };
        let script = model.script.clone();
        std::thread::spawn(move || {
            for connection in listener.incoming().flatten() {
                let script = script.clone();
                std::thread::spawn(move || serve(connection, &script));
            }
        });
        model
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/v1", self.port)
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

    /// Each is checked for what a real provider would refuse.
    pub fn requests(&self) -> Vec<Request> {
        let requests = self.script.lock().unwrap().requests.clone();
        requests.iter().for_each(Request::assert_well_formed);
        requests
    }

    pub fn request(&self, number: usize) -> Request {
        self.requests().remove(number)
    }
}

fn serve(connection: TcpStream, script: &Mutex<Script>) -> std::io::Result<()> {
    connection.set_nodelay(true)?;
    let mut reader = BufReader::new(connection);
    let mut head = String::new();
    while reader.read_line(&mut head)? > 2 {}
    let head = head.to_lowercase();
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body)?;
    let reply = {
        let mut script = script.lock().unwrap();
        let request = Request { head, body: serde_json::from_slice(&body).unwrap_or_default() };
        let reply = script.replies.pop_front().or_else(|| script.answer.as_ref().map(|answer| answer(&request)));
        script.requests.push(request);
        reply.unwrap_or_else(|| status(418, "the script has no more replies"))
    };
    write!(reader.get_mut(), "HTTP/1.1 {} Scripted\r\nConnection: close\r\n{}\r\n", reply.status, reply.headers)?;
    for piece in reply.body.chunks(reply.piece) {
        reader.get_mut().write_all(piece)?;
    }
    if reply.stalls {
        reader.read_to_end(&mut body)?;
    }
    Ok(())
}
