//! Ctrl-C and SIGTERM: the first asks the work to stop, as a fault does, and a second gives up on it.

use anyhow::{Result, bail};
use futures_util::future::select_all;
use model::fault;
use std::{
    io,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::{Duration, Instant},
};
use tokio::signal::unix::{Signal, SignalKind, signal};

/// Wrappers such as `timeout` deliver one signal twice. Within this time it is the same one.
pub const SIGNAL_ECHO: Duration = Duration::from_secs(2);
const LAST_WORDS: Duration = Duration::from_secs(1);
/// How often a rest asks whether it is over.
const TICK: Duration = Duration::from_millis(100);

pub struct Ending {
    signals: Vec<Signal>,
}

/// Runs a command on the one runtime, with the signals caught from the start.
pub fn run(command: impl AsyncFnOnce(&mut Ending) -> Result<()>) -> Result<()> {
    on_runtime(async {
        let mut ending = Ending { signals: Vec::new() };
        ending.catch([SignalKind::interrupt(), SignalKind::terminate()])?;
        command(&mut ending).await
    })
}

/// For a command that sees to its signals itself.
pub fn on_runtime<T>(command: impl Future<Output = Result<T>>) -> Result<T> {
    // Idle threads take turns, so steady work would keep every one that the pool ever started.
    let runtime = tokio::runtime::Builder::new_current_thread()
        .thread_keep_alive(Duration::ZERO)
        .enable_all()
        .build()?;
    let outcome = runtime.block_on(command);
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
    pub fn catch(&mut self, kinds: impl IntoIterator<Item = SignalKind>) -> io::Result<()> {
        kinds.into_iter().try_for_each(|kind| signal(kind).map(|it| self.signals.push(it)))
    }

    /// The work has a thread of its own, so that no HTTP client can keep it from the rings.
    pub async fn after<T: Send + 'static>(
        &mut self,
        work: impl FnOnce(&AtomicBool) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let stop = fault::stop_flag();
        let mut working = tokio::task::spawn_blocking(move || work(&stop));
        let mut first_signal = None;
        loop {
            tokio::select! {
                outcome = &mut working => return outcome?,
                _ = select_all(self.signals.iter_mut().map(|it| Box::pin(it.recv()))) => {}
            }
            if first_signal.get_or_insert_with(Instant::now).elapsed() > SIGNAL_ECHO {
                // The message cannot be written either, if standard error is what has stalled.
                std::thread::spawn(|| {
                    std::thread::sleep(LAST_WORDS);
                    std::process::exit(1)
                });
                bail!("stopped by a second signal, before the summary was written");
            }
            fault::stop_flag().store(true, Relaxed);
        }
    }
}
