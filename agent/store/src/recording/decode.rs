//! Turns records back into events. It trusts none of them.

use super::{
    check::check_census,
    columns::Lists,
    records::{Bulk, Objects, Sample, printable, printable_copy},
};
use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use model::{
    AllocationSample, CpuSample, Death, Frame, HeapFrame, Lifetimes, MAX_SPACES, Method, Object,
    Stack, Tiles, What, census::Census, text::Name,
};
use std::{collections::BTreeMap, mem, sync::Arc};

const MAX_TABLE_BYTES: usize = 256 << 20;
const MAX_SAMPLES: usize = 1 << 18;
/// In one list of an event.
const MAX_ITEMS: usize = 1 << 16;
const MAX_DEPTH: usize = 1024;

/// The state of one section.
#[derive(Default)]
pub struct Decoder {
    tables: Tables,
    sample_time_ns: i64,
    spaces: Vec<Arc<Tiles>>,
    /// For the next frame, by space.
    lists: BTreeMap<usize, Lists>,
}

#[derive(Default)]
struct Tables {
    bytes: usize,
    names: Vec<Name>,
    methods: Vec<Arc<Method>>,
    frames: Vec<Arc<Frame>>,
    stacks: Vec<Arc<Stack>>,
    samples: Vec<Arc<AllocationSample>>,
}

fn entry<T: Clone>(table: &[T], index: u32) -> Result<T> {
    table.get(index as usize).cloned().context("a record refers to an entry that was never stored")
}

fn each<T, U>(items: Vec<T>, decode: impl FnMut(T) -> Result<U>) -> Result<Vec<U>> {
    ensure!(items.len() <= MAX_ITEMS, "an event has more than {MAX_ITEMS} samples");
    items.into_iter().map(decode).collect()
}

fn time(ns: i64) -> Result<Timestamp> {
    Ok(Timestamp::from_nanosecond(ns.into())?)
}

impl Decoder {
    /// Returns the event that the record completes, if it does.
    pub fn add(&mut self, record: Bulk) -> Result<Option<(Timestamp, What)>> {
        let tables = &mut self.tables;
        tables.bytes += record.table_bytes();
        ensure!(tables.bytes <= MAX_TABLE_BYTES, "its names and stacks pass the limit of 256 MiB");
        match record {
            Bulk::Name(name) => tables.names.push(printable(&name)),
            Bulk::Method { class, name, descriptor, source_file, is_native } => {
                let text = |index| entry(&tables.names, index);
                let source = source_file.map(text).transpose()?;
                let method =
                    Method::new(text(class)?, text(name)?, text(descriptor)?, source, is_native);
                tables.methods.push(method.into());
            }
            Bulk::Frame { method, bytecode_index, line } => {
                let method = entry(&tables.methods, method)?;
                tables.frames.push(Frame::new(method, bytecode_index, line).into());
            }
            Bulk::Stack(frames) => {
                let depth = frames.len();
                ensure!((1..=MAX_DEPTH).contains(&depth), "a stack has {depth} frames");
                tables.stacks.push(Stack::new(each(frames, |it| entry(&tables.frames, it))?));
            }
            Bulk::Sample(sample) => self.sample(sample)?,
            Bulk::ForgetSamples => tables.samples.clear(),
            Bulk::ForgetAll => *tables = Tables::default(),
            Bulk::Tiles { space, columns } => {
                let space = usize::from(space);
                ensure!(space < MAX_SPACES, "a frame has more than {MAX_SPACES} spaces");
                self.lists.insert(space, columns.apply(self.spaces.get(space).map(Arc::as_ref))?);
            }
            Bulk::AllocationSamples { time_ns, samples } => {
                let mut index = 0u32;
                let samples = each(samples, |step| {
                    index = index.wrapping_add_signed(step);
                    entry(&tables.samples, index)
                })?;
                return Ok(Some((time(time_ns)?, What::AllocationSamples { samples })));
            }
            Bulk::CpuSamples { time_ns, samples } => {
                let samples = each(samples, |it| {
                    let stack = entry(&tables.stacks, it.stack)?;
                    Ok(CpuSample { stack, role: it.role, weight_ns: it.weight_ns })
                })?;
                return Ok(Some((time(time_ns)?, What::CpuSamples { samples })));
            }
            Bulk::Lifetimes { time_ns, deaths, ages_ns, promotions, live } => {
                ensure!(ages_ns.len() == deaths.id.len(), "deaths and their ages differ in number");
                let deaths = self.objects(deaths)?.into_iter().zip(ages_ns);
                let news = Lifetimes {
                    deaths: deaths.map(|(object, age_ns)| Death { object, age_ns }).collect(),
                    promotions: self.objects(promotions)?,
                    live: self.objects(live)?,
                };
                return Ok(Some((time(time_ns)?, What::Lifetimes(news))));
            }
            Bulk::Census { time_ns, census, cells } => {
                check_census(&census, &cells)?;
                let census = Census { cells: printable_copy(&cells)?, ..printable_copy(&*census)? };
                return Ok(Some((time(time_ns)?, What::Census(census.into()))));
            }
        }
        Ok(None)
    }

    /// Gives a frame its lists. A space that has no new ones shares the last frame's tiles.
    pub fn fill(&mut self, frame: &mut HeapFrame) -> Result<()> {
        let mut lists = mem::take(&mut self.lists);
        for (index, space) in frame.spaces.iter_mut().enumerate() {
            space.tiles = match lists.remove(&index) {
                Some(lists) => lists.fill(&space.tiles).into(),
                None => self.spaces.get(index).context("a space has no tiles stored")?.clone(),
            };
        }
        self.spaces = frame.spaces.iter().map(|space| space.tiles.clone()).collect();
        Ok(())
    }

    fn sample(&mut self, sample: Sample) -> Result<()> {
        let tables = &mut self.tables;
        ensure!(tables.samples.len() < MAX_SAMPLES, "it holds over {MAX_SAMPLES} samples at once");
        self.sample_time_ns = self.sample_time_ns.wrapping_add(sample.after_ns);
        tables.samples.push(Arc::new(AllocationSample {
            time: time(self.sample_time_ns)?,
            stack: entry(&tables.stacks, sample.stack)?,
            class: entry(&tables.names, sample.class)?,
            thread: entry(&tables.names, sample.thread)?,
            size_bytes: sample.size_bytes,
            weight_bytes: sample.weight_bytes,
            variance: sample.variance.filter(|it| it.is_finite() && *it >= 0.0),
            is_humongous: sample.is_humongous,
            is_remainder: sample.is_remainder,
            address: sample.address,
        }));
        Ok(())
    }

    fn objects(&self, columns: Objects) -> Result<Vec<Object>> {
        let Objects { id, sample, weight_bytes, survived, is_old, marked_at_age_ns } = columns;
        let lengths = [
            sample.len(),
            weight_bytes.len(),
            survived.len(),
            is_old.len(),
            marked_at_age_ns.len(),
        ];
        ensure!(lengths == [id.len(); 5], "the columns of followed objects differ in length");
        let mut rows = 0..;
        each(id, |id| {
            let row = rows.next().unwrap_or_default();
            Ok(Object {
                id,
                sample: entry(&self.tables.samples, sample[row])?,
                weight_bytes: weight_bytes[row],
                survived: survived[row],
                is_old: is_old[row],
                marked_at_age_ns: marked_at_age_ns[row],
            })
        })
    }
}
