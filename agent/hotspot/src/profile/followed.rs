//! The agent's side of the followed objects: joins each fate to the sample that it is about.

use agent_ebpf::{
    follow::{Fate, MAX_OLD, MAX_YOUNG, fate},
    sample::{Fates, SampleHeader},
};
use jiff::Timestamp;
use model::{AllocationSample, Death, Lifetimes, Object};
use std::{collections::HashMap, mem, sync::Arc};

/// Threads that race for the kernel's last places can leave a few more here than there.
const MAX_OBJECTS: usize = 2 * (MAX_YOUNG + MAX_OLD) as usize;

#[derive(Default)]
pub struct Objects {
    followed: HashMap<u32, Followed>,
    news: Option<Lifetimes>,
    resets: u32,
    old_threshold: u64,
    /// Objects whose fate will never be known.
    pub lost: u64,
}

struct Followed {
    object: Object,
    /// The kernel's weight for it. The object's own may have been corrected for lockstep.
    drawn_bytes: u64,
}

impl Followed {
    /// It has passed a threshold that others failed, and stands for them too.
    fn raise_to(&mut self, threshold: u64) {
        if threshold > self.drawn_bytes {
            let rarity =
                threshold as f64 / mem::replace(&mut self.drawn_bytes, threshold).max(1) as f64;
            self.object.weight_bytes = (self.object.weight_bytes as f64 * rarity) as u64;
        }
    }
}

impl Objects {
    pub fn add(&mut self, header: &SampleHeader, sample: &Arc<AllocationSample>) {
        self.reset_to(header.resets);
        if header.id == 0 {
            return;
        }
        if self.followed.len() >= MAX_OBJECTS {
            self.lost += 1;
            return;
        }
        let object = Object {
            id: header.id,
            sample: sample.clone(),
            weight_bytes: sample.weight_bytes,
            survived: 0,
            is_old: false,
            marked_at_age_ns: None,
        };
        let mut followed = Followed { object, drawn_bytes: header.weight };
        followed.raise_to(header.followed_weight);
        self.followed.insert(header.id, followed);
    }

    pub fn apply(&mut self, time: Timestamp, record: &Fates, fates: &[Fate]) {
        self.reset_to(record.resets);
        let threshold = record.old_threshold;
        if threshold > mem::replace(&mut self.old_threshold, threshold) {
            for followed in self.followed.values_mut().filter(|it| it.object.is_old) {
                followed.raise_to(threshold);
            }
        }
        let news = self.news.get_or_insert_default();
        for &Fate { id, fate } in fates {
            let Some(followed) = self.followed.get_mut(&id) else { continue };
            let object = &mut followed.object;
            let age_ns = object.age_ns(time);
            match fate {
                fate::SURVIVED | fate::MARKED => {
                    object.survived = object.survived.saturating_add(1);
                    if fate == fate::MARKED {
                        object.marked_at_age_ns = Some(age_ns);
                    }
                    continue;
                }
                fate::TENURED => {
                    // One that has survived nothing was allocated there.
                    let is_promoted =
                        !mem::replace(&mut object.is_old, true) && object.survived > 0;
                    news.promotions.extend(is_promoted.then(|| object.clone()));
                    followed.raise_to(threshold);
                    continue;
                }
                fate::DIED => {
                    news.deaths.push(Death { object: object.clone(), age_ns });
                }
                fate::THINNED => {}
                _ => self.lost += 1,
            }
            self.followed.remove(&id);
        }
    }

    /// `None` if no collection has told anything since the last call.
    pub fn take_news(&mut self) -> Option<Lifetimes> {
        let news = self.news.take()?;
        let live = self
            .followed
            .values()
            .map(|it| &it.object)
            .filter(|object| object.survived > 0 || object.is_old);
        Some(Lifetimes { live: live.cloned().collect(), ..news })
    }

    fn reset_to(&mut self, resets: u32) {
        if mem::replace(&mut self.resets, resets) != resets {
            self.lost += self.followed.drain().count() as u64;
            self.news.get_or_insert_default();
        }
    }
}
