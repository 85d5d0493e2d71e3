//! The collections that had one of some causes.

use model::{Cause, CollectionKind, CycleKind, Event, Tally, What};

#[derive(Default)]
pub struct Caused {
    /// Phases of concurrent cycles included.
    pub pauses: Tally,
    pub full_pauses: u64,
    whole_pauses: u64,
    cycles: u64,
}

impl Caused {
    /// Returns whether the event is one of them.
    pub fn add(&mut self, event: &Event, matches: fn(Cause) -> bool) -> bool {
        match &event.what {
            What::Pause(pause) => {
                let kinds = || {
                    pause.collections.iter().filter(|it| matches(it.cause_kind())).map(|it| it.kind)
                };
                if kinds().next().is_some() {
                    self.pauses.add(Tally::one(pause.duration_ns));
                    self.full_pauses += u64::from(kinds().any(|it| it == CollectionKind::Full));
                    self.whole_pauses += u64::from(kinds().any(|it| it != CollectionKind::Phase));
                }
                kinds().next().is_some()
            }
            What::Cycle(cycle) if cycle.kind != CycleKind::Mark && matches(cycle.cause_kind()) => {
                self.cycles += 1;
                true
            }
            _ => false,
        }
    }

    /// Shenandoah books a full collection as a pause and as a cycle, so the two are not added.
    pub fn count(&self) -> u64 {
        self.whole_pauses.max(self.cycles)
    }
}
