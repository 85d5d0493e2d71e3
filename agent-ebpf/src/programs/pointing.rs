//! Draws points from a filled buffer, and sends what lies there.

use crate::{kernel::Target, profile, sampling::count_if_lost, subprograms};
use agent_ebpf::{
    sample::{Point, Profile, Stamp, record_kind},
    shape::{Hunt, MAX_STEPS, Shape},
    stretch::{MAX_RUNS, Stretch},
    weigh::{Filled, MAX_POINTS},
};

/// It does not fit the eBPF stack beside the callers' frames.
pub struct Reading {
    pub hunt: Hunt,
    pub stretch: Stretch,
    shape: Shape,
}

/// The object that was `shown` stands in for a buffer that cannot be read. Returns the points drawn.
#[inline(always)]
pub fn draw_points(profile: &mut Profile, filled: &Filled, shown: &Shape) -> u64 {
    let (count, weight) = profile.throttle.points(filled.bytes, profile::random());
    if count == 0 {
        return 0;
    }
    if filled.start == 0 {
        subprograms::send_point(profile, shown, count.wrapping_mul(weight));
        return 1;
    }
    let part = filled.bytes / count;
    let read = profile::with_reading(|reading| {
        for index in 0..MAX_POINTS {
            if index >= count {
                break;
            }
            let offset = (index * part).wrapping_add(u64::from(profile::random()) % part.max(1));
            draw_point(profile, filled, offset, weight, reading);
        }
        Some(())
    });
    count_if_lost(profile, read);
    count
}

/// A byte whose object is not found gives no point. The agent shares out what no point stands for.
#[inline(always)]
fn draw_point(
    profile: &mut Profile,
    filled: &Filled,
    offset: u64,
    weight: u64,
    Reading { hunt, stretch, shape }: &mut Reading,
) -> Option<()> {
    find(profile, filled, offset, hunt)?;
    let length = profile.reach.bytes().min(filled.bytes).max(1);
    *stretch = Stretch::new(filled, offset, length, hunt);
    for _ in 0..MAX_RUNS {
        *shape = stretch.shape;
        match subprograms::run(profile, stretch) {
            0 => break,
            bytes => subprograms::send_point(profile, shape, weight.wrapping_mul(bytes) / length),
        }
    }
    profile.reach.note(stretch);
    if stretch.left != 0 {
        find(profile, filled, stretch.draw(profile::random()), hunt)?;
        subprograms::send_point(profile, &hunt.found, weight.wrapping_mul(stretch.left) / length);
    }
    Some(())
}

#[inline(always)]
fn find(profile: &Profile, filled: &Filled, offset: u64, hunt: &mut Hunt) -> Option<()> {
    *hunt = profile.shapes.hunt(&Target, filled.start, filled.first_class, offset)?;
    for _ in 0..MAX_STEPS {
        if !subprograms::hunt_step(profile, hunt) {
            break;
        }
    }
    (hunt.found.size != 0).then_some(())
}

#[inline(always)]
pub fn send(profile: &mut Profile, &shape: &Shape, weight: u64) {
    let stamped = profile.stack.metadata.stamp_class(&Target, shape.class);
    let point = Point {
        stamp: Stamp { kind: record_kind::POINT, ..profile.fates.stamp },
        shape,
        weight,
        class_stamp: stamped.unwrap_or(0).into(),
    };
    count_if_lost(profile, profile::send(&point, size_of::<Point>()));
}
