//! The agent's side of the followed objects: joins each fate to the sample that it is about.

use super::witness::Account;
use agent_ebpf::{
    follow::{Fate, MAX_OLD, MAX_YOUNG, fate},
    sample::{Fates, SampleHeader},
};
use jiff::Timestamp;
use model::{Death, Lifetimes, Object};
use std::{collections::HashMap, mem, rc::Rc};

/// Threads that race for the kernel's last places can leave a few more here than there.
const MAX_OBJECTS: usize = 2 * (MAX_YOUNG + MAX_OLD) as usize;

#[derive(Default)]
pub struct Objects {
    followed: HashMap<u32, Followed>,
    /// A witness can gain bytes after its fate is known. Those bytes meet the same fate.
    outcomes: Vec<Outcome>,
    has_news: bool,
    resets: u32,
    old_threshold: u64,
    /// Objects whose fate will never be known.
    pub lost: u64,
}

#[derive(Clone)]
struct Followed {
    id: u32,
    account: Rc<Account>,
    /// The kernel's weight for the witness, and for it among the objects that are followed.
    drawn_bytes: u64,
    followed_bytes: u64,
    survived: u32,
    is_old: bool,
    marked_at_age_ns: Option<u64>,
}

struct Outcome {
    followed: Followed,
    /// `None` for a promotion.
    died_at_age_ns: Option<u64>,
    reported_bytes: u64,
}

impl Followed {
    /// It has passed a threshold that others failed, and stands for them too.
    fn raise_to(&mut self, threshold: u64) {
        self.followed_bytes = self.followed_bytes.max(threshold);
    }

    fn object(&self) -> Object {
        let &Self { id, survived, is_old, marked_at_age_ns, .. } = self;
        let rarity = self.followed_bytes as f64 / self.drawn_bytes.max(1) as f64;
        let weight_bytes = (self.account.bytes() as f64 * rarity) as u64;
        Object {
            id,
            sample: self.account.sample(),
            weight_bytes,
            survived,
            is_old,
            marked_at_age_ns,
        }
    }
}

impl Objects {
    pub fn add(&mut self, header: &SampleHeader, account: Rc<Account>) {
        self.reset_to(header.resets);
        if header.id == 0 {
            return;
        }
        if self.followed.len() >= MAX_OBJECTS {
            self.lost += 1;
            return;
        }
        let followed = Followed {
            id: header.id,
            account,
            drawn_bytes: header.weight,
            followed_bytes: header.followed_weight.max(header.weight),
            survived: 0,
            is_old: false,
            marked_at_age_ns: None,
        };
        self.followed.insert(header.id, followed);
    }

    pub fn apply(&mut self, time: Timestamp, record: &Fates, fates: &[Fate]) {
        self.reset_to(record.resets);
        let threshold = record.old_threshold;
        if threshold > mem::replace(&mut self.old_threshold, threshold) {
            for followed in self.followed.values_mut().filter(|it| it.is_old) {
                followed.raise_to(threshold);
            }
        }
        self.has_news = true;
        for &Fate { id, fate } in fates {
            let Some(followed) = self.followed.get_mut(&id) else { continue };
            let age_ns = followed.object().age_ns(time);
            let outcome = |followed: &Followed, died_at_age_ns| Outcome {
                followed: followed.clone(),
                died_at_age_ns,
                reported_bytes: 0,
            };
            match fate {
                fate::SURVIVED | fate::MARKED => {
                    followed.survived = followed.survived.saturating_add(1);
                    if fate == fate::MARKED {
                        followed.marked_at_age_ns = Some(age_ns);
                    }
                    continue;
                }
                fate::TENURED => {
                    // One that has survived nothing was allocated there.
                    if !mem::replace(&mut followed.is_old, true) && followed.survived > 0 {
                        self.outcomes.push(outcome(followed, None));
                    }
                    followed.raise_to(threshold);
                    continue;
                }
                fate::DIED => self.outcomes.push(outcome(followed, Some(age_ns))),
                fate::THINNED => {}
                _ => self.lost += 1,
            }
            self.followed.remove(&id);
        }
    }

    /// After the ledger has been settled. `None` if no collection has told anything since the last call.
    pub fn take_news(&mut self) -> Option<Lifetimes> {
        mem::take(&mut self.has_news).then_some(())?;
        let mut news = Lifetimes::default();
        self.outcomes.retain_mut(|Outcome { followed, died_at_age_ns, reported_bytes }| {
            let mut object = followed.object();
            let before = mem::replace(reported_bytes, object.weight_bytes);
            object.weight_bytes = object.weight_bytes.saturating_sub(before);
            match *died_at_age_ns {
                _ if object.weight_bytes == 0 => {}
                Some(age_ns) => news.deaths.push(Death { object, age_ns }),
                None => news.promotions.push(object),
            }
            !followed.account.is_closed()
        });
        self.followed.retain(|_, it| it.account.is_reported() || !it.account.is_closed());
        let live = self
            .followed
            .values()
            .filter(|it| it.account.is_reported() && (it.survived > 0 || it.is_old));
        news.live.extend(live.map(Followed::object));
        Some(news)
    }

    fn reset_to(&mut self, resets: u32) {
        if mem::replace(&mut self.resets, resets) != resets {
            self.lost += self.followed.drain().count() as u64;
            self.has_news = true;
        }
    }
}
