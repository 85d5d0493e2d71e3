//! What differs between two periods by more than chance. docs/history.md has the method.

mod chance;
mod figures;
mod places;

pub use figures::{FigureChange, Quantity};
pub use places::{Amount, Change};

use crate::{Coverage, Period, census::Changes};
use model::{Figure, text::Name};
use places::Places;
use serde::Serialize;

/// Each period is cut into so many. How much those differ tells what chance can do.
const BATCHES: usize = 20;

/// The public JSON of a comparison.
#[derive(Serialize)]
pub struct Diff {
    pub before: Side,
    pub after: Side,
    pub figures: Vec<FigureChange>,
    /// These two have only what changed, the greatest change first.
    pub sites: Vec<Change>,
    pub methods: Vec<Change>,
    /// Between the last census of each, if both have one.
    pub heap: Option<Changes>,
    /// What could not be compared, and why.
    pub unchecked: Vec<String>,
}

#[derive(Serialize)]
pub struct Side {
    pub pid: u32,
    pub main: Option<Name>,
    pub window: Coverage,
}

/// One side's data.
struct Batched<'a> {
    name: &'static str,
    all: Period<'a>,
    /// Each with the seconds that were observed in it.
    batches: Vec<(Period<'a>, f64)>,
}

impl Diff {
    pub fn of(before: &Period, after: &Period) -> Self {
        let sides = [Batched::new("first", before), Batched::new("second", after)];
        let heap = before
            .census()
            .zip(after.census())
            .filter(|(a, b)| !std::ptr::eq(*a, *b))
            .map(|(a, b)| Changes::of(a, b));
        let mut unchecked = Vec::new();
        let figures = figures::compare(&sides, &mut unchecked);
        let [sites, mut methods] = [Places::Sites, Places::Methods].map(|places| {
            places.compare(&sides).unwrap_or_else(|why| {
                unchecked.push(format!("{} are not compared: {why}.", places.name()));
                Vec::new()
            })
        });
        if !methods.is_empty() && !is_one_process(&sides) {
            // A sample in compiled code is named after the nearest place that the compiler has
            // noted. Which method that is in depends on what it inlined, anew in each process.
            let is_alone = sites.is_empty() && figures.iter().all(|it| it.is_changed != Some(true));
            unchecked.push(match is_alone {
                true => moved(&std::mem::take(&mut methods)),
                false => "Two JVMs inline differently, which can move time between methods that \
                          call each other; check each in the flame graph."
                    .into(),
            });
        }
        let [before, after] = sides.map(|Batched { all, .. }| Side {
            pid: all.history.pid,
            main: all.history.vm.main.clone(),
            window: all.coverage(),
        });
        Self { before, after, figures, sites, methods, heap, unchecked }
    }

    pub fn is_empty(&self) -> bool {
        let has_figure = self.figures.iter().any(|it| it.is_changed == Some(true));
        !has_figure && self.sites.is_empty() && self.methods.is_empty()
    }
}

fn is_one_process(sides: &[Batched; 2]) -> bool {
    let [first, second] =
        sides.each_ref().map(|it| (it.all.history.pid, &it.all.history.vm.instance));
    first == second
}

fn moved(methods: &[Change]) -> String {
    let methods = methods.iter().map(|Change { name, before, after, .. }| {
        format!("{name} ({:.0}% to {:.0}%)", 100.0 * before.share, 100.0 * after.share)
    });
    format!(
        "Time moved between methods and nothing else changed, as when two JVMs only inline \
         differently. So these are not counted: {}.",
        Vec::from_iter(methods).join(", ")
    )
}

impl<'a> Batched<'a> {
    fn new(name: &'static str, period: &Period<'a>) -> Self {
        let timed = |batch: Period<'a>| {
            let ns = batch.coverage().observed_ns;
            (ns > 0).then(|| (batch, ns as f64 / 1e9))
        };
        let batches = period.split(BATCHES).into_iter().filter_map(timed).collect();
        Self { name, all: period.kept(), batches }
    }

    fn seconds(&self) -> f64 {
        self.batches.iter().map(|(_, seconds)| seconds).sum()
    }

    /// Why it has no samples for this figure, if so.
    fn lacks_samples(&self, figure: Figure) -> Option<String> {
        let why = self.all.history.vm.unavailable.get(&figure).map_or("none were taken", |it| it);
        (!self.all.is_sampled(figure))
            .then(|| format!("the {} has no samples, as {why}", self.name))
    }
}
