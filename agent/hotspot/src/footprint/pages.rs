//! Follows sampled pages from their first touch for as long as they are resident.

use super::places::Claims;
use agent_ebpf::faults::{LEAST_LEVEL, bytes_at, level_of};
use model::{NativeSite, Part, Stack, text::Name};
use process::residency::Residency;
use std::{cmp::Reverse, collections::BTreeMap, sync::Arc};

const MAX_PAGES: usize = 512;
const MAX_SITES: usize = 5;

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
        let mut sums = BTreeMap::<_, (u64, u64)>::new();
        for (&address, (level, stack)) in &self.pages {
            let claim = claims.cut(address..address.saturating_add(1)).pop().and_then(|it| it.1);
            if let Some(key) = owner(claim, stack) {
                let (bytes, samples) = sums.entry(key).or_default();
                (*bytes, *samples) = (bytes.saturating_add(bytes_at(*level)), *samples + 1);
            }
        }
        let mut sites =
            Vec::from_iter(sums.into_iter().map(|((part, site, through), (bytes, samples))| {
                NativeSite { part, site, through, bytes, samples }
            }));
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
    let inner =
        stack.frames.iter().take_while(|it| it.id != own.id).filter(|it| !it.method.is_mark());
    Some((part, own.to_string().into(), inner.last().map(|it| it.method.to_string().into())))
}
