//! Makes the kernel's samples of allocation into named and fairly weighted ones.

use super::lockstep::{Lockstep, OBJECTS_READ};
use crate::{Classes, Jvm, ObjectLayout, Remote, Shape, Tlabs, collectors};
use agent_ebpf::sample::SampleHeader;
use anyhow::Result;
use jiff::Timestamp;
use model::{AllocationSample, Stack, UNKNOWN, text::Name};
use probe::Correction;
use std::{collections::HashMap, mem, sync::Arc};

/// Each look at a TLAB is up to 200 reads.
const LOOKS_PER_DRAIN: usize = 2;

/// A thread that has no sample for this many settlings is forgotten.
const IDLE_SETTLINGS: u32 = 10;

pub struct Allocations {
    objects: ObjectLayout,
    tlabs: Tlabs,
    humongous_bytes: Option<u64>,
    threads: HashMap<u64, Thread>,
    samples: Vec<Arc<AllocationSample>>,
    correction: Option<Correction>,
    /// Those of the last drain that had any.
    latest: Vec<Arc<AllocationSample>>,
    looks_in_drain: usize,
}

#[derive(Default)]
struct Thread {
    name: Name,
    lockstep: Lockstep<Arc<Stack>>,
    /// Of the objects in its loop. The JVM may be gone when they are needed.
    classes: HashMap<u64, Name>,
    idle_settlings: u32,
}

impl Allocations {
    pub fn new(jvm: &Jvm) -> Result<Self> {
        let (samples, latest) = (Vec::new(), Vec::new());
        Ok(Self {
            objects: ObjectLayout::new(jvm)?,
            tlabs: Tlabs::new(jvm)?,
            humongous_bytes: collectors::humongous_bytes(jvm),
            threads: HashMap::new(),
            samples,
            correction: None,
            latest,
            looks_in_drain: 0,
        })
    }

    /// Before each of a thread's samples is added, so that those of a late drain are corrected too.
    pub fn look_for_loop(&mut self, address: u64, memory: Remote, classes: &mut Classes) {
        let Some(thread) = self.threads.get_mut(&address) else { return };
        if self.looks_in_drain >= LOOKS_PER_DRAIN || !thread.lockstep.wants_look() {
            return;
        }
        self.looks_in_drain += 1;
        let filled = self.tlabs.filled(memory, address).unwrap_or_default();
        let all_but_last = self.objects.walk(memory, filled.start..filled.end.saturating_sub(1));
        let objects = Vec::from_iter(all_but_last.map(|(_, shape)| shape).take(OBJECTS_READ));
        for shape in thread.lockstep.look(&objects) {
            let name = classes.current_class(memory, shape.class);
            thread.classes.extend(name.map(|name| (shape.class, name)));
        }
    }

    pub fn add(
        &mut self,
        header: &SampleHeader,
        time: Timestamp,
        stack: Arc<Stack>,
        class: Option<Name>,
        name: Name,
    ) -> &Arc<AllocationSample> {
        let thread = self.threads.entry(header.thread).or_default();
        (thread.name, thread.idle_settlings) = (name.clone(), 0);
        let shape = Shape { class: header.class, size: header.size };
        let correction =
            self.correction.as_ref().filter(|it| it.window_ns.contains(&header.stamp.time_ns));
        let weight =
            correction.map_or(header.weight, |it| (header.weight as f64 * it.scale) as u64);
        let sample = AllocationSample {
            time,
            weight_bytes: thread.lockstep.weigh(shape, weight, stack.clone()),
            stack,
            class: class.unwrap_or_else(|| UNKNOWN.into()),
            thread: name,
            size_bytes: header.size,
            is_humongous: self.humongous_bytes.is_some_and(|limit| header.size > limit),
            is_remainder: false,
            address: Some(header.object).filter(|&address| address != 0),
        };

        self.samples.push_mut(sample.into())
    }

    /// To be called after each drain.
    pub fn take(&mut self) -> Vec<Arc<AllocationSample>> {
        self.looks_in_drain = 0;
        if self.samples.iter().any(|sample| !sample.is_remainder) {
            self.latest.clone_from(&self.samples);
        }
        mem::take(&mut self.samples)
    }

    pub fn correct(&mut self, time: Timestamp, correction: Correction) {
        let bytes = self.correction.insert(correction).for_earlier;
        if bytes == 0 {
            return;
        }
        let total: f64 = self.latest.iter().map(|sample| sample.weight_bytes as f64).sum();
        let more = self.latest.drain(..).map(|sample| AllocationSample {
            time,
            weight_bytes: (bytes as f64 * sample.weight_bytes as f64 / total) as u64,
            is_remainder: true,
            address: None,
            ..Arc::unwrap_or_clone(sample)
        });
        self.samples.extend(more.filter(|sample| sample.weight_bytes > 0).map(Arc::new));
    }

    /// Adds samples for the bytes that were seen in TLABs, and that no real sample has taken.
    pub fn settle(&mut self, time: Timestamp) {
        self.threads.retain(|_, thread| {
            for (shape, weight_bytes, stack) in thread.lockstep.settle() {
                self.samples.push(Arc::new(AllocationSample {
                    time,
                    stack: stack.unwrap_or_else(|| Stack::new(Vec::new())),
                    class: thread
                        .classes
                        .get(&shape.class)
                        .cloned()
                        .unwrap_or_else(|| UNKNOWN.into()),
                    thread: thread.name.clone(),
                    size_bytes: shape.size,
                    weight_bytes,
                    is_humongous: false,
                    is_remainder: true,
                    address: None,
                }));
            }
            thread.classes.retain(|&class, _| thread.lockstep.has_class(class));
            thread.idle_settlings += 1;
            thread.idle_settlings < IDLE_SETTLINGS
        });
    }
}
