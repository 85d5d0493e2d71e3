//! Collections that the application asks for.

use super::{
    Diagnosis, Rule,
    causes::Caused,
    subject::Subject,
    words::{count, say, say_if, sentences, size, time, total},
};
use model::{Caller, Cause, Event, Figure, Trouble, What};

/// Of those that run beside the application. One full pause is enough.
const LEAST_CONCURRENT: u64 = 3;
const MAX_CALLERS: usize = 16;

#[derive(Default)]
pub struct Explicit {
    collections: Caused,
    /// One for each line, with all its calls.
    callers: Vec<Caller>,
}

impl Explicit {
    fn add_caller(&mut self, caller: &Caller) {
        if let Some(known) = self.callers.iter_mut().find(|it| it.site == caller.site) {
            known.count = known.count.saturating_add(caller.count);
        } else {
            self.callers.truncate(MAX_CALLERS - 1);
            self.callers.push(caller.clone());
        }
        self.callers.sort_by_key(|it| std::cmp::Reverse(it.count));
    }
}

impl Rule for Explicit {
    fn add(&mut self, event: &Event) -> bool {
        if let What::Trouble(Trouble::ExplicitGc(caller)) = &event.what {
            self.add_caller(caller);
        }
        self.collections.add(event, |cause| cause == Cause::Explicit)
    }

    fn diagnose(&mut self, jvm: &Subject) -> Option<Diagnosis> {
        let (calls, is_full) = (&self.collections, self.collections.full_pauses > 0);
        (is_full || calls.count() >= LEAST_CONCURRENT).then_some(())?;
        let chief = self.callers.first();
        let passes = |caller: &Caller, start| caller.stack.iter().any(|it| it.starts_with(start));
        let for_buffers = |caller: &Caller| passes(caller, "java.nio.Bits.reserveMemory");
        let is_for_buffers = chief.is_some_and(for_buffers);
        let is_rmi = chief.is_some_and(|it| it.stack.iter().any(|it| it.contains(".GC$Daemon.")));
        let buffer_limit = jvm.vm.amount("MaxDirectMemorySize").filter(|&it| it > 0);
        // Ignoring the calls would end such an application with an OutOfMemoryError.
        let can_be_ignored = chief.is_some() && !self.callers.iter().any(for_buffers);
        Some(Diagnosis {
            severity: jvm.severity(calls.pauses),
            title: match is_full {
                true => "Calls of System.gc() stop the application for a full collection.".into(),
                false => {
                    "Calls of System.gc() start collections that the heap does not need.".into()
                }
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
                chief.map(|Caller { count: made, site, thread, .. }| {
                    let site = site.as_deref().unwrap_or("a line that could not be read");
                    format!("{} came from {site}, in the thread {thread}.", count(*made, "call"))
                }),
                is_for_buffers.then(|| {
                    format!(
                        "That line calls ByteBuffer.allocateDirect. The JDK itself then calls \
                         System.gc(), as direct buffers have reached their limit of {}.",
                        size(buffer_limit.unwrap_or(jvm.max_heap_bytes()))
                    )
                }),
                jvm.lacks(&[Figure::Callers]).map(|why| format!("The caller is not known: {why}.")),
            ]),
            advice: sentences([
                match chief {
                    None => say(
                        "Remove the call. If it is not in your code, look at RMI, which calls it every \
                         hour, and at direct buffers, which call it on reaching -XX:MaxDirectMemorySize.",
                    ),
                    _ if is_for_buffers => {
                        say("Pool the buffers, or raise -XX:MaxDirectMemorySize.")
                    }
                    _ if is_rmi => say("That is RMI. Raise -Dsun.rmi.dgc.server.gcInterval."),
                    _ => say("Remove the call."),
                },
                say_if(
                    is_full && jvm.collector.has_optional_explicit_cycles(),
                    "Set -XX:+ExplicitGCInvokesConcurrent to make each call a concurrent cycle.",
                ),
                say_if(
                    can_be_ignored,
                    "Set -XX:+DisableExplicitGC to ignore the calls, unless direct buffers depend \
                     on them to be freed.",
                ),
            ]),
            site: chief.and_then(|it| it.site.as_deref().map(Into::into)),
        })
    }

    fn unchecked(&self, jvm: &Subject) -> Option<String> {
        jvm.lacks_causes()
    }
}
