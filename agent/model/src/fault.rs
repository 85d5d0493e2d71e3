//! A panic, on whichever thread or task, is a fault in the agent. It shows in `/healthz` and the
//! exit status, and ends the work that it may have harmed in the usual way, with nothing left behind.

use anyhow::{Result, bail};
use std::{
    cell::RefCell,
    panic::{self, AssertUnwindSafe, Location},
    sync::{
        Arc, LazyLock, OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread,
};

/// Where the first was. Not what it said: that can hold a JVM's text, and `/healthz` is open to all.
static FIRST: OnceLock<String> = OnceLock::new();
static STOP: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

thread_local! {
    static COMPARTMENT: RefCell<Option<Compartment>> = const { RefCell::new(None) };
}

/// Threads whose faults end only their own work, such as that for one JVM of many.
#[derive(Clone, Default)]
pub struct Compartment(Arc<AtomicBool>);

/// To be called before any thread starts.
pub fn watch() {
    let print = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        // First, as standard error may have stalled.
        note(panic.location());
        print(panic);
    }));
}

/// Tells the whole agent to end. A fault outside any compartment sets it.
pub fn stop_flag() -> Arc<AtomicBool> {
    STOP.clone()
}

/// Fails for good once there has been a fault.
pub fn check() -> Result<()> {
    match FIRST.get() {
        Some(place) => bail!("the agent had a fault {place}; please report it, with its log"),
        None => Ok(()),
    }
}

/// Turns a panic into an error, so that the caller still closes what it opened.
pub fn caught<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| failure())
}

/// Wraps the work of a new thread, which then shares the calling thread's compartment.
pub fn alongside<T>(work: impl FnOnce() -> T) -> impl FnOnce() -> T {
    let compartment = COMPARTMENT.with_borrow(Clone::clone);
    move || {
        COMPARTMENT.set(compartment);
        work()
    }
}

impl Compartment {
    /// Fails if `work` had a fault, or a thread that it started [`alongside`] did.
    pub fn run<T>(work: impl FnOnce(&Self) -> Result<T>) -> Result<T> {
        let compartment = Self::default();
        let outer = COMPARTMENT.replace(Some(compartment.clone()));
        let outcome = caught(|| work(&compartment));
        COMPARTMENT.set(outer);
        if compartment.has_failed() { failure() } else { outcome }
    }

    pub fn has_failed(&self) -> bool {
        self.0.load(Relaxed)
    }
}

fn failure<T>() -> Result<T> {
    bail!("the agent has a fault; see its log")
}

fn note(location: Option<&Location>) {
    FIRST.get_or_init(|| {
        let line = location.map(|it| format!(", at {}:{}", it.file(), it.line()));
        let thread = thread::current();
        format!("in its thread `{}`{}", thread.name().unwrap_or("?"), line.unwrap_or_default())
    });
    // A thread that is ending may have lost its locals already.
    let compartment = COMPARTMENT.try_with(|it| it.borrow().clone()).ok().flatten();
    compartment.map_or_else(stop_flag, |it| it.0).store(true, Relaxed);
}
