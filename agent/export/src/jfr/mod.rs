//! Files of the JDK's Flight Recorder, with its own names for events and fields.

mod chunk;
mod collections;
mod constants;
mod metadata;
mod types;
mod values;

use crate::transcript::{self, Entry, Time, Writer, heap_pools};
use chunk::Chunk;
use model::{AllocationSample, CpuSample, Event, Pool, ThreadRole, Usage, Vm, What};
use std::sync::Arc;
use types::Type;

/// A tick does not keep its thread's name.
const SAMPLED_THREAD: &str = "[application]";

#[derive(Default)]
pub struct Jfr {
    vm: Arc<Vm>,
    /// `None` until the attach.
    pid: Option<u32>,
    chunk: Chunk,
    safepoints: u64,
    /// The period of the ticks, if this chunk has told it.
    tick_ns: Option<u64>,
}

impl Writer for Jfr {
    fn write(&mut self, entry: Entry, out: &mut Vec<u8>) {
        let Self { vm, chunk, .. } = self;
        match entry {
            Entry::Step(step) => collections::step(chunk, vm, &step),
            Entry::Resumed(time, pause) => {
                self.safepoints += 1;
                collections::safepoint(chunk, self.safepoints, time, pause)
            }
            Entry::Stopped(..) | Entry::CycleBegin { .. } => {}
            Entry::CycleEnd { id, begin, cycle, pauses } => {
                collections::cycle(chunk, vm, id, begin, cycle, pauses)
            }
            Entry::Note(time, note) => chunk.add(Type::Note, time, |it| it.text(note)),
            Entry::Other(event) => self.other(event, out),
        }
        if self.chunk.is_full() {
            self.close(out);
        }
    }

    fn finish(&mut self, out: &mut Vec<u8>) {
        if !self.chunk.is_empty() {
            self.close(out);
        }
    }
}

impl Jfr {
    fn other(&mut self, event: &Event, out: &mut Vec<u8>) {
        let time = transcript::time(event.time);
        self.chunk.reach(time);
        match &event.what {
            What::Attached(vm) => {
                (self.vm, self.pid, self.chunk) = (vm.clone(), Some(event.pid), Chunk::first(time));
                // So the file can be opened from now on.
                self.close(out);
            }
            What::Pools { pools } => self.pools(time, pools),
            What::Memory(now) => {
                self.chunk.add(Type::ResidentSetSize, time, |it| it.amount(now.resident_bytes))
            }
            What::AllocationSamples { samples } => {
                samples.iter().for_each(|it| self.allocation(it))
            }
            // JFR samples only Java threads, and its tools take each sample for a method's.
            What::CpuSamples { samples } => samples
                .iter()
                .filter(|it| it.role == ThreadRole::Application)
                .for_each(|it| self.tick(time, it)),
            _ => {}
        }
    }

    /// Each chunk says what JVM it is of, as it may be read by itself.
    fn close(&mut self, out: &mut Vec<u8>) {
        let Self { vm, chunk, pid: Some(pid), .. } = self else { return };
        let started = vm.started_at;
        chunk.add(Type::JvmInformation, chunk.end(), |it| {
            let it = it.text(None).text(&*vm.jdk).text(None).text(vm.main.as_deref());
            it.amount(started.and_then(|it| it.as_millisecond().try_into().ok()))
                .long((*pid).into())
        });
        let [young, old] = collections::collectors(vm);
        chunk.add(Type::GcConfiguration, chunk.end(), |it| it.text(young).text(old));
        chunk.close(out);
        self.tick_ns = None;
    }

    fn pools(&mut self, time: Time, pools: &[Pool]) {
        for Pool { name, usage, limit_bytes, .. } in heap_pools(pools) {
            self.chunk.add(Type::PoolUsage, time, |it| {
                it.text(&**name)
                    .amount(usage.used_bytes)
                    .amount(usage.committed_bytes)
                    .amount(*limit_bytes)
            });
        }
        if heap_pools(pools).next().is_some() {
            let Usage { used_bytes, committed_bytes } = heap_pools(pools).map(|it| it.usage).sum();
            self.chunk.add(Type::HeapUsage, time, |it| {
                it.amount(used_bytes).amount(committed_bytes).amount(self.vm.max_heap_bytes)
            });
        }
    }

    fn allocation(&mut self, sample: &AllocationSample) {
        let constants = &mut self.chunk.constants;
        let (thread, stack) = (constants.thread(&sample.thread), constants.stack(&sample.stack));
        let class = constants.class(&sample.class);
        self.chunk.add(Type::AllocationSample, transcript::time(sample.time), |it| {
            it.amount(thread).amount(stack).amount(class).amount(sample.weight_bytes)
        });
    }

    fn tick(&mut self, time: Time, &CpuSample { ref stack, weight_ns, .. }: &CpuSample) {
        if self.tick_ns.replace(weight_ns) != Some(weight_ns) {
            for (name, value) in [("enabled", "true".into()), ("period", format!("{weight_ns} ns"))]
            {
                self.chunk.add(Type::ActiveSetting, time, |it| {
                    it.long(Type::ExecutionSample as i64).text(name).text(&*value)
                });
            }
        }
        let constants = &mut self.chunk.constants;
        let (thread, stack) = (constants.thread(SAMPLED_THREAD), constants.stack(stack));
        let state = constants.running_state();
        self.chunk
            .add(Type::ExecutionSample, time, |it| it.amount(thread).amount(stack).amount(state));
    }
}
