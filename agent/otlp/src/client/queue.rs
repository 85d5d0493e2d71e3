//! The requests of one signal that wait to be sent, within a fixed size.

use super::accounts::{Account, Accounts, Outcome};
use crate::settings::Signal;
use bytes::Bytes;
use flate2::{Compression, write::GzEncoder};
use parking_lot::{Condvar, Mutex, MutexGuard};
use prost::Message;
use std::{
    collections::VecDeque,
    io::Write,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};
use tokio::sync::{Notify, watch};

const CAPACITY_BYTES: usize = 8 << 20;
/// How often a wait asks whether the agent is to stop.
const TICK: Duration = Duration::from_millis(100);

/// How long to wait for a receiver that settles nothing, unless the flag is set.
pub struct Patience(pub Duration, pub Arc<AtomicBool>);

pub struct Queue {
    pub signal: Signal,
    is_gzipped: bool,
    /// With none, nothing waits for room.
    patience: Option<Patience>,
    state: Mutex<State>,
    settled: Condvar,
    pushed: Notify,
    is_hurried: watch::Sender<bool>,
    pub account: Account,
}

struct State {
    waiting: VecDeque<Bytes>,
    bytes: usize,
    is_sending: bool,
    is_closed: bool,
    /// When a request was last settled, or came to an idle sender.
    moved: Instant,
}

impl Queue {
    pub fn new(
        signal: Signal,
        is_gzipped: bool,
        patience: Option<Patience>,
        accounts: &Accounts,
    ) -> Self {
        let (waiting, moved) = (VecDeque::new(), Instant::now());
        Self {
            signal,
            is_gzipped,
            patience,
            state: State { waiting, bytes: 0, is_sending: false, is_closed: false, moved }.into(),
            settled: Condvar::new(),
            pushed: Notify::new(),
            is_hurried: watch::Sender::new(false),
            account: accounts.of(signal),
        }
    }

    pub fn push(&self, request: &impl Message) {
        let body = self.encode(request);
        let is_full = |it: &State| it.bytes > 0 && it.bytes + body.len() > CAPACITY_BYTES;
        let mut state = self.state.lock();
        self.wait_patiently(&mut state, is_full);
        if state.is_closed {
            return;
        }
        let was_whole = self.account.count(Outcome::Overflow).get() == 0;
        while is_full(&state) && self.pop(&mut state).is_some() {
            self.account.count(Outcome::Overflow).inc();
        }
        if !state.is_busy() {
            state.moved = Instant::now();
        }
        state.bytes += body.len();
        state.waiting.push_back(body);
        self.account.queued.set(state.bytes as i64);
        drop(state);
        self.pushed.notify_one();
        if was_whole && self.account.count(Outcome::Overflow).get() > 0 {
            let signal = self.signal.name();
            log::warn!("OTLP {signal}: the queue is full, so the oldest requests are dropped");
        }
    }

    /// The oldest, which then has to be [settled](Self::settle).
    pub async fn next(&self) -> Bytes {
        loop {
            {
                let mut state = self.state.lock();
                if let Some(body) = self.pop(&mut state) {
                    state.is_sending = true;
                    return body;
                }
            }
            self.pushed.notified().await;
        }
    }

    pub fn settle(&self, outcome: Outcome) {
        let mut state = self.state.lock();
        if std::mem::take(&mut state.is_sending) {
            self.account.count(outcome).inc();
        }
        // Giving up on one is no sign of life.
        if !matches!(outcome, Outcome::Expired) {
            state.moved = Instant::now();
        }
        self.settled.notify_all();
    }

    /// Says that the agent is ending. A recording's requests go on as they did.
    pub fn hurry(&self) {
        self.is_hurried.send_replace(self.patience.is_none());
    }

    pub async fn hurried(&self) {
        let _ = self.is_hurried.subscribe().wait_for(|&it| it).await;
    }

    /// Waits until all are settled, for as long as its patience lasts or else until `deadline`.
    pub fn close(&self, deadline: Instant) {
        let mut state = self.state.lock();
        match self.patience {
            Some(_) => self.wait_patiently(&mut state, State::is_busy),
            None => _ = self.settled.wait_while_until(&mut state, |it| it.is_busy(), deadline),
        }
        drop(state);
        self.abandon();
    }

    /// Counts all that is left as lost, and takes no more.
    pub fn abandon(&self) {
        let mut state = self.state.lock();
        let left = state.waiting.len() + usize::from(state.is_sending);
        self.account.count(Outcome::Expired).inc_by(left as u64);
        state.waiting.clear();
        (state.bytes, state.is_sending, state.is_closed) = (0, false, true);
        self.account.queued.set(0);
        self.settled.notify_all();
    }

    fn encode(&self, request: &impl Message) -> Bytes {
        let mut body = request.encode_to_vec();
        if self.is_gzipped {
            let mut packer = GzEncoder::new(Vec::new(), Compression::fast());
            // Writing to memory does not fail.
            body = packer.write_all(&body).and_then(|()| packer.finish()).unwrap_or_default();
        }
        body.into_boxed_slice().into()
    }

    fn pop(&self, state: &mut State) -> Option<Bytes> {
        let body = state.waiting.pop_front()?;
        state.bytes -= body.len();
        self.account.queued.set(state.bytes as i64);
        Some(body)
    }

    fn wait_patiently(&self, state: &mut MutexGuard<State>, holds: impl Fn(&State) -> bool) {
        let Some(Patience(time, stop)) = &self.patience else { return };
        while holds(state) && state.moved.elapsed() < *time && !stop.load(Relaxed) {
            self.settled.wait_for(state, TICK);
        }
    }
}

impl State {
    fn is_busy(&self) -> bool {
        self.is_sending || !self.waiting.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::thread;
    use tokio::runtime::Builder;

    fn filled(patience: Option<Patience>, send: impl FnOnce(&Queue) + Send) -> Queue {
        let queue = Queue::new(Signal::Metrics, false, patience, &Accounts::new().unwrap());
        thread::scope(|scope| {
            scope.spawn(|| send(&queue));
            for number in 0..40 {
                queue.push(&vec![number; (1 << 20) - 16]);
                assert!(queue.account.queued.get() <= CAPACITY_BYTES as i64);
            }
        });
        queue
    }

    fn number_of_next(queue: &Queue) -> u8 {
        let runtime = Builder::new_current_thread().build().unwrap();
        *runtime.block_on(queue.next()).last().unwrap()
    }

    #[test]
    fn a_full_queue_keeps_the_newest_and_every_request_is_counted_once() {
        let queue = filled(None, |_| ());
        assert_eq!(
            (queue.account.count(Outcome::Overflow).get(), number_of_next(&queue)),
            (32, 32)
        );
        queue.close(Instant::now());
        queue.settle(Outcome::Sent);
        assert_eq!((queue.account.tally().sent, queue.account.tally().lost), (0, 40));
    }

    #[test]
    fn a_recording_waits_for_a_slow_receiver_but_not_for_a_dead_one() {
        let patience = |time| Some(Patience(time, Arc::default()));
        let queue = filled(patience(Duration::from_secs(600)), |queue| {
            for number in 0..40 {
                thread::sleep(Duration::from_millis(10));
                assert_eq!(number_of_next(queue), number);
                queue.settle(Outcome::Sent);
            }
        });
        assert_eq!((queue.account.tally().sent, queue.account.tally().lost), (40, 0));
        assert_eq!(filled(patience(TICK), |_| ()).account.tally().lost, 32);
    }
}
