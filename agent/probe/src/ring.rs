//! One of the kernel's rings, shared by readers that each want the records of their own targets.
//!
//! Whoever reads sorts all that waits into the readers' inboxes, so a slow reader holds up no other.

use anyhow::{Result, bail};
use aya::maps::{Map, MapData, RingBuf};
use parking_lot::Mutex;
use rustix::event::{EventfdFlags, Timespec, epoll, eventfd};
use std::{
    collections::{BTreeMap, HashMap},
    mem::{self, MaybeUninit},
    os::fd::{AsFd, BorrowedFd, OwnedFd},
    sync::{Arc, Weak},
};

/// Whose a record is, and under which tag it is counted if it has to be dropped.
pub type Address = fn(&[u8]) -> Option<(u32, u32)>;

/// Whether a record of this tag is worth waking its reader for.
pub type IsUrgent = fn(u32) -> bool;

pub struct Ring {
    demultiplexer: Arc<Mutex<Demultiplexer>>,
    inbox: Arc<Inbox>,
    dropped: Dropped,
}

/// The records that found an inbox full, by target and tag.
#[derive(Default)]
pub struct Dropped(BTreeMap<(u32, u32), u64>);

struct Demultiplexer {
    /// One of these two is there.
    unmapped: Option<Map>,
    ring: Option<RingBuf<MapData>>,
    bytes: usize,
    address: Address,
    is_urgent: IsUrgent,
    inboxes: HashMap<u32, Weak<Inbox>>,
}

struct Inbox {
    batch: Mutex<Batch>,
    /// The ring's wake-ups for its first reader, and an eventfd for each further one.
    signal: OwnedFd,
    is_secondary: bool,
}

/// One reader's records up to some moment.
#[derive(Default)]
pub struct Batch {
    bytes: Vec<u8>,
    ends: Vec<u32>,
    /// All later than those in `bytes`.
    dropped: Dropped,
    is_signalled: bool,
    /// Its reader waits for the first record.
    is_dozing: bool,
}

impl Ring {
    /// It takes room in the agent only once it is [`open`](Self::open).
    pub fn new(map: Map, bytes: u32, address: Address, is_urgent: IsUrgent) -> Result<Self> {
        let Map::RingBuf(ring) = &map else { bail!("the map is no ring") };
        // The ring itself is readable whenever it holds anything, and so would end most waits at once.
        let signal = epoll::create(epoll::CreateFlags::CLOEXEC)?;
        let wake_ups = epoll::EventFlags::IN | epoll::EventFlags::ET;
        epoll::add(&signal, ring.fd(), epoll::EventData::new_u64(0), wake_ups)?;
        let (unmapped, bytes) = (Some(map), bytes as usize);
        let demultiplexer = Demultiplexer {
            unmapped,
            ring: None,
            bytes,
            address,
            is_urgent,
            inboxes: HashMap::new(),
        };
        Ok(Self::reader(Arc::new(Mutex::new(demultiplexer)), signal, false))
    }

    /// Before anything is sent on it.
    pub fn open(&self) -> Result<()> {
        let demultiplexer = &mut *self.demultiplexer.lock();
        if let Some(map) = demultiplexer.unmapped.take() {
            demultiplexer.ring = Some(map.try_into()?);
        }
        Ok(())
    }

    /// A further reader. The first has to go on reading, as only it hears of the ring filling up.
    pub fn share(&self) -> Result<Self> {
        let signal = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?;
        Ok(Self::reader(self.demultiplexer.clone(), signal, true))
    }

    fn reader(
        demultiplexer: Arc<Mutex<Demultiplexer>>,
        signal: OwnedFd,
        is_secondary: bool,
    ) -> Self {
        let inbox = Arc::new(Inbox { batch: Mutex::default(), signal, is_secondary });
        Self { demultiplexer, inbox, dropped: Dropped::default() }
    }

