//! Global functions that are given only numbers, as Linux before 5.12 demands.
//!
//! Small values go in registers. Each function finds the rest again in the maps, where its caller
//! holds them; the compiler cannot see that, and is told by [`lending`].
#![allow(unsafe_code)]

use crate::{
    allocating,
    atomics::barrier,
    following,
    kernel::Target,
    pointing,
    profile::{self, READINGS, SCRATCH, Scratch},
    recording, sampling, scanning,
};
use agent_ebpf::{
    Header, Operand, Record,
    errors::{self, Search},
    follow::Followed,
    sample::{Profile, Sample, record_kind},
    shape::{Hunt, Shape},
    stretch::Stretch,
    tiles::{self, Scan},
    weigh::{Draw, Filled},
};
use aya_ebpf::{macros::map, maps::PerCpuArray};
use bytemuck::cast;

#[map]
static FILLING: PerCpuArray<Scratch<Record>> = PerCpuArray::with_max_entries(1, 0);
#[map]
static SEARCHES: PerCpuArray<Scratch<Search>> = PerCpuArray::with_max_entries(1, 0);

#[inline(always)]
fn lending<T, R>(value: &mut T, call: impl FnOnce() -> R) -> R {
    barrier(&raw mut *value);
    let result = call();
    barrier(&raw mut *value);
    result
}

/// What a caller has taken, and is lending.
#[inline(always)]
fn lent<T>(map: &PerCpuArray<Scratch<T>>, index: u32) -> Option<&'static mut T> {
    // Or the field's offset is added ahead of the test for null, which the verifier forbids.
    let scratch = core::hint::black_box(map.get_ptr_mut(index)?);
    // SAFETY: the value outlives the program's run, which stays on its CPU.
    Some(unsafe { &mut (*scratch).value })
}

#[inline(always)]
fn key(profile: &Profile) -> u32 {
    profile.fates.stamp.target
}

/// Lends `fill` a record to fetch values into. `None` if a preempted program is using this CPU's.
#[inline(always)]
pub fn with_record(header: Header, fill: impl FnOnce(&mut Record) -> Option<()>) -> Option<()> {
    profile::take(&FILLING, 0, |record| {
        record.header = header;
        fill(record)
    })
}

#[inline(always)]
pub fn fetch_value(record: &mut Record, index: u32, operand: &Operand, register: u64) {
    let [first, second] = cast(*operand);
    lending(record, || global_fetch_value(index, first, second, register));
}

#[inline(always)]
pub fn walk_step(profile: &Profile, sample: &mut Sample) -> bool {
    let kind = sample.header.stamp.kind;
    lending(sample, || global_walk_step(key(profile), kind) != 0)
}

#[inline(always)]
pub fn search_round(profile: &Profile, search: &mut Search) -> bool {
    let goes_on = profile::take(&SEARCHES, 0, |shared| {
        *shared = *search;
        let goes_on = lending(shared, || global_search_round(key(profile)) != 0);
        *search = *shared;
        goes_on.then_some(())
    });
    goes_on.is_some()
}

#[inline(always)]
pub fn visit_chunk(profile: &mut Profile, index: u32, count: u32) {
    let target = key(profile);
    lending(profile, || global_visit_chunk(target, index, count));
}

#[inline(always)]
pub fn visit_object(profile: &mut Profile, object: &Followed, is_old: bool) {
    let (target, [first, second, third]) = (key(profile), cast(*object));
    lending(profile, || global_visit_object(target, first, second, third, is_old.into()));
}

#[inline(always)]
pub fn draw_points(profile: &mut Profile, filled: &Filled, shown: &Shape) -> u64 {
    // There are five registers, and only one of the two classes matters.
    let class = if filled.start == 0 { shown.class } else { filled.first_class };
    let target = key(profile);
    lending(profile, || global_draw_points(target, filled.start, filled.bytes, class, shown.size))
}

#[inline(always)]
pub fn send_point(profile: &mut Profile, shape: &Shape, weight: u64) {
    let target = key(profile);
    lending(profile, || global_send_point(target, shape.class, shape.size, weight));
}

