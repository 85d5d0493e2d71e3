//! Everything known of one JVM since the attach.

use super::{
    Frames, Gathering, Group, MethodOrder, MethodReport, Percentiles, Profile, Rate, SiteReport,
    Total,
    findings::{Evidence, Finding, Findings},
    pauses::{Pauses, add_to_group},
    timeline::Timeline,
};
use jiff::Timestamp;
use model::{Ending, Event, Figure, Gap, Labels, Loss, Pool, Vm, What, text::Name};
use serde::Serialize;
use std::{
    cmp::Reverse,
    collections::{BTreeMap, VecDeque},
    sync::Arc,
};

/// The rows of each of the summary's rankings.
const TOP: usize = 10;

/// How much of the past a history keeps.
#[derive(Clone, Copy)]
pub struct Retention {
    pub frame_bytes: usize,
    pub timeline_points: usize,
}

impl Retention {
    pub const LIVE: Self = Self { frame_bytes: 8 << 20, timeline_points: 4096 };
    pub const REPLAY: Self = Self { frame_bytes: 1 << 30, timeline_points: 200_000 };
}

pub struct History {
    pid: u32,
    vm: Arc<Vm>,
    attached_at: Timestamp,
    latest: Timestamp,
    ended: Option<Ending>,
    pauses: Pauses,
    cycles: BTreeMap<(Name, Option<Name>), Group>,
    pools: Vec<Pool>,
    allocated: Rate,
    objects: Option<u64>,
    promoted: Rate,
    gc_cpu: Rate,
    vm_thread_cpu: Rate,
    profile: Profile,
    frames: Frames,
    timeline: Timeline,
    evidence: Evidence,
    lost: Loss,
    gaps: Vec<Gap>,
    /// Their lengths together.
    missing_ns: u64,
}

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
    pub pauses: Option<Percentiles>,
    pub gc_pauses: Option<Percentiles>,
    pub other_pauses: Option<Percentiles>,
    pub time_to_safepoint: Option<Percentiles>,
    /// Pauses by VM operation and cause, the costliest first.
    pub operations: Vec<Group>,
    /// Concurrent cycles by collector and cause.
    pub cycles: Vec<Group>,
    pub pools: Vec<Pool>,
    pub allocated_bytes: Option<Total>,
    pub allocated_objects: Option<u64>,
    pub promoted_bytes: Option<Total>,
    pub gc_threads_cpu_ns: Option<Total>,
    pub vm_thread_cpu_ns: Option<Total>,
    pub allocation: Option<SiteReport>,
    pub cpu: Option<MethodReport>,
    pub gathering: Gathering,
    #[serde(flatten)]
    pub findings: Findings,
    pub lost: Loss,
    /// What a recording lacks, the oldest first.
    pub gaps: Vec<Gap>,
}

impl History {
    pub fn new(pid: u32, vm: Arc<Vm>, attached_at: Timestamp) -> Self {
        Self::retaining(pid, vm, attached_at, Retention::LIVE)
    }

    pub fn retaining(pid: u32, vm: Arc<Vm>, attached_at: Timestamp, retention: Retention) -> Self {
        Self {
            pid,
            frames: Frames::new(retention.frame_bytes, vm.estimated.contains_key(&Figure::Sites)),
            timeline: Timeline::new(retention.timeline_points),
            evidence: Evidence::default(),
            vm,
            attached_at,
            latest: attached_at,
            ended: None,
            pauses: Pauses::default(),
            cycles: BTreeMap::new(),
            pools: Vec::new(),
            allocated: Rate::default(),
            objects: None,
            promoted: Rate::default(),
            gc_cpu: Rate::default(),
            vm_thread_cpu: Rate::default(),
            profile: Profile::default(),
            lost: Loss::default(),
            gaps: Vec::new(),
            missing_ns: 0,
        }
    }

    pub fn add(&mut self, event: &Event) {
        self.latest = self.latest.max(event.time);
        self.frames.add(event);
        self.timeline.add(event);
        match &event.what {
            What::Attached(_) | What::Gathering { .. } | What::Heap(_) | What::Trouble(_) => {}
            What::Pause(pause) => self.pauses.add(event, pause),
            What::Cycle(cycle) => {
                add_to_group(&mut self.cycles, &cycle.collector, &cycle.cause, cycle.duration_ns)
            }
            What::Pools { pools } => self.pools.clone_from(pools),
            What::Allocation { allocated_bytes, allocated_objects } => {
                self.allocated.add(event.time, *allocated_bytes);
                self.objects = *allocated_objects;
            }
            What::Promotion { promoted_bytes } => self.promoted.add(event.time, *promoted_bytes),
            What::GcCpu(cpu) => {
                self.gc_cpu.add(event.time, cpu.gc_threads_ns);
                self.vm_thread_cpu.add(event.time, cpu.vm_thread_ns);
            }
            What::Loss(loss) => self.lost.clone_from(loss),
            What::Gap(gap) => self.add_gap(*gap),
            What::Detached { reason } => self.ended = Some(*reason),
            What::Ages { .. }
            | What::AllocationSamples { .. }
            | What::CpuSamples { .. }
            | What::Lifetimes(_) => self.profile.add(event),
        }
        let (observed_ns, suspects) = (self.observed().1, self.profile.suspects());
        self.evidence.add(event, &self.vm, observed_ns, suspects);
    }

