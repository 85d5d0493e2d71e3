//! What has been encoded and not yet sent: packed, and in bounded memory however slowly clients read.

use axum::body::Body;
use futures_util::stream;
use parking_lot::{Condvar, Mutex};
use std::{
    collections::{BTreeMap, VecDeque},
    io::{self, ErrorKind, Write},
    sync::Arc,
    time::{Duration, Instant},
};
use tokio::{sync::Notify, task::yield_now};
use zstd::bulk::{Compressor, Decompressor};

/// A connection holds one unpacked block at a time.
pub const BLOCK_BYTES: usize = 32 << 10;
/// A client that takes a block this often, which is 256 KiB a second, is never cut off.
const TIME_PER_BLOCK: Duration = Duration::from_millis(125);
/// How far it may fall behind that pace.
const GRACE: Duration = Duration::from_secs(3);

pub struct Backlog {
    capacity: usize,
    answers: Mutex<Answers>,
    room: Condvar,
    unpacker: Mutex<Decompressor<'static>>,
}

/// An answer that is not here has been cut off, or its client has left.
#[derive(Default)]
struct Answers {
    by_id: BTreeMap<u64, Answer>,
    next_id: u64,
    bytes: usize,
}

struct Answer {
    blocks: VecDeque<Box<[u8]>>,
    is_whole: bool,
    /// From then on its client is too slow.
    due: Instant,
    changed: Arc<Notify>,
}

/// Blocks while the backlog is full. Dropped before it has finished, it cuts the answer off.
pub struct Writer {
    backlog: Arc<Backlog>,
    id: u64,
    block: Vec<u8>,
    packer: Compressor<'static>,
}

struct Reader {
    backlog: Arc<Backlog>,
    id: u64,
    changed: Arc<Notify>,
}

impl Backlog {
    pub fn new(capacity: usize) -> Arc<Self> {
        let (answers, room, unpacker) = Default::default();
        Arc::new(Self { capacity, answers, room, unpacker })
    }

    /// A new answer. Its body ends with an error unless all of it was written and sent.
    pub fn open(self: &Arc<Self>) -> (Writer, Body) {
        let (mut answers, changed) = (self.answers.lock(), Arc::new(Notify::new()));
        let (id, due, blocks) = (answers.next_id, Instant::now(), VecDeque::new());
        answers.next_id += 1;
        answers.by_id.insert(id, Answer { blocks, is_whole: false, due, changed: changed.clone() });
        drop(answers);
        let reader = Reader { backlog: self.clone(), id, changed };
        let blocks = stream::try_unfold(reader, async |reader| {
            reader.next().await.map(|block| block.map(|block| (block, reader)))
        });
        let (block, packer) = (Vec::with_capacity(BLOCK_BYTES), Compressor::default());
        (Writer { backlog: self.clone(), id, block, packer }, Body::from_stream(blocks))
    }

    /// Waits for room. Clients that are too slow have to give theirs up, the slowest first.
    fn add(&self, id: u64, block: Box<[u8]>) -> io::Result<()> {
        let mut answers = self.answers.lock();
        // One block always fits, so that a client that keeps up waits for no other.
        while answers.by_id.get(&id).is_some_and(|own| !own.blocks.is_empty())
            && answers.bytes + block.len() > self.capacity
            && let Some((due, slowest)) = answers.slowest()
        {
            if due <= Instant::now() {
                answers.remove(slowest);
            } else {
                self.room.wait_until(&mut answers, due);
            }
        }
        let (answer, bytes) = (answers.get(id)?, block.len());
        // It is not the client's fault if it had nothing to take.
        if answer.blocks.is_empty() {
            answer.due = Instant::now() + GRACE;
        }
        answer.blocks.push_back(block);
        answer.changed.notify_one();
        answers.bytes += bytes;
        Ok(())
    }
}

impl Answers {
    fn get(&mut self, id: u64) -> io::Result<&mut Answer> {
        self.by_id.get_mut(&id).ok_or(ErrorKind::ConnectionAborted.into())
    }

    fn slowest(&self) -> Option<(Instant, u64)> {
        let holders = self.by_id.iter().filter(|(_, answer)| !answer.blocks.is_empty());
        holders.map(|(&id, answer)| (answer.due, id)).min()
    }

    fn remove(&mut self, id: u64) {
        if let Some(answer) = self.by_id.remove(&id) {
            self.bytes -= answer.blocks.iter().map(|block| block.len()).sum::<usize>();
            answer.changed.notify_one();
        }
    }
}

impl Writer {
    pub fn finish(mut self) -> io::Result<()> {
        self.flush()?;
        let mut answers = self.backlog.answers.lock();
        let answer = answers.get(self.id)?;
        answer.is_whole = true;
        answer.changed.notify_one();
        Ok(())
    }
}

