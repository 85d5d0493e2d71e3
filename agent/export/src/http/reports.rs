//! The routes for pauses, sites, methods, findings, memory and the timeline.

use super::question::{NoParameters, Parameters, Qualified, Refusal};
use model::{Event, Figure};
use serde::{Deserialize, Serialize};
use store::{
    Coverage, History, Instant, MemoryReport, MemoryUse, MethodOrder, MethodReport,
    PauseStatistics, RECENT_PAUSES, SiteReport, Window, findings::Findings, timeline::Timeline,
};

/// The rows of a ranking, unless `limit` says otherwise.
const RANKED_ROWS: usize = 100;
/// The points of each of a timeline's series, unless `limit` says otherwise.
const TIMELINE_POINTS: usize = 4096;

#[derive(Default, Deserialize)]
pub struct Page {
    since: Option<Instant>,
    until: Option<Instant>,
    limit: Option<usize>,
}

#[derive(Default, Deserialize)]
pub struct OrderedPage {
    since: Option<Instant>,
    until: Option<Instant>,
    limit: Option<usize>,
    #[serde(default)]
    order: MethodOrder,
}

#[derive(Serialize)]
pub struct Pauses {
    /// In the window, kept or not.
    total: u64,
    pauses: Vec<Event>,
    statistics: PauseStatistics,
    window: Coverage,
}

#[derive(Serialize)]
pub struct Memory {
    #[serde(flatten)]
    latest: MemoryReport,
    history: Vec<MemoryUse>,
}

impl Parameters for Page {
    const NAMES: &[&str] = &["since", "until", "limit"];
    const RULE: &str = "the limit must be a whole number";
}

impl Parameters for OrderedPage {
    const NAMES: &[&str] = &["since", "until", "limit", "order"];
    const RULE: &str = "the limit must be a whole number, and the order self or total";
}

pub fn pauses(history: &History, Page { since, until, limit }: Page) -> Result<Pauses, Refusal> {
    let period = history.during(Window { since, until })?;
    let (kept, statistics) = (period.pauses(), period.statistics());
    // With no window they are the latest, and none is missing among them.
    let most = if since.or(until).is_some() { usize::MAX } else { RECENT_PAUSES };
    let older = kept.len().saturating_sub(limit.unwrap_or(RECENT_PAUSES).min(most));
    Ok(Pauses {
        total: statistics.pauses.map_or(0, |it| it.count),
        pauses: kept.into_iter().skip(older).cloned().collect(),
        statistics,
        window: period.coverage(),
    })
}

pub fn sites(history: &History, page: Page) -> Result<Qualified<SiteReport>, Refusal> {
    let period = history.during(Window { since: page.since, until: page.until })?;
    let report = period.sites(page.limit.unwrap_or(RANKED_ROWS));
    let figures = [Figure::Sites, Figure::Lifetimes, Figure::Ages];
    Ok(Qualified::new(report, history, &figures).covering(period.coverage()))
}

pub fn methods(history: &History, page: OrderedPage) -> Result<Qualified<MethodReport>, Refusal> {
    let period = history.during(Window { since: page.since, until: page.until })?;
    let report = period.methods(page.limit.unwrap_or(RANKED_ROWS), page.order);
    Ok(Qualified::new(report, history, &[Figure::Methods]).covering(period.coverage()))
}

pub fn findings(history: &History, _: NoParameters) -> Result<Findings, Refusal> {
    Ok(history.findings().clone())
}

pub fn timeline(history: &History, page: Page) -> Result<Qualified<Timeline>, Refusal> {
    let range = Window { since: page.since, until: page.until }.range(history.latest());
    let points = history.timeline().during(range.start..=range.end);
    let points = points.thinned(page.limit.unwrap_or(TIMELINE_POINTS));
    Ok(Qualified::new(Some(points), history, &[Figure::HeapPools, Figure::Cycles, Figure::Cause]))
}

pub fn memory(history: &History, page: Page) -> Result<Qualified<Memory>, Refusal> {
    use Figure::*;
    let range = Window { since: page.since, until: page.until }.range(history.latest());
    let points =
        history.memory().points(range.start..=range.end, page.limit.unwrap_or(TIMELINE_POINTS));
    let report = history.memory().report().map(|latest| Memory { latest, history: points });
    let figures = [
        ResidentMemory,
        ContainerMemory,
        Buffers,
        ThreadsAndClasses,
        ClassLoaders,
        Finalizers,
        Compiler,
        NativeSites,
    ];
    Ok(Qualified::new(report, history, &figures))
}
