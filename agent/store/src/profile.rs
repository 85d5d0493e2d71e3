//! What some rows add up to, and the reports made of it.

use super::{
    CallStacks, HotMethods, Lifetime, NamedVolume, Site, SizeVolume, StackTotal, Survival, Suspect,
    Volume,
    allocations::Allocations,
    interval::Margin,
    leaks::as_text,
    ranking::{largest, share},
    row::{Detail, Row},
};
use model::{Figure, Stack};
use serde::Serialize;
use std::{collections::HashSet, sync::Arc};

#[derive(Clone, Default)]
pub struct Profile {
    allocations: Allocations,
    pub survival: Survival,
    pub methods: HotMethods,
    pub bytes_by_age: Option<Arc<[u64]>>,
}

/// What stacks can be weighted by.
#[derive(Clone, Copy, PartialEq)]
pub enum Measure {
    Allocation,
    Live,
    Cpu,
}

#[derive(Serialize)]
pub struct SiteReport {
    pub samples: u64,
    pub sampled_bytes: u64,
    pub unknown_bytes: u64,
    pub large_bytes: u64,
    pub humongous_bytes: u64,
    pub sites: Vec<SiteRow>,
    pub large_sites: Vec<SiteRow>,
    pub classes: Vec<NamedVolume>,
    pub threads: Vec<NamedVolume>,
    pub sizes: Vec<SizeVolume>,
    /// These four are `None` until objects have been followed through a collection.
    pub live_bytes: Option<u64>,
    pub live_bytes_interval: Option<[u64; 2]>,
    pub live_sites: Option<Vec<SiteRow>>,
    pub suspects: Option<Vec<Suspect>>,
    pub bytes_by_age: Option<Arc<[u64]>>,
    pub row_counts: RowCounts,
}

/// How many rows each ranking has, whatever the limit.
#[derive(Serialize)]
pub struct RowCounts {
    pub sites: usize,
    pub large_sites: usize,
    pub live_sites: usize,
    pub classes: usize,
    pub threads: usize,
    pub suspects: usize,
}

#[derive(Serialize)]
pub struct SiteRow {
    #[serde(flatten)]
    pub site: Site,
    #[serde(flatten)]
    pub volume: Volume,
    pub share: f64,
    #[serde(flatten)]
    pub margin: Margin,
    pub lifetime: Option<Lifetime>,
    #[serde(flatten)]
    pub commonest: Option<Commonest>,
}

/// The stack that has the most of a site's bytes.
#[derive(Serialize)]
pub struct Commonest {
    #[serde(serialize_with = "as_text")]
    pub stack: Arc<Stack>,
    pub stack_share: f64,
}

impl Measure {
    pub const ALL: [Self; 3] = [Self::Allocation, Self::Live, Self::Cpu];

    pub fn name(self) -> &'static str {
        match self {
            Self::Allocation => "allocation",
            Self::Live => "live",
            Self::Cpu => "cpu",
        }
    }

    pub fn figure(self) -> Figure {
        match self {
            Self::Allocation => Figure::Sites,
            Self::Live => Figure::Lifetimes,
            Self::Cpu => Figure::Methods,
        }
    }

    /// The names and units of a stack's count and of its weight, as Go's profiles have them.
    pub fn sample_types(self) -> [(&'static str, &'static str); 2] {
        match self {
            Self::Allocation => [("alloc_objects", "count"), ("alloc_space", "bytes")],
            Self::Live => [("inuse_objects", "count"), ("inuse_space", "bytes")],
            Self::Cpu => [("samples", "count"), ("cpu", "nanoseconds")],
        }
    }

    pub fn period_type(self) -> (&'static str, &'static str) {
        if self == Self::Cpu { ("cpu", "nanoseconds") } else { ("space", "bytes") }
    }

    /// What a reader may multiply a count by: the mean tick. Objects and bytes are scaled already.
    pub fn period(self, totals: &[StackTotal]) -> i64 {
        let sum = |part: fn(&StackTotal) -> f64| totals.iter().map(part).sum::<f64>();
        let tick = || sum(|it| it.weight as f64) / sum(|it| it.count).max(1.0);
        if self == Self::Cpu { (tick().round() as i64).max(1) } else { 1 }
    }
}

