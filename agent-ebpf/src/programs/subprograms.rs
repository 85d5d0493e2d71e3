//! The bodies of the long loops, as global functions.
//!
//! The verifier checks such a function once. Inlined, it would be checked for each way through all
//! the turns of its loop, which is past the limit of Linux 6.1.
//!
//! It takes each pointer to be null or good for its whole type, and checks that at every call.
//! Linux 6.1 allows a chain of calls 512 bytes of stack, with each frame rounded up to 32.
#![allow(unsafe_code)]

use crate::{allocating, following, kernel::Target, pointing, profile};
use agent_ebpf::{
    Operand, Peek, Record,
    errors::{ErrorLayout, STEPS_PER_ROUND, Search},
    follow::Followed,
    runs::{MAX_RUN, STARTS, STARTS_RUN},
    sample::{Profile, Sample},
    shape::{Hunt, Shape, ShapeLayout},
    stretch::Stretch,
    walk::{StackLayout, Walk},
    weigh::{Draw, Filled},
};

#[inline(always)]
pub fn fetch_value(record: &mut Record, index: u32, operand: &Operand, register: u64) {
    // SAFETY: both pointers come from references.
    unsafe { global_fetch_value(record, index, operand, register) };
}

/// Returns whether there is more to walk.
#[inline(always)]
pub fn walk_step(vm: &StackLayout, walk: &mut Walk) -> bool {
    // SAFETY: both pointers come from references.
    unsafe { global_walk_step(vm, walk) != 0 }
}

/// Returns whether there is more to search.
#[inline(always)]
pub fn search_round(vm: &ErrorLayout, search: &mut Search) -> bool {
    // SAFETY: both pointers come from references.
    unsafe { global_search_round(vm, search) != 0 }
}

#[inline(always)]
pub fn visit_chunk(profile: &mut Profile, index: u32, count: u32) {
    // SAFETY: the pointer comes from a reference.
    unsafe { global_visit_chunk(profile, index, count) };
}

#[inline(always)]
pub fn visit_object(profile: &mut Profile, object: &Followed, is_old: bool) {
    // SAFETY: both pointers come from references.
    unsafe { global_visit_object(profile, object, is_old.into()) };
}

#[inline(always)]
pub fn draw_points(profile: &mut Profile, filled: &Filled, shown: &Shape) -> u64 {
    // SAFETY: the pointers come from references.
    unsafe { global_draw_points(profile, filled, shown) }
}

#[inline(always)]
pub fn send_point(profile: &mut Profile, shape: &Shape, weight: u64) {
    // SAFETY: both pointers come from references.
    unsafe { global_send_point(profile, shape, weight) };
}

/// See [`Stretch::run`].
#[inline(always)]
pub fn run(vm: &ShapeLayout, stretch: &mut Stretch) -> u64 {
    // SAFETY: both pointers come from references.
    unsafe { global_run(vm, stretch) }
}

/// Returns whether the sample was sent.
#[inline(always)]
pub fn witness(profile: &mut Profile, sample: &mut Sample, draw: &Draw) -> bool {
    // SAFETY: the pointers come from references.
    unsafe { global_witness(profile, sample, draw) != 0 }
}

/// Returns whether there is more to look at.
#[inline(always)]
pub fn hunt_step(vm: &ShapeLayout, hunt: &mut Hunt) -> bool {
    // SAFETY: both pointers come from references.
    unsafe { global_hunt_step(vm, hunt) != 0 }
}

// SAFETY: nothing else has these names.
#[unsafe(no_mangle)]
#[inline(never)]
unsafe extern "C" fn global_fetch_value(
    record: *mut Record,
    index: u32,
    operand: *const Operand,
    register: u64,
) -> u32 {
    // SAFETY: the callers above pass references.
    let (Some(record), Some(operand)) = (unsafe { (record.as_mut(), operand.as_ref()) }) else {
        return 0;
    };
    if operand.loads == STARTS_RUN {
        // An older verifier loses track of any bound but a mask.
        let start = index as usize % STARTS;
        let length = operand.second_offset.wrapping_sub(1) as usize % MAX_RUN + 1;
        let words =
            bytemuck::bytes_of_mut(&mut record.values).get_mut(8 * start..8 * (start + length));
        let address = operand.constant.wrapping_add(register);
        if words.and_then(|words| Target.copy(address, words)).is_none() {
            record.header.unreadable |= ((1 << length) - 1) << start;
        }
        return 1;
    }
    let value = operand.follow(&Target, register);
    record.header.unreadable |= u64::from(value.is_none()) << (index & 63);
    record.values.get_mut(index as usize).map_or(0, |slot| {
        *slot = value.unwrap_or(0);
        1
    })
}

