//! A chunk: a header, events, their constants and their types. A file is any number of them.

use super::{constants::Constants, metadata::METADATA, types::Type, values::Values};
use crate::transcript::Time;

const HEADER_BYTES: usize = 68;
/// Format 2.0, which every reader since JDK 11's knows.
const MAGIC: &[u8] = b"FLR\0\0\x02\0\0";
/// The chunk is finished, and its integers are compressed.
const FEATURES: [u8; 4] = [0, 0, 0, 1];
const TICKS_PER_SECOND: i64 = 1_000_000_000;

/// A chunk is in memory until it ends, and says its constants anew.
const MAX_BYTES: usize = 2 << 20;
const MAX_NS: Time = 60 * TICKS_PER_SECOND;

#[derive(Default)]
pub struct Chunk {
    pub constants: Constants,
    events: Vec<u8>,
    /// The time of tick 0, in all chunks.
    origin: Time,
    begin: Time,
    end: Time,
}

impl Chunk {
    pub fn first(time: Time) -> Self {
        Self { origin: time, begin: time, end: time, ..Self::default() }
    }

    /// The latest time so far.
    pub fn end(&self) -> Time {
        self.end
    }

    pub fn reach(&mut self, time: Time) {
        self.end = self.end.max(time);
    }

    pub fn is_empty(&self) -> bool {
        self.events.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.events.len() + self.constants.bytes() >= MAX_BYTES || self.end - self.begin >= MAX_NS
    }

    pub fn add(&mut self, of: Type, time: Time, fields: impl FnOnce(Values) -> Values) {
        self.reach(time);
        fields(Values::default().long(of as i64).long(time - self.origin))
            .append_as_event(&mut self.events);
    }

    /// Appends it, and begins the next.
    pub fn close(&mut self, out: &mut Vec<u8>) {
        // Mission Control takes chunks that begin at the same time for copies of one.
        self.reach(self.begin.saturating_add(1));
        let (mut body, ticks) = (std::mem::take(&mut self.events), self.begin - self.origin);
        let start = |id| Values::default().long(id).long(ticks).long(0);
        let constants_at = HEADER_BYTES + body.len();
        // No earlier constants precede these.
        start(1).long(0).flag(true).and(&self.constants.take().0).append_as_event(&mut body);
        let metadata_at = HEADER_BYTES + body.len();
        // The same number in each chunk spares a reader the work.
        start(0).long(1).and(&METADATA).append_as_event(&mut body);

        let places = [HEADER_BYTES + body.len(), constants_at, metadata_at].map(|it| it as i64);
        let times = [self.begin, self.end - self.begin, ticks, TICKS_PER_SECOND];
        out.extend(MAGIC);
        out.extend(places.into_iter().chain(times).flat_map(i64::to_be_bytes));
        out.extend(FEATURES);
        out.extend(body);
        self.begin = self.end;
    }
}
