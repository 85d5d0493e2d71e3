//! Made-up events, for what no JVM does on demand.

use jiff::{SignedDuration, Timestamp};
use model::*;
use serde_json::json;
use std::sync::Arc;
use xxhash_rust::xxh3::xxh3_64;

pub const PID: u32 = 42;

pub fn time(second: u64) -> Timestamp {
    Timestamp::from_second(1_800_000_000).unwrap() + SignedDuration::new(second as i64, 123_456_789)
}

pub fn at(second: u64, what: What) -> Event {
    Event { pid: PID, time: time(second), what }
}

pub fn attached() -> Event {
    let estimated = [Figure::Sites, Figure::Methods].map(|it| (it, "sampled".to_owned())).into();
    at(0, What::Attached(Vm { main: Some("Main".into()), estimated, ..Vm::default() }.into()))
}

fn footprint(bytes: u64) -> Footprint {
    let (site, through) = ("a.B.run:1".into(), None);
    Footprint {
        resident_bytes: bytes,
        parts: [(Part::Malloc, bytes)].into(),
        container: Some(Container { limit_bytes: u64::MAX, used_bytes: bytes }),
        classes: Some(Classes { loaded: 3, unloaded: 1 }),
        class_loaders: Some(Loaders { count: 2, commonest: Some("a.B".into()) }),
        direct_buffers: Some(Buffers::default()),
        native_sites: vec![NativeSite { part: Part::Malloc, site, through, bytes, samples: 1 }],
        ..Footprint::default()
    }
}

pub fn stack(class: &str, line: u16) -> Arc<Stack> {
    let method =
        Method::new(class.into(), "run".into(), "()V".into(), Some("A.java".into()), false);
    Stack::new(vec![Frame::new(method.into(), Some(7), Some(line)).into(), Mark::Truncated.frame()])
}

/// Its address does not compress.
pub fn sample(number: u64, stack: &Arc<Stack>) -> Arc<AllocationSample> {
    Arc::new(AllocationSample {
        time: time(number % 100),
        stack: stack.clone(),
        class: "byte[]".into(),
        thread: "main".into(),
        size_bytes: 16 + number,
        weight_bytes: 1000,
        is_humongous: number.is_multiple_of(3),
        variance: number.is_multiple_of(3).then_some(1e9),
        is_remainder: number.is_multiple_of(5),
        address: (!number.is_multiple_of(5)).then(|| xxh3_64(&number.to_le_bytes())),
    })
}

pub fn object(id: u32, sample: &Arc<AllocationSample>) -> Object {
    let (is_old, marked_at_age_ns) = (id % 2 == 1, (id % 3 == 1).then_some(9));
    Object { id, sample: sample.clone(), weight_bytes: 2000, survived: 3, is_old, marked_at_age_ns }
}

pub fn tiles(name: &str, used: &[u32]) -> Tiles {
    Tiles {
        name: name.into(),
        is_heap: true,
        tile_bytes: 1 << 20,
        raced: used.len() % 2 == 1,
        kinds: used.iter().map(|&it| TileKind::ALL[it as usize % TileKind::ALL.len()]).collect(),
        used_bytes: used.into(),
        live_bytes: (!used.len().is_multiple_of(3))
            .then(|| used.iter().map(|it| it.checked_sub(1)).collect()),
        live_unavailable: None,
    }
}

pub fn frame(spaces: impl IntoIterator<Item = Arc<Tiles>>) -> What {
    let placement = Some(Placement { start: 0, mask: (1 << 22) - 1 });
    let spaces = spaces.into_iter().map(|tiles| Space { placement, tiles }).collect();
    What::Heap(HeapFrame { moment: Moment::Timer, probe_ns: 1, agent_ns: 2, spaces })
}

/// Every kind of event in each second. The totals grow by 1,000 a second.
pub fn run(seconds: u64) -> Vec<Event> {
    let mut events = vec![attached()];
    for second in 1..=seconds {
        events.extend(a_second(second).into_iter().map(|what| at(second, what)));
    }
    events.push(at(seconds, What::Detached { reason: Ending::JvmExited, exit: None }));
    events
}

