//! Keeps the lists of followed objects, and sends their fates.

use crate::{
    atomics,
    kernel::{self, Hit, Target},
    profile, subprograms,
};
use agent_ebpf::{
    follow::{
        CHUNK_OBJECTS, Fate, Followed, Lists, MAX_OLD, MAX_YOUNG, OLD_CHUNKS, YOUNG_CHUNKS, fate,
        moment,
    },
    sample::{FATES_PER_RECORD, Fates, Profile},
};
use core::mem::{offset_of, take};

const PER_CHUNK: u32 = CHUNK_OBJECTS as u32;

/// For any number of threads at once. The agent forgets an object that finds no room.
#[inline(always)]
pub fn add(profile: &mut Profile, object: Followed) {
    if let Some(index) = atomics::claim(&mut profile.follower.young_count)
        && index < MAX_YOUNG
    {
        store(profile, index, object);
    }
}

#[inline(always)]
pub fn reach(hit: &Hit) -> Option<()> {
    let profile = profile::profile(hit.cookie.target)?;
    let moment = hit.fetch(0)?;
    let lists = profile.follower.reach(moment, hit.fetch(1)?);
    visit(profile, lists);
    if moment == moment::COLLECTION_ENDS {
        let lists = profile.follower.make_room(profile.throttle.interval());
        visit(profile, lists);
    }
    Some(())
}

/// Empties each list, and puts back the objects that stay. None is written ahead of the reading.
#[inline(always)]
fn visit(profile: &mut Profile, lists: Lists) {
    if lists == Lists::None {
        return;
    }
    let resets = profile.fates.resets;
    profile.fates.stamp.time_ns = kernel::now_ns();
    // What this moves to the old list is visited again there, which changes nothing.
    if lists != Lists::Old {
        let count = take(&mut profile.follower.young_count);
        visit_list(profile, 0, YOUNG_CHUNKS, count);
    }
    if lists != Lists::Young {
        let count = take(&mut profile.follower.old_count);
        visit_list(profile, YOUNG_CHUNKS, OLD_CHUNKS, count);
    }
    flush(profile);
    // The agent would take those whose deaths it missed to be leaking.
    if profile.fates.resets != resets {
        (profile.follower.young_count, profile.follower.old_count) = (0, 0);
    }
}

#[inline(always)]
fn visit_list(profile: &mut Profile, first_chunk: u32, chunks: u32, count: u32) {
    for chunk in 0..chunks {
        let done = chunk * PER_CHUNK;
        if done >= count {
            break;
        }
        subprograms::visit_chunk(profile, first_chunk + chunk, count - done);
    }
}

#[inline(always)]
pub fn visit_chunk(profile: &mut Profile, index: u32, count: u32) -> Option<()> {
    let chunk = profile::chunk(profile.fates.stamp.target, index)?;
    for position in 0..PER_CHUNK {
        if position >= count {
            break;
        }
        let object = &chunk[position as usize % CHUNK_OBJECTS];
        subprograms::visit_object(profile, object, index >= YOUNG_CHUNKS);
    }
    Some(())
}

#[inline(always)]
pub fn visit_object(profile: &mut Profile, mut object: Followed, is_old: bool) {
    let verdict = profile.follower.visit(&Target, &mut object, is_old);
    if let Some(fate) = verdict.fate {
        report(profile, object.id, fate);
    }
    if !verdict.is_kept {
        return;
    }
    if verdict.is_old && !is_old {
        report(profile, object.id, fate::TENURED);
        if !profile.follower.stays_old(&object) {
            return report(profile, object.id, fate::THINNED);
        }
    }
    let follower = &mut profile.follower;
    let (count, first, room) = match verdict.is_old {
        true => (&mut follower.old_count, MAX_YOUNG, MAX_OLD),
        false => (&mut follower.young_count, 0, MAX_YOUNG),
    };
    if *count >= room {
        return report(profile, object.id, fate::LOST);
    }
    let index = first + *count;
    *count += 1;
    store(profile, index, object);
}

#[inline(always)]
fn store(profile: &Profile, index: u32, object: Followed) {
    if let Some(chunk) = profile::chunk(profile.fates.stamp.target, index / PER_CHUNK) {
        chunk[index as usize % CHUNK_OBJECTS] = object;
    }
}

#[inline(always)]
fn report(profile: &mut Profile, id: u32, fate: u32) {
    let fates = &mut profile.fates;
    fates.fates[fates.count as usize % FATES_PER_RECORD] = Fate { id, fate };
    fates.count += 1;
    if fates.count >= FATES_PER_RECORD as u32 {
        flush(profile);
    }
}

#[inline(always)]
fn flush(profile: &mut Profile) {
    let fates = &mut profile.fates;
    fates.old_threshold = profile.follower.old_threshold;
    let length = offset_of!(Fates, fates) + fates.count as usize * size_of::<Fate>();
    if fates.count > 0 && profile::send(fates, length).is_none() {
        fates.resets += 1;
    }
    fates.count = 0;
}
