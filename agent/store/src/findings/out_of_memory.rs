//! `OutOfMemoryError`s, caught or not.

use super::{
    Diagnosis, Rule, Severity, Subject,
    words::{count, say, say_if, sentences, time},
};
use model::{Caller, Event, Figure, OutOfMemory, Shortage, Trouble, What};
use std::collections::BTreeMap;

#[derive(Default)]
pub struct Errors {
    kinds: BTreeMap<Shortage, Met>,
    latest: Option<Shortage>,
    unwatched_ns: u64,
    has_gap: bool,
}

struct Met {
    /// Later ones often only follow from it. One whose line is known is preferred.
    first: Caller,
    count: u64,
}

impl Rule for Errors {
    fn add(&mut self, event: &Event) -> bool {
        match &event.what {
            What::Attached(vm) => return vm.earlier_out_of_memory_errors > Some(0),
            What::Trouble(Trouble::OutOfMemory(OutOfMemory { kind, caller: errors })) => {
                let met = self.kinds.entry(*kind);
                let met = met.or_insert_with(|| Met { first: errors.clone(), count: 0 });
                met.count = met.count.saturating_add(errors.count);
                if met.first.site.is_none() {
                    met.first = errors.clone();
                }
                self.latest = Some(*kind);
                return true;
            }
            What::Trouble(Trouble::UnwatchedErrors { duration_ns }) => {
                self.unwatched_ns = self.unwatched_ns.saturating_add(*duration_ns)
            }
            What::Gap(_) => self.has_gap = true,
            _ => {}
        }
        false
    }

    fn diagnose(&mut self, jvm: &Subject) -> Option<Diagnosis> {
        let earlier = jvm.vm.earlier_out_of_memory_errors.filter(|&it| it > 0).map(|errors| {
            format!(
                "By its own count, the JVM had thrown {} before the attach. It keeps no record of \
                 when, where or of what kind.",
                count(errors, "OutOfMemoryError")
            )
        });
        let Some(kind) = self.latest else {
            return Some(Diagnosis {
                // It may have been weeks ago.
                severity: if jvm.heap_was_full() { Severity::Critical } else { Severity::Warning },
                title: "The JVM ran out of memory before the agent attached.".into(),
                evidence: vec![earlier?],
                advice: jvm.unless_full(sentences([
                    say("Look for the error in the application's log."),
                    say("Leave the agent on: it gives the kind and the line of the next one."),
                ])),
                site: None,
            });
        };
        let at_least = if self.unwatched_ns > 0 || self.has_gap { "at least " } else { "" };
        let each = self.kinds.iter().map(|(&kind, Met { first, count: errors })| {
            let place = match &first.site {
                Some(site) => format!("at {site}"),
                None => "at a line that could not be read".into(),
            };
            let (errors, thread) = (count(*errors, "error"), &first.thread);
            format!(
                "{}: {at_least}{errors}, first met {place}, in the thread {thread}.",
                name(kind)
            )
        });
        let is_heap = matches!(kind, Shortage::HeapSpace | Shortage::GcOverhead);
        let notes = sentences([
            say_if(
                is_heap && jvm.heap_was_full(),
                "That line asked for memory when none was left. It need not be what filled the heap.",
            ),
            earlier,
        ]);
        Some(Diagnosis {
            severity: Severity::Critical,
            title: format!("The JVM threw OutOfMemoryError ({}).", name(kind)),
            evidence: each.chain(notes).collect(),
            advice: match is_heap {
                true => jvm.unless_full(advice(kind)),
                false => advice(kind),
            },
            site: self.kinds.get(&kind).and_then(|met| met.first.site.as_deref().map(Into::into)),
        })
    }

    fn unchecked(&self, jvm: &Subject) -> Option<String> {
        let is_older = jvm.vm.earlier_out_of_memory_errors.is_none();
        let older = say_if(is_older, "the recording is of a release that did not look for them");
        let gap =
            say_if(self.has_gap, "there is none in the recording, but a part of that is missing");
        jvm.lacks(&[Figure::OutOfMemoryErrors]).or(older).or(gap).or_else(|| {
            (self.unwatched_ns > 0).then(|| {
                format!(
                    "the JVM itself threw none, but the application makes so many exceptions that \
                     those of Java code, as for direct buffers, went unwatched for {}",
                    time(self.unwatched_ns)
                )
            })
        })
    }
}

/// In the words of the error's message, where it has fixed ones.
fn name(kind: Shortage) -> &'static str {
    match kind {
        Shortage::HeapSpace => "Java heap space",
        Shortage::GcOverhead => "GC overhead limit exceeded",
        Shortage::Metaspace => "Metaspace",
        Shortage::ClassSpace => "Compressed class space",
        Shortage::ArraySize => "Requested array size exceeds VM limit",
        Shortage::DirectBuffer => "Direct buffer memory",
        Shortage::NativeThread => "Unable to create native thread",
        Shortage::NativeMemory => "Native memory",
        Shortage::Other => "Thrown by Java code",
    }
}

fn advice(kind: Shortage) -> Vec<String> {
    let sentences: &[&str] = match kind {
        Shortage::HeapSpace | Shortage::GcOverhead => &[
            "See whether that line asks for one very large array, and bound its size.",
            "Raise -Xmx, or keep less data alive.",
        ],
        Shortage::Metaspace => &["Raise -XX:MaxMetaspaceSize, or load fewer classes."],
        Shortage::ClassSpace => &["Raise -XX:CompressedClassSpaceSize, or load fewer classes."],
        Shortage::ArraySize => {
            &["No heap is large enough for that array. Check its length, or split the data."]
        }
        Shortage::DirectBuffer => &[
            "Release or reuse direct buffers: one is freed only when its object is collected.",
            "Raise -XX:MaxDirectMemorySize.",
        ],
        Shortage::NativeThread => &[
            "Look for threads that never end, and bound the pools that start them.",
            "Check the limits on threads (pids.max, ulimit -u), and the room for their stacks (-Xss).",
        ],
        Shortage::NativeMemory => {
            &["Check the size that is asked for, and that such memory is freed again."]
        }
        Shortage::Other => &["Read the error's message in the application's log."],
    };
    sentences.iter().map(|&sentence| sentence.into()).collect()
}
