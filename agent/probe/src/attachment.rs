//! The probes on one process, and how they come off.
//!
//! The kernel waits out grace periods for each link. Before Linux 6.10 each probe has its own,
//! which takes about 100 ms, half of that under a lock that attaching needs too.

use super::{
    Probe,
    link::Link,
    maps::{Maps, SharedMaps},
};
use parking_lot::RwLock;
use std::{sync::Arc, thread};

/// Held for writing while probes are put on, and for reading while one is taken off.
pub type AttachLock = Arc<RwLock<()>>;

/// Dropping it takes the probes off, and frees the target's entries in the maps.
pub struct Attachment {
    pub(super) target: u32,
    /// Of each probe.
    pub(super) ends_pause: Vec<bool>,
    pub(super) links: Links,
    /// The probes at which threads get memory, by number, and their links while they are on.
    pub(super) switched: Vec<(u32, Probe)>,
    pub(super) switched_links: Links,
    pub(super) maps: SharedMaps,
}

/// Dropping them takes the probes off as fast as can be, which holds up any attach meanwhile.
pub struct Links {
    pub(super) all: Vec<Link>,
    pub(super) attach_lock: AttachLock,
}

impl Attachment {
    /// Whether it has probes that [`suspend`](Self::suspend) would take off.
    pub(crate) fn can_suspend(&self) -> bool {
        !self.switched.is_empty()
    }

    /// Takes off the probes at which threads get memory. Their last hit is over when it returns.
    pub(crate) fn suspend(&mut self) {
        Maps::switching(&self.maps, self.target, || drop(self.switched_links.take()));
    }

    /// For a process that has ended: frees its entries now, and leaves the slow part for later.
    pub fn into_links(mut self) -> Links {
        self.take_links()
    }

    fn take_links(&mut self) -> Links {
        self.links.all.append(&mut self.switched_links.all);
        self.links.take()
    }
}

impl Drop for Attachment {
    fn drop(&mut self) {
        self.maps.lock().stop_timing(self.target);
        drop(self.take_links());
        self.maps.lock().forget(self.target, self.ends_pause.len() as u32);
    }
}

impl Links {
    pub(super) fn new(attach_lock: &AttachLock) -> Self {
        Self { all: Vec::new(), attach_lock: attach_lock.clone() }
    }

    fn take(&mut self) -> Self {
        Self { all: std::mem::take(&mut self.all), attach_lock: self.attach_lock.clone() }
    }

    /// Takes one link off, but not during an attach. False if none was left.
    pub fn release_one(&mut self) -> bool {
        let _between_attaches = self.attach_lock.read();
        self.all.pop().is_some()
    }
}

impl Drop for Links {
    fn drop(&mut self) {
        let last = self.all.pop();
        // Some of the waits overlap.
        thread::scope(|scope| {
            for link in self.all.drain(..) {
                let _ = thread::Builder::new().spawn_scoped(scope, move || drop(link));
            }
            drop(last);
        });
    }
}
