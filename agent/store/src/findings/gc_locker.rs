//! Threads that wait for a collection which native code has locked out. No pause shows it.

use super::{
    Diagnosis, Rule, Subject,
    heavy_hitters::{HeavyHitter, HeavyHitters},
    words::{MILLISECOND, SECOND, between, count, percent, say, say_if, sentences, total},
};
use jiff::Timestamp;
use model::{Collector, Event, Figure, Stack, Tally, Trouble, What, text::Name};
use std::{collections::VecDeque, sync::Arc};

const LEAST_NS: u64 = 200 * MILLISECOND;
const MAX_TICKS: usize = 256;

#[derive(Default)]
pub struct LockedOut {
    stalls: Tally,
    /// The latest ticks of threads that ran native methods.
    ticks: VecDeque<(Timestamp, Arc<Stack>)>,
    /// Their lines during stalls, with the native method as the class.
    holders: HeavyHitters,
}

impl Rule for LockedOut {
    fn add(&mut self, event: &Event) -> bool {
        match &event.what {
            What::CpuSamples { samples } => {
                let native = samples.iter().filter(|it| it.stack.top().method.is_native);
                self.ticks.extend(native.map(|it| (event.time, it.stack.clone())));
                self.ticks.drain(..self.ticks.len().saturating_sub(MAX_TICKS));
                false
            }
            What::Trouble(Trouble::GcLockerStalls { stalls }) => {
                self.stalls.add(*stalls);
                // Stalls are told of up to a second after their end.
                let reach = stalls.total_ns.saturating_add(SECOND);
                let during = self.ticks.drain(..).filter(|it| between(it.0, event.time) <= reach);
                for (_, stack) in during {
                    let method = Name::from(stack.top().method.to_string());
                    stack.own_frame().inspect(|it| self.holders.add(it, Some(&method), 1, 0));
                }
                true
            }
            _ => false,
        }
    }

    fn diagnose(&mut self, jvm: &Subject) -> Option<Diagnosis> {
        let (stalls, holder) = (self.stalls, self.holders.heaviest());
        let matters =
            stalls.total_ns >= LEAST_NS && jvm.is_recurrent(stalls) || stalls.max_ns >= SECOND;
        matters.then(|| Diagnosis {
            severity: jvm.severity(stalls),
            title:
                "Native code locks the collector out, and threads that need memory have to wait."
                    .into(),
            evidence: sentences([
                Some(format!(
                    "The GC locker held them in {}, for {}: {} of the time. No pause shows this.",
                    count(stalls.count, "stall"),
                    total(stalls),
                    percent(stalls.total_ns.min(jvm.observed_ns), jvm.observed_ns)
                )),
                holder.map(|it| {
                    format!(
                        "The native method that ran most meanwhile is {}, called from {}.",
                        it.class(),
                        it.site()
                    )
                }),
            ]),
            advice: sentences([
                say(
                    "Give such calls smaller pieces, or direct buffers: zip streams and other JNI \
                     code lock the collector out for as long as they hold an array.",
                ),
                say_if(
                    jvm.collector == Collector::G1 || jvm.jdk < 22,
                    "From JDK 22 on, G1 pins only the array's region, and nothing waits.",
                ),
                say_if(
                    jvm.collector != Collector::G1 && jvm.jdk >= 22,
                    "Set -XX:+UseG1GC: it pins only the array's region, and nothing waits.",
                ),
            ]),
            site: holder.map(HeavyHitter::site),
        })
    }

    fn unchecked(&self, jvm: &Subject) -> Option<String> {
        jvm.lacks_memory_release().or(jvm.lacks(&[Figure::GcLocker]))
    }
}
