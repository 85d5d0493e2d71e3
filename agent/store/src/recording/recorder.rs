//! Takes events from the bus to the writer, in bounded memory however slow the disk is.

use super::Writer;
use anyhow::{Result, anyhow, bail};
use jiff::Timestamp;
use model::{Event, Handler, Kind, Loss, Watch, What};
use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
        mpsc,
    },
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

/// The longest that an event waits for others to share its block.
const FLUSH_INTERVAL: Duration = Duration::from_secs(1);
const BATCH_BYTES: usize = 4 << 20;
/// Of events that wait for the disk. Frames may fill only half, which leaves room for pauses.
const BACKLOG_BYTES: usize = 128 << 20;

/// The bus's end.
pub struct Recorder {
    sender: mpsc::Sender<Event>,
    backlog: Arc<AtomicUsize>,
    /// The latest from the bus, which knows nothing of what is dropped here.
    loss: Loss,
    dropped: u64,
    is_loss_stored: bool,
}

/// The disk's end.
pub struct Writing(JoinHandle<Result<()>>);

impl Recorder {
    /// On the bus, and among the handlers that have lost events.
    pub const NAME: &str = "record";

    /// Frames are asked for until the writing ends.
    pub fn start(writer: Writer, frames: Watch) -> io::Result<(Self, Writing)> {
        let (sender, events) = mpsc::channel();
        let recorder = Self::new(sender);
        let written = recorder.backlog.clone();
        let thread = thread::Builder::new().name("record-writer".into()).spawn(move || {
            let _frames = frames;
            let outcome = write_all(writer, &events, &written);
            drop(events);
            written.store(0, Relaxed);
            outcome
        })?;
        Ok((recorder, Writing(thread)))
    }

    fn new(sender: mpsc::Sender<Event>) -> Self {
        let (backlog, loss) = Default::default();
        Self { sender, backlog, loss, dropped: 0, is_loss_stored: true }
    }

    /// Returns whether there was room.
    fn offer(&self, event: &Event, room: usize) -> bool {
        let has_room = self.backlog.load(Relaxed) < room;
        if has_room {
            self.backlog.fetch_add(size(event), Relaxed);
            // A writer that has failed has said so, and nothing waits for it any more.
            if self.sender.send(event.clone()).is_err() {
                self.backlog.store(0, Relaxed);
            }
        }
        has_room
    }
}

impl Handler for Recorder {
    fn handle(&mut self, event: &Event) {
        let room = match event.what.kind() {
            Kind::Lifecycle => usize::MAX,
            Kind::Heap => BACKLOG_BYTES / 2,
            _ => BACKLOG_BYTES,
        };
        if let What::Loss(loss) = &event.what {
            (self.loss, self.is_loss_stored) = (loss.clone(), false);
        }
        if !self.is_loss_stored {
            let mut loss = self.loss.clone();
            if self.dropped > 0 {
                *loss.handlers.entry(Self::NAME).or_default() += self.dropped;
            }
            self.is_loss_stored = self.offer(&Event { what: What::Loss(loss), ..*event }, room);
        }
        if event.what.kind() != Kind::Loss && !self.offer(event, room) {
            if self.dropped == 0 {
                log::warn!(
                    "the recording cannot keep up; it drops and counts events, frames first"
                );
            }
            (self.dropped, self.is_loss_stored) = (self.dropped + 1, false);
        }
    }
}

impl Writing {
    /// Waits for the last block, which follows the dropping of the recorder.
    pub fn finish(self) -> Result<()> {
        self.0.join().unwrap_or_else(|_| Err(anyhow!("the recording ended with a panic")))
    }
}

/// About the memory that an event holds.
fn size(event: &Event) -> usize {
    512 + match &event.what {
        What::Heap(frame) => frame.spaces.iter().map(|space| 13 * space.tiles.kinds.len()).sum(),
        What::AllocationSamples { samples } => 128 * samples.len(),
        What::CpuSamples { samples } => size_of_val(&samples[..]),
        What::Lifetimes(it) => 64 * (it.deaths.len() + it.promotions.len() + it.live.len()),
        _ => 0,
    }
}

fn write_all(
    mut writer: Writer,
    events: &mpsc::Receiver<Event>,
    backlog: &AtomicUsize,
) -> Result<()> {
    let batch_bytes = BATCH_BYTES.min(writer.limits.file_bytes as usize / 2);
    let mut write = || {
        while let Some((batch, bytes)) = next_batch(events, batch_bytes) {
            writer.write(&batch)?;
            backlog.fetch_sub(bytes, Relaxed);
        }
        writer.finish()
    };
    let (outcome, path) = (write(), writer.path());
    match outcome {
        Ok(true) => log::info!("recorded to {path:?}; `agent replay` and `agent report` open it"),
        Ok(false) => {}
        Err(why) => {
            log::error!(
                "cannot write to {path:?}: {why:#}; the recording stops, observing goes on"
            );
            if writer.discard_if_empty()? {
                bail!("nothing was recorded to {path:?}");
            }
            bail!("the recording in {path:?} stopped early, at {:.0}", Timestamp::now());
        }
    }
    Ok(())
}

fn next_batch(events: &mpsc::Receiver<Event>, max_bytes: usize) -> Option<(Vec<Event>, usize)> {
    let first = events.recv().ok()?;
    // The attach is written at once: from then on, the file opens.
    let wait = if first.what.kind() == Kind::Lifecycle { Duration::ZERO } else { FLUSH_INTERVAL };
    let (due, mut bytes, mut batch) = (Instant::now() + wait, size(&first), vec![first]);
    while bytes < max_bytes
        && let Some(left) = due.checked_duration_since(Instant::now())
        && let Ok(event) = events.recv_timeout(left)
    {
        bytes += size(&event);
        batch.push(event);
    }
    Some((batch, bytes))
}

#[cfg(test)]
mod tests {
    use super::*;
    use model::{Ending, HeapFrame, Moment};

    #[test]
    fn a_stalled_disk_costs_frames_first_and_the_count_is_stored() {
        let (sender, waiting) = mpsc::channel();
        let mut recorder = Recorder::new(sender);
        let mut handle = |backlog, what| {
            recorder.backlog.store(backlog, Relaxed);
            recorder.handle(&Event { pid: 1, time: Timestamp::UNIX_EPOCH, what });
        };
        let frame = HeapFrame { moment: Moment::Timer, probe_ns: 0, agent_ns: 0, spaces: vec![] };
        let promotion = What::Promotion { promoted_bytes: 1 };
        handle(0, What::Loss(Loss { records: 7, ..Loss::default() }));
        handle(BACKLOG_BYTES / 2, promotion.clone());
        handle(BACKLOG_BYTES / 2, What::Heap(frame));
        handle(BACKLOG_BYTES, promotion);
        handle(BACKLOG_BYTES, What::Detached { reason: Ending::Stopped, exit: None });

        let stored = Vec::from_iter(waiting.try_iter().map(|event| event.what));
        let kinds = Vec::from_iter(stored.iter().map(What::kind));
        assert_eq!(kinds, [Kind::Loss, Kind::Promotion, Kind::Loss, Kind::Lifecycle]);
        let lost = Loss { records: 7, handlers: [("record", 2)].into(), ..Loss::default() };
        assert!(matches!(&stored[2], What::Loss(loss) if *loss == lost));
    }
}