    /// From now on, this target's records go to this reader.
    pub fn claim(&self, target: u32) {
        let inboxes = &mut self.demultiplexer.lock().inboxes;
        inboxes.retain(|_, inbox| inbox.strong_count() > 0);
        inboxes.insert(target, Arc::downgrade(&self.inbox));
    }

    pub fn urgency_signal(&self) -> BorrowedFd<'_> {
        self.inbox.signal.as_fd()
    }

    /// After its signal has been seen, and before the next drain.
    pub fn acknowledge(&self) {
        if self.inbox.is_secondary {
            let _ = rustix::io::read(&self.inbox.signal, &mut [0; 8]);
        } else {
            let mut events = [MaybeUninit::uninit()];
            let _ = epoll::wait(&self.inbox.signal, &mut events, Some(&Timespec::default()));
        }
    }

    pub fn has_records(&self) -> bool {
        self.demultiplexer.lock().dispatch();
        !self.inbox.batch.lock().ends.is_empty()
    }

    /// Has the next record signal. False if one waits already, or nobody else reads the ring.
    pub fn doze(&self) -> bool {
        let batch = &mut *self.inbox.batch.lock();
        batch.is_dozing = true;
        self.inbox.is_secondary && batch.ends.is_empty()
    }

    pub fn dropped(&self) -> &Dropped {
        &self.dropped
    }

    pub fn drain(&mut self, each: impl FnMut(&[u8], &Dropped)) -> bool {
        self.read(self.take(), each)
    }

    pub fn take(&self) -> Batch {
        self.demultiplexer.lock().dispatch();
        mem::take(&mut *self.inbox.batch.lock())
    }

    /// Hands over each record, with what was dropped before it. True if more was dropped.
    pub fn read(&mut self, batch: Batch, mut each: impl FnMut(&[u8], &Dropped)) -> bool {
        let mut start = 0;
        for end in batch.ends {
            each(&batch.bytes[mem::replace(&mut start, end as usize)..end as usize], &self.dropped);
        }
        for (&key, count) in &batch.dropped.0 {
            *self.dropped.0.entry(key).or_default() += count;
        }
        !batch.dropped.0.is_empty()
    }
}

impl Dropped {
    pub fn count(&self, target: u32, has_tag: impl Fn(u32) -> bool) -> u64 {
        let own = self.0.range((target, 0)..=(target, u32::MAX));
        own.filter(|&(&(_, tag), _)| has_tag(tag)).map(|(_, count)| count).sum()
    }
}

impl Demultiplexer {
    /// At most a ring's worth, so that a reader who is alone never drops anything.
    fn dispatch(&mut self) {
        let mut budget = self.bytes;
        while budget > 0
            && let Some(record) = self.ring.as_mut().and_then(RingBuf::next)
        {
            budget = budget.saturating_sub(record.len());
            if let Some(key) = (self.address)(&record)
                && let Some(inbox) = self.inboxes.get(&key.0).and_then(Weak::upgrade)
            {
                inbox.put(&record, key, self.bytes, (self.is_urgent)(key.1));
            }
        }
    }
}

impl Inbox {
    fn put(&self, record: &[u8], key: (u32, u32), room: usize, is_urgent: bool) {
        let batch = &mut *self.batch.lock();
        if batch.bytes.len() >= room {
            return *batch.dropped.0.entry(key).or_default() += 1;
        }
        batch.bytes.extend_from_slice(record);
        batch.ends.push(batch.bytes.len() as u32);
        // A little less than wakes the first reader, so that this one is woken in turn.
        if self.is_secondary
            && (is_urgent || batch.is_dozing || batch.bytes.len() > room / 8)
            && !mem::replace(&mut batch.is_signalled, true)
        {
            let _ = rustix::io::write(&self.signal, &1u64.to_ne_bytes());
        }
    }
}

/// The start of a record.
pub fn head<T: bytemuck::Pod>(record: &[u8]) -> Option<T> {
    record.get(..size_of::<T>()).map(bytemuck::pod_read_unaligned)
}
