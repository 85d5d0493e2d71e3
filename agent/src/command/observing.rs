//! The flags that `agent PID`, `agent --all` and `agent run` share.

use super::{
    access::Access,
    outputs::Keeping,
    serve::Listeners,
    values::{OrOff, parse_share, parse_size, parse_tick},
};
use crate::observer::{Budget, Choices, Options, census};
use export::printer::Style;
use hotspot::{Sampling, Usdt};
use std::time::Duration;

const NARROW_INTERVAL: u64 = 512 << 10;

#[derive(clap::Args)]
pub struct Observing {
    #[command(flatten)]
    pub listeners: Listeners,
    #[command(flatten)]
    pub access: Access,
    #[command(flatten)]
    pub keeping: Keeping,
    /// Stop after this long, such as 30s or 5m
    #[arg(long, value_parser = humantime::parse_duration)]
    duration: Option<Duration>,
    /// Print lines of JSON instead of text
    #[arg(long)]
    json: bool,
    /// Probe symbols only, even if the JDK has USDT probes
    #[arg(long)]
    no_usdt: bool,
    /// Sample an object for every SIZE allocated at the most, or `off`
    /// [default: as often as the budget allows]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    alloc_interval: Option<OrOff<u64>>,
    /// Sample the running threads this often, or `off` [default: 20.2ms]
    #[arg(long, value_name = "TIME", value_parser = parse_tick)]
    cpu_interval: Option<OrOff<Duration>>,
    /// Keep the allocation probes under this share of the JVM's CPU time, or of one core if it uses
    /// less; or `off` [default: 0.35%; off if --alloc-interval is under 512k]
    #[arg(long, value_name = "PERCENT", value_parser = parse_share)]
    overhead_budget: Option<OrOff<f64>>,
    /// When the heap is full or keeps growing, take censuses of it within this share of one core,
    /// or `off` [default: 1%]
    #[arg(long, value_name = "PERCENT", value_parser = parse_share)]
    census_budget: Option<OrOff<f64>>,
}

impl Observing {
    pub fn style(&self) -> Style {
        if self.json { Style::Json } else { Style::Text }
    }

    pub fn options(&self) -> Options {
        let usdt = if self.no_usdt { Usdt::Never } else { Usdt::WherePresent };
        let usual = Sampling::default();
        // Whoever narrows the interval wants more samples than the usual budget pays for, and gets them.
        let is_narrow = matches!(self.alloc_interval, Some(OrOff(Some(..NARROW_INTERVAL))));
        let budget = if is_narrow { Budget(None) } else { usual.budget };
        let sampling = Sampling {
            budget: self.overhead_budget.map_or(budget, |it| Budget(it.0)),
            allocation_bytes: self.alloc_interval.map_or(usual.allocation_bytes, |it| it.0),
            cpu: self.cpu_interval.map_or(usual.cpu, |it| it.0),
            counts_objects: matches!(self.overhead_budget, Some(OrOff(None))),
        };
        let census_budget = self.census_budget.map_or(Some(census::USUAL_BUDGET), |it| it.0);
        Options { duration: self.duration, choices: Choices { usdt, sampling, census_budget } }
    }
}
