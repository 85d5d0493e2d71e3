//! `agent --all`: wires every JVM on the node to the outputs.

use super::{
    access::Access,
    ending,
    outputs::{Outputs, Place, Rest},
    serve::Listeners,
};
use crate::{
    fleet::{self, Audience, Rule, Rules, Settings},
    observer::Options,
};
use anyhow::{Result, bail};
use export::metrics::{self, FleetMetrics, InTouch};
use kubernetes::Pods;
use model::{Bus, text::printable};
use std::{sync::Arc, time::Duration};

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
    outputs: Outputs,
    metrics: FleetMetrics,
}

pub fn run(
    selection: Selection,
    outputs: Outputs,
    listeners: Listeners,
    access: Access,
    options: Options,
) -> Result<()> {
    let Selection { include, exclude, kubernetes, node, expire_after } = selection;
    if let Some(rule) = include.iter().chain(&exclude).find(|rule| rule.needs_pods() && !kubernetes)
    {
        bail!("the rule {rule} asks about pods, which only the API server knows; add --kubernetes");
    }
    let host = rustix::system::uname();
    let node =
        printable(node.as_ref().map_or(host.nodename().to_bytes(), |node| node.trim().as_bytes()));

    ending::run(async |ending| {
        let pods = if kubernetes { Some(Pods::watch(&node).await?) } else { None };
        let (observatory, registry) = (outputs.observatory.clone(), metrics::own_registry()?);
        let in_touch = pods.clone().map(|pods| Arc::new(move || pods.is_current()) as InTouch);
        let metrics = FleetMetrics::new(&registry, &observatory, &node, in_touch)?;
        outputs.otlp.join(&registry, Some(&node))?;
        listeners.start(&access, &observatory, &registry).await?;
        let wiring = Wiring { outputs, metrics };
        let (rules, expire_after) =
            (Rules { include, exclude }, expire_after.unwrap_or(DEFAULT_EXPIRY));
        let settings = Settings { rules, node, pods, expire_after, options };
        ending.after(move |stop| fleet::observe(&settings, &observatory, &wiring, stop)).await
    })
}

impl Audience for Wiring {
    type Rest = Rest;

    fn open(&self, pid: u32) -> Result<(Bus, Rest)> {
        self.outputs.open(pid, Place::AmongOthers, self.metrics.add(pid)?)
    }

    fn close(&self, pid: u32, rest: Rest) -> Result<()> {
        self.outputs.close(pid, rest)
    }

    fn expire(&self, pid: u32) {
        self.metrics.remove(pid);
        self.outputs.observatory.forget(pid);
    }

    fn attached(&self, delay: Option<Duration>) {
        delay.inspect(|&delay| self.metrics.attached_after(delay));
    }

    fn failed(&self) {
        self.metrics.failed();
        self.outputs.gate.miss("the agent failed on a JVM");
    }
}
