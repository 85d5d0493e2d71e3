//! Prometheus metrics. A figure that is unavailable has no series.

mod admission;
mod analysis;
mod families;
mod fleet;
mod fullness;
mod memory;
mod own;
mod samples;
mod troubles;

pub use fleet::{FleetMetrics, InTouch};
pub use own::own_registry;

use analysis::AnalysisMetrics;
use families::{counter, gauge, histogram};
use fullness::FullnessMetrics;
use memory::MemoryMetrics;
use model::{CollectionKind, CycleKind, Event, Handler, Loss, Pause, PoolChange, Role, Vm, What};
use prometheus::{CounterVec, HistogramVec, IntGaugeVec, Registry, Result};
use samples::SampleMetrics;
use store::Observatory;
use troubles::TroubleMetrics;

pub struct Metrics {
    registry: Registry,
    info: IntGaugeVec,
    unavailable: IntGaugeVec,
    estimated: IntGaugeVec,
    gc_duration: HistogramVec,
    cycle_duration: HistogramVec,
    safepoint_duration: HistogramVec,
    safepoint_sync: HistogramVec,
    used: IntGaugeVec,
    committed: IntGaugeVec,
    limit: IntGaugeVec,
    used_after_gc: IntGaugeVec,
    allocated: CounterVec,
    objects: CounterVec,
    promoted: CounterVec,
    gc_cpu: CounterVec,
    events_lost: CounterVec,
    pauses_lost: CounterVec,
    frames: CounterVec,
    skipped_frames: CounterVec,
    gathering: CounterVec,
    lost_probe_ns: u64,
    gaps: CounterVec,
    gap_time: CounterVec,
    fullness: FullnessMetrics,
    memory: MemoryMetrics,
    samples: SampleMetrics,
    troubles: TroubleMetrics,
    analysis: AnalysisMetrics,
}

impl Metrics {
    pub fn new(registry: &Registry, observatory: &Observatory) -> Result<Self> {
        let gauge = |name, labels: &[_], help| gauge(registry, name, labels, help);
        let counter = |name, labels: &[_], help| counter(registry, name, labels, help);
        let histogram = |name, labels: &[_], help| histogram(registry, name, labels, help);
        let pool = &["jvm_memory_pool_name", "jvm_memory_type"];
        let collection = &["jvm_gc_name", "jvm_gc_action", "jvm_gc_cause"];
        Ok(Self {
            registry: registry.clone(),
            fullness: FullnessMetrics::new(registry)?,
            memory: MemoryMetrics::new(registry)?,
            samples: SampleMetrics::new(registry)?,
            troubles: TroubleMetrics::new(registry)?,
            analysis: AnalysisMetrics::new(registry, observatory)?,
            info: gauge(
                "agent_jvm_info",
                &["main", "jdk", "collector"],
                "Always 1, for each observed JVM.",
            )?,
            unavailable: gauge(
                "agent_unavailable",
                &["figure"],
                "1 for each figure that cannot be observed.",
            )?,
            estimated: gauge(
                "agent_estimated",
                &["figure"],
                "1 for each figure that is an estimate, or is polled.",
            )?,
            gc_duration: histogram(
                "jvm_gc_duration_seconds",
                collection,
                "Stop-the-world collections.",
            )?,
            cycle_duration: histogram(
                "jvm_gc_cycle_duration_seconds",
                &["jvm_gc_name", "jvm_gc_cause"],
                "Concurrent cycles, which are not pauses.",
            )?,
            safepoint_duration: histogram(
                "jvm_safepoint_duration_seconds",
                &["operation"],
                "Whole stops.",
            )?,
            safepoint_sync: histogram("jvm_safepoint_sync_seconds", &[], "Time to safepoint.")?,
            used: gauge("jvm_memory_used_bytes", pool, "Memory in use.")?,
            committed: gauge("jvm_memory_committed_bytes", pool, "Memory committed.")?,
            limit: gauge("jvm_memory_limit_bytes", pool, "The most memory that a pool can get.")?,
            used_after_gc: gauge(
                "jvm_memory_used_after_last_gc_bytes",
                pool,
                "Memory in use after the pool's last collection.",
            )?,
            allocated: counter(
                "jvm_memory_allocated_bytes_total",
                &[],
                "Heap allocated since attach.",
            )?,
            objects: counter(
                "jvm_memory_allocated_objects_total",
                &[],
                "Objects allocated since attach, if the JVM reports each.",
            )?,
            promoted: counter(
                "jvm_memory_promoted_bytes_total",
                &[],
                "Moved to the old generation since attach, by young and mixed collections.",
            )?,
            gc_cpu: counter(
                "jvm_gc_cpu_seconds_total",
                &["threads"],
                "CPU time of the GC threads, and of the VM thread.",
            )?,
            events_lost: counter(
                "agent_events_lost_total",
                &["stage"],
                "Probe hits and events that were dropped.",
            )?,
            frames: counter(
                "agent_heap_frames_total",
                &[],
                "Frames of the heap map. None are gathered while nobody watches.",
            )?,
            skipped_frames: counter(
                "agent_heap_frames_skipped_total",
                &[],
                "Frames around collections that were skipped, to stay under 1% of the JVM's time.",
            )?,
            lost_probe_ns: 0,
            gaps: counter(
                "agent_recording_gaps_total",
                &[],
                "Stretches that a replayed recording lacks. No other series counts what was in them.",
            )?,
            gap_time: counter(
                "agent_recording_gap_seconds_total",
                &[],
                "The length of those stretches, where their end is known.",
            )?,
            gathering: counter(
                "agent_heap_gathering_seconds_total",
                &["place"],
                "Time spent on those frames: in the JVM's probes, and in the agent.",
            )?,
            pauses_lost: counter(
                "agent_pauses_lost_total",
                &[],
                "Pauses that went unseen because probe hits were dropped, or a recording has gaps.",
            )?,
        })
    }

