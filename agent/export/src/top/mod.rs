//! The full-screen view of `agent top`.

mod cells;
mod map;
mod panels;
mod screen;
mod view;

use anyhow::{Context, Result};
use crossterm::event::{self, Event};
use model::Moment;
use screen::Screen;
use std::{
    io,
    sync::mpsc::{self, Receiver, RecvTimeoutError},
    thread,
    time::{Duration, Instant},
};
use store::Observatory;
use view::{Snapshot, View};

const REFRESH: Duration = Duration::from_millis(500);
/// How often it asks whether it is over.
const TICK: Duration = Duration::from_millis(100);

/// Takes the terminal once the JVM is attached, and gives it back when the user quits or `is_over`.
pub fn show(observatory: &Observatory, pid: u32, is_over: impl Fn() -> bool) -> Result<()> {
    // The frames around a collection would lengthen it, and be gone before anyone saw them.
    let watch = || observatory.demand().watch(&[Moment::Timer]);
    let mut watching = Some(watch());
    let look = || observatory.history(pid).as_ref().map(Snapshot::of);
    let mut snapshot = loop {
        match look() {
            _ if is_over() => return Ok(()),
            Some(snapshot) => break snapshot,
            None => thread::sleep(TICK),
        }
    };
    let mut screen = Screen::take().context("cannot take over the terminal")?;
    let (input, mut view, mut looked) = (read_input()?, View::default(), Instant::now());
    let mut is_stale = true;
    while !is_over() {
        if !view.is_frozen && looked.elapsed() >= REFRESH {
            (snapshot, looked, is_stale) = (look().unwrap_or(snapshot), Instant::now(), true);
        }
        if std::mem::take(&mut is_stale) {
            screen.draw(|frame| view.draw(frame, &snapshot)).context("cannot draw")?;
        }
        match input.recv_timeout(TICK) {
            Ok(Event::Key(key)) if view::quits(key) => break,
            Ok(Event::Key(key)) => view.press(key.code, &snapshot),
            Ok(_) => {}
            Err(RecvTimeoutError::Timeout) => continue,
            Err(RecvTimeoutError::Disconnected) => anyhow::bail!("cannot read the keyboard"),
        }
        is_stale = true;
        watching = if view.is_frozen { None } else { watching.or_else(|| Some(watch())) };
    }
    Ok(())
}

/// On a thread that nobody waits for: once the terminal hangs up, a read never returns.
fn read_input() -> io::Result<Receiver<Event>> {
    let (sender, receiver) = mpsc::sync_channel(64);
    let forward = move || while event::read().is_ok_and(|event| sender.send(event).is_ok()) {};
    thread::Builder::new().name("keyboard".into()).spawn(forward)?;
    Ok(receiver)
}
