//! Turns the samplers' records into named samples and lifetimes.
//!
//! The kernel sends addresses. They are named here a moment later, and only while the VM still has
//! there what was sampled; whatever has gone is unknown.

mod allocations;
mod cache;
mod classes;
mod compiled;
mod errors;
mod layout;
mod lockstep;
mod objects;
mod reading;
mod shapes;
mod stacks;
mod thread_names;
mod threads;

use super::Jvm;
use agent_ebpf::{
    sample::{Profile, Sample, Stamp, record_kind},
    weigh::Throttle,
};
use allocations::Allocations;
pub use allocations::Correction;
use anyhow::Result;
use bytemuck::Zeroable;
use cache::Cache;
use errors::{Errors, Origin};
use jiff::Timestamp;
use model::{CpuSample, Frame, Stack, ThreadRole, Trouble, What};
use objects::Objects;
use probe::{Image, SampleRecord};
use process::Process;
use reading::Remote;
use shapes::Headers;
use stacks::Stacks;
use std::{fs::File, mem, time::Duration};
use threads::Threads;

/// How often to sample; `None` for never.
#[derive(Clone, Copy)]
pub struct Sampling {
    pub allocation_bytes: Option<u64>,
    pub cpu: Option<Duration>,
    /// Whether to probe every object of a VM that reports them, which no budget could pay for.
    pub counts_objects: bool,
}

impl Default for Sampling {
    fn default() -> Self {
        // The timer is out of step with work that is done every 10 or 100 ms.
        let cpu = Some(Duration::from_micros(20_200));
        Self { allocation_bytes: Some(512 << 10), cpu, counts_objects: false }
    }
}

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
        let (stack, headers) = (layout::stack(jvm)?, Headers::new(jvm)?);
        let throttle = Throttle::new(sampling.allocation_bytes.unwrap_or(0));
        Ok(Self {
            profile: Profile { stack, throttle, ..Profile::zeroed() },
            stacks: Stacks::new(jvm, &stack)?,
            threads: Threads::new(jvm, stack, headers)?,
            allocations: Allocations::new(jvm, headers),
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
        memory: &File,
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
    pub fn take_samples(&mut self, _memory: &File) -> Vec<What> {
        let (allocations, ticks) = (self.allocations.take(), mem::take(&mut self.ticks));
        let allocations =
            (!allocations.is_empty()).then_some(What::AllocationSamples { samples: allocations });
        let ticks = (!ticks.is_empty()).then_some(What::CpuSamples { samples: ticks });
        allocations.into_iter().chain(ticks).collect()
    }

    /// What is gathered over a second: the bytes that no sample took, objects' fates, and errors.
    pub fn take_totals(&mut self, memory: &File) -> Vec<What> {
        self.allocations.settle(Timestamp::now());
        let mut events = self.take_samples(memory);
        events.extend(self.objects.take_news().map(What::Lifetimes));
        events.extend(self.errors.take().map(|it| What::Trouble(Trouble::OutOfMemory(it))));
        events
    }

    pub fn lost_objects(&self) -> u64 {
        self.objects.lost
    }

    /// To be called each second. Returns the id and address of each Java thread that is new.
    pub fn refresh_threads(&mut self, memory: &File) -> Vec<(u32, u64)> {
        self.threads.refresh(Remote(memory))
    }
}
