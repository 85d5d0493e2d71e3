//! What became of each request, as series of the agent's own.

use crate::settings::Signal;
use prometheus::{IntCounter, IntCounterVec, IntGauge, IntGaugeVec, Opts, Registry, Result};

#[derive(Clone, Copy)]
pub enum Outcome {
    Sent,
    /// It was the oldest in a full queue.
    Overflow,
    /// Its tries were used up, or the agent ended.
    Expired,
    /// In whole or in part.
    Refused,
    /// The receiver does not have this signal.
    NotFound,
}

const OUTCOMES: [&str; 5] = ["sent", "overflow", "expired", "refused", "not_found"];

pub struct Accounts {
    requests: IntCounterVec,
    queued: IntGaugeVec,
}

/// One signal's part of those.
pub struct Account {
    requests: [IntCounter; OUTCOMES.len()],
    pub queued: IntGauge,
}

pub struct Tally {
    pub sent: u64,
    pub lost: u64,
    /// A part of those.
    pub not_found: u64,
}

impl Accounts {
    pub fn new() -> Result<Self> {
        let help = "OTLP requests, by what became of them. All but `sent` are losses.";
        let requests = Opts::new("agent_otlp_requests_total", help);
        let queued = Opts::new("agent_otlp_queue_bytes", "OTLP requests that wait to be sent.");
        Ok(Self {
            requests: IntCounterVec::new(requests, &["signal", "outcome"])?,
            queued: IntGaugeVec::new(queued, &["signal"])?,
        })
    }

    pub fn of(&self, signal: Signal) -> Account {
        Account {
            requests: OUTCOMES.map(|it| self.requests.with_label_values(&[signal.name(), it])),
            queued: self.queued.with_label_values(&[signal.name()]),
        }
    }

    pub fn register(&self, registry: &Registry) -> Result<()> {
        registry.register(Box::new(self.requests.clone()))?;
        registry.register(Box::new(self.queued.clone()))
    }
}

impl Account {
    pub fn count(&self, outcome: Outcome) -> &IntCounter {
        &self.requests[outcome as usize]
    }

    pub fn tally(&self) -> Tally {
        let [sent, not_found] = [Outcome::Sent, Outcome::NotFound].map(|it| self.count(it).get());
        let all: u64 = self.requests.iter().map(IntCounter::get).sum();
        Tally { sent, not_found, lost: all - sent }
    }
}
