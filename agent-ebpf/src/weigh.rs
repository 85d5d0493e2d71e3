//! Which objects and bytes are sampled, and how many bytes each stands for.
//!
//! The VM shows only the objects that do not fit their thread's buffer, and a loop can end every
//! buffer at the same one. So there are two kinds of sample. A *point* is a byte drawn evenly from a
//! buffer that has been filled, and tells what is allocated. A *witness* is an object that the VM
//! has shown, with its stack, and tells where such objects come from.

use crate::{ThreadBytes, metadata::mix, shape::Shape};
use bytemuck::{Pod, Zeroable};
use core::hint::black_box;

/// The most witnesses a second that one JVM's interval is widened to.
pub const SAMPLES_PER_SECOND: u64 = 1000;
/// From one buffer.
pub const MAX_POINTS: u64 = 8;
pub const POINTS_PER_WITNESS: u64 = 4;
/// A program that takes longer has been preempted, and has not worked all that time.
pub const LONGEST_HIT_NS: u64 = 250_000;
/// Places are remembered by their hash, and none is taken to be rarer than one in so many hits.
const PLACE_SLOTS: usize = 1024;
const LONGEST_GAP: u16 = 4095;
const WHOLE_STEP: u64 = 1 << 24;

const LEAST_PRICE_NS: u64 = 1_000_000_000 / SAMPLES_PER_SECOND;
/// What a sample costs the agent.
const WITNESS_NS: u64 = 3000;
const POINT_NS: u64 = 300;
/// The interval doubles with each debt of this much work, or of as many samples at the least price.
const DOUBLING_WORK_NS: u64 = 1_000_000;
const DOUBLING_SAMPLES: u64 = 128;
const MAX_DOUBLINGS: u64 = 24;

/// A buffer that its thread has done with.
#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub struct Filled {
    /// 0 if it was begun unseen.
    pub start: u64,
    pub first_class: u64,
    pub bytes: u64,
}

impl Filled {
    /// Bytes that cannot be read, for which the object that is shown stands in.
    #[inline(always)]
    pub fn like_shown(bytes: u64) -> Self {
        Self { bytes, ..Self::default() }
    }
}

impl ThreadBytes {
    /// The thread has put these bytes in buffers since its last hit.
    #[inline(always)]
    pub fn fill(&mut self, bytes: u64) {
        self.buffer.bytes = self.buffer.bytes.saturating_add(bytes);
        self.unclaimed = self.unclaimed.saturating_add(bytes);
    }

    /// Unless others have come between, or it was begun unseen.
    #[inline(always)]
    pub fn known_buffer(&self) -> Option<Filled> {
        (self.buffer.bytes <= self.capacity).then_some(self.buffer)
    }

    /// An object begins a new buffer. Returns the bytes to draw points from, and the object's weight,
    /// which has all that went by unseen.
    #[inline(always)]
    pub fn refill(&mut self, object: u64, shape: Shape, capacity: u64) -> (Filled, u64) {
        let unseen = self.unclaimed.min(self.capacity.max(capacity));
        let filled = self.known_buffer().unwrap_or_else(|| {
            self.rhythm.interrupt();
            Filled::like_shown(unseen)
        });
        self.buffer = Filled { start: object, first_class: shape.class, bytes: shape.size };
        (self.capacity, self.unclaimed) = (capacity, 0);
        (filled, shape.size.saturating_add(unseen))
    }

    /// An object is about to be made, in a new buffer or around the old one. Returns the same two.
    #[inline(always)]
    pub fn ask_for(&mut self, size: u64, capacity: u64) -> (Filled, u64) {
        // So that it is not taken for a part of the next buffer.
        self.counted = self.counted.saturating_add(size);
        self.capacity = capacity;
        (Filled::like_shown(size), self.go_around(size, capacity).1)
    }

    /// An object goes around a buffer of `capacity`. Returns the same two.
    ///
    /// It is seen once in `capacity / size` times, so it stands for one buffer at the most. One
    /// that could fit no buffer is always seen, and stands only for itself.
    #[inline(always)]
    pub fn go_around(&mut self, size: u64, capacity: u64) -> (Filled, u64) {
        let unseen = self.unclaimed.min(capacity);
        let claimed = unseen.min(capacity.saturating_sub(size));
        self.unclaimed = unseen - claimed;
        let weight = size.saturating_add(claimed);
        (Filled::like_shown(if self.known_buffer().is_some() { size } else { weight }), weight)
    }
}

/// One object's lot. It is picked at every threshold up to its priority, and so with a chance of
/// `weight / threshold`. Counting it as the larger of the two then keeps sums unbiased.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Draw {
    weight: u64,
    priority: u64,
}

impl Draw {
    #[inline(always)]
    pub fn new(weight: u64, random: u32) -> Self {
        let weight = weight.min((1 << 40) - 1);
        Self { weight, priority: (weight << 24) / (u64::from(random >> 8) + 1) }
    }

    /// By the count of hits so far. Steps of the golden ratio keep time with no loop, and are more even
    /// than chance. So a second's few witnesses of a common line do not swell the share of a rare one.
    #[inline(always)]
    pub fn of_hit(weight: u64, hits: u64) -> Self {
        Self::new(weight, (hits as u32).wrapping_mul(0x9e37_79b9))
    }