#[inline(always)]
pub fn run(profile: &Profile, stretch: &mut Stretch) -> u64 {
    lending(stretch, || global_run(key(profile)))
}

#[inline(always)]
pub fn witness(profile: &mut Profile, sample: &mut Sample, draw: &Draw) -> bool {
    let (target, [first, second]) = (key(profile), cast(*draw));
    lending(profile, || lending(sample, || global_witness(target, first, second) != 0))
}

#[inline(always)]
pub fn hunt_step(profile: &Profile, hunt: &mut Hunt) -> bool {
    lending(hunt, || global_hunt_step(key(profile)) != 0)
}

#[inline(always)]
pub fn scan_round(scan: &mut Scan) -> bool {
    let target = scan.part.header.target;
    lending(scan, || global_scan_round(target) != 0)
}

/// Declares functions whose bodies give an `Option`. They return 0 for `None`.
macro_rules! global {
    ($(fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty $body:block)*) => {$(
        // SAFETY: nothing else has these names.
        #[unsafe(no_mangle)]
        #[inline(never)]
        extern "C" fn $name($($argument: $type),*) -> u64 {
            #[inline(always)]
            fn body($($argument: $type),*) -> Option<$result> $body
            body($($argument),*).map_or(0, u64::from)
        }
    )*};
}

global! {
    fn global_fetch_value(index: u32, first: u64, second: u64, register: u64) -> u32 {
        Some(recording::fetch_value(lent(&FILLING, 0)?, index, &cast([first, second]), register))
    }

    fn global_walk_step(target: u32, kind: u32) -> bool {
        // All samples that perf events take share the timer's scratch.
        let index = if kind > record_kind::CALL { record_kind::TIMER } else { kind };
        Some(sampling::step(&profile::profile(target)?.stack, &mut lent(&SCRATCH, index)?.walk))
    }

    fn global_search_round(target: u32) -> bool {
        Some((0..errors::STEPS_PER_ROUND).all(|_| global_search_step(target) != 0))
    }

    fn global_search_step(target: u32) -> bool {
        Some(lent(&SEARCHES, 0)?.step(&profile::profile(target)?.errors, &Target).is_some())
    }

    fn global_visit_chunk(target: u32, index: u32, count: u32) -> bool {
        Some(following::visit_chunk(profile::profile(target)?, index, count).is_some())
    }

    fn global_visit_object(target: u32, first: u64, second: u64, third: u64, is_old: u32) -> bool {
        following::visit_object(profile::profile(target)?, cast([first, second, third]), is_old != 0);
        Some(true)
    }

    fn global_draw_points(target: u32, start: u64, bytes: u64, class: u64, size: u64) -> u64 {
        let filled = Filled { start, first_class: class, bytes };
        Some(pointing::draw_points(profile::profile(target)?, &filled, &Shape { class, size }))
    }

    fn global_send_point(target: u32, class: u64, size: u64, weight: u64) -> bool {
        pointing::send(profile::profile(target)?, &Shape { class, size }, weight);
        Some(true)
    }

    fn global_run(target: u32) -> u64 {
        Some(lent(&READINGS, 0)?.stretch.run(&profile::profile(target)?.shapes, &Target))
    }

    fn global_witness(target: u32, first: u64, second: u64) -> bool {
        let sample = lent(&SCRATCH, record_kind::ALLOCATION)?;
        Some(allocating::witness(profile::profile(target)?, sample, &cast([first, second])).is_some())
    }

    fn global_hunt_step(target: u32) -> bool {
        let (vm, hunt) = (&profile::profile(target)?.shapes, &mut lent(&READINGS, 0)?.hunt);
        Some(hunt.step(vm, &Target, profile::block()?).is_some())
    }

    fn global_scan_round(target: u32) -> bool {
        Some((0..tiles::STEPS_PER_ROUND).all(|_| global_scan_step(target) != 0))
    }

    fn global_scan_step(target: u32) -> bool {
        Some(scanning::step(scanning::scan(target)?))
    }
}