#[unsafe(no_mangle)]
#[inline(never)]
unsafe extern "C" fn global_walk_step(vm: *const StackLayout, walk: *mut Walk) -> u32 {
    // SAFETY: the callers above pass references.
    let (Some(vm), Some(walk)) = (unsafe { (vm.as_ref(), walk.as_mut()) }) else { return 0 };
    let Some(known) = profile::known_frame(walk.cursor().pc) else { return 0 };
    if !walk.is_over() {
        walk.step(vm, &Target, known);
    }
    (!walk.is_over()).into()
}

#[unsafe(no_mangle)]
#[inline(never)]
unsafe extern "C" fn global_visit_chunk(profile: *mut Profile, index: u32, count: u32) -> u32 {
    // SAFETY: the callers above pass references.
    let Some(profile) = (unsafe { profile.as_mut() }) else { return 0 };
    following::visit_chunk(profile, index, count).is_some().into()
}

#[unsafe(no_mangle)]
#[inline(never)]
unsafe extern "C" fn global_visit_object(
    profile: *mut Profile,
    object: *const Followed,
    is_old: u32,
) -> u32 {
    // SAFETY: the callers above pass references.
    let (Some(profile), Some(&object)) = (unsafe { (profile.as_mut(), object.as_ref()) }) else {
        return 0;
    };
    following::visit_object(profile, object, is_old != 0);
    1
}

#[unsafe(no_mangle)]
#[inline(never)]
unsafe extern "C" fn global_search_round(vm: *const ErrorLayout, search: *mut Search) -> u32 {
    // SAFETY: the pointers are passed on as they came.
    (0..STEPS_PER_ROUND).all(|_| unsafe { global_search_step(vm, search) } != 0).into()
}

#[unsafe(no_mangle)]
#[inline(never)]
unsafe extern "C" fn global_search_step(vm: *const ErrorLayout, search: *mut Search) -> u32 {
    // SAFETY: the callers above pass references.
    let (Some(vm), Some(search)) = (unsafe { (vm.as_ref(), search.as_mut()) }) else { return 0 };
    search.step(vm, &Target).is_some().into()
}

#[unsafe(no_mangle)]
#[inline(never)]
unsafe extern "C" fn global_draw_points(
    profile: *mut Profile,
    filled: *const Filled,
    shown: *const Shape,
) -> u64 {
    // SAFETY: the callers above pass references.
    let all = unsafe { (profile.as_mut(), filled.as_ref(), shown.as_ref()) };
    let (Some(profile), Some(filled), Some(shown)) = all else { return 0 };
    pointing::draw_points(profile, filled, shown)
}

#[unsafe(no_mangle)]
#[inline(never)]
unsafe extern "C" fn global_witness(
    profile: *mut Profile,
    sample: *mut Sample,
    draw: *const Draw,
) -> u32 {
    // SAFETY: the callers above pass references.
    let all = unsafe { (profile.as_mut(), sample.as_mut(), draw.as_ref()) };
    let (Some(profile), Some(sample), Some(draw)) = all else { return 0 };
    allocating::witness(profile, sample, draw).is_some().into()
}

#[unsafe(no_mangle)]
#[inline(never)]
unsafe extern "C" fn global_hunt_step(vm: *const ShapeLayout, hunt: *mut Hunt) -> u32 {
    // SAFETY: the callers above pass references.
    let (Some(vm), Some(hunt)) = (unsafe { (vm.as_ref(), hunt.as_mut()) }) else { return 0 };
    profile::block().and_then(|words| hunt.step(vm, &Target, words)).is_some().into()
}

#[unsafe(no_mangle)]
#[inline(never)]
unsafe extern "C" fn global_run(vm: *const ShapeLayout, stretch: *mut Stretch) -> u64 {
    // SAFETY: the callers above pass references.
    let (Some(vm), Some(stretch)) = (unsafe { (vm.as_ref(), stretch.as_mut()) }) else { return 0 };
    stretch.run(vm, &Target)
}

#[unsafe(no_mangle)]
#[inline(never)]
unsafe extern "C" fn global_send_point(
    profile: *mut Profile,
    shape: *const Shape,
    weight: u64,
) -> u32 {
    // SAFETY: the callers above pass references.
    let (Some(profile), Some(shape)) = (unsafe { (profile.as_mut(), shape.as_ref()) }) else {
        return 0;
    };
    pointing::send(profile, shape, weight);
    1
}
