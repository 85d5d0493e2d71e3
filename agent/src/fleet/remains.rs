//! Takes the probes of JVMs that have ended off, in the background and between attaches.

use parking_lot::Mutex;
use probe::{Attachment, Links};
use std::{
    collections::VecDeque,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
    time::Duration,
};

/// With more JVMs' probes waiting, attaches no longer go first, which slows the newcomers down.
const MAX_WAITING: usize = 100;
const IDLE_REST: Duration = Duration::from_millis(400);

#[derive(Default)]
pub struct Remains(Mutex<VecDeque<Vec<Links>>>);

impl Remains {
    /// Those of one JVM.
    pub fn add(&self, attachments: Vec<Attachment>) {
        let links = attachments.into_iter().map(Attachment::into_links).collect();
        self.0.lock().push_back(links);
    }

    /// What is left at the end goes when `self` does.
    pub fn clear_until(&self, stop: &AtomicBool) {
        while !stop.load(Relaxed) {
            let next = self.0.lock().pop_front();
            let may_linger = || !stop.load(Relaxed) && self.0.lock().len() <= MAX_WAITING;
            match next {
                Some(mut links) => {
                    while may_linger() && links.iter_mut().any(Links::release_one) {}
                }
                None => thread::sleep(IDLE_REST),
            }
        }
    }
}