    fn add_gap(&mut self, gap: Gap) {
        self.latest = self.latest.max(gap.until.unwrap_or(gap.since));
        self.missing_ns = self.missing_ns.saturating_add(gap.duration_ns());
        self.gaps.push(gap);
        let rates =
            [&mut self.allocated, &mut self.promoted, &mut self.gc_cpu, &mut self.vm_thread_cpu];
        rates.into_iter().for_each(Rate::interrupt);
    }

    /// A VM's pod can become known after the attach.
    pub fn relabel(&mut self, labels: &Labels) {
        if self.vm.labels != *labels {
            Arc::make_mut(&mut self.vm).labels = labels.clone();
        }
    }

    pub fn is_attached(&self) -> bool {
        self.ended.is_none()
    }

    pub fn vm(&self) -> &Arc<Vm> {
        &self.vm
    }

    /// Since when, and for how many nanoseconds. Gaps do not count.
    pub fn observed(&self) -> (Timestamp, u64) {
        let ns = self.latest.duration_since(self.attached_at).as_nanos() as u64;
        (self.attached_at, ns.saturating_sub(self.missing_ns))
    }

    pub fn frames(&self) -> &Frames {
        &self.frames
    }

    pub fn timeline(&self) -> &Timeline {
        &self.timeline
    }

    pub fn findings(&self) -> Findings {
        self.evidence.findings()
    }

    /// Each change of a finding is given once, so this is for one reader only.
    pub fn take_news(&mut self) -> Vec<Finding> {
        self.evidence.take_news()
    }

    pub fn profile(&self) -> &Profile {
        &self.profile
    }

    /// `None` if sites are unavailable, or were not asked for. Whatever is sampled is an estimate.
    pub fn sites(&self, limit: usize) -> Option<SiteReport> {
        self.vm.estimated.contains_key(&Figure::Sites).then(|| self.profile.sites(limit))
    }

    /// `None` if hot methods are unavailable.
    pub fn methods(&self, limit: usize, order: MethodOrder) -> Option<MethodReport> {
        self.vm
            .estimated
            .contains_key(&Figure::Methods)
            .then(|| self.profile.methods.report(limit, order))
    }

    pub fn lost(&self) -> &Loss {
        &self.lost
    }

    pub fn pause_count(&self) -> u64 {
        self.pauses.all.count()
    }

    /// Oldest first.
    pub fn recent_pauses(&self) -> &VecDeque<Event> {
        &self.pauses.recent
    }

    pub fn summary(&self) -> Summary {
        let costliest_first = |groups: &BTreeMap<_, Group>| {
            let mut groups: Vec<_> = groups.values().cloned().collect();
            groups.sort_by_key(|group| Reverse(group.total_ns));
            groups
        };
        Summary {
            pid: self.pid,
            vm: self.vm.clone(),
            attached_at: self.attached_at,
            observed_ns: self.observed().1,
            ended: self.ended,
            pauses: self.pauses.all.percentiles(),
            gc_pauses: self.pauses.gc.percentiles(),
            other_pauses: self.pauses.other.percentiles(),
            time_to_safepoint: self.pauses.time_to_safepoint.percentiles(),
            operations: costliest_first(&self.pauses.groups),
            cycles: costliest_first(&self.cycles),
            pools: self.pools.clone(),
            allocated_bytes: self.allocated.latest(),
            allocated_objects: self.objects,
            promoted_bytes: self.promoted.latest(),
            gc_threads_cpu_ns: self.gc_cpu.latest(),
            vm_thread_cpu_ns: self.vm_thread_cpu.latest(),
            allocation: self.sites(TOP),
            cpu: self.methods(TOP, MethodOrder::SelfTime),
            gathering: self.frames.gathering(),
            findings: self.findings(),
            lost: self.lost.clone(),
            gaps: self.gaps.clone(),
        }
    }
}