    /// Where its series are.
    pub fn registry(&self) -> &Registry {
        &self.registry
    }

    fn attached(&self, pid: &str, vm: &Vm) {
        let main = vm.main.as_deref().unwrap_or_default();
        self.info.with_label_values(&[pid, main, &vm.jdk, &vm.collector]).set(1);
        for (gauge, reasons) in
            [(&self.unavailable, &vm.unavailable), (&self.estimated, &vm.estimated)]
        {
            for figure in reasons.keys() {
                gauge.with_label_values(&[pid, &families::label(figure)]).set(1);
            }
        }
    }

    fn pause(&self, pid: &str, pause: &Pause) {
        self.safepoint_duration
            .with_label_values(&[pid, &pause.operation])
            .observe(seconds(pause.duration_ns));
        if let Some(ns) = pause.time_to_safepoint_ns {
            self.safepoint_sync.with_label_values(&[pid]).observe(seconds(ns));
        }
        for collection in &pause.collections {
            let action = match collection.kind {
                CollectionKind::Young | CollectionKind::Mixed => "end of minor GC",
                CollectionKind::Full => "end of major GC",
                CollectionKind::Phase => "end of GC pause",
            };
            let labels = [
                pid,
                &collection.collector,
                action,
                collection.cause.as_deref().unwrap_or_default(),
            ];
            self.gc_duration.with_label_values(&labels).observe(seconds(collection.duration_ns));
            if collection.kind != CollectionKind::Phase {
                self.collected(pid, &collection.pools, collection.kind == CollectionKind::Young);
            }
        }
    }

    fn collected(&self, pid: &str, pools: &[PoolChange], only_young: bool) {
        for pool in pools
            .iter()
            .filter(|pool| pool.role != Role::NonHeap && !(only_young && pool.role == Role::Old))
        {
            set(&self.used_after_gc, pid, &pool.name, pool.role, pool.after.used_bytes);
        }
    }

