//! One JVM's figures since the attach, as every output shows them.

use crate::{
    Gathering, History, MethodOrder, MethodReport, PauseStatistics, SiteReport, Total,
    census::Brief, findings::Findings,
};
use jiff::Timestamp;
use model::{Ending, Exit, Gap, Loss, Pool, Vm};
use serde::Serialize;
use std::sync::Arc;

/// The rows of each of the summary's rankings.
const TOP: usize = 10;

/// The public JSON of one JVM. A figure is `None` if there was nothing to measure, or if `vm`
/// lists it as unavailable.
#[derive(Serialize)]
pub struct Summary {
    pub pid: u32,
    #[serde(flatten)]
    pub vm: Arc<Vm>,
    pub attached_at: Timestamp,
    /// Without the gaps.
    pub observed_ns: u64,
    pub ended: Option<Ending>,
    pub exit: Option<Exit>,
    #[serde(flatten)]
    pub statistics: PauseStatistics,
    pub pools: Vec<Pool>,
    pub allocated_bytes: Option<Total>,
    pub allocated_objects: Option<u64>,
    pub promoted_bytes: Option<Total>,
    pub gc_threads_cpu_ns: Option<Total>,
    pub vm_thread_cpu_ns: Option<Total>,
    pub allocation: Option<SiteReport>,
    pub cpu: Option<MethodReport>,
    pub gathering: Gathering,
    /// The latest.
    pub census: Option<Brief>,
    #[serde(flatten)]
    pub findings: Findings,
    pub lost: Loss,
    /// What a recording lacks, the oldest first.
    pub gaps: Vec<Gap>,
}

impl History {
    pub fn summary(&self) -> Summary {
        let (whole, rates) = (self.whole(), &self.rates);
        Summary {
            pid: self.pid,
            vm: self.vm.clone(),
            attached_at: self.attached_at,
            observed_ns: self.observed_ns(),
            ended: self.ended,
            exit: self.exit,
            statistics: whole.statistics(),
            pools: self.pools.to_vec(),
            allocated_bytes: rates.allocated.latest(),
            allocated_objects: rates.objects,
            promoted_bytes: rates.promoted.latest(),
            gc_threads_cpu_ns: rates.gc_cpu.latest(),
            vm_thread_cpu_ns: rates.vm_thread_cpu.latest(),
            allocation: whole.brief_sites(TOP),
            cpu: whole.methods(TOP, MethodOrder::SelfTime),
            gathering: self.frames.gathering(),
            census: self.censuses.latest().map(|it| it.brief()),
            findings: self.findings().clone(),
            lost: self.lost.clone(),
            gaps: self.gaps.to_vec(),
        }
    }
}
