//! Global functions that are given pointers.
//!
//! The verifier takes each pointer to be null or good for its whole type, and checks that at every call.
#![allow(unsafe_code)]

use crate::{
    allocating, following, kernel::Target, pointing, profile, recording, sampling, scanning,
};
use agent_ebpf::{
    Header, Operand, Record,
    errors::{ErrorLayout, STEPS_PER_ROUND, Search},
    follow::Followed,
    sample::{Profile, Sample},
    shape::{Hunt, Shape, ShapeLayout},
    stretch::Stretch,
    tiles::{self, Scan},
    walk::{StackLayout, Walk},
    weigh::{Draw, Filled},
};

/// Lends `fill` a record to fetch values into.
#[inline(always)]
pub fn with_record(header: Header, fill: impl FnOnce(&mut Record) -> Option<()>) -> Option<()> {
    fill(&mut Record { header, values: [0; _] })
}

#[inline(always)]
pub fn fetch_value(record: &mut Record, index: u32, operand: &Operand, register: u64) {
    // SAFETY: both pointers come from references.
    unsafe { global_fetch_value(record, index, operand, register) };
}

/// Returns whether there is more to walk.
#[inline(always)]
pub fn walk_step(profile: &Profile, sample: &mut Sample) -> bool {
    // SAFETY: both pointers come from references.
    unsafe { global_walk_step(&profile.stack, &mut sample.walk) != 0 }
}

/// Returns whether there is more to search.
#[inline(always)]
pub fn search_round(profile: &Profile, search: &mut Search) -> bool {
    // SAFETY: both pointers come from references.
    unsafe { global_search_round(&profile.errors, search) != 0 }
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
pub fn run(profile: &Profile, stretch: &mut Stretch) -> u64 {
    // SAFETY: both pointers come from references.
    unsafe { global_run(&profile.shapes, stretch) }
}

/// Returns whether the sample was sent.
#[inline(always)]
pub fn witness(profile: &mut Profile, sample: &mut Sample, draw: &Draw) -> bool {
    // SAFETY: the pointers come from references.
    unsafe { global_witness(profile, sample, draw) != 0 }
}

/// Returns whether there is more to look at.
#[inline(always)]
pub fn hunt_step(profile: &Profile, hunt: &mut Hunt) -> bool {
    // SAFETY: both pointers come from references.
    unsafe { global_hunt_step(&profile.shapes, hunt) != 0 }
}

/// Returns whether there is more to scan.
#[inline(always)]
pub fn scan_round(scan: &mut Scan) -> bool {
    // SAFETY: the pointer comes from a reference.
    unsafe { global_scan_round(scan) != 0 }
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
    recording::fetch_value(record, index, operand, register)
}

#[unsafe(no_mangle)]
#[inline(never)]
unsafe extern "C" fn global_walk_step(vm: *const StackLayout, walk: *mut Walk) -> u32 {
    // SAFETY: the callers above pass references.
    let (Some(vm), Some(walk)) = (unsafe { (vm.as_ref(), walk.as_mut()) }) else { return 0 };
    sampling::step(vm, walk).into()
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

#[unsafe(no_mangle)]
#[inline(never)]
unsafe extern "C" fn global_scan_round(scan: *mut Scan) -> u32 {
    // SAFETY: the pointer is passed on as it came.
    (0..tiles::STEPS_PER_ROUND).all(|_| unsafe { global_scan_step(scan) } != 0).into()
}

#[unsafe(no_mangle)]
#[inline(never)]
unsafe extern "C" fn global_scan_step(scan: *mut Scan) -> u32 {
    // SAFETY: the callers above pass references.
    unsafe { scan.as_mut() }.is_some_and(scanning::step).into()
}
