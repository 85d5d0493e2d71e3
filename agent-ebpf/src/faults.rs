//! Chooses the pages whose faults are sampled.
//!
//! It goes by the page and not by chance, so every fault on a chosen page is seen: the latest tells
//! whose the page is now, however many have used that address before.

use crate::{code::Span, metadata::mix};
use bytemuck::{Pod, Zeroable};

/// One page in 2 to the power of this is sampled, at the most.
pub const LEAST_LEVEL: u32 = 4;
/// A huge page has 2 to the power of this small ones.
pub const HUGE_LEVEL: u32 = 9;
const LOG2_PAGE: u32 = 12;

/// With each so many samples in a second, half as many pages are chosen.
const BURST: u32 = 64;
/// After a second with fewer, twice as many are.
const CALM: u32 = 16;

/// CPUs that race on it only move the level a little sooner or later.
#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub struct Faults {
    /// Empty under ZGC.
    pub heap: Span,
    second: u64,
    taken: u32,
    /// Above the least.
    raised: u32,
}

/// The highest level at which this address is sampled.
#[inline(always)]
pub fn level_of(address: u64) -> u32 {
    lot_of(address).max(if starts_huge_page(address) { HUGE_LEVEL } else { 0 })
}

#[inline(always)]
pub fn lot_of(address: u64) -> u32 {
    (mix(1, address >> LOG2_PAGE) >> 40 | 1 << 24).trailing_zeros()
}

/// A huge page has one fault, mostly at its start, so these are sampled whatever their lot.
#[inline(always)]
pub fn starts_huge_page(address: u64) -> bool {
    (address >> LOG2_PAGE).trailing_zeros() >= HUGE_LEVEL
}

/// What one sample stands for.
pub const fn bytes_at(level: u32) -> u64 {
    1 << (LOG2_PAGE + (level & 31))
}

impl Faults {
    /// The level at which this fault is sampled, if it is.
    #[inline(always)]
    pub fn admit(&mut self, address: u64, now_ns: u64) -> Option<u32> {
        (!self.heap.contains(address)).then_some(())?;
        let second = now_ns >> 30;
        if second != self.second {
            let calm_seconds =
                (second - self.second).min(32) as u32 - u32::from(self.taken >= CALM);
            self.raised = self.raised.saturating_sub(calm_seconds);
            (self.second, self.taken) = (second, 0);
        }
        let level = LEAST_LEVEL + self.raised;
        (level_of(address) >= level).then_some(())?;
        self.taken += 1;
        self.raised += u32::from(self.taken.is_multiple_of(BURST));
        Some(level)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_of_faults_has_few_samples_that_add_up_to_it() {
        let (mut faults, pages) = (Faults::default(), 1 << 18);
        let levels = (0..pages).filter_map(|page| faults.admit((77 << 30) + (page << 12), 1 << 30));
        let (count, bytes) = levels.fold((0, 0), |sum, it| (sum.0 + 1, sum.1 + bytes_at(it)));
        assert!(count < 600 && (pages << 12).abs_diff(bytes) < pages << 12, "{count}, {bytes}");
        let mut later = (0..999).filter_map(|page| faults.admit(page << 12, 60 << 30));
        assert_eq!(later.next(), Some(LEAST_LEVEL));
    }
}
