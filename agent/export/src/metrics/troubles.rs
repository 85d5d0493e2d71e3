//! The metrics of the troubles that no pause shows.

use super::{
    families::{counter, label},
    seconds,
};
use model::{Event, Figure, Shortage, Trouble, Vm, What};
use prometheus::{CounterVec, Registry, Result};

pub struct TroubleMetrics {
    stalled: CounterVec,
    locked_out: CounterVec,
    errors: CounterVec,
}

impl TroubleMetrics {
    pub fn new(registry: &Registry) -> Result<Self> {
        Ok(Self {
            stalled: counter(
                registry,
                "jvm_allocation_stall_seconds_total",
                &[],
                "Time that threads waited for ZGC to free memory, summed over the threads.",
            )?,
            locked_out: counter(
                registry,
                "jvm_gc_locker_stall_seconds_total",
                &[],
                "Time in which threads waited for a collection that native code had locked out.",
            )?,
            errors: counter(
                registry,
                "jvm_out_of_memory_errors_total",
                &["kind"],
                "OutOfMemoryErrors since attach, caught or not.",
            )?,
        })
    }

    pub fn handle(&self, pid: &str, event: &Event) {
        match &event.what {
            What::Attached(vm) => self.begin_at_zero(pid, vm),
            What::Trouble(Trouble::AllocationStalls { stalls, .. }) => {
                self.stalled.with_label_values(&[pid]).inc_by(seconds(stalls.total_ns))
            }
            What::Trouble(Trouble::GcLockerStalls { stalls }) => {
                self.locked_out.with_label_values(&[pid]).inc_by(seconds(stalls.total_ns))
            }
            What::Trouble(Trouble::OutOfMemory(errors)) => self
                .errors
                .with_label_values(&[pid, &label(errors.kind)])
                .inc_by(errors.caller.count as f64),
            _ => {}
        }
    }

    /// `increase()` misses the event that begins a series.
    fn begin_at_zero(&self, pid: &str, vm: &Vm) {
        if vm.collector_kind().can_stall()
            && !vm.unavailable.contains_key(&Figure::AllocationStalls)
        {
            self.stalled.with_label_values(&[pid]);
        }
        let is_watched = vm.has_flags() && !vm.unavailable.contains_key(&Figure::GcLocker);
        if is_watched && vm.collector_kind().has_gc_locker(vm.feature_release()) {
            self.locked_out.with_label_values(&[pid]);
        }
        if vm.earlier_out_of_memory_errors.is_some() {
            Shortage::ALL
                .iter()
                .for_each(|it| _ = self.errors.with_label_values(&[pid, &label(it)]));
        }
    }
}
