//! The history of each JVM by pid, shared between the bus and the outputs that answer questions.

use super::{History, Retention, Roster, TileFrame};
use jiff::Timestamp;
use model::{Demand, Ending, Event, Handler, Kind, Moment, What};
use parking_lot::{Mutex, MutexGuard};
use serde::Serialize;
use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};
use tokio::sync::broadcast;

/// A subscriber that falls further behind is told how many it missed.
const NEWS_CAPACITY: usize = 1024;

#[derive(Clone)]
pub struct Observatory {
    jvms: Arc<Mutex<BTreeMap<u32, History>>>,
    news: broadcast::Sender<News>,
    was_exit_heard: Arc<AtomicBool>,
    demand: Demand,
    roster: Arc<Mutex<Roster>>,
    /// The uid of each JVM that has one. It is set before a pid's history comes, and stays as long.
    owners: Arc<Mutex<BTreeMap<u32, u32>>>,
    is_replay: bool,
    is_fleet: bool,
}

/// What has just been added to a history.
#[derive(Clone)]
pub enum News {
    /// Of a [`Kind::READABLE`] kind.
    Event(Arc<Event>),
    Frame(NewFrame),
}

/// Without its tiles, which a slow subscriber would keep in memory.
#[derive(Clone, Serialize)]
#[serde(tag = "type", rename = "frame")]
pub struct NewFrame {
    pub pid: u32,
    time: Timestamp,
    id: u64,
    moment: Moment,
    raced: bool,
}

impl Default for Observatory {
    fn default() -> Self {
        Self {
            jvms: Arc::default(),
            news: broadcast::Sender::new(NEWS_CAPACITY),
            was_exit_heard: Arc::default(),
            demand: Demand::default(),
            roster: Arc::default(),
            owners: Arc::default(),
            is_replay: false,
            is_fleet: false,
        }
    }
}

impl Observatory {
    /// For a recording: it keeps far more of the past.
    pub fn for_replay() -> Self {
        Self { is_replay: true, ..Self::default() }
    }

    /// For every JVM on a node, of which there may be none.
    pub fn for_fleet() -> Self {
        Self { is_fleet: true, ..Self::default() }
    }

    pub fn is_fleet(&self) -> bool {
        self.is_fleet
    }

    pub fn is_ready(&self) -> bool {
        match self.is_fleet {
            true => self.roster().is_ready,
            false => self.is_replay || self.jvms().values().any(History::is_attached),
        }
    }

    /// Empty but for a fleet.
    pub fn roster(&self) -> MutexGuard<'_, Roster> {
        self.roster.lock()
    }

    pub fn set_owner(&self, pid: u32, uid: Option<u32>) {
        match uid {
            Some(uid) => self.owners.lock().insert(pid, uid),
            None => self.owners.lock().remove(&pid),
        };
    }

    pub fn owner_of(&self, pid: u32) -> Option<u32> {
        self.owners.lock().get(&pid).copied()
    }

    pub fn has_jvm_of(&self, uid: u32) -> bool {
        self.owners.lock().values().any(|&owner| owner == uid)
    }

    pub fn is_replay(&self) -> bool {
        self.is_replay
    }

    /// Hold it briefly: events wait meanwhile.
    pub fn jvms(&self) -> MutexGuard<'_, BTreeMap<u32, History>> {
        self.jvms.lock()
    }

    /// Whoever shows frames says so here, or none are gathered.
    pub fn demand(&self) -> &Demand {
        &self.demand
    }

    /// Whether a subscriber was told of a JVM's exit.
    pub fn was_exit_heard(&self) -> bool {
        self.was_exit_heard.load(Relaxed)
    }

    pub fn subscribe(&self) -> broadcast::Receiver<News> {
        self.news.subscribe()
    }
}

impl Handler for Observatory {
    fn handle(&mut self, event: &Event) {
        let (mut jvms, pid) = (self.jvms(), event.pid);
        if let What::Attached(vm) = &event.what {
            let retention = if self.is_replay { Retention::REPLAY } else { Retention::LIVE };
            jvms.insert(pid, History::retaining(pid, vm.clone(), event.time, retention));
        }
        let Some(history) = jvms.get_mut(&pid) else { return };
        history.add(event);
        let news = match event.what.kind() {
            _ if self.news.receiver_count() == 0 => None,
            Kind::Heap => history.frames().latest().map(|frame| {
                let &TileFrame { id, time, moment, raced, .. } = &**frame;
                News::Frame(NewFrame { pid, time, id, moment, raced })
            }),
            kind => Kind::READABLE.contains(&kind).then(|| News::Event(Arc::new(event.clone()))),
        };
        if news.is_some() && matches!(event.what, What::Detached { reason: Ending::JvmExited }) {
            self.was_exit_heard.store(true, Relaxed);
        }
        // It fails only if the last subscriber has just left.
        let _ = news.map(|news| self.news.send(news));
    }
}
