//! Fans events out to handlers. Each has its own thread and queue, so none can delay another.

use super::{Demand, Event, Kind};
use crate::fault;
use std::{
    collections::BTreeMap,
    io,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
        mpsc,
    },
    thread::{self, JoinHandle},
};

/// The events that may wait for one handler. Further ones are dropped and counted.
pub const QUEUE_CAPACITY: usize = 8192;

/// So many are handed over at once, at the most.
const BATCH: usize = 256;

pub trait Handler {
    fn handle(&mut self, event: &Event);
}

#[derive(Default)]
pub struct Bus {
    queues: Vec<Queue>,
    demand: Demand,
    /// In place of queues.
    inline: Option<Vec<Inline>>,
}

type Inline = (&'static [Kind], Box<dyn Handler + Send>);

struct Queue {
    name: &'static str,
    kinds: &'static [Kind],
    sender: mpsc::Sender<Vec<Arc<Event>>>,
    batch: Vec<Arc<Event>>,
    waiting: Arc<AtomicUsize>,
    dropped: u64,
    /// The latest count of losses, if that was itself dropped.
    missed_loss: Option<Arc<Event>>,
    thread: JoinHandle<()>,
}

impl Bus {
    pub fn with_demand(demand: Demand) -> Self {
        Self { demand, ..Self::default() }
    }

    /// For a source that can wait, as a file can: the handlers run in its thread, and lose nothing.
    pub fn inline() -> Self {
        Self { inline: Some(Vec::new()), ..Self::default() }
    }

    /// Frames of the heap need a watcher here, as well as a handler.
    pub fn demand(&self) -> &Demand {
        &self.demand
    }

    pub fn register(
        &mut self,
        name: &'static str,
        kinds: &'static [Kind],
        mut handler: impl Handler + Send + 'static,
    ) -> io::Result<()> {
        if let Some(handlers) = &mut self.inline {
            handlers.push((kinds, Box::new(handler)));
            return Ok(());
        }
        let (sender, receiver) = mpsc::channel::<Vec<Arc<Event>>>();
        let waiting = Arc::new(AtomicUsize::new(0));
        let handled = waiting.clone();
        let thread =
            thread::Builder::new().name(name.into()).spawn(fault::alongside(move || {
                for event in receiver.into_iter().flatten() {
                    handler.handle(&event);
                    handled.fetch_sub(1, Relaxed);
                }
            }))?;
        self.queues.push(Queue {
            name,
            kinds,
            sender,
            batch: Vec::new(),
            waiting,
            dropped: 0,
            missed_loss: None,
            thread,
        });
        Ok(())
    }

    /// Whether any handler takes this kind. If none does, nothing need be gathered for it.
    pub fn wants(&self, kind: Kind) -> bool {
        self.queues.iter().any(|queue| queue.kinds.contains(&kind))
    }

    /// Never waits for a queue. The event may lie until the next [`flush`](Self::flush), as waking
    /// a handler costs far more than most events do.
    pub fn post(&mut self, event: Event) {
        let kind = event.what.kind();
        let inline = self.inline.iter_mut().flatten().filter(|(kinds, _)| kinds.contains(&kind));
        inline.for_each(|(_, handler)| handler.handle(&event));
        let event = Arc::new(event);
        for queue in self.queues.iter_mut().filter(|queue| queue.kinds.contains(&kind)) {
            queue.offer(kind, &event);
        }
    }

    pub fn flush(&mut self) {
        self.queues.iter_mut().for_each(Queue::flush);
    }

    /// Wakes no handler for which only events of these kinds wait.
    pub fn flush_unless_only(&mut self, kinds: &[Kind]) {
        let has_more =
            |queue: &&mut Queue| queue.batch.iter().any(|it| !kinds.contains(&it.what.kind()));
        self.queues.iter_mut().filter(has_more).for_each(Queue::flush);
    }

    /// The events dropped so far, by handler.
    pub fn dropped(&self) -> BTreeMap<&'static str, u64> {
        self.queues.iter().map(|queue| (queue.name, queue.dropped)).collect()
    }

    /// Waits until every handler has emptied its queue.
    pub fn close(mut self) {
        self.flush();
        let threads: Vec<_> = self.queues.into_iter().map(|queue| queue.thread).collect();
        for thread in threads {
            // A handler's panic has been noted as a fault already.
            let _ = thread.join();
        }
    }
}

impl Handler for Bus {
    fn handle(&mut self, event: &Event) {
        self.post(event.clone());
    }
}

impl Queue {
    fn offer(&mut self, kind: Kind, event: &Arc<Event>) {
        // No later count will make up for the last one, so it goes ahead of the detach.
        if kind == Kind::Lifecycle
            && let Some(loss) = self.missed_loss.take()
        {
            self.dropped -= 1;
            self.send(loss);
        }
        let has_room = kind == Kind::Lifecycle || self.waiting.load(Relaxed) < QUEUE_CAPACITY;
        if kind == Kind::Loss {
            self.missed_loss = (!has_room).then(|| event.clone());
        }
        if has_room { self.send(event.clone()) } else { self.dropped += 1 }
    }

    fn send(&mut self, event: Arc<Event>) {
        self.waiting.fetch_add(1, Relaxed);
        self.batch.push(event);
        if self.batch.len() >= BATCH {
            self.flush();
        }
    }

    fn flush(&mut self) {
        if !self.batch.is_empty()
            && let Err(unsent) = self.sender.send(std::mem::take(&mut self.batch))
        {
            self.dropped += unsent.0.len() as u64;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Ending, What};

    /// Takes nothing until its gate is dropped.
    struct Gated {
        gate: mpsc::Receiver<()>,
        seen: mpsc::Sender<Kind>,
    }

    impl Handler for Gated {
        fn handle(&mut self, event: &Event) {
            let _ = self.gate.recv();
            self.seen.send(event.what.kind()).unwrap();
        }
    }

    fn register(
        bus: &mut Bus,
        name: &'static str,
        kinds: &'static [Kind],
    ) -> (mpsc::Sender<()>, mpsc::Receiver<Kind>) {
        let ((open, gate), (seen, log)) = (mpsc::channel(), mpsc::channel());
        bus.register(name, kinds, Gated { gate, seen }).unwrap();
        (open, log)
    }

    fn event(what: What) -> Event {
        Event { pid: 1, time: jiff::Timestamp::UNIX_EPOCH, what }
    }

    #[test]
    fn a_stalled_handler_loses_a_counted_number_and_holds_up_nobody() {
        let mut bus = Bus::default();
        let (gate, stalled) = register(&mut bus, "stalled", Kind::ALL);
        let (_, quick) = register(&mut bus, "quick", &[Kind::Allocation]);
        for _ in 0..QUEUE_CAPACITY + 100 {
            bus.post(event(What::Allocation { allocated_bytes: 1, allocated_objects: None }));
            bus.flush();
            assert_eq!(quick.recv(), Ok(Kind::Allocation));
        }
        bus.post(event(What::Detached { reason: Ending::Stopped, exit: None }));
        assert_eq!(bus.dropped(), [("stalled", 100), ("quick", 0)].into());
        drop(gate);
        bus.close();
        let stalled: Vec<_> = stalled.iter().collect();
        assert_eq!((stalled.len(), stalled.last()), (QUEUE_CAPACITY + 1, Some(&Kind::Lifecycle)));
        assert_eq!(quick.iter().count(), 0);
    }
}
