//! Who wants frames of the heap just now, and of which VM. While nobody does, none are gathered.

use super::{Moment, Orders};
use parking_lot::Mutex;
use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

/// About all VMs, unless it was narrowed to one.
#[derive(Clone, Default)]
pub struct Demand {
    watchers: Arc<Mutex<HashMap<Option<u32>, Watchers>>>,
    pid: Option<u32>,
    orders: Orders,
}

#[derive(Default)]
struct Watchers {
    by_moment: [usize; Moment::ALL.len()],
    asked_until: Option<Instant>,
}

/// Frames are gathered until it is dropped.
#[must_use]
pub struct Watch {
    demand: Demand,
    moments: Vec<Moment>,
}

impl Demand {
    /// The part that concerns one VM.
    pub fn of(&self, pid: u32) -> Self {
        Self { pid: Some(pid), ..self.clone() }
    }

    /// For censuses.
    pub fn orders(&self) -> &Orders {
        &self.orders
    }

    pub fn watch(&self, moments: &[Moment]) -> Watch {
        self.change(|it| moments.iter().for_each(|&moment| it.by_moment[moment as usize] += 1));
        Watch { demand: self.clone(), moments: moments.into() }
    }

    /// For a client that polls, and so cannot say when it leaves.
    pub fn watch_for(&self, time: Duration) {
        self.change(|it| it.asked_until = it.asked_until.max(Some(Instant::now() + time)));
    }

    pub fn wants(&self, moment: Moment) -> bool {
        self.watchers.lock().iter().any(|(&pid, watchers)| {
            pid.zip(self.pid).is_none_or(|(theirs, own)| theirs == own) && watchers.want(moment)
        })
    }

    fn change(&self, change: impl FnOnce(&mut Watchers)) {
        let mut all = self.watchers.lock();
        change(all.entry(self.pid).or_default());
        all.retain(|_, watchers| Moment::ALL.iter().any(|&moment| watchers.want(moment)));
    }
}

impl Watchers {
    fn want(&self, moment: Moment) -> bool {
        self.by_moment[moment as usize] > 0 || self.asked_until > Some(Instant::now())
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.demand.change(|it| {
            self.moments.iter().for_each(|&moment| it.by_moment[moment as usize] -= 1)
        });
    }
}
