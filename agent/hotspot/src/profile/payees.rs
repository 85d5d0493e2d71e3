//! Finds the witnesses that the bytes of a shape go to.

use super::witness::{Payments, Witness};
use agent_ebpf::shape::Shape;
use jiff::Timestamp;
use model::{AllocationSample, Stack, UNKNOWN, text::Name};
use std::{collections::BTreeMap, mem, rc::Rc};

/// So long bytes wait for a first witness of their shape, or for a point at their rate.
pub const PATIENCE_NS: u64 = 3_000_000_000;
/// Witnesses and points stand for later bytes for this long.
pub const MEMORY_NS: u64 = 60_000_000_000;
/// Past this many shapes, no further one is remembered.
const MAX_SHAPES: usize = 4096;

/// A class, and for arrays a rounded size.
pub type Key = (u64, u64);
pub type Group = Rc<[Witness]>;

/// What a point tells of an object.
#[derive(Clone, Default)]
pub struct Seen {
    pub shape: Shape,
    pub class: Option<Name>,
}

/// The points on one shape.
#[derive(Clone, Default)]
pub struct Claim {
    pub seen: Seen,
    /// Those of the same time, if there were any.
    pub witnesses: Option<Group>,
    pub bytes: f64,
    pub points: usize,
    /// The sum of the squares of their bytes.
    pub squares: f64,
}

#[derive(Default)]
pub struct Payees {
    /// With the time at which they came.
    latest: BTreeMap<Key, (Group, u64)>,
    strays: BTreeMap<Key, Stray>,
}

/// A shape that has had points, and no witness.
struct Stray {
    nobody: Witness,
    waiting_bytes: f64,
    doubt: f64,
    first_ns: u64,
    last_ns: u64,
}

impl Seen {
    pub fn key(&self) -> Key {
        let Shape { class, size } = self.shape.rounded();
        let is_array = self.class.as_ref().is_none_or(|name| name.ends_with("[]"));
        (class, if is_array || class == 0 { size } else { 0 })
    }
}

impl Payees {
    pub fn add(&mut self, key: Key, group: &Group, now_ns: u64, payments: &mut Payments) {
        let stray = self.strays.remove(&key);
        let (bytes, doubt) = stray.map_or((0.0, 0.0), |it| (it.waiting_bytes, it.doubt));
        payments.share_out(group, bytes, |_| doubt);
        if self.latest.len() < MAX_SHAPES || self.latest.contains_key(&key) {
            self.latest.insert(key, (group.clone(), now_ns));
        }
    }

    /// A site whose arrays vary in size has no witness of each. One of nearly that size will do.
    pub fn nearest(&self, seen: &Seen) -> Option<Group> {
        let (class, size) = seen.key();
        let near = self.latest.range((class, size - size / 3)..=(class, size + size / 2));
        near.min_by_key(|((_, other), _)| other.abs_diff(size)).map(|(_, it)| it.0.clone())
    }

    /// Pays `scale` times the claim. `doubt` gives a site's variance for each byte, beside the draws'.
    pub fn pay(
        &mut self,
        claim: &Claim,
        scale: f64,
        doubt: impl Fn(u64) -> f64,
        now_ns: u64,
        payments: &mut Payments,
    ) {
        let bytes = claim.bytes * scale;
        let point_bytes = scale * claim.squares / claim.bytes.max(1.0);
        if let Some(group) = claim.witnesses.clone().or_else(|| self.nearest(&claim.seen)) {
            return payments.share_out(&group, bytes, |it| point_bytes + doubt(it.site));
        }
        let has_room =
            self.strays.len() < MAX_SHAPES || self.strays.contains_key(&claim.seen.key());
        let seen = if has_room { &claim.seen } else { &Seen::default() };
        let stray = self.strays.entry(seen.key()).or_insert_with(|| Stray::new(seen, now_ns));
        stray.waiting_bytes += bytes;
        (stray.doubt, stray.last_ns) = (point_bytes, now_ns);
    }

    /// What has waited in vain has no known site.
    pub fn give_up(&mut self, now_ns: u64, is_last: bool, payments: &mut Payments) {
        for stray in self.strays.values_mut().filter(|stray| stray.waiting_bytes > 0.0) {
            if is_last || now_ns.saturating_sub(stray.first_ns) >= PATIENCE_NS {
                payments.credit(&stray.nobody, mem::take(&mut stray.waiting_bytes), stray.doubt);
            }
        }
        let is_recent = |then_ns: u64| now_ns.saturating_sub(then_ns) < MEMORY_NS;
        self.strays.retain(|_, stray| is_recent(stray.last_ns));
        self.latest.retain(|_, (_, seen_ns)| is_recent(*seen_ns));
    }
}

impl Stray {
    fn new(seen: &Seen, now_ns: u64) -> Self {
        let nobody = AllocationSample {
            time: Timestamp::UNIX_EPOCH,
            stack: Stack::new(Vec::new()),
            class: seen.class.clone().unwrap_or_else(|| UNKNOWN.into()),
            thread: UNKNOWN.into(),
            size_bytes: seen.shape.size,
            weight_bytes: 0,
            variance: None,
            is_humongous: false,
            is_remainder: true,
            address: None,
        };
        let nobody = Witness::new(nobody, 1);
        Self { nobody, waiting_bytes: 0.0, doubt: 0.0, first_ns: now_ns, last_ns: now_ns }
    }
}
