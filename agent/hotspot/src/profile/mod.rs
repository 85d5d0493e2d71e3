//! Turns the samplers' records into named samples and lifetimes.
//!
//! The kernel sends addresses. They are named here a moment later, and only while the VM still has
//! there what was sampled; whatever has gone is unknown.

mod allocations;
mod errors;
mod followed;
pub(crate) mod layout;
mod lockstep;
mod stacks;
mod threads;

use crate::{Jvm, Remote};
use agent_ebpf::{
    sample::{Profile, Sample, Stamp, record_kind},
    weigh::Throttle,
};
use allocations::Allocations;
use anyhow::Result;
use bytemuck::Zeroable;
use errors::{Errors, Origin};
use followed::Objects;
use jiff::Timestamp;
use model::{CpuSample, Frame, Stack, ThreadRole, Trouble, What};
use probe::{Correction, SampleRecord, Sampling};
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
    tick_ns: u64,
    ticks: Vec<CpuSample>,
}

impl Profiler {
    pub(super) fn new(jvm: &Jvm, sampling: Sampling) -> Result<Self> {
        let stack = layout::stack(jvm)?;
        let throttle = Throttle::new(sampling.allocation_bytes.unwrap_or(0));
        Ok(Self {
            profile: Profile { stack, throttle, ..Profile::zeroed() },
            stacks: Stacks::new(jvm, &stack)?,
            threads: Threads::new(jvm, stack)?,
            allocations: Allocations::new(jvm)?,
            objects: Objects::default(),
            errors: Errors::default(),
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
            SampleRecord::Sample(sample @ Sample { header, .. }, raw) => {
                let mut stack = self.stacks.stack(memory, sample, raw);
                if header.stamp.kind == record_kind::ALLOCATION {
                    let class = self.stacks.classes.class(memory, header.class, header.class_stamp);
                    let thread = self.threads.name(memory, header);
                    self.allocations.look_for_loop(header.thread, memory, &mut self.stacks.classes);
                    let sample =
                        self.allocations.add(header, time(header.stamp), stack, class, thread);
                    return self.objects.add(header, sample);
                }
                if header.stamp.kind == record_kind::OUT_OF_MEMORY {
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
                self.ticks.push(CpuSample { stack, role, weight_ns: self.tick_ns });
            }
        }
    }

    /// Before the samples that it concerns are fed.
    pub fn correct(&mut self, correction: Correction) {
        self.allocations.correct(Timestamp::now(), correction);
    }

    /// The samples since the last call.
    pub fn take_samples(&mut self) -> Vec<What> {
        let (allocations, ticks) = (self.allocations.take(), mem::take(&mut self.ticks));
        let allocations =
            (!allocations.is_empty()).then_some(What::AllocationSamples { samples: allocations });
        let ticks = (!ticks.is_empty()).then_some(What::CpuSamples { samples: ticks });
        allocations.into_iter().chain(ticks).collect()
    }

    /// What is gathered over a second: the bytes that no sample took, objects' fates, and errors.
    pub fn take_totals(&mut self) -> Vec<What> {
        self.allocations.settle(Timestamp::now());
        let mut events = self.take_samples();
        events.extend(self.objects.take_news().map(What::Lifetimes));
        events.extend(self.errors.take().map(|it| What::Trouble(Trouble::OutOfMemory(it))));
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
