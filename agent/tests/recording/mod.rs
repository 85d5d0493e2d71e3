//! `--record` and `agent replay`.

mod damage;
pub mod events;
mod flight;
mod forged;
mod gaps;
mod live;
mod quota;
mod refusals;
mod round_trip;
mod sample;

use crate::support::{AGENT, Agent, recordings::play_into, wait_for};
use model::{Event, Handler};
use proptest::test_runner::{Config, RngSeed};
use serde_json::Value;
use std::sync::mpsc;
use std::{path::Path, process::Command};
use store::Window;
use store::recording::{Limits, Writer};

const ROOMY: Limits = Limits { file_bytes: u64::MAX, files: 2 };

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Config::default() }
}

struct Collected(mpsc::Sender<Event>);

impl Handler for Collected {
    fn handle(&mut self, event: &Event) {
        self.0.send(event.clone()).unwrap();
    }
}

/// The events, and the notes as one text.
fn play(file: &Path) -> anyhow::Result<(Vec<Event>, String)> {
    let (sender, events) = mpsc::channel();
    let notes = play_into(file, Window::WHOLE, Collected(sender))?;
    Ok((events.into_iter().collect(), notes.join("\n")))
}

/// A block for each event.
fn write(file: &Path, limits: Limits, events: &[Event]) {
    let mut writer = Writer::create(file, limits).unwrap();
    events.chunks(1).for_each(|event| writer.write(event).unwrap());
    assert!(writer.finish().unwrap());
}

/// All in one block, and so in one section but for the end.
fn write_at_once(file: &Path, events: &[Event]) {
    let mut writer = Writer::create(file, ROOMY).unwrap();
    writer.write(events).unwrap();
    assert!(writer.finish().unwrap());
}

fn json(events: &[Event]) -> Vec<Value> {
    events.iter().map(|event| serde_json::to_value(event).unwrap()).collect()
}

fn replay_with(mut agent: Command, file: &Path, pid: u32) -> Agent {
    let mut agent = Agent::run(agent.arg("replay").arg(file).args(["--listen", "0"]), pid);
    wait_for("the replay to serve", || {
        assert!(agent.process.0.try_wait().unwrap().is_none(), "it ended: {}", agent.stderr());
        agent.stderr().contains("serving http").then_some(())
    });
    agent
}

pub fn replay(file: &Path, pid: u32) -> Agent {
    replay_with(Command::new(AGENT), file, pid)
}
