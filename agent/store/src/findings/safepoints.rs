//! Threads that are slow to stop, while all the others wait for them.

use super::{
    Diagnosis, Rule,
    heavy_hitters::{HeavyHitter, HeavyHitters},
    subject::Subject,
    words::{MILLISECOND, SECOND, count, percent, say, sentences, time, total},
};
use jiff::Timestamp;
use model::{Collector, CpuSample, Event, Figure, Frame, Tally, ThreadRole, What};
use std::{collections::VecDeque, sync::Arc};

/// A busy machine makes a thread wait for a CPU for tens of milliseconds.
const LONG_NS: u64 = 100 * MILLISECOND;

/// A batch of samples holds those of about this long before it.
const BATCH_NS: u64 = 100 * MILLISECOND;
const MAX_RECENT: usize = 4096;
const LEAST_SAMPLES: u64 = 5;

#[derive(Default)]
pub struct SlowSafepoints {
    waits: Tally,
    paused_ns: u64,
    /// Where application threads have lately run, with the time of each sample's batch.
    recent: VecDeque<(Timestamp, Arc<Frame>)>,
    /// Java code that runs late in such a wait is what the JVM is waiting for.
    late_frames: HeavyHitters,
    late_samples: u64,
}

impl Rule for SlowSafepoints {
    fn add(&mut self, event: &Event) -> bool {
        match &event.what {
            What::CpuSamples { samples } => {
                for frame in samples.iter().filter_map(java_frame) {
                    if self.recent.len() == MAX_RECENT {
                        self.recent.pop_front();
                    }
                    self.recent.push_back((event.time, frame.clone()));
                }
            }
            What::Pause(pause) => {
                let Some(wait_ns @ LONG_NS..) = pause.time_to_safepoint_ns else { return false };
                self.waits.add(Tally::one(wait_ns));
                self.paused_ns = self.paused_ns.saturating_add(pause.duration_ns);
                let inside = i128::from(BATCH_NS)..=wait_ns.into();
                for (time, frame) in self.recent.drain(..) {
                    if inside.contains(&time.duration_since(event.time).as_nanos()) {
                        self.late_frames.add(&frame, None, 1, 0);
                        self.late_samples += 1;
                    }
                }
                return true;
            }
            _ => {}
        }
        false
    }

    fn diagnose(&mut self, jvm: &Subject) -> Option<Diagnosis> {
        let is_clear =
            |it: &&HeavyHitter| it.weight >= LEAST_SAMPLES.max(self.late_samples.div_ceil(3));
        let late = self.late_frames.heaviest().filter(is_clear);
        (jvm.is_recurrent(self.waits) || self.waits.max_ns >= SECOND).then(|| Diagnosis {
            severity: jvm.severity(self.waits),
            title: "Some thread is slow to reach safepoints, and all the others wait for it.".into(),
            evidence: sentences([
                Some(format!(
                    "In {}, stopping the threads took {} or more: {}.",
                    count(self.waits.count, "pause"),
                    time(LONG_NS),
                    total(self.waits)
                )),
                Some(format!(
                    "That wait was {} of the time paused.",
                    percent(self.waits.total_ns, self.paused_ns)
                )),
                late.map(|late| {
                    format!(
                        "{} of the {} samples of Java code that ran during the wait were at {}.",
                        late.weight,
                        self.late_samples,
                        late.site()
                    )
                }),
            ]),
            advice: sentences([
                counted_loops(jvm),
                say("Break up work that cannot be interrupted, such as copying, filling or \
                     allocating a very large array, or reading a memory-mapped file from a slow disk."),
                say("Check that the JVM is not short of CPU: a thread has to run to be stopped."),
                say("Set -XX:+SafepointTimeout -XX:SafepointTimeoutDelay=100 to have the JVM name \
                     the late threads."),
            ]),
            site: late.map(HeavyHitter::site),
        })
    }

    fn unchecked(&self, jvm: &Subject) -> Option<String> {
        jvm.lacks(&[Figure::TimeToSafepoint])
    }
}

/// A thread in a native method runs on through a safepoint, and holds up nobody.
fn java_frame(sample: &CpuSample) -> Option<&Arc<Frame>> {
    let innermost = sample.stack.frames.iter().find(|frame| !frame.method.is_mark())?;
    (sample.role == ThreadRole::Application && !innermost.method.is_native).then_some(())?;
    sample.stack.own_frame()
}

fn counted_loops(jvm: &Subject) -> Option<String> {
    let flags = match jvm.jdk {
        ..10 => "-XX:+UseCountedLoopSafepoints",
        _ => "-XX:+UseCountedLoopSafepoints -XX:LoopStripMiningIter=1000",
    };
    let polls_by_default =
        jvm.jdk >= 10 && (jvm.collector == Collector::G1 || jvm.collector.is_concurrent());
    (!polls_by_default).then(|| {
        format!("Set {flags}: by default, this JVM cannot stop a compiled loop that counts an int.")
    })
}
