//! Reads a JVM's own records of its pauses, on a thread that waits for nothing else.

use anyhow::Result;
use hotspot::{Assembler, Poller};
use model::{What, fault};
use parking_lot::Mutex;
use probe::Switches;
use process::AddressSpace;
use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread::{self, JoinHandle},
    time::Duration,
};

/// For the VM thread, which has woken, to note why. It also bounds the looks in a storm of safepoints.
const SETTLING: Duration = Duration::from_micros(250);
/// The rests double while nothing is new: up to the first of these in a pause, whose cause can change.
const IN_PAUSE: Duration = Duration::from_millis(8);
const UNTIL_SWITCH: Duration = Duration::from_millis(200);
/// Where the VM thread's switches cannot be heard: the rest for so many looks after the last news, and that of a JVM that idles.
const BRISK: (Duration, u32) = (Duration::from_millis(4), 500);
const IDLE: Duration = Duration::from_millis(25);

pub struct Polled {
    shared: Arc<Shared>,
    thread: Option<JoinHandle<()>>,
}

struct Shared {
    poller: Mutex<(Poller, AddressSpace)>,
    is_over: AtomicBool,
}

impl Polled {
    /// `bell` is on the VM thread, which sleeps between operations.
    pub fn start(mut poller: Poller, memory: AddressSpace, bell: Option<Switches>) -> Result<Self> {
        poller.start(&memory);
        let shared = Arc::new(Shared { poller: (poller, memory).into(), is_over: false.into() });
        let own = shared.clone();
        let work = fault::alongside(move || own.poll(bell));
        Ok(Self { shared, thread: Some(thread::Builder::new().name("poller".into()).spawn(work)?) })
    }

    /// The pauses and cycles since the last call, each with the time when it began.
    pub fn take(&self, assembler: &mut Assembler) -> Vec<(u64, What)> {
        let (poller, memory) = &mut *self.shared.poller.lock();
        poller.look(memory, true);
        poller.take(assembler)
    }
}

impl Shared {
    fn poll(&self, mut bell: Option<Switches>) {
        let (mut rest, mut quiet_looks) = (SETTLING, 0u32);
        while !self.is_over.load(Relaxed) {
            let is_astir = {
                let (poller, memory) = &mut *self.poller.lock();
                poller.look(memory, false)
            };
            quiet_looks = if is_astir { 0 } else { quiet_looks.saturating_add(1) };
            rest = if is_astir { IN_PAUSE.min(2 * rest) } else { SETTLING };
            match &mut bell {
                Some(bell) => {
                    if bell.wait(if is_astir { rest } else { UNTIL_SWITCH }) {
                        thread::sleep(SETTLING);
                        bell.clear();
                    }
                }
                None if is_astir => thread::sleep(rest.min(BRISK.0)),
                None => thread::sleep(if quiet_looks < BRISK.1 { BRISK.0 } else { IDLE }),
            }
        }
    }
}

impl Drop for Polled {
    fn drop(&mut self) {
        self.shared.is_over.store(true, Relaxed);
        self.thread.take().map(JoinHandle::join);
    }
}
