//! Dead objects that wait for the finalizer thread.

use super::{
    Diagnosis, Rule, Severity, Subject,
    heavy_hitters::HeavyHitter,
    makers::Makers,
    trend::{LEAST_NS, Trend},
    words::{SECOND, between, count, say, sentences, time},
};
use jiff::Timestamp;
use model::{Event, Figure, What};

const LEAST_OBJECTS: u64 = 100;
/// A thread that keeps up is seen with a short queue in far less, even if it is seldom idle.
const STUCK_NS: u64 = 60 * SECOND;

#[derive(Default)]
pub struct Backlog {
    lengths: Trend,
    queue: Option<Queue>,
    makers: Makers,
}

/// The readings since it was last short.
#[derive(Clone, Copy)]
struct Queue {
    first: (Timestamp, u64),
    last: (Timestamp, u64),
    shortest: u64,
    /// It is then a backlog until it is short again, even if it stops growing: dead objects that
    /// have been promoted join it only when the old generation is collected.
    has_grown: bool,
}

impl Rule for Backlog {
    fn add(&mut self, event: &Event) -> bool {
        match &event.what {
            What::AllocationSamples { samples } => {
                self.makers.add(samples, "java.lang.ref.Finalizer", "register")
            }
            What::Memory(now) => {
                let Some(waiting) = now.pending_finalizers else { return true };
                self.lengths.add(event.time, waiting, ());
                let last = (event.time, waiting);
                let new = Queue { first: last, last, shortest: waiting, has_grown: false };
                let Queue { first, shortest, has_grown, .. } = self.queue.unwrap_or(new);
                self.queue = (waiting >= LEAST_OBJECTS).then(|| Queue {
                    first,
                    last,
                    shortest: shortest.min(waiting),
                    has_grown: has_grown
                        || between(first.0, last.0) >= LEAST_NS
                            && self.lengths.rise(LEAST_OBJECTS).is_some(),
                });
            }
            _ => {}
        }
        true
    }

    fn diagnose(&mut self, jvm: &Subject) -> Option<Diagnosis> {
        let Queue { first, last, shortest, has_grown } = self.queue?;
        let lasted_ns = between(first.0, last.0);
        (has_grown || lasted_ns >= STUCK_NS).then_some(())?;
        let (maker, suspect) = (self.makers.chief(), jvm.suspects.first());
        Some(Diagnosis {
            severity: Severity::Warning,
            title: "Dead objects pile up, as the finalizer thread does not keep up with them."
                .into(),
            evidence: sentences([
                Some(format!(
                    "Its queue went from {} to {} in {}, and was never seen shorter than {shortest}.",
                    first.1,
                    count(last.1, "object"),
                    time(lasted_ns)
                )),
                say(
                    "Each of them, and all that it refers to, stays in the heap until its finalize() \
                     has run.",
                ),
                maker.map(|it| {
                    format!(
                        "Most objects with a finalizer are {}, made at {}.",
                        it.class(),
                        it.site()
                    )
                }),
            ]),
            advice: sentences([
                say("Remove that finalize(), and close the objects where they are used."),
                say("Until then, keep it from waiting or blocking: one thread runs them all."),
            ]),
            site: maker.map(HeavyHitter::site).or(suspect.map(|it| it.own_site())),
        })
    }

    fn unchecked(&self, jvm: &Subject) -> Option<String> {
        jvm.lacks_memory(&[Figure::Finalizers])
    }
}
