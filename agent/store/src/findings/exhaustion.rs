//! A heap that runs out of room before its collector has made more.

use super::{
    Diagnosis, Rule,
    subject::Subject,
    words::{count, percent, say, say_if, sentences, size, time, total},
};
use model::{
    CollectionKind, Collector, Event, Figure, Operation, Pause, PoolChange, Tally, Trouble, What,
};

#[derive(Default)]
pub struct FailedEvacuations {
    pauses: Tally,
    /// The most that a full collection has left.
    live_bytes: Option<u64>,
}

impl Rule for FailedEvacuations {
    fn add(&mut self, event: &Event) -> bool {
        match &event.what {
            What::Trouble(Trouble::EvacuationFailures { pauses }) => {
                self.pauses.add(*pauses);
                return true;
            }
            What::Pause(pause) if pause.kind == Some(CollectionKind::Full) => {
                let left = PoolChange::heap_after(&pause.pools).unwrap_or_default();
                self.live_bytes = self.live_bytes.max(Some(left.used_bytes).filter(|&it| it > 0));
            }
            _ => {}
        }
        false
    }

    fn diagnose(&mut self, jvm: &Subject) -> Option<Diagnosis> {
        let is_g1 = jvm.collector == Collector::G1;
        (self.pauses.count > 0).then(|| Diagnosis {
            severity: jvm.severity(self.pauses),
            title: "Young collections found no room for the objects that survived.".into(),
            evidence: sentences([
                Some(format!(
                    "{} failed in {}, which took {}.",
                    if is_g1 { "Evacuation" } else { "Promotion" },
                    count(self.pauses.count, "pause"),
                    total(self.pauses)
                )),
                self.live_bytes.zip(jvm.vm.max_heap_bytes).map(|(live, limit)| {
                    format!(
                        "Full collections left as much as {} in use, {} of the heap's limit.",
                        size(live),
                        percent(live, limit)
                    )
                }),
            ]),
            advice: jvm.unless_full(sentences([
                say("Raise -Xmx, or keep less data alive."),
                say_if(is_g1, "Keep more room free for survivors: raise -XX:G1ReservePercent."),
                say_if(is_g1 && jvm.vm.is_set("MaxNewSize"), "Remove -Xmn, so that G1 can adapt."),
                say_if(
                    is_g1 && jvm.jdk == 8,
                    "Start marking sooner, with a lower -XX:InitiatingHeapOccupancyPercent.",
                ),
                say_if(is_g1 && jvm.jdk > 8, "Let marking finish sooner: raise -XX:ConcGCThreads."),
                say_if(
                    is_g1 && jvm.jdk >= 22,
                    "A region that native code has pinned fails too, however empty the heap. \
                     -Xlog:gc tells the two apart.",
                ),
                say_if(!is_g1, "Leave more of the heap to the old generation: lower -Xmn."),
                say_if(
                    jvm.collector == Collector::Cms,
                    "Collect the old generation sooner: lower -XX:CMSInitiatingOccupancyFraction.",
                ),
            ])),
            site: None,
        })
    }

    fn unchecked(&self, jvm: &Subject) -> Option<String> {
        jvm.lacks(&[Figure::EvacuationFailures])
    }
}

#[derive(Default)]
pub struct Stalls {
    stalls: Tally,
    /// Pauses in which Shenandoah finished a cycle that allocation had outrun.
    fallbacks: Tally,
    full_fallbacks: u64,
}

impl Rule for Stalls {
    fn add(&mut self, event: &Event) -> bool {
        match &event.what {
            What::Trouble(Trouble::AllocationStalls { stalls, .. }) => self.stalls.add(*stalls),
            What::Pause(pause) if is_fallback(pause) => {
                self.fallbacks.add(Tally::one(pause.duration_ns));
                self.full_fallbacks += u64::from(pause.kind == Some(CollectionKind::Full));
            }
            _ => return false,
        }
        true
    }

    fn diagnose(&mut self, jvm: &Subject) -> Option<Diagnosis> {
        let degenerates = jvm.collector.can_degenerate();
        let lost = if degenerates { self.fallbacks } else { self.stalls };
        // It is the rate only if a cycle has to make room for a good part of the heap.
        let per_cycle = jvm.heap.allocated_per_cycle.filter(|_| !jvm.heap_was_full());
        let is_outrun = per_cycle.is_some_and(|bytes| bytes >= jvm.max_heap_bytes() / 10);
        (lost.count > 0).then(|| Diagnosis {
            severity: jvm.severity(lost),
            title: match is_outrun {
                true => {
                    "Threads allocate faster than the collector frees memory, and have to wait."
                }
                false if jvm.heap_was_full() => {
                    "Threads have to wait for memory, as the heap is full."
                }
                false => "Threads have to wait for the collector to free memory.",
            }
            .into(),
            evidence: match degenerates {
                true => vec![
                    format!(
                        "Allocation failed, and Shenandoah stopped the application for {} and {}.",
                        count(
                            lost.count.saturating_sub(self.full_fallbacks),
                            "degenerated collection"
                        ),
                        count(self.full_fallbacks, "full collection")
                    ),
                    format!("That took {}.", total(lost)),
                ],
                false => vec![
                    format!("ZGC had {} in {}.", count(lost.count, "stall"), time(jvm.observed_ns)),
                    format!("Threads waited for {}. No pause shows this time.", total(lost)),
                ],
            },
            advice: jvm.unless_full(sentences([
                say(
                    "Raise -Xmx: the heap needs room for all that is allocated while a cycle runs.",
                ),
                say_if(
                    jvm.collector == Collector::Z { generational: false } && jvm.jdk >= 21,
                    "Set -XX:+ZGenerational, which keeps up with far more allocation.",
                ),
                say("Give the collector more CPU, and more threads with -XX:ConcGCThreads."),
                say_if(
                    jvm.collector.can_stall() && jvm.jdk >= 13,
                    "Start cycles sooner, with -XX:SoftMaxHeapSize below -Xmx.",
                ),
                say_if(is_outrun, "Allocate less, starting with the top allocation sites."),
            ])),
            site: None,
        })
    }

    fn unchecked(&self, jvm: &Subject) -> Option<String> {
        jvm.lacks(&[Figure::AllocationStalls])
    }
}

fn is_fallback(pause: &Pause) -> bool {
    match pause.operation_kind() {
        Operation::Degenerated => true,
        Operation::FullFallback => pause.cause_kind().is_allocation_failure(),
        Operation::Phase | Operation::Other => false,
    }
}
