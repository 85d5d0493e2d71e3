//! The flight recorder: one JVM's last ten minutes, in memory, as the sections of a recording.

use super::{
    blocks::Packer,
    encode::Encoder,
    records::Plain,
    totals::Resumption,
    writer::{closing, first_header},
};
use crate::packing::{compress, decompress};
use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use model::{Event, What};
use std::{
    collections::VecDeque,
    mem,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

const KEPT: SignedDuration = SignedDuration::from_mins(10);
/// The oldest section goes as a whole, once it is this old or this part of the JVM's memory.
const SECTION: (SignedDuration, usize) = (SignedDuration::from_secs(30), 8);
/// Records are compressed as soon as there are so many, each time with a new context.
const CHUNK_BYTES: usize = 64 << 10;
/// No JVM gets more than one in so many parts of the memory.
const LEAST_SHARERS: usize = 4;

/// What the flights of all JVMs may take together.
pub struct FlightMemory {
    limit: usize,
    used: AtomicUsize,
    flights: AtomicUsize,
}

pub struct Flight {
    memory: Arc<FlightMemory>,
    bytes: usize,
    /// The oldest first. The encoder is that of the last.
    sections: VecDeque<Section>,
    encoder: Encoder,
    /// `None` before the attach.
    resumption: Option<Resumption>,
    /// The latest, and the number of its section.
    census: Option<(Event, Option<u64>)>,
}

struct Section {
    /// `None` for the one with the attach.
    resumption: Option<Resumption>,
    since: Timestamp,
    chunks: Vec<Box<[u8]>>,
    bytes: usize,
}

impl FlightMemory {
    pub fn new(limit: usize) -> Arc<Self> {
        Arc::new(Self { limit, used: 0.into(), flights: 0.into() })
    }

    pub fn used(&self) -> usize {
        self.used.load(Relaxed)
    }

    /// For one flight. It can have more than an even share while others leave theirs unused.
    fn allowance(&self) -> usize {
        let sharers = if self.used() > self.limit { self.flights.load(Relaxed) } else { 0 };
        self.limit / sharers.max(LEAST_SHARERS)
    }
}

impl Flight {
    pub fn new(memory: Arc<FlightMemory>) -> Self {
        memory.flights.fetch_add(1, Relaxed);
        let (sections, encoder, resumption, census) = Default::default();
        Self { memory, bytes: 0, sections, encoder, resumption, census }
    }

    /// The first event of all is the attach. After an error, nothing more may be added.
    pub fn add(&mut self, event: &Event) -> Result<()> {
        let now = self.resumption.as_ref().map_or(event.time, |it| it.time);
        let is_full = |it: &Section| {
            now.duration_since(it.since) >= SECTION.0
                || it.bytes >= self.memory.allowance() / SECTION.1
        };
        if self.sections.back().is_none_or(is_full) {
            self.begin_section(now);
        }
        self.encoder.add(event)?;
        Resumption::follow(&mut self.resumption, event);
        if let What::Census(_) = event.what {
            self.census =
                Some((event.clone(), self.resumption.as_ref().and_then(|it| it.sections)));
        }
        if self.encoder.out.len() >= CHUNK_BYTES {
            self.compress();
        }
        while let Some(next) = self.sections.get(1)
            && (now.duration_since(next.since) >= KEPT || self.bytes > self.memory.allowance())
        {
            let freed = self.sections.pop_front().map_or(0, |it| it.bytes);
            self.bytes -= freed;
            self.memory.used.fetch_sub(freed, Relaxed);
        }
        Ok(())
    }

    /// From when it has everything.
    pub fn since(&self) -> Option<Timestamp> {
        self.sections.front().map(|it| it.since)
    }

    /// The bytes of a file, with the latest census however old that is.
    pub fn recording(&self) -> Result<Vec<u8>> {
        let header = first_header();
        let mut file = header.encode();
        for (index, section) in self.sections.iter().enumerate() {
            let (mut packer, mut opening) = (Packer::new(header.run)?, Encoder::default());
            if let Some(resumption) = &section.resumption {
                Plain::Resumption(resumption.clone().into()).write(&mut opening.out)?;
                if let Some((census, number)) = &self.census
                    && index == 0
                    && *number < resumption.sections
                {
                    opening.add(census)?;
                }
            }
            let mut records = opening.out;
            section.chunks.iter().for_each(|chunk| records.extend(decompress(chunk)));
            let is_last = index + 1 == self.sections.len();
            if is_last {
                records.extend(&self.encoder.out);
            }
            file.extend(packer.pack(&records)?);
            let end = if is_last { Plain::End { is_continued: false } } else { Plain::SectionEnd };
            file.extend(closing(end, packer.checksum())?);
        }
        Ok(file)
    }

    fn begin_section(&mut self, since: Timestamp) {
        self.compress();
        self.encoder = Encoder::default();
        if let Some(resumption) = &mut self.resumption {
            resumption.sections = resumption.next_section();
        }
        let resumption = self.resumption.clone();
        self.sections.push_back(Section { resumption, since, chunks: Vec::new(), bytes: 0 });
    }

    fn compress(&mut self) {
        let Some(section) = self.sections.back_mut() else { return };
        let chunk = compress(&mem::take(&mut self.encoder.out));
        section.bytes += chunk.len();
        self.bytes += chunk.len();
        self.memory.used.fetch_add(chunk.len(), Relaxed);
        section.chunks.push(chunk);
    }
}

impl Drop for Flight {
    fn drop(&mut self) {
        self.memory.used.fetch_sub(self.bytes, Relaxed);
        self.memory.flights.fetch_sub(1, Relaxed);
    }
}
