//! The probes on one process, and how they come off.
//!
//! The kernel waits out grace periods for each probe, about 100 ms in all, half of that under a
//! lock that attaching needs too.

use super::maps::SharedMaps;
use aya::programs::uprobe::UProbeLink;
use parking_lot::RwLock;
use std::{sync::Arc, thread};

/// Held for writing while probes are put on, and for reading while one is taken off.
pub type RightOfWay = Arc<RwLock<()>>;

/// Dropping it takes the probes off, and frees the target's entries in the maps.
pub struct Attachment {
    pub(super) target: u32,
    /// Of each probe.
    pub(super) ends_pause: Vec<bool>,
    pub(super) links: Links,
    pub(super) maps: SharedMaps,
}

/// Dropping them takes the probes off as fast as can be, which holds up any attach meanwhile.
pub struct Links {
    pub(super) all: Vec<UProbeLink>,
    pub(super) right_of_way: RightOfWay,
}

impl Attachment {
    /// For a process that has ended: frees its entries now, and leaves the slow part for later.
    pub fn into_links(mut self) -> Links {
        self.links.take()
    }
}

impl Drop for Attachment {
    fn drop(&mut self) {
        self.maps.lock().stop_timing(self.target);
        drop(self.links.take());
        self.maps.lock().forget(self.target, self.ends_pause.len() as u32);
    }
}

impl Links {
    fn take(&mut self) -> Self {
        Self { all: std::mem::take(&mut self.all), right_of_way: self.right_of_way.clone() }
    }

    /// Takes one probe off, but not during an attach. False if none was left.
    pub fn release_one(&mut self) -> bool {
        let _giving_way = self.right_of_way.read();
        self.all.pop().is_some()
    }
}

impl Drop for Links {
    fn drop(&mut self) {
        // Some of the waits overlap.
        thread::scope(|scope| {
            for link in self.all.drain(..) {
                let _ = thread::Builder::new().spawn_scoped(scope, move || drop(link));
            }
        });
    }
}