fn census(bytes: u64) -> What {
    let classes = json!([{ "class": "byte[]", "objects": 2, "bytes": bytes }]);
    let mut census = serde_json::to_value(census::Census::default()).unwrap();
    census["holders"] = json!([{
        "name": "static a.B.c", "kind": "static", "root": "static a.B.c", "path": "static a.B.c → byte[]",
        "retained_bytes": bytes, "error_bytes": 0, "objects": 2, "shared_with": null, "classes": classes,
    }]);
    census["branches"] =
        json!([{ "parent": null, "name": "static a.B.c", "kind": "static", "bytes": bytes }]);
    census["classes"] = classes;
    let cells = census::Cells {
        placement: Some(Placement { start: 0, mask: (1 << 22) - 1 }),
        cell_bytes: 1 << 19,
        indices: vec![3],
        objects: vec![2],
        array_bytes: vec![1000],
        instance_bytes: vec![0],
        references: vec![1],
        classes: vec![census::Spread { name: "byte[]".into(), percents: vec![100] }],
        holders: Vec::new(),
    };
    let census = serde_json::from_value(census).unwrap();
    What::Census(census::Census { bytes, coverage: 1.0, cells, ..census }.into())
}

fn a_second(second: u64) -> Vec<What> {
    let (total, stack) = (1000 * second, stack("a.B", second as u16));
    let samples = Vec::from_iter((0..20).map(|it| sample(20 * second + it, &stack)));
    let (usage, cause) =
        (Usage { used_bytes: total, committed_bytes: 1 << 30 }, Some("Why".into()));
    let pools: Arc<[_]> =
        [PoolChange { name: "Old".into(), role: Role::Old, before: usage, after: usage }].into();
    let (collector, duration_ns) = (Arc::<str>::from("GC"), 5_000_000);
    let collection = Collection {
        id: Some(7),
        starts_cycle: false,
        kind: CollectionKind::Full,
        collector: collector.clone(),
        cause: cause.clone(),
        duration_ns,
        pools: pools.clone(),
    };
    let tally = json!({ "count": 2, "total_ns": 900_000_000, "max_ns": 800_000_000 });
    let troubles = [
        "allocation_stalls",
        "evacuation_failures",
        "throttling",
        "major_faults",
        "minor_faults",
        "out_of_memory",
        "unwatched_errors",
        "gc_locker_stalls",
        "explicit_gc",
        "fatal_error",
    ];
    let troubles = troubles.map(|trouble| {
        let fields = json!({
            "trouble": trouble, "stalls": tally, "pauses": tally,
            "delay_ns": 700_000_000, "limit_millicores": 500, "faults": 4000,
            "stalled_ns": 850_000_000, "duration_ns": 5, "kind": "heap_space", "count": 2,
            "site": "a.B.run:1", "thread": "main", "stack": ["a.B.run:1"],
        });
        What::Trouble(serde_json::from_value(fields).unwrap())
    });
    let mut all = vec![
        What::Lifetimes(Lifetimes {
            deaths: vec![Death { object: object(1, &samples[0]), age_ns: 5 }],
            promotions: vec![object(2, &samples[1])],
            live: vec![object(3, &samples[1]), object(4, &samples[2])],
        }),
        What::AllocationSamples { samples },
        What::CpuSamples {
            samples: vec![CpuSample { stack, role: ThreadRole::Application, weight_ns: 10 }],
        },
        What::Pause(Pause::new(6_000_000, Some(1), "Collect".into(), vec![collection])),
        What::Cycle(Cycle {
            id: Some(8),
            kind: CycleKind::Major,
            collector,
            cause,
            duration_ns,
            pools,
        }),
        What::Pools {
            pools: vec![Pool { name: "Old".into(), role: Role::Old, usage, limit_bytes: Some(9) }],
        },
        What::Ages { bytes_by_age: vec![1, 2] },
        What::Memory(footprint(total).into()),
        census(total),
        frame([tiles("Heap", &[0, 0, second as u32, 7]).into()]),
        What::Allocation { allocated_bytes: total, allocated_objects: Some(total) },
        What::Promotion { promoted_bytes: total },
        What::GcCpu(GcCpu { gc_threads_ns: total, vm_thread_ns: total }),
        What::Gathering { skipped_frames: total, lost_probe_ns: total },
        What::Loss(Loss {
            records: total,
            handlers: [("output", total)].into(),
            ..Loss::default()
        }),
    ];
    all.extend(troubles);
    all
}
