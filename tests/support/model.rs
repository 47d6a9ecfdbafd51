//! The scripted server as a chat-completions endpoint.

use serde_json::{Value, json};

use super::{Reply, Request, ScriptedServer, status};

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

impl ScriptedServer {
    pub fn url(&self) -> String {
        format!("{}/v1", self.origin())
    }

    /// Each is checked for what a real provider would refuse.
    pub fn requests(&self) -> Vec<Request> {
        let requests = self.received();
        requests.iter().for_each(Request::assert_well_formed);
        requests
    }

    pub fn request(&self, number: usize) -> Request {
        self.requests().remove(number)
    }
}
