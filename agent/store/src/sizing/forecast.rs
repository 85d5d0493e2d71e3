//! What the same load would do under the chosen settings.

use super::{
    Facts,
    choice::{Choice, EDEN, G1_YOUNG},
};
use model::Collector;
use serde::Serialize;

/// Each range is from the least to the most.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Forecast {
    pub collections_per_second: [f64; 2],
    /// `None` if no pause of the kind that it will have has been seen.
    pub stopped_share: Option<[f64; 2]>,
    /// At the most.
    pub resident_bytes: u64,
}

impl Forecast {
    pub(super) fn new(facts: &Facts, choice: &Choice) -> Self {
        let (heap, live) = (choice.old + choice.young, facts.measured.live_bytes as f64);
        // What is allocated from one collection to the next.
        let [least, most] = match choice.collector {
            Collector::G1 => [0.5, 1.0].map(|it| it * (G1_YOUNG * heap).min(heap - live)),
            Collector::Parallel => [0.5, 1.0].map(|it| it * choice.young),
            Collector::Z { .. } | Collector::Shenandoah => [0.3, 1.0].map(|it| it * (heap - live)),
            _ => [0.9, 1.0].map(|it| it * EDEN * choice.young),
        };
        let rates = [facts.measured.allocated_bytes_per_second, facts.unhindered_rate()];
        let collections = [0.8 * rates[0] / most.max(1.0), 1.25 * rates[1] / least.max(1.0)];
        Self {
            collections_per_second: collections,
            stopped_share: stopped_share(facts, choice, collections),
            resident_bytes: choice.resident_bytes(facts) as u64,
        }
    }
}

/// A young pause costs what survives it. What dies young is as much at each pause, however far
/// apart they are; what lives long has to be copied in any case.
fn stopped_share(facts: &Facts, choice: &Choice, [few, many]: [f64; 2]) -> Option<[f64; 2]> {
    let load = facts.load;
    if choice.collector.is_concurrent() {
        let each = load.phases.total_ns.checked_div(load.cycles)? as f64 / 1e9;
        return Some([few * each / 2.0, many * each * 2.0]);
    }
    let pause = facts.young_pause_seconds()?;
    let copied = load.survived_bytes.saturating_add(load.promoted_bytes).max(1) as f64;
    let long_lived = load.promoted_bytes as f64 / copied;
    let running = facts.seconds * (1.0 - facts.measured.stopped_share).max(0.05);
    let lasting = long_lived * load.young.total_ns as f64 / 1e9 / running;
    Some([few * pause / 2.0, many * pause * 2.0 + lasting].map(|it| it / (1.0 + it)))
}
