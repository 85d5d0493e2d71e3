//! Takes the samples that a hit of an allocation probe calls for: points, and a witness.

use crate::{
    counting::Counted,
    following,
    kernel::{self, Hit, Target},
    profile,
    sampling::{begin, count_if_lost, finish},
    subprograms,
};
use agent_ebpf::{
    ThreadBytes,
    follow::{Followed, MAX_YOUNG},
    sample::{Profile, Sample, Stamp, record_kind},
    shape::Shape,
    thread_operand,
    weigh::{Draw, Filled, place},
};
use core::mem::take;

/// The agent is woken after so many hits, so that a sudden burst overdraws the budget by little.
const ALARM_HITS: u64 = 1024;

#[inline(always)]
pub fn object(hit: &Hit, now_ns: u64, counted: Counted) -> Option<()> {
    let Counted { identity, thread, fresh } = counted;
    // One probe can be on for milliseconds without the other, and alone shows an unfair part.
    if profile::SWITCHING.get_ptr(hit.cookie.target).is_some() {
        thread.fill(fresh);
        return None;
    }
    let profile = profile::profile(hit.cookie.target)?;
    let mut shape =
        Shape { class: hit.fetch(thread_operand::CLASS)?, size: hit.fetch(thread_operand::SIZE)? };
    let object = hit.fetch(thread_operand::OBJECT)?;
    if object == 0 {
        // A negative length makes no array.
        let length = || Some(shape.size as u32).filter(|length| length >> 31 == 0);
        shape.size = profile.shapes.size_by(&Target, shape.class, length)?.0;
    }
    let hits = profile::next(&mut profile.hits);
    if profile.throttle.has_budget() && hits % ALARM_HITS == 0 {
        let alarm = Stamp { kind: record_kind::ALARM, ..profile.fates.stamp };
        profile::send_now(&alarm, size_of::<Stamp>());
    }
    profile.throttle.advance(now_ns);
    thread.fill(fresh.saturating_sub(if object == 0 { 0 } else { shape.size }));

    let mut points = 0;
    let (filled, weight) = match hit.fetch(thread_operand::NEW_BUFFER_BYTES)? {
        0 if object == 0 => {
            let top = hit.fetch(thread_operand::BUFFER_TOP)?;
            let bytes = fresh.min(top.saturating_sub(hit.fetch(thread_operand::BUFFER_START)?));
            let start = top.wrapping_sub(bytes);
            if bytes != 0
                && let Some(first_class) = profile.shapes.class.of(&Target, start)
            {
                points = subprograms::draw_points(
                    profile,
                    &Filled { start, first_class, bytes },
                    &shape,
                );
            }
            thread.ask_for(shape.size, hit.fetch(thread_operand::BUFFER_END)?.wrapping_mul(8))
        }
        0 => match hit.fetch(thread_operand::BUFFER_END)? {
            // With no buffers, compiled code calls the VM only for the object that fills eden.
            u64::MAX => {
                let bytes = fresh.min(shape.size.max(profile.throttle.interval()));
                (Filled::like_shown(bytes), bytes)
            }
            end => {
                let capacity = end.saturating_sub(hit.fetch(thread_operand::BUFFER_START)?);
                thread.go_around(shape.size, capacity)
            }
        },
        capacity => {
            let is_first = thread.counted == shape.size;
            let orphaned = if is_first { take(&mut profile.throttle.orphaned_bytes) } else { 0 };
            let (filled, weight) = thread.refill(object, shape, capacity);
            (filled, weight.wrapping_add(orphaned))
        }
    };
    let points = points + subprograms::draw_points(profile, &filled, &shape);

    let place = place(shape, profile.stack.return_address(&Target, identity).unwrap_or(0));
    thread.rhythm.note(&mut profile.sequels, place, thread.capacity);
    let draw = Draw::of_hit(weight, hits);
    let admitted = profile.throttle.admit(place, hits, &draw);
    if let Some(weight) = admitted {
        let sent = profile::with_scratch(record_kind::ALLOCATION, |sample| {
            begin(sample, record_kind::ALLOCATION, hit.cookie.target);
            let header = &mut sample.header;
            (header.object, header.class, header.size) = (object, shape.class, shape.size);
            (header.thread, header.weight) = (identity, weight);
            header.phase = thread.rhythm.phase();
            subprograms::witness(profile, sample, &draw).then_some(())
        });
        count_if_lost(profile, sent);
    }
    charge(profile, now_ns, admitted.is_some().into(), points);
    Some(())
}

/// A thread ends, having allocated `fresh` since its last hit.
#[inline(always)]
pub fn last_buffer(target: u32, thread: &mut ThreadBytes, fresh: u64) -> Option<()> {
    let (profile, now_ns) = (profile::profile(target)?, kernel::now_ns());
    thread.fill(fresh);
    let filled = thread.known_buffer().unwrap_or_default();
    profile.throttle.advance(now_ns);
    profile.throttle.orphaned_bytes = profile.throttle.orphaned_bytes.wrapping_add(filled.bytes);
    let points = subprograms::draw_points(profile, &filled, &Shape::default());
    charge(profile, now_ns, 0, points);
    Some(())
}

#[inline(always)]
fn charge(profile: &mut Profile, began_ns: u64, witnesses: u64, points: u64) {
    if witnesses | points != 0 {
        let now_ns = kernel::now_ns();
        profile.throttle.charge(now_ns, now_ns.saturating_sub(began_ns), witnesses, points & 0xff);
    }
}

#[inline(always)]
pub fn witness(profile: &mut Profile, sample: &mut Sample, draw: &Draw) -> Option<()> {
    sample.walk.begin_at_anchor(&profile.stack, &Target, sample.header.thread);
    send_and_follow(profile, sample, draw)
}

/// For an object's sample whose walk has been begun.
#[inline(always)]
pub fn send_and_follow(profile: &mut Profile, sample: &mut Sample, draw: &Draw) -> Option<()> {
    let (header, vm) = (&mut sample.header, &profile.stack);
    header.thread_id = vm.thread_id(&Target, header.thread)?;
    header.class_stamp = vm.metadata.stamp_class(&Target, header.class).unwrap_or(0);
    header.resets = profile.fates.resets;
    let follower = &mut profile.follower;
    if follower.heap.whole.contains(header.object)
        && follower.young_count < MAX_YOUNG
        && let Some(weight) = draw.weight_at(follower.young_threshold(header.weight))
    {
        header.id = profile::next(&mut follower.last_id).wrapping_add(1);
        header.followed_weight = weight;
    }
    finish(profile, sample, profile::send)?;

    if sample.header.id != 0 {
        let object = Followed {
            address: sample.header.object,
            id: sample.header.id,
            class: 0,
            priority: draw.priority(),
        };
        following::add(profile, object);
    }
    Some(())
}
