//! Threads' names, and one thread's objects and stack.

use super::Specimen;
use agent_ebpf::{
    Peek,
    sample::{Sample, record_kind},
    stretch::Stretch,
    walk::{MAX_STEPS, RawFrame},
    weigh::Filled,
};
use bytemuck::Zeroable;
use hotspot::{Classes, ObjectLayout, ThreadNames, allocated_by_thread, tlab_field};
use model::{Collector, What};
use probe::SampleRecord;

/// It is known by its count of allocated bytes, which is thereby checked too.
fn parked_thread(specimen: &Specimen) -> u64 {
    let mut threads = allocated_by_thread(&specimen.jvm).unwrap();
    threads.retain(|&(_, bytes)| bytes == specimen.number("allocated"));
    assert_eq!(threads.len(), 1, "threads with the specimen's count of bytes");
    threads[0].0
}

pub fn names(specimen: &Specimen) {
    let names = ThreadNames::new(&specimen.jvm);
    if let Collector::Z { .. } = specimen.plan.vm.collector_kind() {
        return assert!(names.err().unwrap().to_string().contains("stale"));
    }
    let names = names.unwrap();
    let name = |thread| names.name(specimen.memory(), thread).unwrap().to_string();
    assert_eq!(name(parked_thread(specimen)), "標本");
    // The JVM hides some of its threads from Java code.
    let threads = allocated_by_thread(&specimen.jvm).unwrap();
    let ours = Vec::from_iter(threads.into_iter().map(|(thread, _)| name(thread)));
    for truth in specimen.says("thread") {
        assert!(ours.iter().any(|it| it == truth), "no {truth} in {ours:?}");
    }
}

pub fn objects(specimen: &Specimen) {
    let (jvm, memory) = (&specimen.jvm, specimen.memory());
    let (layout, mut classes) = (ObjectLayout::new(jvm).unwrap(), Classes::new(jvm).unwrap());
    let (shapes, thread) = (layout.shapes(jvm).unwrap(), parked_thread(specimen));
    let [start, top] = ["_start", "_top"]
        .map(|field| memory.at::<u64>(thread, tlab_field(jvm, field).unwrap()).unwrap());
    // As the kernel finds them: each from its last byte.
    let (mut objects, mut end) = (Vec::new(), top);
    while end > start {
        let first_class = shapes.class.of(&memory, start).unwrap();
        let mut hunt = shapes.hunt(&memory, start, first_class, end - 1 - start).unwrap();
        while hunt.step(&shapes, &memory, &mut [0; 16]).is_some() {}
        assert!(hunt.found.size > 0, "no object ends {} bytes in", end - start);
        end -= hunt.found.size;
        objects.insert(0, (end, hunt.found));
    }
    // And as it reads on from the first.
    let filled = Filled { start, first_class: objects[0].1.class, bytes: top - start };
    let mut hunt = shapes.hunt(&memory, start, filled.first_class, 0).unwrap();
    while hunt.step(&shapes, &memory, &mut [0; 16]).is_some() {}
    let mut stretch = Stretch::new(&filled, 0, filled.bytes, &hunt);
    for run in objects.chunk_by(|one, next| one.1.rounded() == next.1.rounded()) {
        let bytes = run.iter().map(|it| it.1.size).sum();
        assert_eq!((stretch.shape, stretch.run(&shapes, &memory)), (run[0].1, bytes));
    }
    let name = |class| classes.current_class(memory, class).unwrap().to_string();
    let ours = Vec::from_iter(objects.iter().map(|(_, shape)| shape.class).map(name));
    assert_eq!(ours, specimen.says("object"));
    assert_eq!(objects.iter().map(|it| it.1.size).sum::<u64>(), specimen.number("allocated"));
    let lengths = [0, 2, 7].map(|index| layout.array(memory, objects[index].0).unwrap().0);
    assert_eq!(lengths, [13, 5, 1001]);
}

/// Walks it with the code that the kernel runs. Returns what it was made of.
pub fn stack(specimen: &mut Specimen) -> String {
    let layout = specimen.plan.profiler.as_ref().unwrap().profile.stack;
    let mut sample = Sample::zeroed();
    (sample.header.stamp.kind, sample.header.thread) =
        (record_kind::TIMER, parked_thread(specimen));
    sample.walk.clear(1);
    sample.walk.begin_at_anchor(&layout, &specimen.memory(), sample.header.thread);
    for _ in 0..MAX_STEPS {
        if !sample.walk.is_over() {
            sample.walk.step(&layout, &specimen.memory(), &mut Default::default());
        }
    }
    let raw = &sample.walk.frames[..sample.walk.count as usize];

    let Specimen { process, jvm, plan, .. } = specimen;
    let (profiler, record) = (plan.profiler.as_mut().unwrap(), SampleRecord::Sample(&sample, raw));
    profiler.feed(record, &jvm.memory, &jvm.image, process, Default::default());
    let Some(What::CpuSamples { samples }) = profiler.take_ticks() else { panic!("no sample") };
    let ours = Vec::from_iter(samples[0].stack.frames.iter().map(|frame| {
        let method = &frame.method;
        let line = frame.line.map_or(if method.is_native { -2 } else { -1 }, i32::from);
        let file = method.source_file.as_deref().unwrap_or("null");
        format!("{}|{}|{file}|{line}", method.class, method.name)
    }));
    assert_eq!(ours, specimen.says("frame"));

    let interpreted = raw.iter().filter(|it| it.position & RawFrame::INTERPRETED != 0).count();
    assert!(interpreted > 0 && ours.len() > raw.len(), "CANNOT RUN: nothing was inlined");
    format!("{} methods in {} frames, {interpreted} of them interpreted", ours.len(), raw.len())
}
