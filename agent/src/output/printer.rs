//! Writes to standard output, as text or as lines of JSON.

use super::{summary, terminal::Terminal};
use crate::{
    analysis::Summary,
    event::{Event, Handler, Kind},
};
use serde::Serialize;
use std::{
    io::{self, Write},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    Text,
    Json,
}

pub struct Printer {
    style: Style,
    terminal: Terminal,
    stop: Arc<AtomicBool>,
}

impl Printer {
    /// Sets `stop` when output fails. Writing the summary then fails too, and reports why.
    pub fn new(style: Style, stop: Arc<AtomicBool>) -> Self {
        Self { style, terminal: Terminal::default(), stop }
    }
}

impl Handler for Printer {
    fn handle(&mut self, event: &Event) {
        let written = match self.style {
            Style::Text => self.terminal.render(event).map_or(Ok(()), |text| print(&text)),
            Style::Json if Kind::READABLE.contains(&event.what.kind()) => print_json(event),
            Style::Json => Ok(()),
        };
        if written.is_err() {
            self.stop.store(true, Relaxed);
        }
    }
}

pub fn print_summary(style: Style, summary: &Summary) -> io::Result<()> {
    #[derive(Serialize)]
    #[serde(tag = "type", rename_all = "snake_case")]
    enum Line<'a> {
        Summary(&'a Summary),
    }
    match style {
        Style::Text => print(&summary::render(summary)),
        Style::Json => print_json(&Line::Summary(summary)),
    }
}

/// Unlike `println!`, it does not panic when the reader has gone.
pub fn print(text: &str) -> io::Result<()> {
    writeln!(io::stdout(), "{text}")
}

pub fn print_json(value: &impl Serialize) -> io::Result<()> {
    print(&serde_json::to_string(value)?)
}
