//! Which holders grow, and which lines fill them.

use super::{Kept, changes};
use crate::{History, Measure, Site, StackTotal, Suspect, window::nanoseconds};
use jiff::{SignedDuration, Timestamp};
use model::{
    Figure,
    census::{Census, ClassCount},
    text::Name,
};
use serde::Serialize;

const MAX_GROWING: usize = 5;
/// A holder grows if it gains this part of all that is reachable.
const LEAST_PART: u64 = 200;
/// A census that covered less says nothing of growth, or of what is absent.
const LEAST_COVERAGE: f64 = 0.95;
/// Two censuses that are closer make no leak suspect.
const LEAST_NS: u64 = 5_000_000_000;
/// For so long a census decides what is a suspect.
const VALIDITY: SignedDuration = SignedDuration::from_mins(45);

#[derive(Clone, Serialize)]
pub struct Growing {
    pub holder: Name,
    pub path: Name,
    pub retained_bytes: u64,
    pub growth_bytes_per_second: u64,
    pub growing_for_ns: u64,
    /// The line whose objects are like those that it has gained, if one is known.
    pub site: Option<String>,
    #[serde(skip)]
    suspect: Option<Suspect>,
}

impl History {
    /// For a census that is about to be added.
    pub(crate) fn growing(&self, time: Timestamp, census: &Census) -> Vec<Growing> {
        let Some(base) = self
            .censuses
            .latest()
            .filter(|it| it.census.coverage.min(census.coverage) >= LEAST_COVERAGE)
        else {
            return Vec::new();
        };
        // A census is dated by its end, and weighs its holders at about half time.
        let ns = nanoseconds(base.time..time).saturating_add(base.census.duration_ns / 2);
        let ns = ns.saturating_sub(census.duration_ns / 2).max(1);
        // What only went from one holder to another has not grown.
        let total = census.bytes.saturating_sub(base.census.bytes);
        let grown = changes::holders([&base.census, census]).into_iter().filter_map(|change| {
            let gain = u64::try_from(change.difference()).ok()?.min(total);
            (change.kind.is_strong() && gain > census.bytes / LEAST_PART).then_some((change, gain))
        });
        let growing = grown.take(MAX_GROWING).filter_map(|(change, gain)| {
            let holder = census
                .holders
                .iter()
                .find(|it| (&it.name, it.kind) == (&change.name, change.kind))?;
            let growth_bytes_per_second = (gain as f64 * 1e9 / ns as f64) as u64;
            let suspect =
                self.filler(&holder.classes, growth_bytes_per_second).map(|(class, total)| {
                    Suspect {
                        site: Site::new(&total.stack, &class.class),
                        variance: 0.0,
                        live_bytes: class.bytes,
                        growth_bytes_per_second,
                        growing_for_ns: ns,
                        samples: 0,
                        is_confirmed: true,
                        stack: total.stack,
                    }
                });
            let (site, retained_bytes) =
                (suspect.as_ref().map(Suspect::own_site), change.after_bytes?);
            Some(Growing {
                holder: change.name,
                path: change.path,
                retained_bytes,
                growth_bytes_per_second,
                growing_for_ns: ns,
                site,
                suspect,
            })
        });
        growing.collect()
    }

    /// The stack that has the most live objects of these classes. Where objects cannot be followed,
    /// the one that allocates objects of their class and size at the rate nearest to `growth`.
    fn filler<'a>(
        &self,
        classes: &'a [ClassCount],
        growth: u64,
    ) -> Option<(&'a ClassCount, StackTotal)> {
        let of_classes = |measure| {
            let totals = self
                .profile
                .stacks(measure)
                .totals()
                .into_iter()
                .filter(|it| !it.stack.top().method.is_mark());
            totals.filter_map(|total| {
                Some((classes.iter().find(|it| Some(&it.class) == total.class.as_ref())?, total))
            })
        };
        let is_alike = |(class, total): &(&ClassCount, StackTotal)| {
            let ratio =
                (total.weight as f64 / total.count) / (class.bytes as f64 / class.objects as f64);
            (0.5..2.0).contains(&ratio)
        };
        if self.survival().total_live_bytes().is_some() {
            return of_classes(Measure::Live).find(is_alike);
        }
        let (seconds, all) = (
            self.observed_ns() as f64 / 1e9,
            classes.iter().map(|it| it.bytes as f64).sum::<f64>(),
        );
        let distance = |(class, total): &(&ClassCount, StackTotal)| {
            (total.weight as f64 / seconds / (growth as f64 * class.bytes as f64 / all)).ln().abs()
        };
        // A line that makes far more, or far less, could be any line.
        let likely =
            of_classes(Measure::Allocation).filter(|it| is_alike(it) && distance(it) < 4f64.ln());
        likely.max_by_key(|(class, _)| class.bytes)
    }

    /// By objects' ages; or where those cannot be followed, by censuses.
    pub fn suspects(&self) -> Vec<Suspect> {
        if !self.vm.unavailable.contains_key(&Figure::Lifetimes) {
            return self.survival().suspects.clone();
        }
        let growing = self.censuses.recent(self.latest).into_iter().flat_map(|it| &it.growing);
        growing
            .filter(|it| it.growing_for_ns >= LEAST_NS)
            .filter_map(|it| it.suspect.clone())
            .collect()
    }
}

impl Kept {
    pub(crate) fn is_valid(&self, now: Timestamp) -> bool {
        now.duration_since(self.time) < VALIDITY
    }

    /// Whether most of what a suspect had kept by the time of this census was not reachable: it has
    /// been promoted, and is waiting for the old generation to be collected.
    pub(crate) fn refutes(&self, suspect: &Suspect, now: Timestamp) -> bool {
        let since = u128::from(suspect.growth_bytes_per_second)
            * u128::from(nanoseconds(self.time..now))
            / 1_000_000_000;
        let claimed = u128::from(suspect.live_bytes).saturating_sub(since);
        let class = self.census.classes.iter().find(|it| it.class == suspect.site.class);
        !suspect.is_confirmed
            && self.is_valid(now)
            && self.census.coverage >= LEAST_COVERAGE
            && u128::from(class.map_or(0, |it| it.bytes)) * 2 < claimed
    }
}
