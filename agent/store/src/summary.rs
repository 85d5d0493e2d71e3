//! One JVM's figures since the attach, as every output shows them.

use crate::{
    End, Gathering, History, MemoryReport, MethodOrder, MethodReport, PauseStatistics, SiteReport,
    Total, census::Brief, findings::Findings, sizing::Sizing,
};
use jiff::Timestamp;
use model::{Ending, Exit, Gap, Loss, Pool, Tally, Vm};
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
    /// The JVM that ran in this container before.
    pub previous: Option<Arc<End>>,
    #[serde(flatten)]
    pub statistics: PauseStatistics,
    /// Waits of threads outside any pause.
    pub gc_locker_stalls: Option<Tally>,
    pub pools: Vec<Pool>,
    pub memory: Option<MemoryReport>,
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
    pub sizing: Sizing,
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
            previous: self.previous.clone(),
            statistics: whole.statistics(),
            gc_locker_stalls: Some(self.gc_locker_stalls).filter(|it| it.count > 0),
            pools: self.pools.to_vec(),
            memory: self.memory.report(),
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
            sizing: self.sizing(),
            lost: self.lost.clone(),
            gaps: self.gaps.to_vec(),
        }
    }
}
