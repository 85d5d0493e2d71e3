//! Writes to standard output, as text or as lines of JSON.

use super::{findings, summary, terminal::Terminal};
use jiff::{SignedDuration, Timestamp};
use model::{Event, Handler, Kind};
use serde::Serialize;
use std::{
    io::{self, Write},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};
use store::{Observatory, Summary, findings::Finding};

const NEWS_INTERVAL: SignedDuration = SignedDuration::from_millis(500);

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    Text,
    Json,
}

pub struct Printer {
    style: Style,
    terminal: Terminal,
    observatory: Observatory,
    announced: Timestamp,
    stop: Arc<AtomicBool>,
}

/// The lines of JSON that are not events.
#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Line<'a> {
    Finding {
        pid: u32,
        time: Timestamp,
        #[serde(flatten)]
        finding: &'a Finding,
    },
    Summary(&'a Summary),
}

impl Printer {
    /// Sets `stop` when output fails. Writing the summary then fails too, and reports why.
    pub fn new(style: Style, observatory: &Observatory, stop: Arc<AtomicBool>) -> Self {
        Self {
            style,
            terminal: Terminal::default(),
            observatory: observatory.clone(),
            announced: Timestamp::MIN,
            stop,
        }
    }

    fn announce(&mut self, &Event { pid, time, .. }: &Event) -> io::Result<()> {
        if time.duration_since(self.announced).abs() < NEWS_INTERVAL {
            return Ok(());
        }
        self.announced = time;
        print_news(self.style, &self.observatory, pid)
    }
}

impl Handler for Printer {
    fn handle(&mut self, event: &Event) {
        let written = match self.style {
            Style::Text => self.terminal.render(event).map_or(Ok(()), |text| print(&text)),
            Style::Json if Kind::READABLE.contains(&event.what.kind()) => print_json(event),
            Style::Json => Ok(()),
        };
        if written.and_then(|()| self.announce(event)).is_err() {
            self.stop.store(true, Relaxed);
        }
    }
}

/// The analysis has its own thread, so the last of these come only once the bus has closed.
pub fn print_news(style: Style, observatory: &Observatory, pid: u32) -> io::Result<()> {
    observatory.take_news(pid).iter().try_for_each(|finding| match style {
        Style::Text => print(&findings::news(finding)),
        Style::Json => print_json(&Line::Finding { pid, time: finding.last_seen, finding }),
    })
}

pub fn print_summary(style: Style, summary: &Summary) -> io::Result<()> {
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
