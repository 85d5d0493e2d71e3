//! Collections that the application asks for.

use super::{
    Diagnosis, Rule,
    causes::Caused,
    subject::Subject,
    words::{count, say, say_if, sentences, time, total},
};
use model::{Cause, Event};

/// Of those that run beside the application. One full pause is enough.
const LEAST_CONCURRENT: u64 = 3;

#[derive(Default)]
pub struct Explicit(Caused);

impl Rule for Explicit {
    fn add(&mut self, event: &Event) -> bool {
        self.0.add(event, |cause| cause == Cause::Explicit)
    }

    fn diagnose(&mut self, jvm: &Subject) -> Option<Diagnosis> {
        let (calls, is_full) = (&self.0, self.0.full_pauses > 0);
        let can_be_concurrent = jvm.collector.has_optional_explicit_cycles();
        (is_full || calls.count() >= LEAST_CONCURRENT).then(|| Diagnosis {
            severity: jvm.severity(calls.pauses),
            title: match is_full {
                true => "Calls of System.gc() stop the application for a full collection.".into(),
                false => "Calls of System.gc() start collections that the heap does not need.".into(),
            },
            evidence: sentences([
                Some(format!(
                    "System.gc() caused {} in {}.",
                    count(calls.count(), "collection"),
                    time(jvm.observed_ns)
                )),
                (calls.pauses.count > 0)
                    .then(|| format!("The application was stopped for {}.", total(calls.pauses))),
                say_if(!is_full, "Each caller waited until its concurrent cycle was over."),
            ]),
            advice: sentences([
                say("Remove the call. If it is not in your code, look at RMI, which calls it every \
                     hour, and at direct buffers, which call it on reaching -XX:MaxDirectMemorySize."),
                say_if(
                    is_full && can_be_concurrent,
                    "Set -XX:+ExplicitGCInvokesConcurrent to make each call a concurrent cycle.",
                ),
                say("Set -XX:+DisableExplicitGC to ignore the calls, unless direct buffers depend \
                     on them to be freed."),
                say_if(jvm.jdk >= 17, "JFR's jdk.SystemGC event has the caller's stack."),
            ]),
            site: None,
        })
    }

    fn unchecked(&self, jvm: &Subject) -> Option<String> {
        jvm.lacks_causes()
    }
}