impl Write for Writer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.block.len() == BLOCK_BYTES {
            self.flush()?;
        }
        let count = bytes.len().min(BLOCK_BYTES - self.block.len());
        self.block.extend_from_slice(&bytes[..count]);
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        if !self.block.is_empty() {
            self.backlog.add(self.id, self.packer.compress(&self.block)?[..].into())?;
            self.block.clear();
        }
        Ok(())
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        let mut answers = self.backlog.answers.lock();
        if answers.get(self.id).is_ok_and(|answer| !answer.is_whole) {
            answers.remove(self.id);
        }
    }
}

impl Reader {
    async fn next(&self) -> io::Result<Option<Vec<u8>>> {
        // Every connection shares one thread.
        yield_now().await;
        loop {
            match self.take()? {
                (Some(block), _) => {
                    return self.backlog.unpacker.lock().decompress(&block, BLOCK_BYTES).map(Some);
                }
                (None, true) => return Ok(None),
                (None, false) => self.changed.notified().await,
            }
        }
    }

    /// The next block if there is one, and whether all have been written.
    fn take(&self) -> io::Result<(Option<Box<[u8]>>, bool)> {
        let mut answers = self.backlog.answers.lock();
        let answer = answers.get(self.id)?;
        let (block, is_whole) = (answer.blocks.pop_front(), answer.is_whole);
        if let Some(block) = &block {
            answer.due = (answer.due + TIME_PER_BLOCK).min(Instant::now() + GRACE);
            answers.bytes -= block.len();
            self.backlog.room.notify_all();
        }
        Ok((block, is_whole))
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        self.backlog.answers.lock().remove(self.id);
        self.backlog.room.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use axum::body::to_bytes;
    use futures_util::StreamExt;
    use std::thread;
    use xxhash_rust::xxh3::xxh3_64;

    const CAPACITY: usize = 8 * BLOCK_BYTES;

    /// It cannot be packed.
    fn noise(bytes: usize) -> Vec<u8> {
        (0..bytes / 8).flat_map(|it| xxh3_64(&it.to_le_bytes()).to_le_bytes()).collect()
    }

    fn written(backlog: &Arc<Backlog>, bytes: &[u8]) -> Body {
        let (mut writer, body) = backlog.open();
        writer.write_all(bytes).and_then(|()| writer.finish()).unwrap();
        body
    }

    #[tokio::test]
    async fn an_answer_of_any_size_gets_through_and_only_a_stalled_one_is_cut_off() {
        let backlog = Backlog::new(CAPACITY);
        let stalled = written(&backlog, &noise(CAPACITY * 3 / 4));
        let small = written(&backlog, &[0; 10 * CAPACITY]);
        // With these two there is no room for a whole block, and the first has waited longer.
        let filling = written(&backlog, &noise(CAPACITY / 6));
        // A client that keeps up needs nobody's room.
        let (mut writer, body) = backlog.open();
        let mut blocks = body.into_data_stream();
        for block in noise(2 * BLOCK_BYTES).chunks(BLOCK_BYTES) {
            writer.write_all(block).and_then(|()| writer.flush()).unwrap();
            assert!(blocks.next().await.unwrap().unwrap() == block);
        }
        assert_eq!(backlog.answers.lock().by_id.len(), 4);
        drop((writer, blocks));

        let body = written(&backlog, &noise(2 * BLOCK_BYTES));
        assert!(backlog.answers.lock().bytes <= CAPACITY);
        assert!(to_bytes(body, usize::MAX).await.unwrap() == noise(2 * BLOCK_BYTES));
        assert!(to_bytes(stalled, usize::MAX).await.is_err());
        assert_eq!(to_bytes(small, usize::MAX).await.unwrap().len(), 10 * CAPACITY);
        drop(filling);

        let ((mut writer, body), large) = (backlog.open(), noise(10 * CAPACITY));
        let sent = large.clone();
        thread::spawn(move || writer.write_all(&sent).and_then(|()| writer.finish()));
        assert!(to_bytes(body, usize::MAX).await.unwrap() == large);
        assert_eq!(backlog.answers.lock().bytes, 0);
    }

    #[tokio::test]
    async fn each_end_learns_that_the_other_has_gone() {
        let backlog = Backlog::new(CAPACITY);
        let (mut writer, body) = backlog.open();
        writer.write_all(b"half").and_then(|()| writer.flush()).unwrap();
        drop(writer);
        assert!(to_bytes(body, usize::MAX).await.is_err());
        let (mut writer, body) = backlog.open();
        drop(body);
        assert!(writer.write_all(&noise(2 * BLOCK_BYTES)).is_err());
        assert!(backlog.answers.lock().by_id.is_empty());
    }
}
