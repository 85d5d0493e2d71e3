//! How many bytes a sampled object stands for.
//!
//! The VM shows only the objects that do not fit their thread's buffer. [`claim`] lends each of
//! them the bytes that went by unseen, and [`Draw`] then picks some in proportion to their weight.

use bytemuck::{Pod, Zeroable};

/// The allocation samples a second that one JVM's interval is widened to.
pub const SAMPLES_PER_SECOND: u64 = 1000;

const WINDOW_NS: u64 = 100_000_000;
const SAMPLE_NS: u64 = 1_000_000_000 / SAMPLES_PER_SECOND;
const WINDOW_SAMPLES: u64 = WINDOW_NS / SAMPLE_NS;
/// The samples that quiet times can save up for a burst.
const MAX_ALLOWANCE: u64 = 600;

/// The unseen bytes that an object of `size` takes, if it went around a buffer of `buffer_bytes`.
///
/// Such an object is seen once in `buffer_bytes / size` times, so it stands for one buffer at the
/// most. One that could fit no buffer is always seen, and stands only for itself.
#[inline(always)]
pub fn claim(unclaimed: u64, size: u64, buffer_bytes: u64) -> u64 {
    unclaimed.min(buffer_bytes.saturating_sub(size))
}

/// What a thread's first hit after a gap stands for: the bytes since it last got a buffer.
///
/// If it has just got one, that one's size has to stand in for the size of the last.
#[inline(always)]
pub fn since_refill(size: u64, buffer_used: u64, new_buffer_bytes: u64) -> u64 {
    match new_buffer_bytes {
        0 => size.wrapping_add(buffer_used),
        _ => new_buffer_bytes,
    }
}

/// One object's lot. It is picked at every threshold up to its priority, and so with a chance of
/// `weight / threshold`. Counting it as the larger of the two then keeps sums unbiased.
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

/// Widens the interval to hold the rate of samples.
///
/// Threads race on it. That only blurs the rate: a sample is weighted by the interval it was drawn at.
#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub struct Throttle {
    least_interval: u64,
    interval: u64,
    window_start_ns: u64,
    window_samples: u64,
    window_bytes: u64,
    /// The samples that this window may take.
    allowance: u64,
    resumptions: u64,
}

impl Throttle {
    pub fn new(least_interval: u64) -> Self {
        Self {
            least_interval,
            interval: least_interval,
            allowance: MAX_ALLOWANCE,
            ..Self::default()
        }
    }

    #[inline(always)]
    pub fn interval(&self) -> u64 {
        self.interval
    }

    /// Notes how often the probes have been off. A gap is no sign of a lower rate. The samples after
    /// it stand for it too, so they may be closer together than was asked for.
    #[inline(always)]
    pub fn resume(&mut self, now_ns: u64, resumptions: u64) {
        if core::mem::replace(&mut self.resumptions, resumptions) != resumptions {
            let needed = (self.window_bytes / WINDOW_SAMPLES).max(self.interval / 4 * 3);
            self.interval = needed.max(self.least_interval.div_ceil(8));
            self.begin_window(now_ns);
        }
    }

    /// Returns the sample's weight, if it is to be taken.
    #[inline(always)]
    pub fn admit(&mut self, now_ns: u64, draw: &Draw) -> Option<u64> {
        let elapsed = now_ns.saturating_sub(self.window_start_ns);
        if elapsed >= WINDOW_NS {
            let needed = self.window_bytes / WINDOW_SAMPLES / (elapsed / WINDOW_NS);
            self.interval = needed.max(self.least_interval);
            self.begin_window(now_ns);
        }
        self.window_bytes = self.window_bytes.wrapping_add(draw.weight);
        // A burst may go on for as long again, and that gets half of the samples that are left.
        // So no sample stands for more than a small part of it.
        let spare = self.allowance.saturating_sub(self.window_samples) / 2;
        let weight = draw.weight_at(self.interval.max(self.window_bytes / spare.max(1)))?;
        self.window_samples = self.window_samples.wrapping_add(1);
        Some(weight)
    }

    #[inline(always)]
    fn begin_window(&mut self, now_ns: u64) {
        let earned = now_ns.saturating_sub(self.window_start_ns) / SAMPLE_NS;
        let left = self.allowance.saturating_sub(self.window_samples);
        self.allowance = left.wrapping_add(earned).min(MAX_ALLOWANCE);
        (self.window_start_ns, self.window_samples, self.window_bytes) = (now_ns, 0, 0);
    }
}
