//! Turns the samplers' records into named samples and lifetimes.
//!
//! The kernel sends addresses. They are named here a moment later, and only while the VM still has
//! there what was sampled; whatever has gone is unknown.

mod allocations;
mod audit;
mod callers;
mod check;
mod errors;
mod followed;
pub(crate) mod layout;
mod ledger;
mod lockstep;
mod payees;
mod stacks;
mod threads;
mod witness;

use crate::{
    Jvm, ObjectLayout, Remote,
    footprint::{self, TouchedPages},
};
use agent_ebpf::{
    code::Span,
    errors::call,
    sample::{Profile, Sample, Stamp, record_kind},
    weigh::Throttle,
};
use allocations::Allocations;
use anyhow::Result;
use bytemuck::Zeroable;
use callers::{Callers, is_way_to_gc};
use errors::{Errors, Origin};
use followed::Objects;
use jiff::Timestamp;
use model::{CpuSample, Frame, Stack, ThreadRole, Trouble, What};
use probe::{SampleRecord, Sampling, monotonic_ns};
use process::{AddressSpace, Image, Process};
use stacks::Stacks;
use std::{mem, time::Duration};
use threads::Threads;

pub struct Profiler {
    /// For the kernel.
    pub profile: Profile,
    stacks: Stacks,
    threads: Threads,
    allocations: Allocations,
    objects: Objects,
    errors: Errors,
    /// By their [`call`].
    callers: Callers<u64>,
    pub pages: TouchedPages,
    tick_ns: u64,
    ticks: Vec<CpuSample>,
}

impl Profiler {
    pub(super) fn new(jvm: &Jvm, sampling: Sampling) -> Result<Self> {
        let mut stack = layout::stack(jvm)?;
        // Without it, a stack is cut short where its parked frames begin.
        stack.parked = layout::parked(jvm).unwrap_or_default();
        let throttle =
            Throttle::new(sampling.allocation_bytes.unwrap_or(0), sampling.budget.for_samples());
        let shapes = ObjectLayout::new(jvm)?.shapes(jvm)?;
        let errors = errors::thread_search(jvm)?;
        let (mut profile, heap) = (
            Profile { stack, errors, shapes, throttle, ..Profile::zeroed() },
            footprint::heap(jvm)?,
        );
        profile.faults.heap = Span { start: heap.start, length: heap.end - heap.start };
        Ok(Self {
            profile,
            stacks: Stacks::new(jvm, &stack, shapes)?,
            threads: Threads::new(jvm, stack)?,
            allocations: Allocations::new(jvm),
            objects: Objects::default(),
            errors: Errors::default(),
            callers: Callers::default(),
            pages: TouchedPages::default(),
            tick_ns: sampling.cpu.unwrap_or_default().as_nanos() as u64,
            ticks: Vec::new(),
        })
    }

    /// Lets the kernel sample `OutOfMemoryError`s.
    pub(super) fn look_for_errors(&mut self, jvm: &Jvm) -> Result<()> {
        errors::layout(jvm, &mut self.stacks.classes).map(|layout| self.profile.errors = layout)
    }

    /// `clock_zero` is when the kernel's clock read 0.
    pub fn feed(
        &mut self,
        record: SampleRecord,
        memory: &AddressSpace,
        image: &Image,
        process: &Process,
        clock_zero: Timestamp,
    ) {
        let memory = Remote(memory);
        let time = |stamp: Stamp| clock_zero + Duration::from_nanos(stamp.time_ns);
        match record {
            SampleRecord::Fates(record, fates) => {
                self.objects.apply(time(record.stamp), record, fates)
            }
            SampleRecord::Point(point) => {
                let classes = &mut self.stacks.classes;
                let class = classes.class(memory, point.shape.class, point.class_stamp as u32);
                self.allocations.add_point(point, class);
            }
            SampleRecord::Sample(sample @ Sample { header, .. }, raw) => {
                let mut stack = match self.stacks.stack(memory, sample, raw) {
                    None if header.stamp.kind == record_kind::GLIMPSE => return,
                    stack => stack.unwrap_or_else(|| Stack::new(Vec::new())),
                };
                if matches!(header.stamp.kind, record_kind::ALLOCATION | record_kind::GLIMPSE) {
                    let class = self.stacks.classes.class(memory, header.class, header.class_stamp);
                    let thread = self.threads.name(memory, header);
                    let time = time(header.stamp);
                    let account = self.allocations.add_witness(header, time, stack, class, thread);
                    return self.objects.add(header, account);
                }
                if header.stamp.kind == record_kind::CALL {
                    if let call @ (call::EXPLICIT_GC | call::FATAL_ERROR) = header.object {
                        let thread = self.threads.name(memory, header);
                        // If the whole stack is the JDK's, these would pass for the caller.
                        let own = stack.frames.iter().take_while(|it| is_way_to_gc(it)).count();
                        return self.callers.add(call, &stack, &stack.frames[own..], thread);
                    }
                    let classes = &mut self.stacks.classes;
                    let origin = match header.class {
                        0 => Origin::Vm(image.string(header.object)),
                        class => {
                            Origin::Constructor(classes.class(memory, class, header.class_stamp))
                        }
                    };
                    return self.errors.add(origin, &stack, self.threads.name(memory, header));
                }
                let role = self.threads.role(memory, process, header);
                if role != ThreadRole::Application {
                    stack = Stack::new(vec![Frame::named(&format!("{} thread", role.name()))]);
                }
                if header.stamp.kind == record_kind::FAULT {
                    return self.pages.add(header.object, header.size as u32, stack);
                }
                self.ticks.push(CpuSample { stack, role, weight_ns: self.tick_ns });
            }
        }
    }

    /// `total` is all that has been allocated since the attach, read just after the records so far.
    pub fn count(&mut self, time_ns: u64, total: u64) {
        self.allocations.ledger.count(time_ns, total);
    }

    /// Shares that total out, and returns the samples that have gained by it.
    pub fn take_allocations(&mut self, time_ns: u64, total: u64, is_last: bool) -> Option<What> {
        let samples = self.allocations.ledger.settle(time_ns, total, is_last);
        (!samples.is_empty()).then_some(What::AllocationSamples { samples })
    }

    /// The threads that need timers of their own, by the agent's ids for them.
    pub fn threads_to_time(&mut self, process: &Process) -> Vec<u32> {
        let threads = self.allocations.ledger.lockstep.threads_to_time(monotonic_ns());
        threads.into_iter().filter_map(|id| self.threads.outer_id(process, id)).collect()
    }

    /// Those since the last call.
    pub fn take_ticks(&mut self) -> Option<What> {
        (!self.ticks.is_empty()).then(|| What::CpuSamples { samples: mem::take(&mut self.ticks) })
    }

    /// What is gathered over a second: objects' fates, errors and callers. After `take_allocations`.
    pub fn take_totals(&mut self) -> Vec<What> {
        let mut events = Vec::from_iter(self.objects.take_news().map(What::Lifetimes));
        events.extend(self.errors.take().map(|it| What::Trouble(Trouble::OutOfMemory(it))));
        events.extend(self.callers.take().map(|(call, caller)| match call {
            call::EXPLICIT_GC => What::Trouble(Trouble::ExplicitGc(caller)),
            _ => What::Trouble(Trouble::FatalError(caller)),
        }));
        events
    }

    pub fn lost_objects(&self) -> u64 {
        self.objects.lost
    }

    /// To be called each second. Returns the id and address of each Java thread that is new.
    pub fn refresh_threads(&mut self, memory: &AddressSpace) -> Vec<(u32, u64)> {
        self.threads.refresh(Remote(memory))
    }
}
