//! The agent's HTTP clients: a page with the heap map open, and Prometheus.

use anyhow::{Context, Result, ensure};
use std::{
    io::{BufRead, BufReader},
    sync::mpsc::{self, Receiver, RecvTimeoutError, Sender, TryRecvError},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

/// The watcher fetches tiles at most this often.
const REDRAW: Duration = Duration::from_millis(100);

pub struct Client {
    /// Dropping it asks the thread to end.
    stop: Sender<()>,
    thread: JoinHandle<Result<()>>,
}

impl Client {
    fn start(run: impl FnOnce(Receiver<()>) -> Result<()> + Send + 'static) -> Self {
        let (stop, stopped) = mpsc::channel();
        Self { stop, thread: thread::spawn(|| run(stopped)) }
    }

    pub fn finish(self) -> Result<()> {
        drop(self.stop);
        self.thread.join().ok().context("a client panicked")?
    }
}

fn open(url: &str) -> Result<ureq::Body> {
    let request = ureq::get(url).config().proxy(None);
    let request = request.timeout_recv_response(Some(Duration::from_secs(30))).build();
    Ok(request.call().with_context(|| format!("cannot get {url}"))?.into_body())
}

pub fn get(url: &str) -> Result<String> {
    Ok(open(url)?.with_config().read_to_string()?)
}

pub fn scrape(url: String) -> Client {
    Client::start(move |stopped| {
        loop {
            let metrics = get(&url)?;
            if stopped.recv_timeout(Duration::from_secs(1)) != Err(RecvTimeoutError::Timeout) {
                // The first scrape can come before the metrics have heard of the attach.
                ensure!(metrics.contains("agent_jvm_info"), "the metrics have no JVM");
                return Ok(());
            }
        }
    })
}

/// Listens to the live stream, which has frames gathered, and fetches the latest frame's tiles.
pub fn watch_tiles(jvm_url: String) -> Result<Client> {
    let events = BufReader::new(open(&format!("{jvm_url}/events"))?.into_reader());
    Ok(Client::start(move |stopped| {
        let mut drawn: Option<Instant> = None;
        for line in events.lines() {
            if line?.contains(r#""type":"frame""#) && drawn.is_none_or(|it| it.elapsed() > REDRAW) {
                drawn = Some(Instant::now());
                get(&format!("{jvm_url}/frames?limit=1"))?;
            }
            if stopped.try_recv() == Err(TryRecvError::Disconnected) {
                return drawn.map(drop).context("the watcher got no frame");
            }
        }
        anyhow::bail!("the live stream ended")
    }))
}