impl Profile {
    pub fn add(&mut self, row: &Row) {
        match row.detail {
            Detail::Allocated { log2, size } => self.allocations.add_site(row, log2, size),
            Detail::Thread(size) => self.allocations.add_thread(row, size),
            Detail::Running(role) => self.methods.add(row, role),
            Detail::Promoted | Detail::Died { .. } => self.survival.add_fate(row),
            // These are states, which do not add up.
            Detail::Live | Detail::Suspect { .. } => {}
        }
    }

    pub fn stacks(&self, measure: Measure) -> CallStacks {
        match measure {
            Measure::Allocation => self.allocations.stacks.clone(),
            Measure::Live => self.survival.live_stacks(),
            Measure::Cpu => self.methods.stacks.clone(),
        }
    }

    /// Gives each row its commonest stack.
    pub fn add_stacks(&self, report: &mut SiteReport) {
        let add = |rows: &mut [SiteRow], stacks: &CallStacks| {
            let found = stacks.heaviest(&HashSet::from_iter(rows.iter().map(|row| &row.site)));
            for row in rows {
                let found = found.get(&row.site).cloned();
                row.commonest = found.map(|(stack, stack_share)| Commonest { stack, stack_share });
            }
        };
        add(&mut report.sites, &self.allocations.stacks);
        add(&mut report.large_sites, &self.allocations.stacks);
        add(report.live_sites.as_deref_mut().unwrap_or_default(), &self.survival.live_stacks());
    }

    /// Each ranking has at most `limit` rows.
    pub fn sites(&self, limit: usize) -> SiteReport {
        let (allocations, survival) = (&self.allocations, &self.survival);
        let rows = |sized: &mut dyn Iterator<Item = (&Site, u64)>| {
            let sized = Vec::from_iter(sized.filter(|&(_, bytes)| bytes > 0));
            let count = sized.len();
            let top = largest(sized, limit, |&(_, bytes)| bytes).into_iter().map(|(site, _)| {
                let volume = allocations.sites.get(site).copied().unwrap_or_default();
                SiteRow {
                    site: site.clone(),
                    volume,
                    share: share(volume.bytes, allocations.total.bytes),
                    margin: allocations.site_margin(site, volume),
                    commonest: None,
                    lifetime: survival.lifetime(site),
                }
            });
            (Vec::from_iter(top), count)
        };
        let all = || allocations.sites.iter();
        let (sites, site_count) = rows(&mut all().map(|(site, it)| (site, it.bytes)));
        let (large_sites, large_count) = rows(&mut all().map(|(site, it)| (site, it.large_bytes)));
        let (live_sites, live_count) =
            rows(&mut survival.live_bytes.iter().map(|(site, bytes)| (site, bytes.value)));
        let (classes, class_count) = allocations.ranked(&allocations.classes(), limit);
        let (threads, thread_count) = allocations.ranked(&allocations.threads, limit);
        let live_bytes = survival.total_live_bytes();
        SiteReport {
            samples: allocations.total.samples,
            sampled_bytes: allocations.total.bytes,
            unknown_bytes: allocations.unknown_bytes,
            large_bytes: allocations.total.large_bytes,
            humongous_bytes: allocations.total.humongous_bytes,
            sites,
            large_sites,
            classes,
            threads,
            sizes: allocations.sizes(),
            live_bytes,
            live_bytes_interval: live_bytes.map(|_| survival.total_live().interval()),
            live_sites: live_bytes.map(|_| live_sites),
            suspects: live_bytes.map(|_| survival.suspects.iter().take(limit).cloned().collect()),
            bytes_by_age: self.bytes_by_age.clone(),
            row_counts: RowCounts {
                sites: site_count,
                large_sites: large_count,
                live_sites: live_count,
                classes: class_count,
                threads: thread_count,
                suspects: survival.suspect_count,
            },
        }
    }
}
