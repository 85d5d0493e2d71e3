//! What a section needs from those before it, in order to open without them.

use jiff::Timestamp;
use model::{Event, GcCpu, Loss, Vm, What};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

#[derive(Clone, Serialize, Deserialize)]
pub struct Resumption {
    pub pid: u32,
    pub vm: Arc<Vm>,
    pub attached_at: Timestamp,
    /// Of the latest event in the sections before.
    pub time: Timestamp,
    /// How many sections and pauses came before. Version 1 does not say.
    pub sections: Option<u64>,
    pub pauses: Option<u64>,
    pub totals: Totals,
}

/// The figures that count from attach.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Totals {
    allocated_bytes: u64,
    allocated_objects: u64,
    promoted_bytes: u64,
    gc_cpu: GcCpu,
    skipped_frames: u64,
    lost_probe_ns: u64,
    pub loss: Loss,
}

impl Resumption {
    pub fn follow(state: &mut Option<Self>, event: &Event) {
        let &Event { pid, time, .. } = event;
        if let What::Attached(vm) = &event.what {
            let (vm, totals, sections, pauses) = (vm.clone(), Totals::default(), Some(0), Some(0));
            *state = Some(Self { pid, vm, attached_at: time, time, sections, pauses, totals });
        }
        let Some(Self { time: latest, pauses, totals, .. }) = state else { return };
        *latest = time.max(*latest);
        match &event.what {
            What::Pause(_) => *pauses = pauses.map(|count| count.saturating_add(1)),
            What::Allocation { allocated_bytes, allocated_objects } => {
                totals.allocated_bytes = *allocated_bytes;
                totals.allocated_objects = allocated_objects.unwrap_or(0);
            }
            What::Promotion { promoted_bytes } => totals.promoted_bytes = *promoted_bytes,
            What::GcCpu(cpu) => totals.gc_cpu = *cpu,
            What::Gathering { skipped_frames, lost_probe_ns } => {
                (totals.skipped_frames, totals.lost_probe_ns) = (*skipped_frames, *lost_probe_ns)
            }
            What::Loss(loss) => totals.loss.clone_from(loss),
            _ => {}
        }
    }

    /// The number of the section that follows the one that it is in.
    pub fn next_section(&self) -> Option<u64> {
        self.sections.map(|count| count.saturating_add(1))
    }
}

impl Totals {
    /// Adds what was counted between two moments. What was lost meanwhile stays lost.
    pub fn add_growth(&mut self, mut since: Self, mut until: Self) {
        for ((sum, since), until) in self.flows().into_iter().zip(since.flows()).zip(until.flows())
        {
            *sum = sum.saturating_add(until.saturating_sub(*since));
        }
    }

    fn flows(&mut self) -> [&mut u64; 7] {
        [
            &mut self.allocated_bytes,
            &mut self.allocated_objects,
            &mut self.promoted_bytes,
            &mut self.gc_cpu.gc_threads_ns,
            &mut self.gc_cpu.vm_thread_ns,
            &mut self.skipped_frames,
            &mut self.lost_probe_ns,
        ]
    }

    /// Makes an event's totals count from these, so that they cover what the pauses and samples do.
    pub fn subtract_from(&self, what: &mut What) {
        let less = |total: &mut u64, earlier: u64| *total = total.saturating_sub(earlier);
        match what {
            What::Allocation { allocated_bytes, allocated_objects } => {
                less(allocated_bytes, self.allocated_bytes);
                allocated_objects.iter_mut().for_each(|it| less(it, self.allocated_objects));
            }
            What::Promotion { promoted_bytes } => less(promoted_bytes, self.promoted_bytes),
            What::GcCpu(cpu) => {
                less(&mut cpu.gc_threads_ns, self.gc_cpu.gc_threads_ns);
                less(&mut cpu.vm_thread_ns, self.gc_cpu.vm_thread_ns);
            }
            What::Gathering { skipped_frames, lost_probe_ns } => {
                less(skipped_frames, self.skipped_frames);
                less(lost_probe_ns, self.lost_probe_ns);
            }
            What::Loss(Loss {
                records,
                pauses,
                allocations,
                samples,
                objects,
                frames,
                gaps: _,
                handlers,
            }) => {
                less(records, self.loss.records);
                less(pauses, self.loss.pauses);
                less(allocations, self.loss.allocations);
                less(samples, self.loss.samples);
                less(objects, self.loss.objects);
                less(frames, self.loss.frames);
                for (name, dropped) in handlers {
                    less(dropped, self.loss.handlers.get(name).copied().unwrap_or(0));
                }
            }
            _ => {}
        }
    }
}
