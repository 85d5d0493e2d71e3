//! Turns events into records, and stores what repeats only once.

use super::{
    columns::{Columns, hollow},
    records::{Bulk, Cpu, Objects, Plain, Sample},
};
use anyhow::Result;
use jiff::Timestamp;
use model::{
    AllocationSample, Event, Frame, HeapFrame, Lifetimes, Method, Object, Stack, Tiles, What,
    text::Name,
};
use std::{collections::HashMap, mem, sync::Arc};

/// Past these, the tables begin anew with the next event. The reader's limits are well above them.
const TABLE_BYTES: usize = 32 << 20;
const SAMPLES: usize = 1 << 16;
/// An event with more samples, deaths or promotions is stored as several.
const EVENT_ITEMS: usize = 1 << 14;

/// The state of one section.
#[derive(Default)]
pub struct Encoder {
    /// Records that have not been taken yet.
    pub out: Vec<u8>,
    tables: Tables,
    sample_time_ns: i64,
    spaces: Vec<Arc<Tiles>>,
}

#[derive(Default)]
struct Tables {
    bytes: usize,
    names: HashMap<Name, u32>,
    methods: Table<Method>,
    frames: Table<Frame>,
    stacks: Table<Stack>,
    /// By address, which the held sample keeps from being used again.
    samples: HashMap<usize, (u32, Arc<AllocationSample>)>,
}

/// By id. An id leaves out lines and source files, so it only finds a candidate.
struct Table<T> {
    entries: HashMap<u64, (u32, Arc<T>)>,
    count: u32,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self { entries: HashMap::new(), count: 0 }
    }
}

impl<T: PartialEq> Table<T> {
    fn find(&self, id: u64, item: &Arc<T>) -> Option<u32> {
        let (index, held) = self.entries.get(&id)?;
        (Arc::ptr_eq(held, item) || held == item).then_some(*index)
    }

    fn add(&mut self, id: u64, item: &Arc<T>) -> u32 {
        self.entries.insert(id, (self.count, item.clone()));
        self.count += 1;
        self.count - 1
    }
}

fn nanoseconds(time: Timestamp) -> i64 {
    time.as_nanosecond().clamp(i64::MIN.into(), i64::MAX.into()) as i64
}

/// Gives an empty part past the end.
fn part<T>(items: &[T], index: usize) -> &[T] {
    items.chunks(EVENT_ITEMS).nth(index).unwrap_or_default()
}

fn parts(items: usize) -> std::ops::Range<usize> {
    0..items.div_ceil(EVENT_ITEMS).max(1)
}

impl Encoder {
    pub fn add(&mut self, event: &Event) -> Result<()> {
        let time_ns = nanoseconds(event.time);
        match &event.what {
            What::AllocationSamples { samples } => parts(samples.len()).try_for_each(|index| {
                self.make_room()?;
                let mut previous = 0;
                let steps = part(samples, index).iter().map(|sample| {
                    let index = self.sample(sample)? as i32;
                    Ok(index - mem::replace(&mut previous, index))
                });
                let samples = steps.collect::<Result<_>>()?;
                self.write(Bulk::AllocationSamples { time_ns, samples })
            }),
            What::CpuSamples { samples } => parts(samples.len()).try_for_each(|index| {
                self.make_room()?;
                let samples = part(samples, index).iter().map(|it| {
                    Ok(Cpu {
                        stack: self.stack(&it.stack)?,
                        role: it.role,
                        weight_ns: it.weight_ns,
                    })
                });
                let samples = samples.collect::<Result<_>>()?;
                self.write(Bulk::CpuSamples { time_ns, samples })
            }),
            What::Lifetimes(news) => self.lifetimes(time_ns, news),
            What::Census(census) => self.write(Bulk::Census {
                time_ns,
                census: census.clone(),
                cells: census.cells.clone(),
            }),
            What::Heap(frame) => {
                let what = What::Heap(self.tiles(frame)?);
                Plain::Event(Event { what, ..*event }).write(&mut self.out)
            }
            _ => Plain::Event(event.clone()).write(&mut self.out),
        }
    }

    fn write(&mut self, record: Bulk) -> Result<()> {
        self.tables.bytes += record.table_bytes();
        record.write(&mut self.out)
    }

    fn make_room(&mut self) -> Result<()> {
        if self.tables.bytes > TABLE_BYTES {
            self.tables = Tables::default();
            self.write(Bulk::ForgetAll)?;
        } else if self.tables.samples.len() > SAMPLES {
            self.tables.samples.clear();
            self.write(Bulk::ForgetSamples)?;
        }
        Ok(())
    }