    fn loss(&self, pid: &str, loss: &Loss) {
        let kernel = [
            ("ring", loss.records),
            ("allocation", loss.allocations),
            ("samples", loss.samples),
            ("objects", loss.objects),
            ("frames", loss.frames),
        ];
        for (stage, count) in kernel.into_iter().chain(loss.handlers.clone()) {
            raise(&self.events_lost, &[pid, stage], count as f64);
        }
        raise(&self.pauses_lost, &[pid], loss.pauses as f64);
    }
}

impl Handler for Metrics {
    fn handle(&mut self, event: &Event) {
        let pid = &*event.pid.to_string();
        self.troubles.handle(pid, event);
        self.fullness.handle(pid, event);
        match &event.what {
            What::Attached(vm) => {
                self.analysis.include(event.pid);
                self.attached(pid, vm)
            }
            What::Pause(pause) => self.pause(pid, pause),
            What::Cycle(cycle) => {
                let labels = [pid, &cycle.collector, cycle.cause.as_deref().unwrap_or_default()];
                self.cycle_duration.with_label_values(&labels).observe(seconds(cycle.duration_ns));
                self.collected(pid, &cycle.pools, cycle.kind == CycleKind::Minor);
            }
            What::Pools { pools } => {
                for pool in pools {
                    set(&self.used, pid, &pool.name, pool.role, pool.usage.used_bytes);
                    set(&self.committed, pid, &pool.name, pool.role, pool.usage.committed_bytes);
                    if let Some(limit) = pool.limit_bytes {
                        set(&self.limit, pid, &pool.name, pool.role, limit);
                    }
                }
            }
            What::Allocation { allocated_bytes, allocated_objects } => {
                raise(&self.allocated, &[pid], *allocated_bytes as f64);
                if let Some(objects) = allocated_objects {
                    raise(&self.objects, &[pid], *objects as f64);
                }
            }
            What::Promotion { promoted_bytes } => {
                raise(&self.promoted, &[pid], *promoted_bytes as f64)
            }
            What::GcCpu(cpu) => {
                raise(&self.gc_cpu, &[pid, "gc"], seconds(cpu.gc_threads_ns));
                raise(&self.gc_cpu, &[pid, "vm"], seconds(cpu.vm_thread_ns));
            }
            What::Memory(now) => self.memory.handle(pid, now),
            What::Loss(loss) => self.loss(pid, loss),
            What::Detached { .. } | What::Trouble(_) | What::Census(_) => {}
            What::Ages { .. }
            | What::AllocationSamples { .. }
            | What::CpuSamples { .. }
            | What::Lifetimes(_) => self.samples.handle(pid, event),
            What::Gap(gap) => {
                self.gaps.with_label_values(&[pid]).inc();
                self.gap_time.with_label_values(&[pid]).inc_by(seconds(gap.duration_ns()));
            }
            &What::Gathering { skipped_frames, lost_probe_ns } => {
                raise(&self.skipped_frames, &[pid], skipped_frames as f64);
                let told_ns = std::mem::replace(&mut self.lost_probe_ns, lost_probe_ns);
                let more = seconds(lost_probe_ns.saturating_sub(told_ns));
                self.gathering.with_label_values(&[pid, "probe"]).inc_by(more);
            }
            What::Heap(frame) => {
                raise(&self.skipped_frames, &[pid], 0.0);
                self.frames.with_label_values(&[pid]).inc();
                for (place, ns) in [("probe", frame.probe_ns), ("agent", frame.agent_ns)] {
                    self.gathering.with_label_values(&[pid, place]).inc_by(seconds(ns));
                }
            }
        }
    }
}

fn seconds(ns: u64) -> f64 {
    ns as f64 / 1e9
}

fn set(gauge: &IntGaugeVec, pid: &str, pool: &str, role: Role, bytes: u64) {
    let memory_type = if role == Role::NonHeap { "non_heap" } else { "heap" };
    families::set(gauge, &[pid, pool, memory_type], bytes);
}

/// Brings a counter up to a total.
fn raise(counters: &CounterVec, labels: &[&str], total: f64) {
    let counter = counters.with_label_values(labels);
    counter.inc_by((total - counter.get()).max(0.0));
}
