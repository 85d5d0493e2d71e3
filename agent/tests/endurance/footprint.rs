//! What an agent holds, and whether that grows.

use crate::support::{Agent, bpf};
use procfs::process::Process;
use std::fmt;

#[derive(Clone, Copy, Debug)]
pub struct Footprint {
    /// Anonymous memory, and the kernel's maps.
    pub mebibytes: f64,
    /// But for one of each program, as those are loaded when first needed, and then kept.
    pub descriptors: usize,
    pub threads: u64,
    pub map_entries: usize,
}

impl Footprint {
    pub fn of(agent: &Agent) -> Self {
        let pid = agent.process.0.id();
        let process = Process::new(pid as i32).unwrap();
        let status = process.status().unwrap();
        let anonymous = 1024 * (status.rssanon.unwrap() + status.vmswap.unwrap_or(0));
        let programs =
            bpf::objects_of(pid).iter().filter(|it| it.kind == bpf::Kind::Program).count();
        Self {
            mebibytes: (anonymous + bpf::map_bytes(pid)) as f64 / f64::from(1 << 20),
            descriptors: process.fd_count().unwrap() - programs,
            threads: status.threads,
            map_entries: bpf::map_entries(pid),
        }
    }
}

impl fmt::Display for Footprint {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { mebibytes, descriptors, threads, map_entries } = self;
        write!(out, "{mebibytes:.1} MiB, {descriptors} descriptors, {threads} threads, ")?;
        write!(out, "{map_entries} map entries")
    }
}

/// Whether it has no probe, and no entry in a map.
pub fn is_clear_of_jvms(agent: &Agent) -> bool {
    let pid = agent.process.0.id();
    bpf::objects_of(pid).iter().all(|it| it.kind != bpf::Kind::Link) && bpf::map_entries(pid) == 0
}

/// Footprints at even steps. The first third is the warm-up.
#[derive(Default)]
pub struct Series(pub Vec<Footprint>);

impl Series {
    /// From the median of the middle third to that of the last.
    pub fn growth(&self, figure: impl Fn(&Footprint) -> f64) -> f64 {
        let median = |third: &[Footprint]| {
            let mut values = Vec::from_iter(third.iter().map(&figure));
            values.sort_by(f64::total_cmp);
            values[values.len() / 2]
        };
        let (middle, last) = self.warm().split_at(self.warm().len() / 2);
        median(last) - median(middle)
    }

    /// From the fewest in the middle third to the fewest in the last. A thread that answers a
    /// client or detaches a probe may be caught alive; only one that stays raises the fewest.
    pub fn lasting_threads(&self) -> u64 {
        let fewest = |third: &[Footprint]| third.iter().map(|it| it.threads).min().unwrap();
        let (middle, last) = self.warm().split_at(self.warm().len() / 2);
        fewest(last).saturating_sub(fewest(middle))
    }

    /// MiB for each step after the warm-up, by least squares.
    pub fn slope(&self) -> f64 {
        let centre = (self.warm().len() - 1) as f64 / 2.0;
        let steps = || (0..self.warm().len()).map(|step| step as f64 - centre);
        let covariance: f64 = steps().zip(self.warm()).map(|(x, it)| x * it.mebibytes).sum();
        covariance / steps().map(|x| x * x).sum::<f64>()
    }

    pub fn assert_memory_grows_by_at_most(&self, allowed_mebibytes: f64) {
        let growth = self.growth(|it| it.mebibytes);
        println!("memory grew by {growth:.2} MiB from the middle third to the last");
        assert!(growth <= allowed_mebibytes, "more than {allowed_mebibytes} MiB");
    }

    fn warm(&self) -> &[Footprint] {
        &self.0[self.0.len() / 3..]
    }
}
