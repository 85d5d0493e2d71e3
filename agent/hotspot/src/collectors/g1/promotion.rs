//! What one of G1's collections promotes, from the collector's own counts.
//!
//! The old generation's growth does not tell: the same pause frees humongous objects and old
//! regions, and makes old all the garbage in a region that it fails to evacuate.

const WORD_BYTES: u64 = 8;
/// In a region's type. It is confirmed at the attach.
const IS_YOUNG: u64 = 2;

/// A place where G1 counts. The comments list the values fetched there.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Count {
    /// The type of a region that objects were copied to, and the bytes that it gained.
    FilledRegion,
    /// The words of each kind of filler among the copies. The last hit is of the old regions.
    Waste,
    /// The words that were copied out of old regions.
    FromOld,
    /// The type of a region whose evacuation failed; its live bytes, less any values that follow.
    FailedRegion,
}

/// What has been counted in one collection, in bytes.
#[derive(Default)]
pub struct Flow {
    into_old: u64,
    /// These two are parts of that.
    from_old: u64,
    waste: u64,
}

impl Count {
    /// `None` if the hit is of no concern.
    pub fn bytes(self, values: &[Option<u64>]) -> Option<u64> {
        let value = |index: usize| *values.get(index)?;
        let is_young = || Some(value(0)? & IS_YOUNG != 0);
        let sum = |from| values.iter().skip(from).try_fold(0u64, |sum, &it| sum.checked_add(it?));
        match self {
            Self::FilledRegion if !is_young()? => value(1),
            Self::FailedRegion if is_young()? => value(1)?.checked_sub(sum(2)?),
            Self::FilledRegion | Self::FailedRegion => None,
            Self::Waste | Self::FromOld => sum(0)?.checked_mul(WORD_BYTES),
        }
    }
}

impl Flow {
    pub fn add(&mut self, count: Count, bytes: u64) {
        match count {
            Count::FilledRegion | Count::FailedRegion => {
                self.into_old = self.into_old.saturating_add(bytes)
            }
            Count::FromOld => self.from_old = self.from_old.saturating_add(bytes),
            Count::Waste => self.waste = bytes,
        }
    }

    pub fn promoted_bytes(&self) -> u64 {
        self.into_old.saturating_sub(self.from_old).saturating_sub(self.waste)
    }
}
