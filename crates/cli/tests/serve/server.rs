//! A running `inspan serve`, and a client that sends exactly the headers that it is given.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Stdio};
use std::time::Duration;

use inspan_test_support::{User, wait_until};
use serde_json::{Value, json};

pub const TOKEN: &str = "the-full-token";
pub const READ_TOKEN: &str = "the-read-only-token";
pub const FULL: &str = "Authorization: Bearer the-full-token";
pub const READ_ONLY: &str = "Authorization: Bearer the-read-only-token";

/// Killed when it is dropped.
pub struct Process(pub Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub struct Server {
    _process: Process,
    pub url: String,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    head: String,
    pub body: String,
}

impl Server {
    pub fn start(user: &User, flags: &[&str]) -> Self {
        let mut command = user.command(&[&["serve", "--listen", "127.0.0.1:0"], flags].concat());
        command.env("INSPAN_API_TOKEN", TOKEN).env("INSPAN_API_READ_TOKEN", READ_TOKEN).stdout(Stdio::piped());
        let mut process = Process(command.spawn().unwrap());
        let line = BufReader::new(process.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        assert!(!line.contains(TOKEN), "{line}");
        Self { _process: process, url: line.split_whitespace().nth(1).unwrap().trim_end_matches('/').to_owned() }
    }

    pub fn connect(&self) -> TcpStream {
        let stream = TcpStream::connect(&self.url["http://".len()..]).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(180))).unwrap();
        stream
    }

    /// `request` is a method and a path. HTTP/1.0 keeps the answer free of chunks.
    pub fn open(&self, request: &str, headers: &[&str], body: &str) -> TcpStream {
        let has_host = headers.iter().any(|header| header.starts_with("Host:"));
        let host = if has_host { String::new() } else { format!("Host: {}\r\n", &self.url["http://".len()..]) };
        let headers: String = headers.iter().map(|header| format!("{header}\r\n")).collect();
        let mut stream = self.connect();
        let text = format!("{request} HTTP/1.0\r\n{host}{headers}Content-Length: {}\r\n\r\n{body}", body.len());
        stream.write_all(text.as_bytes()).unwrap();
        stream
    }

    pub fn send(&self, request: &str, headers: &[&str], body: &str) -> Reply {
        let mut text = String::new();
        self.open(request, headers, body).read_to_string(&mut text).unwrap();
        let (head, body) = text.split_once("\r\n\r\n").unwrap();
        Reply { status: head[9..12].parse().unwrap(), head: head.to_owned(), body: body.to_owned() }
    }

    pub fn ask(&self, request: &str) -> Reply {
        self.send(request, &[FULL], "")
    }

    /// The first answer that meets the condition.
    #[track_caller]
    pub fn until(&self, path: &str, condition: impl Fn(&Value) -> bool) -> Value {
        let mut answer = Value::Null;
        wait_until(&format!("{path} changes"), || {
            answer = self.ask(&format!("GET {path}")).json();
            condition(&answer)
        });
        answer
    }
}

impl Reply {
    /// Every refusal must be JSON with a cause and a fix.
    #[track_caller]
    pub fn is(self, status: u16) -> Self {
        assert_eq!(self.status, status, "{}", self.body);
        if status >= 400 {
            assert_eq!(self.header("content-type"), "application/json");
            assert!(["cause", "fix"].iter().all(|key| self.json()[key].as_str().is_some_and(|text| !text.is_empty())));
        }
        self
    }

    pub fn header(&self, name: &str) -> &str {
        self.head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": ")).unwrap_or_default()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }
}

/// A user whose server finds no `ssh` and no `podman`, and so can reach nothing.
pub fn user_without_programs() -> User {
    let mut user = User::new();
    std::fs::create_dir(user.path("bin")).unwrap();
    user.env.push(("PATH", user.path("bin").into()));
    user
}

/// Saves a cluster as the engine does.
pub fn remember(user: &User, name: &str, state: &str) {
    let text = format!("version: 1\nname: {name}\ntarget: {{ssh: {{hosts: a.invalid}}}}\n");
    let saved = json!({ "format": 1, "text": text, "folder": "/", "members": [], "state": state, "seen": 0 });
    user.write(&format!("state/clusters/{name}/cluster.json"), saved.to_string());
}
