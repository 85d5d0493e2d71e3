//! The usual ways in which a JVM is set up badly.

use super::{Facts, choice::Choice};
use crate::findings::words::{count, size};
use model::Collector;
use serde::Serialize;

/// A share of the time from which collections are worth more memory.
const COSTLY: f64 = 0.02;

#[derive(Clone, Serialize)]
pub struct Mistake {
    pub kind: MistakeKind,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum MistakeKind {
    NoRoomUnderLimit,
    SmallHeap,
    SmallYoungGeneration,
    SerialByDefault,
    TooManyGcThreads,
    TooFewCpus,
}

pub(super) fn all(facts: &Facts, choice: &Choice) -> Vec<Mistake> {
    let all = [
        (MistakeKind::NoRoomUnderLimit, no_room(facts)),
        (MistakeKind::SmallHeap, small_heap(facts, choice)),
        (MistakeKind::SmallYoungGeneration, small_young(facts, choice)),
        (MistakeKind::SerialByDefault, serial(facts, choice)),
        (MistakeKind::TooManyGcThreads, threads(facts, choice)),
        (MistakeKind::TooFewCpus, cpus(facts, choice)),
    ];
    all.into_iter().filter_map(|(kind, text)| Some(Mistake { kind, text: text? })).collect()
}

fn cost(facts: &Facts) -> String {
    let (rate, share) = (facts.measured.collections_per_second, facts.measured.stopped_share);
    format!(
        "{rate:.1} collections a second stop the application for {:.1}% of the time",
        100.0 * share
    )
}

fn no_room(facts: &Facts) -> Option<String> {
    let (heap, limit) = facts.vm.max_heap_bytes.zip(facts.measured.container_limit_bytes)?;
    let beside = facts.measured.beside_heap_bytes;
    (heap.saturating_add(beside) > limit - limit / 20).then(|| {
        format!(
            "The heap may grow to {}, and {} is in use beside it. That leaves no room under the \
             container's limit of {}, at which the kernel kills the JVM.",
            size(heap),
            size(beside),
            size(limit)
        )
    })
}

fn small_heap(facts: &Facts, choice: &Choice) -> Option<String> {
    let (heap, measured) = (facts.vm.max_heap_bytes?, &facts.measured);
    let is_tight = measured.is_live_proven && heap / 3 * 2 < measured.live_bytes;
    let is_costly = measured.stopped_share >= COSTLY && heap <= choice.heap_bytes() / 2;
    let is_chosen = ["MaxHeapSize", "MaxRAMPercentage"].iter().any(|it| facts.vm.is_set(it));
    let origin = if is_chosen { "" } else { ", which the JVM chose as no -Xmx is set," };
    let (heap, live) = (size(heap), size(measured.live_bytes));
    (is_tight || is_costly).then(|| {
        format!(
            "The heap of {heap}{origin} is small for this load: up to {live} is live, and {}.",
            cost(facts)
        )
    })
}

fn small_young(facts: &Facts, choice: &Choice) -> Option<String> {
    let young = facts.vm.amount("MaxNewSize").filter(|_| facts.vm.is_set("MaxNewSize"))?;
    (facts.measured.stopped_share >= COSTLY && young as f64 <= choice.young / 3.0)
        .then(|| format!("The young generation is held to {}, so {}.", size(young), cost(facts)))
}

fn serial(facts: &Facts, choice: &Choice) -> Option<String> {
    (facts.collector == Collector::Serial && choice.collector != facts.collector).then(|| {
        format!(
            "Nobody chose the Serial collector: the JVM takes it where it sees less than 1792 MiB \
             or one CPU. It works in one thread though there are {}, and stops the application to \
             collect the old generation. So far, {}.",
            count(facts.cpus(), "CPU"),
            cost(facts)
        )
    })
}

fn threads(facts: &Facts, choice: &Choice) -> Option<String> {
    let threads =
        facts.vm.amount("ParallelGCThreads").filter(|_| choice.has_too_many_threads(facts))?;
    let cpus = count(facts.cpus(), "CPU");
    Some(format!(
        "The collector has {threads} threads for {cpus}, so they wait for each other in pauses."
    ))
}

fn cpus(facts: &Facts, choice: &Choice) -> Option<String> {
    (facts.collector.is_concurrent() && choice.collector != facts.collector).then(|| {
        format!(
            "{} collects beside the application, and has no CPU to do that on.",
            facts.vm.collector
        )
    })
}