    /// What it stands for, if it is picked.
    #[inline(always)]
    pub fn weight_at(&self, threshold: u64) -> Option<u64> {
        (self.priority >= threshold).then_some(self.weight.max(threshold))
    }

    #[inline(always)]
    pub fn priority(&self) -> u64 {
        self.priority
    }
}

/// Widens the interval until the samples take no more than their part of the time.
///
/// Threads race on it. That only blurs the rate: a sample is weighted by the interval it was drawn at.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Throttle {
    least_interval: u64,
    /// The time that has to pass for each nanosecond of work; 0 if work is not limited.
    rest_ratio: u64,
    doubling_ns: u64,
    paid_until_ns: u64,
    /// As of the latest hit.
    interval: u64,
    /// How far it is to the next point, of `WHOLE_STEP`.
    phase: u64,
    /// Those that ended threads left in their last buffers. The next new thread stands for them.
    pub orphaned_bytes: u64,
    /// The mean of the hits' gaps, in 4,096ths. It is about the number of places in use.
    mean_gap: u64,
    places: [Place; PLACE_SLOTS],
}

/// Where objects of one shape are made.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Place {
    /// The count of all hits at its latest.
    latest: u16,
    /// From one of its hits to the next, lately, in sixteenths of a hit.
    gap: u16,
}

/// `caller` is any word that tells lines apart.
#[inline(always)]
pub fn place(shape: Shape, caller: u64) -> u64 {
    mix(shape.rounded().hash(), caller) >> 32
}

impl Throttle {
    /// Sampling may take this `share` of one core.
    pub fn new(least_interval: u64, share: Option<f64>) -> Self {
        let rest_ratio = share.map_or(0, |share| (1.0 / share) as u64);
        let doubling_ns = DOUBLING_WORK_NS.saturating_mul(rest_ratio);
        Self {
            least_interval,
            rest_ratio,
            doubling_ns: doubling_ns.max(DOUBLING_SAMPLES * LEAST_PRICE_NS),
            interval: least_interval,
            mean_gap: 1 << 12,
            ..Self::zeroed()
        }
    }

    #[inline(always)]
    pub fn interval(&self) -> u64 {
        self.interval
    }

    #[inline(always)]
    pub fn has_budget(&self) -> bool {
        self.rest_ratio != 0
    }

    /// Before a hit's draws. The interval depends on the past alone, so they stay unbiased.
    #[inline(always)]
    pub fn advance(&mut self, now_ns: u64) {
        let sixteenths = self.paid_until_ns.saturating_sub(now_ns) / (self.doubling_ns / 16).max(1);
        let doubled = self.least_interval.min(1 << 34) << (sixteenths / 16).min(MAX_DOUBLINGS);
        self.interval = doubled + doubled / 16 * (sixteenths % 16);
    }

    /// How many points these bytes get, and what each stands for.
    #[inline(always)]
    pub fn points(&mut self, bytes: u64, random: u32) -> (u64, u64) {
        let step = (self.interval / POINTS_PER_WITNESS).max(8);
        if bytes >= step {
            let count = (bytes / step).min(MAX_POINTS);
            return (count, bytes / count);
        }
        // An uneven pace keeps time with no loop. It stays in proportion to the bytes.
        let part = bytes.wrapping_mul(WHOLE_STEP) / step;
        let spread = part.min(WHOLE_STEP - part.min(WHOLE_STEP));
        let phase = self.phase + part - spread + ((spread * u64::from(random & 0xffff)) >> 15);
        self.phase = phase % WHOLE_STEP;
        (u64::from(phase >= WHOLE_STEP), step)
    }

    /// Returns the witness's weight, if it is to be taken. `place` is from [`place`].
    ///
    /// Half of the witnesses go by bytes, and half evenly to every place, so that a small leak has enough.
    #[inline(always)]
    pub fn admit(&mut self, place: u64, hits: u64, draw: &Draw) -> Option<u64> {
        // Or the mask moves ahead of an exclusive or, after which Linux 6.1 knows no bound.
        let place = &mut self.places[black_box(place) as usize % PLACE_SLOTS];
        // At first, every place is a rare one.
        let latest = (hits as u16).wrapping_add(LONGEST_GAP);
        let last_gap = latest.wrapping_sub(place.latest).min(LONGEST_GAP);
        *place = Place { latest, gap: place.gap - place.gap / 4 + 4 * last_gap };
        let gap = u64::from(place.gap) << 8;
        self.mean_gap = self.mean_gap - (self.mean_gap >> 10) + (gap >> 10);
        let part = (self.mean_gap << 11) / (self.mean_gap + gap).max(1);
        draw.weight_at(self.interval.min(1 << 50).wrapping_mul(part) >> 10)
    }

    /// For a hit that has run for `work_ns`, and taken these samples.
    #[inline(always)]
    pub fn charge(&mut self, now_ns: u64, work_ns: u64, witnesses: u64, points: u64) {
        let work_ns = work_ns.min(LONGEST_HIT_NS) + witnesses * WITNESS_NS + points * POINT_NS;
        let least_ns = (witnesses * LEAST_PRICE_NS).max(points * (LEAST_PRICE_NS / MAX_POINTS / 4));
        let price_ns = work_ns.wrapping_mul(self.rest_ratio).max(least_ns);
        self.paid_until_ns = self.paid_until_ns.max(now_ns).saturating_add(price_ns);
    }
}