    /// Stores the lists that are new, and returns the frame without any.
    fn tiles(&mut self, frame: &HeapFrame) -> Result<HeapFrame> {
        let now = frame.spaces.iter().map(|space| space.tiles.clone()).collect();
        let (before, mut rest) = (mem::replace(&mut self.spaces, now), frame.clone());
        for (index, space) in rest.spaces.iter_mut().enumerate() {
            let before = before.get(index);
            if !before.is_some_and(|before| Arc::ptr_eq(before, &space.tiles)) {
                let columns = Columns::between(before.map(Arc::as_ref), &space.tiles);
                self.write(Bulk::Tiles { space: index.try_into()?, columns })?;
            }
            space.tiles = hollow(&space.tiles).into();
        }
        Ok(rest)
    }

    fn lifetimes(&mut self, time_ns: i64, news: &Lifetimes) -> Result<()> {
        parts(news.deaths.len().max(news.promotions.len())).try_for_each(|index| {
            self.make_room()?;
            let deaths = part(&news.deaths, index);
            let record = Bulk::Lifetimes {
                time_ns,
                deaths: self.objects(deaths.iter().map(|death| &death.object))?,
                ages_ns: deaths.iter().map(|death| death.age_ns).collect(),
                promotions: self.objects(part(&news.promotions, index))?,
                live: self.objects(&news.live)?,
            };
            self.write(record)
        })
    }

    fn objects<'a>(&mut self, objects: impl IntoIterator<Item = &'a Object>) -> Result<Objects> {
        let mut columns = Objects::default();
        for object in objects {
            columns.id.push(object.id);
            columns.sample.push(self.sample(&object.sample)?);
            columns.weight_bytes.push(object.weight_bytes);
            columns.survived.push(object.survived);
            columns.is_old.push(object.is_old);
            columns.marked_at_age_ns.push(object.marked_at_age_ns);
        }
        Ok(columns)
    }

    fn sample(&mut self, sample: &Arc<AllocationSample>) -> Result<u32> {
        let key = Arc::as_ptr(sample).addr();
        if let Some(&(index, _)) = self.tables.samples.get(&key) {
            return Ok(index);
        }
        let time_ns = nanoseconds(sample.time);
        let record = Sample {
            after_ns: time_ns.wrapping_sub(mem::replace(&mut self.sample_time_ns, time_ns)),
            address: sample.address,
            stack: self.stack(&sample.stack)?,
            class: self.name(&sample.class)?,
            thread: self.name(&sample.thread)?,
            size_bytes: sample.size_bytes,
            weight_bytes: sample.weight_bytes,
            variance: sample.variance,
            is_humongous: sample.is_humongous,
            is_remainder: sample.is_remainder,
        };
        self.write(Bulk::Sample(record))?;
        let index = self.tables.samples.len() as u32;
        self.tables.samples.insert(key, (index, sample.clone()));
        Ok(index)
    }

    fn stack(&mut self, stack: &Arc<Stack>) -> Result<u32> {
        if let Some(index) = self.tables.stacks.find(stack.id, stack) {
            return Ok(index);
        }
        let frames = stack.frames.iter().map(|frame| self.frame(frame)).collect::<Result<_>>()?;
        self.write(Bulk::Stack(frames))?;
        Ok(self.tables.stacks.add(stack.id, stack))
    }

    fn frame(&mut self, frame: &Arc<Frame>) -> Result<u32> {
        if let Some(index) = self.tables.frames.find(frame.id, frame) {
            return Ok(index);
        }
        let method = self.method(&frame.method)?;
        self.write(Bulk::Frame { method, bytecode_index: frame.bytecode_index, line: frame.line })?;
        Ok(self.tables.frames.add(frame.id, frame))
    }

    fn method(&mut self, method: &Arc<Method>) -> Result<u32> {
        if let Some(index) = self.tables.methods.find(method.id, method) {
            return Ok(index);
        }
        let record = Bulk::Method {
            class: self.name(&method.class)?,
            name: self.name(&method.name)?,
            descriptor: self.name(&method.descriptor)?,
            source_file: method.source_file.as_ref().map(|name| self.name(name)).transpose()?,
            is_native: method.is_native,
        };
        self.write(record)?;
        Ok(self.tables.methods.add(method.id, method))
    }

    fn name(&mut self, name: &Name) -> Result<u32> {
        if let Some(&index) = self.tables.names.get(name) {
            return Ok(index);
        }
        self.write(Bulk::Name(name.clone()))?;
        let index = self.tables.names.len() as u32;
        self.tables.names.insert(name.clone(), index);
        Ok(index)
    }
}
