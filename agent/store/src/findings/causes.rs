//! The collections that had one of some causes.

use model::{CollectionKind, CycleKind, Event, Tally, What, text::Name};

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
    pub fn add(&mut self, event: &Event, causes: &[&str]) -> bool {
        let matches =
            |cause: &Option<Name>| cause.as_deref().is_some_and(|it| causes.contains(&it));
        match &event.what {
            What::Pause(pause) => {
                let kinds =
                    || pause.collections.iter().filter(|it| matches(&it.cause)).map(|it| it.kind);
                if kinds().next().is_some() {
                    self.pauses.add(Tally::one(pause.duration_ns));
                    self.full_pauses += u64::from(kinds().any(|it| it == CollectionKind::Full));
                    self.whole_pauses += u64::from(kinds().any(|it| it != CollectionKind::Phase));
                }
                kinds().next().is_some()
            }
            What::Cycle(cycle) if cycle.kind != CycleKind::Mark && matches(&cycle.cause) => {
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
