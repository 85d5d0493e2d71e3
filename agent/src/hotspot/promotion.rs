//! What one of G1's collections promotes, from the collector's own counts.
//!
//! The old generation's growth does not tell: the same pause frees humongous objects and old
//! regions, and makes old all the garbage in a region that it fails to evacuate.

const WORD_BYTES: u64 = 8;
/// In a region's type, in every JDK.
const IS_YOUNG: u64 = 2;

/// A place where G1 counts. The comments list the values fetched there.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Count {
    /// The type of a region that objects were copied to, and the bytes that it gained.
    FilledRegion,
    /// The words of each kind of filler among the copies in old regions.
    Waste,
    /// The words that were copied out of old regions.
    FromOld,
    /// The type of a region whose evacuation failed; its live bytes, less any values that follow.
    FailedRegion,
}

/// In bytes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Flow {
    into_old: u64,
    /// The part of that which was old already, or is filler.
    not_young: u64,
}

impl Count {
    pub fn decode(self, values: &[Option<u64>]) -> Option<Flow> {
        let value = |index: usize| *values.get(index)?;
        let is_young = || Some(value(0)? & IS_YOUNG != 0);
        let sum = |from| values.iter().skip(from).try_fold(0u64, |sum, &it| sum.checked_add(it?));
        let (into_old, not_young) = match self {
            Self::FilledRegion if !is_young()? => (value(1)?, 0),
            Self::FailedRegion if is_young()? => (value(1)?.checked_sub(sum(2)?)?, 0),
            Self::FilledRegion | Self::FailedRegion => return None,
            Self::Waste | Self::FromOld => (0, sum(0)?.checked_mul(WORD_BYTES)?),
        };
        Some(Flow { into_old, not_young })
    }
}

impl Flow {
    pub fn add(&mut self, more: Self) {
        self.into_old = self.into_old.saturating_add(more.into_old);
        self.not_young = self.not_young.saturating_add(more.not_young);
    }

    pub fn promoted_bytes(self) -> u64 {
        self.into_old.saturating_sub(self.not_young)
    }
}
