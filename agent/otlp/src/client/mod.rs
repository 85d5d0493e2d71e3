//! The exporter: a queue for each signal, and one thread that empties them.

mod accounts;
mod dictionary;
mod feed;
mod http;
mod metrics;
mod names;
mod profiles;
mod queue;
mod resource;
mod sender;
mod tls;

pub use feed::Feed;

use crate::{Settings, Whereabouts, settings::Destination};
use accounts::Accounts;
use anyhow::{Result, ensure};
use http::Receiver;
use jiff::Timestamp;
use metrics::{Converter, Subject};
use model::{Bus, fault, text::Name};
use prometheus::Registry;
use queue::{Patience, Queue};
use std::{
    collections::BTreeMap,
    future::pending,
    mem,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};
use store::Observatory;
use tokio::runtime::{Builder, Handle};

/// The most that the last requests add to the end of a live agent.
const LAST_WAIT: Duration = Duration::from_secs(5);

/// When it is dropped, it sends what is left and says what was lost.
pub struct Exporter {
    shared: Arc<Shared>,
    accounts: Accounts,
    runtime: Handle,
    has_ended: bool,
}

struct Shared {
    observatory: Observatory,
    metrics: Option<Arc<Queue>>,
    profiles: Option<Arc<Queue>>,
    interval: Duration,
    is_delta: bool,
    attributes: BTreeMap<String, String>,
}

impl Exporter {
    /// Fails on certificates that cannot be used, and not on a receiver that is down.
    pub fn start(settings: Settings, observatory: &Observatory) -> Result<Self> {
        let Settings { metrics, profiles, interval, is_delta, attributes } = settings;
        let (runtime, accounts) =
            (Builder::new_current_thread().enable_all().build()?, Accounts::new()?);
        let open = |destination: Destination| {
            let Destination { signal, timeout, is_gzipped, .. } = destination;
            let shown = destination.shown();
            let receiver = Receiver::new(destination)?;
            log::info!("sending {} to {shown}, for every {interval:?}", signal.name());
            // A file can wait for the receiver, for as long as that goes on answering.
            let patience =
                observatory.is_replay().then(|| Patience(2 * timeout, fault::stop_flag()));
            let queue = Arc::new(Queue::new(signal, is_gzipped, patience, &accounts));
            runtime.spawn(sender::run(queue.clone(), receiver));
            anyhow::Ok(queue)
        };
        let (metrics, profiles) = (metrics.map(open).transpose()?, profiles.map(open).transpose()?);
        let observatory = observatory.clone();
        let shared = Shared { observatory, metrics, profiles, interval, is_delta, attributes };
        let handle = runtime.handle().clone();
        // It is never joined, as the lookup of a name cannot be called off.
        thread::Builder::new()
            .name("otlp".into())
            .spawn(move || runtime.block_on(pending::<()>()))?;
        Ok(Self { shared: shared.into(), accounts, runtime: handle, has_ended: false })
    }

    /// Shows its counts among the agent's own series, and sends those too while the agent is live.
    pub fn join(&self, own: &Registry, host: Name) -> Result<()> {
        self.accounts.register(own)?;
        let (shared, own) = (self.shared.clone(), own.clone());
        let Some(queue) = shared.metrics.clone().filter(|_| !shared.observatory.is_replay()) else {
            return Ok(());
        };
        let started = Timestamp::now();
        let resource = resource::of_agent(&host, started, &shared.attributes);
        let mut converter = Converter::new(Subject::Agent, started, started, shared.is_delta);
        self.runtime.spawn(async move {
            loop {
                tokio::time::sleep(shared.interval).await;
                let request = converter.request(&own.gather(), resource.clone(), Timestamp::now());
                request.inspect(|it| queue.push(it));
            }
        });
        Ok(())
    }

    /// `registry` has the series of the JVM whose events come on `bus`. On an inline bus, call this
    /// before any other handler is registered.
    pub fn follow(&self, registry: &Registry, place: Whereabouts, bus: &mut Bus) -> Result<Feed> {
        Feed::register(self.shared.clone(), registry.clone(), place, bus)
    }

    /// Fails if anything was lost, but for a signal that the receiver lacks while it took the other.
    pub fn finish(mut self) -> Result<()> {
        self.end();
        let tallies = Vec::from_iter(self.queues().map(|queue| queue.account.tally()));
        let took_any = tallies.iter().any(|it| it.sent > 0);
        ensure!(
            tallies.iter().all(|it| it.lost == 0 || took_any && it.lost == it.not_found),
            "the receiver of --otlp did not get everything; mend the cause above, and run this again"
        );
        Ok(())
    }

    fn queues(&self) -> impl Iterator<Item = &Arc<Queue>> {
        self.shared.metrics.iter().chain(&self.shared.profiles)
    }

    fn end(&mut self) {
        if mem::replace(&mut self.has_ended, true) {
            return;
        }
        self.queues().for_each(|queue| queue.hurry());
        let deadline = Instant::now() + LAST_WAIT;
        self.queues().for_each(|queue| queue.close(deadline));
        for queue in self.queues() {
            let (signal, tally) = (queue.signal.name(), queue.account.tally());
            match (tally.lost, tally.sent + tally.lost) {
                (0, all) => log::info!("OTLP {signal}: all {all} requests were sent"),
                (lost, all) => log::warn!("OTLP {signal}: {lost} of {all} requests were lost"),
            }
        }
    }
}

impl Drop for Exporter {
    fn drop(&mut self) {
        self.end();
    }
}

fn nanoseconds(time: Timestamp) -> u64 {
    time.as_nanosecond().try_into().unwrap_or(0)
}
