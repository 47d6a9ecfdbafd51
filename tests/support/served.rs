//! `skilldeck serve` as a process, and a plain HTTP client for it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use super::Project;

pub struct Served {
    child: Child,
    pub admin: Client,
}

#[derive(Clone)]
pub struct Client {
    pub address: String,
    pub token: String,
    headers: Vec<String>,
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    /// In lower case.
    pub head: String,
    pub text: String,
    /// Null unless `text` is JSON.
    pub json: Value,
}

impl Project {
    pub fn serve(&self) -> Served {
        let mut child = self.binary(&["serve", "--json", "--listen", "0"]).stderr(Stdio::null()).spawn().unwrap();
        let line = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let address = serde_json::from_str::<Value>(&line).unwrap()["url"].as_str().unwrap().replace("http://", "");
        Served {
            child,
            admin: Client { address, token: self.read(".skilldeck/token").trim().into(), headers: Vec::new() },
        }
    }

    pub fn database(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.path(".skilldeck/skilldeck.db")).unwrap()
    }
}

impl Served {
    /// A new key. `more` has its other fields.
    pub fn key(&self, name: &str, mut more: Value) -> Client {
        more["name"] = name.into();
        self.admin.as_holder_of(self.admin.post("/api/keys", more).expect(201)["token"].as_str().unwrap())
    }

    /// `SKILLDECK_TEST_PYTHON`, which has other people's clients, told where this server is.
    pub fn python(&self, project: &Project) -> Command {
        let mut command = Command::new(std::env::var("SKILLDECK_TEST_PYTHON").unwrap());
        command.current_dir(project.path("")).env("SKILLDECK_TOKEN", &self.admin.token);
        command.env("SKILLDECK_URL", format!("http://{}", self.admin.address));
        command
    }

    pub fn signal(&self, signal: &str) {
        assert!(Command::new("kill").args(["-s", signal, &self.child.id().to_string()]).status().unwrap().success());
    }

    pub fn exit_code(&mut self) -> Option<i32> {
        self.child.wait().unwrap().code()
    }
}

/// As `kill -9` does.
impl Drop for Served {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Client {
    pub fn as_holder_of(&self, token: &str) -> Self {
        Self { token: token.into(), ..self.clone() }
    }

    /// The same holder, at a server that has been started again.
    pub fn at(&self, served: &Served) -> Self {
        served.admin.as_holder_of(&self.token)
    }

    pub fn with(&self, header: &str) -> Self {
        Self { headers: [&self.headers[..], &[header.into()]].concat(), ..self.clone() }
    }

    /// Sends the request, and leaves the reply unread. HTTP/1.0 has no chunks to undo.
    pub fn begin(&self, method: &str, path: &str, body: &[u8]) -> std::io::Result<TcpStream> {
        let usual = [
            format!("Host: {}", self.address),
            format!("Authorization: Bearer {}", self.token),
            "Content-Type: application/json".into(),
            format!("Content-Length: {}", body.len()),
        ];
        let is_replaced =
            |usual: &String| self.headers.iter().any(|own| own.split(':').next() == usual.split(':').next());
        let headers: Vec<String> =
            usual.into_iter().filter(|it| !is_replaced(it)).chain(self.headers.clone()).collect();
        let mut stream = TcpStream::connect(&self.address)?;
        stream.write_all(
            &[format!("{method} {path} HTTP/1.0\r\n{}\r\n\r\n", headers.join("\r\n")).as_bytes(), body].concat(),
        )?;
        Ok(stream)
    }

    pub fn try_send(&self, method: &str, path: &str, body: &[u8]) -> Option<Answer> {
        let mut bytes = Vec::new();
        self.begin(method, path, body).ok()?.read_to_end(&mut bytes).ok()?;
        let reply = String::from_utf8_lossy(&bytes);
        let (head, text) = reply.split_once("\r\n\r\n")?;
        let (status, json) = (head.split(' ').nth(1)?.parse().ok()?, serde_json::from_str(text).unwrap_or_default());
        Some(Answer { status, head: head.to_lowercase(), text: text.into(), json })
    }

    pub fn send(&self, method: &str, path: &str, body: impl ToString) -> Answer {
        self.try_send(method, path, body.to_string().as_bytes()).unwrap()
    }

    pub fn get(&self, path: &str) -> Answer {
        self.send("GET", path, "")
    }

    pub fn post(&self, path: &str, body: Value) -> Answer {
        self.send("POST", path, body)
    }

    /// `more` has the other fields of the request.
    pub fn call(&self, skill: &str, mut more: Value) -> Answer {
        more["skill_id"] = skill.into();
        self.post("/api/execute", more)
    }

    #[track_caller]
    pub fn data(&self, skill: &str) -> Value {
        self.call(skill, json!({})).expect(200)["data"].take()
    }

    #[track_caller]
    pub fn record(&self, envelope: &Value) -> Value {
        self.get(&path_of(envelope, "")).expect(200)
    }

    /// The record, once the call has ended.
    #[track_caller]
    pub fn outcome(&self, envelope: &Value) -> Value {
        self.get(&path_of(envelope, "?wait=60")).expect(200)
    }

    /// One field of each item of a list.
    #[track_caller]
    pub fn column(&self, path: &str, field: &str) -> Vec<Value> {
        let list = self.get(path).expect(200);
        list.get("items")
            .unwrap_or(&list)
            .as_array()
            .unwrap()
            .iter()
            .map(|item| item.pointer(field).unwrap().clone())
            .collect()
    }
}

pub fn path_of(envelope: &Value, rest: &str) -> String {
    format!("/api/executions/{}{rest}", envelope["execution_id"].as_str().unwrap())
}

impl Answer {
    #[track_caller]
    pub fn expect(self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.text);
        self.json
    }

    /// `status code field: message`
    pub fn fault(&self) -> String {
        let part = |key: &str| self.json["error"][key].as_str().unwrap_or("-");
        format!("{} {} {}: {}", self.status, part("code"), part("field"), part("message"))
    }

    pub fn if_match(&self) -> String {
        format!("If-Match: {}", self.head.lines().find_map(|line| line.strip_prefix("etag: ")).unwrap())
    }
}
