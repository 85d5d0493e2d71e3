//! Runs whose every figure is known.

use jiff::Timestamp;
use model::*;
use std::{sync::Arc, time::Duration};
use store::{History, Observatory, Window};
use xxhash_rust::xxh3::xxh3_64;

pub const PID: u32 = 7;
pub const MIB: u64 = 1 << 20;
/// A multiple of every segment's length.
const START: i64 = 1_800_000_000;

pub fn at(seconds: f64) -> Timestamp {
    Timestamp::constant(START, 0) + Duration::from_secs_f64(seconds)
}

pub fn between(since: f64, until: f64) -> Window {
    Window::between(at(since), at(until))
}

pub fn event(seconds: f64, what: What) -> Event {
    Event { pid: PID, time: at(seconds), what }
}

pub fn attached() -> Event {
    attached_to("first")
}

pub fn attached_to(instance: &str) -> Event {
    let estimated = [Figure::Sites, Figure::Methods].map(|it| (it, "it is sampled".into())).into();
    event(
        0.0,
        What::Attached(
            Vm {
                main: Some("Shop".into()),
                instance: Some(instance.into()),
                estimated,
                ..Vm::default()
            }
            .into(),
        ),
    )
}

pub fn history(mut observatory: Observatory, events: impl IntoIterator<Item = Event>) -> History {
    [attached()].into_iter().chain(events).for_each(|event| observatory.handle(&event));
    observatory.history(PID).unwrap()
}

pub fn frame(class: &str, bytecode: u16, line: u16) -> Arc<Frame> {
    let method =
        Method::new(class.into(), "run".into(), "()V".into(), Some("A.java".into()), false);
    Frame::new(method.into(), Some(bytecode), Some(line)).into()
}

/// `Class.run:1`, called from `Main.run:1`.
pub fn stack(class: &str) -> Arc<Stack> {
    Stack::new(vec![frame(class, 1, 1), frame("Main", 1, 1)])
}

pub fn sample(seconds: f64, stack: &Arc<Stack>, weight_bytes: u64) -> Arc<AllocationSample> {
    Arc::new(AllocationSample {
        time: at(seconds),
        stack: stack.clone(),
        class: "byte[]".into(),
        thread: "worker".into(),
        size_bytes: 64,
        weight_bytes,
        is_humongous: false,
        is_remainder: false,
        variance: None,
        address: None,
    })
}

/// For each stack, a sample of 1 MiB and one of 10 ms.
pub fn samples(seconds: f64, stacks: &[Arc<Stack>]) -> [Event; 2] {
    let tick = |stack: &Arc<Stack>| CpuSample {
        stack: stack.clone(),
        role: ThreadRole::Application,
        weight_ns: 10_000_000,
    };
    let allocations = stacks.iter().map(|stack| sample(seconds, stack, MIB)).collect();
    [
        What::AllocationSamples { samples: allocations },
        What::CpuSamples { samples: stacks.iter().map(tick).collect() },
    ]
    .map(|what| event(seconds, what))
}

pub fn object(sample: Arc<AllocationSample>) -> Object {
    let weight_bytes = sample.weight_bytes;
    Object { id: 0, sample, weight_bytes, survived: 1, is_old: false, marked_at_age_ns: None }
}

/// A young collection that leaves so much.
pub fn pause(seconds: f64, duration_ns: u64, left_bytes: u64) -> Event {
    let usage = |used_bytes| Usage { used_bytes, committed_bytes: 1024 * MIB };
    let (before, after) = (usage(left_bytes + 100 * MIB), usage(left_bytes));
    let collection = Collection {
        id: None,
        starts_cycle: false,
        kind: CollectionKind::Young,
        collector: "Young".into(),
        cause: Some("Allocation Failure".into()),
        duration_ns,
        pools: [PoolChange { name: "Heap".into(), role: Role::Heap, before, after }].into(),
    };
    let pause = Pause::new(duration_ns, Some(1000), "Collect".into(), vec![collection]);
    event(seconds, What::Pause(pause))
}

pub fn allocated(seconds: f64, allocated_bytes: u64) -> Event {
    event(seconds, What::Allocation { allocated_bytes, allocated_objects: None })
}

/// A frame of 2,048 tiles, in each of which `used` says how much is.
pub fn heap(seconds: f64, moment: Moment, used: impl FnMut(u32) -> u32) -> Event {
    let tiles = Tiles {
        name: "Heap".into(),
        is_heap: true,
        tile_bytes: MIB as u32,
        raced: false,
        kinds: vec![TileKind::Old; 2048],
        used_bytes: (0..2048).map(used).collect(),
        live_bytes: None,
        live_unavailable: None,
    };
    let spaces = vec![Space { placement: None, tiles: tiles.into() }];
    event(seconds, What::Heap(HeapFrame { moment, probe_ns: 1, agent_ns: 1, spaces }))
}

/// Seeded numbers.
pub struct Dice(pub u64);

impl Dice {
    pub fn below(&mut self, limit: u64) -> u64 {
        self.0 = xxh3_64(&self.0.to_le_bytes());
        self.0 % limit
    }
}
