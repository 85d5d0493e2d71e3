//! What some rows add up to, and the reports made of it.

use super::{
    CallStacks, HotMethods, Lifetime, NamedVolume, Site, SizeVolume, Survival, Suspect, Volume,
    allocations::{Allocations, ranked},
    ranking::{largest, share},
    row::{Detail, Row},
};
use model::Figure;
use serde::Serialize;
use std::sync::Arc;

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
    /// These three are `None` until objects have been followed through a collection.
    pub live_bytes: Option<u64>,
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
    /// For a site in the JDK: the line outside it that leads there for the most bytes.
    pub caller: Option<String>,
    pub lifetime: Option<Lifetime>,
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

    /// Each ranking has at most `limit` rows.
    pub fn sites(&self, limit: usize) -> SiteReport {
        let (allocations, survival) = (&self.allocations, &self.survival);
        // What is live at the end of a window can have been allocated before it.
        let mut callers = survival.live_stacks().own_callers();
        callers.extend(allocations.stacks.own_callers());
        let rows = |sized: &mut dyn Iterator<Item = (&Site, u64)>| {
            let sized = Vec::from_iter(sized.filter(|&(_, bytes)| bytes > 0));
            let count = sized.len();
            let top = largest(sized, limit, |&(_, bytes)| bytes).into_iter().map(|(site, _)| {
                let volume = allocations.sites.get(site).copied().unwrap_or_default();
                SiteRow {
                    site: site.clone(),
                    volume,
                    share: share(volume.bytes, allocations.total.bytes),
                    caller: callers.get(site).map(|frame| frame.to_string()),
                    lifetime: survival.lifetime(site),
                }
            });
            (Vec::from_iter(top), count)
        };
        let all = || allocations.sites.iter();
        let (sites, site_count) = rows(&mut all().map(|(site, it)| (site, it.bytes)));
        let (large_sites, large_count) = rows(&mut all().map(|(site, it)| (site, it.large_bytes)));
        let (live_sites, live_count) =
            rows(&mut survival.live_bytes.iter().map(|(site, &bytes)| (site, bytes)));
        let (classes, live_bytes) = (allocations.classes(), survival.total_live_bytes());
        SiteReport {
            samples: allocations.total.samples,
            sampled_bytes: allocations.total.bytes,
            unknown_bytes: allocations.unknown_bytes,
            large_bytes: allocations.total.large_bytes,
            humongous_bytes: allocations.total.humongous_bytes,
            sites,
            large_sites,
            classes: ranked(&classes, limit),
            threads: ranked(&allocations.threads, limit),
            sizes: allocations.sizes(),
            live_bytes,
            live_sites: live_bytes.map(|_| live_sites),
            suspects: live_bytes.map(|_| survival.suspects.iter().take(limit).cloned().collect()),
            bytes_by_age: self.bytes_by_age.clone(),
            row_counts: RowCounts {
                sites: site_count,
                large_sites: large_count,
                live_sites: live_count,
                classes: classes.len(),
                threads: allocations.threads.len(),
                suspects: survival.suspect_count,
            },
        }
    }
}
