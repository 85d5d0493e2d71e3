//! The routes for pauses, sites, methods, findings and the timeline.

use super::question::{NoParameters, Parameters, Qualified};
use jiff::Timestamp;
use model::{Event, Figure};
use serde::{Deserialize, Serialize, Serializer};
use store::{
    History, MethodOrder, MethodReport, RECENT_PAUSES, SiteReport, findings::Findings,
    timeline::Timeline,
};

/// The rows of a ranking, unless `limit` says otherwise.
const RANKED_ROWS: usize = 100;
/// The points of each of a timeline's series, unless `limit` says otherwise.
const TIMELINE_POINTS: usize = 4096;

#[derive(Default, Deserialize)]
pub struct Page {
    limit: Option<usize>,
}

#[derive(Default, Deserialize)]
pub struct OrderedPage {
    limit: Option<usize>,
    #[serde(default)]
    order: MethodOrder,
}

#[derive(Default, Deserialize)]
pub struct Period {
    since: Option<Timestamp>,
    until: Option<Timestamp>,
    limit: Option<usize>,
}

#[derive(Serialize)]
pub struct Pauses {
    /// Since attach, kept or not.
    total: u64,
    pauses: Vec<Event>,
}

/// Is thinned as it is encoded, when events no longer wait.
pub struct Thinned(Timeline, usize);

impl Parameters for Page {
    const NAMES: &[&str] = &["limit"];
    const RULE: &str = "the limit must be a whole number";
}

impl Parameters for OrderedPage {
    const NAMES: &[&str] = &["limit", "order"];
    const RULE: &str = "the limit must be a whole number, and the order self or total";
}

impl Parameters for Period {
    const NAMES: &[&str] = &["since", "until", "limit"];
    const RULE: &str =
        "the limit must be a whole number, and since and until times such as 2030-01-31T12:00:00Z";
}

impl Serialize for Thinned {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.during(..).thinned(self.1).serialize(serializer)
    }
}

pub fn pauses(history: &History, page: Page) -> Pauses {
    let recent = history.recent_pauses();
    let older = recent.len().saturating_sub(page.limit.unwrap_or(RECENT_PAUSES));
    Pauses { total: history.pause_count(), pauses: recent.iter().skip(older).cloned().collect() }
}

pub fn sites(history: &History, page: Page) -> Qualified<SiteReport> {
    let figures = [Figure::Sites, Figure::Lifetimes, Figure::Ages];
    Qualified::new(history.sites(page.limit.unwrap_or(RANKED_ROWS)), history, &figures)
}

pub fn methods(history: &History, page: OrderedPage) -> Qualified<MethodReport> {
    let report = history.methods(page.limit.unwrap_or(RANKED_ROWS), page.order);
    Qualified::new(report, history, &[Figure::Methods])
}

pub fn findings(history: &History, _: NoParameters) -> Findings {
    history.findings()
}

pub fn timeline(history: &History, period: Period) -> Qualified<Thinned> {
    let range = period.since.unwrap_or(Timestamp::MIN)..=period.until.unwrap_or(Timestamp::MAX);
    let points = Thinned(history.timeline().during(range), period.limit.unwrap_or(TIMELINE_POINTS));
    Qualified::new(Some(points), history, &[Figure::HeapPools, Figure::Cycles, Figure::Cause])
}
