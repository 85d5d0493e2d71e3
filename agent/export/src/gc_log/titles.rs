//! What the log calls collections.

use crate::transcript::{Step, is_minor};
use model::{CollectionKind, Collector, text::Name};

/// JDK 11's name. Later ones tell marking from undoing, which looks the same from outside.
pub const CYCLE: &str = "Concurrent Cycle";

/// `None` for a phase that could be any.
pub fn of_step(step: &Step, collector: Collector) -> Option<String> {
    let &Step { collection, pause, .. } = step;
    let kind = match collection.kind {
        CollectionKind::Phase => {
            let generation = match collector == (Collector::Z { generational: true }) {
                false => "",
                true if pause.operation.ends_with("YoungAndOld") => {
                    return Some("Y: Pause Mark Start (Major)".into());
                }
                true if pause.is_of_old_generation() => "O: ",
                true if is_minor(&collection.collector) => "y: ",
                true => "Y: ",
            };
            return Some(format!("{generation}Pause {}", step.phase?.name()));
        }
        CollectionKind::Full if collector == Collector::Shenandoah => {
            return Some("Pause Full".into());
        }
        CollectionKind::Full => "Full",
        // From JDK 22 on, it may take old regions that failed to be evacuated.
        _ if collection.starts_cycle => "Young (Concurrent Start)",
        CollectionKind::Mixed => "Young (Mixed)",
        // G1's "Normal" and "Prepare Mixed" cannot be told apart, and JDK 9's log has neither.
        CollectionKind::Young => "Young",
    };
    Some(format!("Pause {kind}{}", because(&collection.cause)))
}

pub fn of_z_cycle(generational: bool, collector: &str, cause: &Option<Name>) -> String {
    let kind = match generational {
        false => "Garbage",
        true if is_minor(collector) => "Minor",
        true => "Major",
    };
    format!("{kind} Collection{}", because(cause))
}

fn because(cause: &Option<Name>) -> String {
    cause.as_ref().map(|cause| format!(" ({cause})")).unwrap_or_default()
}
