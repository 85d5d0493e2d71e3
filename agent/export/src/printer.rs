//! Writes what is observed, as text or as lines of JSON.

use super::{findings, summary, terminal::Terminal};
use jiff::{SignedDuration, Timestamp};
use model::{Event, Handler, Kind};
use serde::Serialize;
use std::{
    fs::File,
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

#[derive(Clone)]
pub enum Sink {
    Stdout,
    /// Standard error, beside a command's own output. Text there has no line for each pause.
    Beside,
    File(Arc<File>),
}

#[derive(Clone)]
pub struct Output {
    pub style: Style,
    pub sink: Sink,
}

pub struct Printer {
    output: Output,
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
    pub fn new(output: Output, observatory: &Observatory, stop: Arc<AtomicBool>) -> Self {
        Self {
            output,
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
        self.output.news(&self.observatory, pid)
    }
}

impl Handler for Printer {
    fn handle(&mut self, event: &Event) {
        let Output { style, sink } = &self.output;
        let written = match style {
            Style::Text if matches!(sink, Sink::Beside) => Ok(()),
            Style::Text => self.terminal.render(event).map_or(Ok(()), |text| sink.line(&text)),
            Style::Json if Kind::READABLE.contains(&event.what.kind()) => sink.json(event),
            Style::Json => Ok(()),
        };
        if written.and_then(|()| self.announce(event)).is_err() {
            self.stop.store(true, Relaxed);
        }
    }
}

impl Output {
    pub fn standard(style: Style) -> Self {
        Self { style, sink: Sink::Stdout }
    }

    /// The analysis has its own thread, so the last of these come only once the bus has closed.
    pub fn news(&self, observatory: &Observatory, pid: u32) -> io::Result<()> {
        observatory.take_news(pid).iter().try_for_each(|finding| match self.style {
            Style::Text => self.sink.line(&findings::news(finding)),
            Style::Json => self.sink.json(&Line::Finding { pid, time: finding.last_seen, finding }),
        })
    }

    pub fn summary(&self, summary: &Summary) -> io::Result<()> {
        match self.style {
            Style::Text => self.sink.line(&summary::render(summary)),
            Style::Json => self.sink.json(&Line::Summary(summary)),
        }
    }
}

impl Sink {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Stdout => "standard output",
            Self::Beside => "standard error",
            Self::File(_) => "the file of --output",
        }
    }

    fn line(&self, text: &str) -> io::Result<()> {
        // In one write, so that no other's line lands inside it.
        let whole = || format!("{text}\n").into_bytes();
        match self {
            Self::Stdout => print(text),
            Self::Beside => io::stderr().write_all(&whole()),
            Self::File(file) => file.as_ref().write_all(&whole()),
        }
    }

    fn json(&self, value: &impl Serialize) -> io::Result<()> {
        self.line(&serde_json::to_string(value)?)
    }
}

/// Unlike `println!`, it does not panic when the reader has gone.
pub fn print(text: &str) -> io::Result<()> {
    writeln!(io::stdout(), "{text}")
}

pub fn print_json(value: &impl Serialize) -> io::Result<()> {
    Sink::Stdout.json(value)
}
