//! Objects that reach the old generation only to die there.

use super::{
    Diagnosis, Rule,
    heavy_hitters::{HeavyHitter, HeavyHitters},
    subject::Subject,
    words::{count, percent, say, sentences, size, total},
};
use model::{CollectionKind, Collector, CycleKind, Event, Figure, PoolChange, Role, Tally, What};

const LEAST_COLLECTIONS: u64 = 10;

#[derive(Default)]
pub struct Promotion {
    promoted: Span,
    allocated: Span,
    /// What collections found in eden. It stands in where allocation is not counted.
    eden_bytes: u64,
    old: Span,
    young_collections: u64,
    old_pauses: Tally,
    died_old_bytes: u64,
    sites: HeavyHitters,
}

/// The first and the latest reading of a figure. A recording may start long after the attach.
#[derive(Default)]
struct Span(Option<(u64, u64)>);

impl Span {
    fn note(&mut self, reading: u64) {
        self.0.get_or_insert((reading, reading)).1 = reading;
    }

    fn rise(&self) -> u64 {
        self.0.map_or(0, |(first, latest)| latest.saturating_sub(first))
    }
}

impl Promotion {
    fn add_pools(&mut self, pools: &[PoolChange]) {
        for PoolChange { role, before, after, .. } in pools {
            match role {
                Role::Old => [before, after].iter().for_each(|it| self.old.note(it.used_bytes)),
                Role::Eden => {
                    let emptied = before.used_bytes.saturating_sub(after.used_bytes);
                    self.eden_bytes = self.eden_bytes.saturating_add(emptied);
                }
                _ => {}
            }
        }
    }
}

impl Rule for Promotion {
    fn add(&mut self, event: &Event) -> bool {
        match &event.what {
            What::Promotion { promoted_bytes } => {
                let before = self.promoted.rise();
                self.promoted.note(*promoted_bytes);
                return self.promoted.rise() > before;
            }
            What::Allocation { allocated_bytes, .. } => self.allocated.note(*allocated_bytes),
            What::Pause(pause) => {
                self.add_pools(&pause.pools);
                match pause.kind {
                    Some(CollectionKind::Young) => self.young_collections += 1,
                    Some(CollectionKind::Mixed | CollectionKind::Full) => {
                        self.old_pauses.add(Tally::one(pause.duration_ns))
                    }
                    _ => {}
                }
            }
            What::Cycle(cycle) if cycle.kind != CycleKind::Mark => {
                self.add_pools(&cycle.pools);
                self.young_collections += 1;
            }
            What::Lifetimes(news) => {
                for object in news.deaths.iter().map(|death| &death.object) {
                    let sample = &object.sample;
                    if object.is_old && !sample.is_humongous {
                        let bytes = object.weight_bytes;
                        self.died_old_bytes = self.died_old_bytes.saturating_add(bytes);
                        if let Some(frame) = sample.stack.own_frame() {
                            self.sites.add(frame, Some(&sample.class), bytes, 0);
                        }
                    }
                }
            }
            _ => {}
        }
        false
    }

    fn diagnose(&mut self, jvm: &Subject) -> Option<Diagnosis> {
        let promoted = self.promoted.rise();
        let allocated = self.allocated.rise().max(self.eden_bytes).max(promoted);
        let freed = promoted.saturating_sub(self.old.rise());
        // What is promoted and stays is data being loaded, or a leak.
        let is_premature = self.young_collections >= LEAST_COLLECTIONS
            && self.old.0.is_some()
            && promoted >= allocated / 10
            && freed >= (promoted / 2).max(jvm.max_heap_bytes() / 2);
        let site = self.sites.heaviest();
        is_premature.then(|| Diagnosis {
            severity: jvm.severity(self.old_pauses),
            title: "Much of what is allocated reaches the old generation only to die there.".into(),
            evidence: sentences([
                Some(format!(
                    "About {} was promoted, {} of the {} allocated.",
                    size(promoted),
                    percent(promoted, allocated),
                    size(allocated)
                )),
                Some(format!("The old generation has since been rid of about {}.", size(freed))),
                (self.old_pauses.count > 0).then(|| {
                    format!(
                        "Collecting it took {}: {}.",
                        count(self.old_pauses.count, "pause"),
                        total(self.old_pauses)
                    )
                }),
                site.map(|site| {
                    format!(
                        "Of the sampled bytes that died there, {} were {} from {}.",
                        percent(site.weight, self.died_old_bytes),
                        site.class(),
                        site.site()
                    )
                }),
            ]),
            advice: jvm.unless_full(sentences([
                say(more_room(jvm)),
                say("Hold these objects for less time: look for large batches, long queues, and \
                     caches whose entries are soon replaced."),
            ])),
            site: site.map(HeavyHitter::site),
        })
    }

    fn unchecked(&self, jvm: &Subject) -> Option<String> {
        jvm.lacks(&[Figure::Promotion, Figure::HeapPools])
    }
}

fn more_room(jvm: &Subject) -> &'static str {
    match jvm.collector {
        Collector::G1 if jvm.vm.is_set("MaxNewSize") => {
            "Let the young generation grow, so that they die in it: remove -Xmn."
        }
        Collector::G1 => {
            "Let the young generation grow, so that they die in it: raise \
             -XX:MaxGCPauseMillis or -Xmx."
        }
        Collector::Parallel => {
            "Enlarge the young generation (-Xmn), so that they die in it. To fix the survivor \
             spaces' size too, set -XX:-UseAdaptiveSizePolicy and a lower -XX:SurvivorRatio."
        }
        Collector::Z { generational: true } => {
            "Raise -Xmx: ZGC sizes the young generation itself, and collects it less often in a \
             larger heap."
        }
        _ => {
            "Enlarge the young generation (-Xmn) or its survivor spaces (a lower \
             -XX:SurvivorRatio), so that they die in it."
        }
    }
}
