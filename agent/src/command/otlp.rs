//! `--otlp URL`.

use anyhow::Result;
use export::metrics::Metrics;
use model::{
    Bus,
    text::{Name, printable},
};
use otlp::{Exporter, Settings, Whereabouts};
use process::{Cgroups, Process};
use prometheus::Registry;
use std::env;
use store::Observatory;

#[derive(clap::Args)]
pub struct Flag {
    /// Send metrics and profiles to this OpenTelemetry receiver, such as http://localhost:4318, as
    /// the OTEL_* variables say; or `env` to take its URL from them too
    // Not parsed by clap, whose error would repeat a password in it.
    #[arg(long, value_name = "URL")]
    otlp: Option<String>,
}

/// The exporter, if one was asked for. Dropping it sends what is left, within a few seconds.
pub struct Otlp(Option<Exporter>);

/// One JVM's part of it.
pub struct Feed(Option<otlp::Feed>);

impl Flag {
    /// Without the flag no variable is read, as they may be meant for the JVM.
    pub fn start(self, observatory: &Observatory) -> Result<Otlp> {
        let Some(flag) = self.otlp else { return Ok(Otlp(None)) };
        let settings = Settings::read(&flag, &|name| env::var_os(name))?;
        if settings.is_none() {
            log::warn!("--otlp sends nothing, as OTEL_SDK_DISABLED is true");
        }
        settings.map(|it| Exporter::start(it, observatory)).transpose().map(Otlp)
    }
}

impl Otlp {
    /// `own` has the agent's own series. `node` is its name, if that is not the host's.
    pub fn join(&self, own: &Registry, node: Option<&Name>) -> Result<()> {
        self.0.as_ref().map_or(Ok(()), |it| it.join(own, node.cloned().unwrap_or_else(host)))
    }

    pub fn follow_live(&self, pid: u32, metrics: &Metrics, bus: &mut Bus) -> Result<Feed> {
        self.follow(metrics, bus, || {
            let cgroups = Process::open(pid).and_then(|it| it.cgroups());
            let Cgroups { container_id, pod_uid, .. } = cgroups.unwrap_or_default();
            Whereabouts { host: Some(host()), container_id, pod_uid }
        })
    }

    /// Before any other handler is on the bus.
    pub fn follow_recorded(&self, metrics: &Metrics, bus: &mut Bus) -> Result<Feed> {
        self.follow(metrics, bus, Whereabouts::default)
    }

    /// Fails if the receiver has not got everything.
    pub fn finish(self) -> Result<()> {
        self.0.map_or(Ok(()), Exporter::finish)
    }

    fn follow(
        &self,
        metrics: &Metrics,
        bus: &mut Bus,
        place: impl FnOnce() -> Whereabouts,
    ) -> Result<Feed> {
        self.0.as_ref().map(|it| it.follow(metrics.registry(), place(), bus)).transpose().map(Feed)
    }
}

impl Feed {
    /// Once the bus has closed.
    pub fn finish(self) {
        self.0.into_iter().for_each(otlp::Feed::finish);
    }
}

fn host() -> Name {
    printable(rustix::system::uname().nodename().to_bytes())
}
