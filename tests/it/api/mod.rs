//! The HTTP API and the page, on the real binary.

mod browser;
mod events;
mod feedback;
mod lasting;
mod limits;
mod openapi;
mod page;
mod routes;
mod safety;

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::server::Service;
use crate::support::project;

const SHOP: &str = "
    supplier(bad). supplier(good).
    +!double(N, Twice) <- Twice = 2 * N.
    +!hold <- !inner(1).
    @waiter
    +!inner(N)
       <- .wait(released).
    +!check(Formula) <- ?Formula.
    +!say(Text, Times) <- for (.range(_, 1, Times)) { .print(Text) }.
    +!sell_out <- .abolish(stock(_, _)).
    @order[learn]
    +!order(S) : supplier(S) <- S == good.";

/// A service in a folder of its own.
struct Node {
    service: Service,
    folder: TempDir,
}

impl Node {
    /// One agent, `shop`, followed by more of a deployment file.
    fn shop(more: &str) -> Self {
        let deployment = format!("[[agents]]\nname = 'shop'\nprogram = 'shop.asl'\n{more}");
        Self::with(&[("main.toml", &deployment), ("shop.asl", SHOP)])
    }

    /// The shipped controller, on a battery that breaks only when it is told to.
    fn battery(requests_per_second: u32) -> Self {
        let program = project("deployments/battery.asl");
        let deployment = format!(
            "[[agents]]\nname = 'controller'\nprogram = {program:?}\n\
             [battery]\nrequests_per_second = {requests_per_second}"
        );
        Self::with(&[("main.toml", &deployment)])
    }

    fn with(files: &[(&str, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in files {
            std::fs::write(folder.path().join(name), text).unwrap();
        }
        Self { service: Service::start(folder.path(), "main.toml".as_ref(), &[]), folder }
    }

    /// Sends exactly these headers, and `Host` unless it is among them.
    fn open(&self, request: &str, headers: &[&str], body: &str) -> TcpStream {
        let host = format!("Host: {}", self.service.address);
        let host = (!headers.iter().any(|it| it.starts_with("Host:"))).then_some(host.as_str());
        let headers: String = headers.iter().chain(&host).map(|it| format!("{it}\r\n")).collect();
        let mut stream = TcpStream::connect(&self.service.address).unwrap();
        stream.set_read_timeout(Some(std::time::Duration::from_secs(120))).unwrap();
        // HTTP/1.0, so that no answer comes in chunks.
        let length = body.len();
        let text = format!("{request} HTTP/1.0\r\n{headers}Content-Length: {length}\r\n\r\n{body}");
        stream.write_all(text.as_bytes()).unwrap();
        stream
    }

    fn send(&self, request: &str, headers: &[&str], body: &str) -> Reply {
        Reply::read(self.open(request, headers, body))
    }

    fn get(&self, path: &str) -> Value {
        self.send(&format!("GET {path}"), &[], "").expect(200)
    }

    fn post(&self, path: &str, body: Value) -> Reply {
        self.send(&format!("POST {path}"), &["Content-Type: application/json"], &body.to_string())
    }

    fn achieve(&self, goal: &str) -> Reply {
        self.post("/v1/agents/shop/goals", json!({ "goal": goal }))
    }

    fn believe(&self, belief: &str) -> Reply {
        self.post("/v1/agents/shop/beliefs", json!({ "belief": belief }))
    }

    fn forget(&self, pattern: &str) -> Reply {
        self.send("DELETE /v1/agents/shop/beliefs", &[], &json!({ "belief": pattern }).to_string())
    }

    fn believes(&self, text: &str) -> bool {
        self.get("/v1/agents/shop/beliefs")["beliefs"].to_string().contains(text)
    }
}

#[derive(Debug)]
struct Reply {
    status: u16,
    head: String,
    body: String,
}

impl Reply {
    fn read(mut stream: TcpStream) -> Self {
        let mut bytes = Vec::new();
        // A server that refuses a body unread may reset the connection after its answer.
        let _ = stream.read_to_end(&mut bytes);
        let text = String::from_utf8(bytes).unwrap();
        let (head, body) = text.split_once("\r\n\r\n").unwrap();
        Self { status: head[9..12].parse().unwrap(), head: head.into(), body: body.into() }
    }

    #[track_caller]
    fn expect(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.body);
        serde_json::from_str(&self.body).unwrap()
    }

    #[track_caller]
    fn refused(&self, status: u16, reason: &str) {
        assert!(self.expect(status)["message"].as_str().unwrap().contains(reason), "{}", self.body);
    }
}
