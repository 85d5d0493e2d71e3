//! Live data that keeps growing.

use super::{
    Diagnosis, Rule, Severity,
    subject::Subject,
    trend::{LEAST_NS, Rise, Trend},
    words::{SECOND, between, percent, say, say_if, sentences, size, time},
};
use crate::Suspect;
use jiff::Timestamp;
use model::{CollectionKind, CycleKind, Event, Figure, PoolChange, What};

#[derive(Default)]
pub struct Growth {
    /// The heap in use after collections that reach its old objects.
    left: Trend,
    /// The latest of those.
    floor: Option<u64>,
    /// Where its rise had led, if the latest diagnosis was of one.
    risen_to: Option<u64>,
    /// The latest, and its time.
    found: Option<(Diagnosis, Timestamp)>,
}

impl Growth {
    fn add_floor(&mut self, time: Timestamp, pools: &[PoolChange]) {
        if let bytes @ 1.. = PoolChange::heap_after(pools).unwrap_or_default().used_bytes {
            self.left.add(time, bytes, ());
            self.floor = Some(bytes);
        }
    }

    fn judge(jvm: &Subject, rise: Option<Rise>) -> Option<Diagnosis> {
        let limit = jvm.max_heap_bytes();
        let large = jvm.suspects.iter().find(|it| is_large(it, limit));
        let suspect = large.or(jvm.suspects.first());
        let is_small = rise.is_none() && large.is_none();
        let growing = || jvm.census.iter().flat_map(|it| &it.growing);
        let is_counted =
            |suspect: &Suspect| growing().any(|it| it.site == Some(suspect.own_site()));
        let is_confirmed = |suspect: &Suspect| suspect.is_confirmed || is_counted(suspect);
        let is_certain = rise.is_some() || is_confirmed(suspect?) && !is_small;
        let live_bytes =
            rise.map_or(0, |it| it.last.value).max(suspect.map_or(0, |it| it.live_bytes));
        Some(Diagnosis {
            severity: match is_certain && live_bytes >= limit - limit / 4 {
                true => Severity::Critical,
                false => Severity::Warning,
            },
            title: match is_certain {
                true => "The live data keeps growing, as it does in a leak.".into(),
                false if is_small => "One line's live data seems to keep growing, though it is small so far.".into(),
                false => "The live data seems to keep growing, as it does in a leak.".into(),
            },
            evidence: sentences([
                rise.map(|Rise { first, last }| {
                    format!(
                        "What collections leave in the heap rose steadily from {} to {} in {}, \
                         and is {} of its limit.",
                        size(first.value),
                        size(last.value),
                        time(between(first.time, last.time)),
                        percent(last.value, limit)
                    )
                }),
                suspect.map(|suspect| {
                    format!(
                        "An estimated {}{} of {} from {} is live, and has grown by {} a second for {}.",
                        size(suspect.live_bytes),
                        suspect.intervals().map_or(String::new(), |[[low, high], _]| {
                            format!(" ({} to {})", size(low), size(high))
                        }),
                        suspect.site.class,
                        suspect.own_site(),
                        size(suspect.growth_bytes_per_second),
                        time(suspect.growing_for_ns)
                    )
                }),
                suspect.map(|suspect| match is_confirmed(suspect) {
                    true if is_counted(suspect) => "A census found these objects reachable.".into(),
                    true => "A marking of the whole heap found these objects reachable.".into(),
                    false => "No marking of the whole heap has reached these objects yet, so they \
                              may be promoted garbage."
                        .into(),
                }),
            ]),
            advice: sentences([
                say("Find what holds on to the objects: often a map, a list of listeners or a cache \
                     with no bound. `agent heap --pid PID` shows it, with no pause."),
                say("If this is a cache that is still filling, check that its bound fits in -Xmx."),
            ]),
            site: suspect.map(Suspect::own_site),
        })
    }
}

impl Rule for Growth {
    fn add(&mut self, event: &Event) -> bool {
        match &event.what {
            What::Pause(pause)
                if matches!(pause.kind, Some(CollectionKind::Full | CollectionKind::Mixed)) =>
            {
                self.add_floor(event.time, &pause.pools)
            }
            What::Cycle(cycle) if cycle.kind == CycleKind::Major => {
                self.add_floor(event.time, &cycle.pools)
            }
            _ => {}
        }
        true
    }

    fn diagnose(&mut self, jvm: &Subject) -> Option<Diagnosis> {
        let rise = self.left.rise(jvm.max_heap_bytes() / 10);
        let latest = Self::judge(jvm, rise);
        // A leak that has filled the heap can grow no further, but is as much a leak as before.
        let earlier = self.found.take().filter(|&(_, time)| jvm.is_recent(time));
        let is_full = jvm.heap.is_full(jvm.vm);
        let diagnosis = match (latest, &earlier) {
            (Some(latest), Some((it, _)))
                if is_full && latest.site.is_none() && it.site.is_some() =>
            {
                it.clone()
            }
            (Some(latest), _) => latest,
            (None, Some((it, _))) if is_full => it.clone(),
            (None, _) => {
                self.found = earlier;
                return None;
            }
        };
        self.found = Some((diagnosis.clone(), jvm.now));
        self.risen_to = rise.map(|it| it.last.value);
        Some(diagnosis)
    }

    fn may_still_rise(&self) -> bool {
        self.risen_to.is_some() && self.floor >= self.risen_to
    }

    fn unchecked(&self, jvm: &Subject) -> Option<String> {
        let cycles = jvm.lacks(&[Figure::Cycles]).filter(|_| jvm.collector.is_concurrent());
        let has_lifetimes = jvm.vm.estimated.contains_key(&Figure::Sites)
            && !jvm.vm.unavailable.contains_key(&Figure::Lifetimes);
        let full =
            "the heap is full, and what filled it came before the attach or too fast to follow";
        let is_blind = self.floor.is_none() && !jvm.collector.is_concurrent();
        let blind = jvm.lacks(&[Figure::Lifetimes]).filter(|_| is_blind).map(|why| {
            format!("no collection has reached the old objects, and there are no lifetimes: {why}")
        });
        let lacks = jvm.lacks(&[Figure::HeapPools]).or(cycles).or(blind).filter(|_| !has_lifetimes);
        lacks.or(say_if(jvm.heap.is_full(jvm.vm), full))
    }
}

fn is_large(suspect: &Suspect, limit: u64) -> bool {
    let grown = suspect.growth_bytes_per_second.saturating_mul(suspect.growing_for_ns / SECOND);
    suspect.growing_for_ns >= LEAST_NS
        && grown >= if suspect.is_confirmed { limit / 20 } else { limit / 10 }
}
