//! A heap that live data has filled.

use super::{
    Diagnosis, Rule, Severity, Subject,
    occupancy::{Level, Proof, reaches},
    words::{percent, say, say_if, sentences, size},
};
use model::{Event, Figure};

/// The percentage of the heap from which it is critical, even before it has had symptoms.
const CRITICAL: u64 = 95;

/// All that it needs is in the JVM's `heap`, which other rules ask too.
#[derive(Default)]
pub struct FullHeap;

impl Rule for FullHeap {
    fn add(&mut self, _: &Event) -> bool {
        true
    }

    fn diagnose(&mut self, jvm: &Subject) -> Option<Diagnosis> {
        let (level, proof) = match jvm.heap.live {
            Some((level, proof)) => (level, Some(proof)),
            None => (jvm.seeming_fullness()?, None),
        };
        let limit = jvm.vm.max_heap_bytes.filter(|_| jvm.heap.fills(level, jvm.vm))?;
        // Under the others, the old generation can take the whole heap.
        let old_limit = jvm.heap.old_limit.filter(|&old| old < limit && level.old > 0);
        let share =
            format!("{} of the heap's limit of {}", percent(level.heap, limit), size(limit));
        let used = size(level.heap);
        Some(Diagnosis {
            severity: match proof.is_some() && reaches(level.heap, CRITICAL, Some(limit)) {
                true => Severity::Critical,
                false => Severity::Warning,
            },
            title: match proof {
                Some(_) => {
                    "The heap is full of live data: collections can free little of it.".into()
                }
                None => "The heap seems to be full.".into(),
            },
            evidence: sentences([
                Some(match proof {
                    Some(Proof::FullCollection) => {
                        format!("The latest full collection left {used} in use, {share}.")
                    }
                    Some(Proof::Cycles) => {
                        format!("The latest cycles left an estimated {used} live, {share}.")
                    }
                    Some(Proof::Markings) => {
                        format!("From one marking to the next, {used} stayed in use, {share}.")
                    }
                    None => format!(
                        "The JVM has run out of memory before, and {used} is still in use, {share}. \
                         No collection of the whole heap has been seen, so some may be garbage."
                    ),
                }),
                old_limit.map(|old| {
                    let taken = percent(level.old, old);
                    format!("The old generation is at {taken} of its limit of {}.", size(old))
                }),
            ]),
            advice: advice(jvm, level, limit),
            site: None,
        })
    }

    fn unchecked(&self, jvm: &Subject) -> Option<String> {
        let of_cycles = jvm.lacks(&[Figure::Cycles, Figure::Allocation]);
        let floor =
            jvm.heap.floor.filter(|&it| jvm.heap.live.is_none() && jvm.heap.fills(it, jvm.vm));
        let unproven = floor.map(|_| {
            "most of it is in use, and no collection has shown yet how much of that is live".into()
        });
        jvm.lacks(&[Figure::HeapPools])
            .or(of_cycles.filter(|_| jvm.collector.is_concurrent()))
            .or(unproven)
    }
}

fn advice(jvm: &Subject, level: Level, limit: u64) -> Vec<String> {
    sentences([
        say("Find what holds the memory. `agent heap --pid PID` shows it, with no pause."),
        Some(format!(
            "If all of it is needed, raise -Xmx: {} of live data wants a heap of {} or more.",
            size(level.heap),
            size(level.heap.saturating_mul(2))
        )),
        say_if(
            jvm.collector.has_fixed_generations() && level.heap < limit / 2,
            "Leave more of the heap to the old generation: lower -Xmn, or raise -XX:NewRatio.",
        ),
    ])
}
