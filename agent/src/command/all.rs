//! `agent --all`: wires every JVM on the node to the outputs.

use super::{
    access::Access,
    ending,
    record::{Record, Recording},
    watch::{Outputs, Profiling, conclude},
};
use crate::{
    fleet::{self, Audience, Rule, Rules, Settings},
    observer::{Budget, Options},
};
use anyhow::{Result, bail};
use export::{
    metrics::{self, FleetMetrics, InTouch},
    printer::{Printer, Style},
    profiles,
};
use kubernetes::Pods;
use model::{Bus, Kind, text::printable};
use std::{
    path::PathBuf,
    sync::{Arc, atomic::AtomicBool},
    time::Duration,
};
use store::Observatory;

const DEFAULT_EXPIRY: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
#[command(next_help_heading = "With --all")]
pub struct Selection {
    /// Observe only JVMs that match one of these: name=, cgroup=, container=, pod= or namespace=
    /// and a pattern, or annotation=KEY[=PATTERN]
    #[arg(long, value_name = "RULE", value_delimiter = ',')]
    pub include: Vec<Rule>,
    /// Never observe JVMs that match one of these
    #[arg(long, value_name = "RULE", value_delimiter = ',')]
    pub exclude: Vec<Rule>,
    /// Ask the Kubernetes API server for the names of this node's pods
    #[arg(long)]
    pub kubernetes: bool,
    /// This node's name [default: the host name]
    #[arg(long, value_name = "NAME")]
    pub node: Option<String>,
    /// How long a JVM's series and history stay once it has ended [default: 1m]
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    pub expire_after: Option<Duration>,
}

struct Wiring {
    observatory: Observatory,
    metrics: FleetMetrics,
    record: Record,
    folder: Option<PathBuf>,
    /// Text from many JVMs at once could not be read, so only JSON is printed.
    style: Option<Style>,
    stop: Arc<AtomicBool>,
}

pub fn run(
    selection: Selection,
    outputs: Outputs,
    access: Access,
    options: Options,
    profiling: Profiling,
    budget: Budget,
) -> Result<()> {
    let Selection { include, exclude, kubernetes, node, expire_after } = selection;
    let (Outputs { listeners, record, style }, Profiling { sampling, folder }) =
        (outputs, profiling);
    if let Some(rule) = include.iter().chain(&exclude).find(|rule| rule.needs_pods() && !kubernetes)
    {
        bail!("the rule {rule} asks about pods, which only the API server knows; add --kubernetes");
    }
    folder.as_deref().map_or(Ok(()), profiles::check_folder)?;
    record.check_folder()?;
    let host = rustix::system::uname();
    let node =
        printable(node.as_ref().map_or(host.nodename().to_bytes(), |node| node.trim().as_bytes()));

    ending::run(async |ending| {
        let pods = if kubernetes { Some(Pods::watch(&node).await?) } else { None };
        let (observatory, registry) = (Observatory::for_fleet(), metrics::own_registry()?);
        let in_touch = pods.clone().map(|pods| Arc::new(move || pods.is_current()) as InTouch);
        let metrics = FleetMetrics::new(&registry, &observatory, &node, in_touch)?;
        listeners.start(&access, &observatory, &registry).await?;
        let style = Some(style).filter(|&style| style == Style::Json);
        let wiring =
            Wiring { observatory, metrics, record, folder, style, stop: ending.stop.clone() };
        let (rules, expire_after) =
            (Rules { include, exclude }, expire_after.unwrap_or(DEFAULT_EXPIRY));
        let settings = Settings { rules, node, pods, expire_after, options, sampling };
        ending
            .after(move |stop| {
                fleet::observe(&settings, budget, &wiring.observatory, &wiring, stop)
            })
            .await
    })
}

impl Audience for Wiring {
    type Rest = Recording;

    fn open(&self, pid: u32) -> Result<(Bus, Recording)> {
        let mut bus = Bus::with_demand(self.observatory.demand().of(pid));
        bus.register("analysis", Kind::ALL, self.observatory.clone())?;
        bus.register("metrics", Kind::ALL, self.metrics.add(pid)?)?;
        if let Some(style) = self.style {
            let printer = Printer::new(style, &self.observatory, self.stop.clone());
            bus.register("output", Kind::READABLE, printer)?;
        }
        let recording = self.record.for_one_of_many(pid).start(&mut bus)?;
        Ok((bus, recording))
    }

    fn close(&self, pid: u32, recording: Recording) -> Result<()> {
        conclude(&self.observatory, pid, recording, self.folder.as_deref(), self.style)
    }

    fn expire(&self, pid: u32) {
        self.metrics.remove(pid);
        self.observatory.jvms().remove(&pid);
    }

    fn attached(&self, delay: Option<Duration>) {
        delay.inspect(|&delay| self.metrics.attached_after(delay));
    }

    fn failed(&self) {
        self.metrics.failed();
    }
}
