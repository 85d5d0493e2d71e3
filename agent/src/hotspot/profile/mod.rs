//! Turns the samplers' records into named samples and lifetimes.
//!
//! The kernel sends addresses. They are named here a moment later, and only while the VM still has
//! there what was sampled; whatever has gone is unknown.

mod classes;
mod compiled;
mod layout;
mod objects;
mod stacks;
mod thread_names;
mod threads;

use super::{Jvm, collector::Collector, memory::Memory};
use crate::{
    discover::Process,
    event::{AllocationSample, CpuSample, Frame, Stack, ThreadRole, UNKNOWN, What},
    probe::SampleRecord,
};
use agent_ebpf::{
    Peek,
    sample::{Profile, Sample, Stamp, record_kind},
    weigh::Throttle,
};
use anyhow::Result;
use bytemuck::{Pod, Zeroable};
use jiff::Timestamp;
use objects::Objects;
use stacks::Stacks;
use std::{collections::HashMap, fs::File, hash::Hash, mem, sync::Arc, time::Duration};
use threads::Threads;

/// How often to sample; `None` for never.
#[derive(Clone, Copy)]
pub struct Sampling {
    pub allocation_bytes: Option<u64>,
    pub cpu: Option<Duration>,
}

impl Default for Sampling {
    fn default() -> Self {
        // The timer is out of step with work that is done every 10 or 100 ms.
        Self { allocation_bytes: Some(512 << 10), cpu: Some(Duration::from_micros(10_100)) }
    }
}

pub struct Profiler {
    /// For the kernel.
    pub profile: Profile,
    stacks: Stacks,
    threads: Threads,
    objects: Objects,
    humongous_bytes: Option<u64>,
    tick_ns: u64,
    allocations: Vec<Arc<AllocationSample>>,
    ticks: Vec<CpuSample>,
}

impl Profiler {
    pub(super) fn new(jvm: &Jvm, sampling: Sampling) -> Result<Self> {
        let stack = layout::stack(jvm)?;
        let throttle = Throttle::new(sampling.allocation_bytes.unwrap_or(0));
        let region = |names| jvm.static_word(names).ok();
        Ok(Self {
            profile: Profile { stack, throttle, ..Profile::zeroed() },
            stacks: Stacks::new(jvm, &stack)?,
            threads: Threads::new(jvm, stack)?,
            objects: Objects::default(),
            humongous_bytes: match jvm.collector {
                Collector::G1 => {
                    region("G1HeapRegion::GrainBytes|HeapRegion::GrainBytes").map(|it| it / 2)
                }
                Collector::Shenandoah => region("ShenandoahHeapRegion::RegionSizeBytes"),
                _ => None,
            },
            tick_ns: sampling.cpu.unwrap_or_default().as_nanos() as u64,
            allocations: Vec::new(),
            ticks: Vec::new(),
        })
    }

    /// `clock_zero` is when the kernel's clock read 0.
    pub fn feed(
        &mut self,
        record: SampleRecord,
        memory: &File,
        process: &Process,
        clock_zero: Timestamp,
    ) {
        let (memory, time) =
            (Remote(memory), |stamp: Stamp| clock_zero + Duration::from_nanos(stamp.time_ns));
        match record {
            SampleRecord::Fates(record, fates) => {
                self.objects.apply(time(record.stamp), record, fates)
            }
            SampleRecord::Sample(sample @ Sample { header, .. }, raw) => {
                let mut stack = self.stacks.stack(memory, sample, raw);
                if header.stamp.kind == record_kind::TIMER {
                    let role = self.threads.role(memory, process, header);
                    if role != ThreadRole::Application {
                        stack = Stack::new(vec![Frame::named(&format!("{} thread", role.name()))]);
                    }
                    return self.ticks.push(CpuSample { stack, role, weight_ns: self.tick_ns });
                }
                let class = self.stacks.classes.class(memory, header.class, header.class_stamp);
                let sample = Arc::new(AllocationSample {
                    time: time(header.stamp),
                    stack,
                    class: class.unwrap_or_else(|| UNKNOWN.into()),
                    thread: self.threads.name(memory, header),
                    size_bytes: header.size,
                    weight_bytes: header.weight,
                    is_humongous: self.humongous_bytes.is_some_and(|limit| header.size > limit),
                });
                self.objects.add(header, &sample);
                self.allocations.push(sample);
            }
        }
    }

    /// The samples since the last call.
    pub fn take_samples(&mut self) -> impl Iterator<Item = What> + use<> {
        let (allocations, ticks) = (mem::take(&mut self.allocations), mem::take(&mut self.ticks));
        let allocations =
            (!allocations.is_empty()).then_some(What::AllocationSamples { samples: allocations });
        allocations
            .into_iter()
            .chain((!ticks.is_empty()).then_some(What::CpuSamples { samples: ticks }))
    }

    pub fn take_lifetimes(&mut self) -> Option<What> {
        self.objects.take_news().map(What::Lifetimes)
    }

    pub fn lost_objects(&self) -> u64 {
        self.objects.lost
    }

    /// To be called each second. Returns the id and address of each Java thread that is new.
    pub fn refresh_threads(&mut self, memory: &File) -> Vec<(u32, u64)> {
        self.threads.refresh(Remote(memory))
    }
}

/// The JVM's memory, in the form that the code shared with the kernel reads.
#[derive(Clone, Copy)]
struct Remote<'a>(&'a File);

impl Peek for Remote<'_> {
    fn peek<T: Pod>(&self, address: u64) -> Option<T> {
        let mut value = T::zeroed();
        (self.0.read_some(address, bytemuck::bytes_of_mut(&mut value)) == size_of::<T>())
            .then_some(value)
    }
}

impl Remote<'_> {
    /// The caller bounds the length.
    fn bytes(self, address: u64, length: u64) -> Option<Vec<u8>> {
        let mut bytes = vec![0; length as usize];
        self.0.read(address, &mut bytes).ok().map(|()| bytes)
    }
}

/// Starts afresh when it is full, so that classes and code that come and go cannot make it grow.
struct Cache<K, V>(HashMap<K, V>);

impl<K, V> Default for Cache<K, V> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<K: Hash + Eq, V: Clone> Cache<K, V> {
    const CAPACITY: usize = 28_000;

    fn get(&self, key: K) -> Option<V> {
        self.0.get(&key).cloned()
    }

    fn put(&mut self, key: K, value: V) -> V {
        if self.0.len() >= Self::CAPACITY {
            self.0.clear();
        }
        self.0.insert(key, value.clone());
        value
    }
}
