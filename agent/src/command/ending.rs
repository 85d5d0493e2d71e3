//! Ctrl-C and SIGTERM: the first asks the work to stop, as a fault does, and a second gives up on it.

use anyhow::{Result, bail};
use model::fault;
use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};
use tokio::signal::unix::{Signal, SignalKind, signal};

/// Wrappers such as `timeout` deliver one signal twice. Within this time it is the same one.
const SIGNAL_ECHO: Duration = Duration::from_secs(2);
const LAST_WORDS: Duration = Duration::from_secs(1);
/// How often a rest asks whether it is over.
const TICK: Duration = Duration::from_millis(100);

pub struct Ending {
    pub stop: Arc<AtomicBool>,
    interrupt: Signal,
    terminate: Signal,
}

/// Runs a command on a runtime of its own, with the signals caught from the start.
pub fn run(command: impl AsyncFnOnce(Ending) -> Result<()>) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(async {
        let (interrupt, terminate) =
            (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        command(Ending { stop: fault::stop_flag(), interrupt, terminate }).await
    });
    // After a second Ctrl-C, do not wait for output that nobody reads.
    runtime.shutdown_background();
    outcome
}

/// Returns after this long, or once `stop` is set.
pub fn rest(time: Duration, stop: &AtomicBool) {
    let began = Instant::now();
    while !stop.load(Relaxed) && began.elapsed() < time {
        std::thread::sleep(TICK);
    }
}

impl Ending {
    /// The work has a thread of its own, so that no HTTP client can keep it from the rings.
    pub async fn after(
        mut self,
        work: impl FnOnce(&AtomicBool) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        let stop = self.stop.clone();
        let mut working = tokio::task::spawn_blocking(move || work(&stop));
        let mut first_signal = None;
        loop {
            tokio::select! {
                outcome = &mut working => return outcome?,
                _ = self.interrupt.recv() => {}
                _ = self.terminate.recv() => {}
            }
            if first_signal.get_or_insert_with(Instant::now).elapsed() > SIGNAL_ECHO {
                // The message cannot be written either, if standard error is what has stalled.
                std::thread::spawn(|| {
                    std::thread::sleep(LAST_WORDS);
                    std::process::exit(1)
                });
                bail!("stopped by a second signal, before the summary was written");
            }
            self.stop.store(true, Relaxed);
        }
    }
}
