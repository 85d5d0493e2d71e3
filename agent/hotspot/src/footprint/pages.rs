//! Follows sampled pages from their first touch for as long as they are resident.

use super::places::Claims;
use agent_ebpf::faults::{HUGE_LEVEL, LEAST_LEVEL, bytes_at, level_of, lot_of, starts_huge_page};
use model::{Frame, NativeSite, Part, Stack, text::Name};
use process::residency::Residency;
use std::{cmp::Reverse, collections::BTreeMap, sync::Arc};

const MAX_PAGES: usize = 512;
const MAX_SITES: usize = 5;
/// The JDK's packages that only pass a call on.
const CALLING: [&str; 2] = [".reflect.", "java.lang.invoke."];

#[derive(Default)]
pub struct TouchedPages {
    /// By the address that was touched, with the level at which that page is followed.
    pages: BTreeMap<u64, (u32, Arc<Stack>)>,
    /// Raised as they become too many.
    least_level: u32,
}

impl TouchedPages {
    pub fn add(&mut self, address: u64, level: u32, stack: Arc<Stack>) {
        let level = level.max(self.least_level);
        // The kernel no longer tells when the others change hands.
        if self.pages.values().any(|it| it.0 < level) {
            self.thin(level);
        }
        if level_of(address) >= level {
            self.pages.insert(address & !0xfff, (level, stack));
        }
        while self.pages.len() > MAX_PAGES {
            self.least_level = self.least_level.max(level) + 1;
            self.thin(self.least_level);
        }
    }

    fn thin(&mut self, level: u32) {
        self.pages.retain(|&address, _| level_of(address) >= level);
        self.pages.values_mut().for_each(|(own, _)| *own = level.max(*own));
    }

    /// Lets go of the pages that are no longer resident, and sums the rest. The largest come first.
    pub(super) fn sites(&mut self, claims: &Claims, residency: &mut Residency) -> Vec<NativeSite> {
        let page_bytes = residency.page_bytes();
        self.pages.retain(|&address, _| {
            let page = address - address % page_bytes;
            residency.count(page..page.saturating_add(1)).own_bytes > 0
        });
        if self.pages.len() < MAX_PAGES / 4 {
            self.least_level = self.least_level.saturating_sub(1).max(LEAST_LEVEL);
        }
        let mut sums = BTreeMap::<_, ([u64; 2], u64)>::new();
        for (&address, &(level, ref stack)) in &self.pages {
            let claim = claims.cut(address..address.saturating_add(1)).pop().and_then(|it| it.1);
            let Some(key) = owner(claim, stack) else { continue };
            let ([by_lot, by_place], samples) = sums.entry(key).or_default();
            *by_lot += if lot_of(address) >= level { bytes_at(level) } else { 0 };
            *by_place +=
                if starts_huge_page(address) { bytes_at(level.max(HUGE_LEVEL)) } else { 0 };
            *samples += 1;
        }
        // Each is an estimate of the whole, but the first misses huge pages.
        let sites =
            sums.into_iter().map(|((part, site, through), ([by_lot, by_place], samples))| {
                NativeSite { part, site, through, bytes: by_lot.max(by_place), samples }
            });
        let mut sites = Vec::from_iter(sites);
        sites.sort_by_key(|site| Reverse(site.bytes));
        let mut ranks = BTreeMap::<Part, usize>::new();
        sites.retain(|site| {
            *ranks.entry(site.part).and_modify(|it| *it += 1).or_default() < MAX_SITES
        });
        sites
    }
}

fn owner(claim: Option<Part>, stack: &Stack) -> Option<(Part, Name, Option<Name>)> {
    let passes = |class: &str, name: &str| {
        stack.frames.iter().any(|it| (&*it.method.class, &*it.method.name) == (class, name))
    };
    let part = match claim {
        // The thread that starts another touches the top of the new stack.
        Some(Part::ThreadStacks) if passes("java.lang.Thread", "start0") => Part::ThreadStacks,
        Some(Part::Metaspace) => Part::Metaspace,
        Some(_) => return None,
        None if passes("java.nio.DirectByteBuffer", "<init>") => Part::DirectBuffers,
        None => Part::Malloc,
    };
    let own = stack.own_frame().unwrap_or(stack.top());
    let is_telling = |it: &&Arc<Frame>| {
        !it.method.is_mark() && !CALLING.iter().any(|package| it.method.class.contains(package))
    };
    let inner = stack.frames.iter().take_while(|it| it.id != own.id).filter(is_telling).last();
    Some((part, own.to_string().into(), inner.map(|it| it.method.to_string().into())))
}
