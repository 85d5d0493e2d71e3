//! A connection that speaks WebDriver BiDi.

use serde_json::{Value, json};
use std::{net::TcpStream, time::Duration};
use tungstenite::{Message, WebSocket};

/// Only a guard against hanging.
const PATIENCE: Duration = Duration::from_secs(120);

pub struct Bidi {
    socket: WebSocket<TcpStream>,
    commands: u64,
    /// Those that came before the latest answer.
    pub events: Vec<Value>,
}

impl Bidi {
    pub fn connect(port: u16) -> Self {
        let stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
        stream.set_nodelay(true).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let url = format!("ws://127.0.0.1:{port}/session");
        Self {
            socket: tungstenite::client(url, stream).unwrap().0,
            commands: 0,
            events: Vec::new(),
        }
    }

    /// The command's result, or the browser's whole answer if it failed.
    pub fn call(&mut self, method: &str, parameters: Value) -> Result<Value, Value> {
        self.commands += 1;
        let command = json!({ "id": self.commands, "method": method, "params": parameters });
        self.socket.send(Message::text(command.to_string())).unwrap();
        loop {
            let message = self.socket.read().unwrap_or_else(|error| panic!("{command}: {error}"));
            let Message::Text(text) = message else { continue };
            let mut message: Value = serde_json::from_str(&text).unwrap();
            match message["type"].as_str() {
                Some("event") => self.events.push(message),
                Some("success") => return Ok(message["result"].take()),
                _ => return Err(message),
            }
        }
    }
}
