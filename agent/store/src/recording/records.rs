//! What the stream holds. These names are the stored format: add to them, and change none.

use super::{columns::Columns, totals::Resumption};
use anyhow::{Result, bail, ensure};
use bytes::{Buf, BufMut};
use model::{
    Event, ThreadRole,
    census::{Cells, Census},
    text::{self, Name},
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;
use std::{io::Read, mem, sync::Arc};

const PLAIN: u8 = 0;
const BULK: u8 = 1;
const MAX_PLAIN_BYTES: usize = 128 << 10;
const MAX_BULK_BYTES: usize = 8 << 20;
const MAX_NESTING: usize = 32;
/// No name from a JVM is longer. A profile repeats a name for each frame that has it.
const MAX_TEXT_BYTES: usize = 4096;

#[expect(clippy::large_enum_variant, reason = "only one is held at a time")]
pub enum Record {
    Plain(Plain),
    Bulk(Bulk),
}

/// Small, and stored in the form of the public JSON.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Plain {
    /// Any but the samples. A frame of the heap has empty lists: those are in [`Bulk::Tiles`].
    Event(Event),
    /// Opens every section but the first.
    Resumption(Box<Resumption>),
    /// Another section follows in this file.
    SectionEnd,
    /// The file was closed in good order.
    End { is_continued: bool },
}

/// The first five each add an entry to a table. Later records give its index.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(clippy::large_enum_variant, reason = "only one is held at a time")]
pub enum Bulk {
    Name(Name),
    Method {
        class: u32,
        name: u32,
        descriptor: u32,
        source_file: Option<u32>,
        is_native: bool,
    },
    Frame {
        method: u32,
        bytecode_index: Option<u16>,
        line: Option<u16>,
    },
    Stack(Vec<u32>),
    Sample(Sample),
    ForgetSamples,
    ForgetAll,
    /// A space's lists in the next frame. A space without this record has those it had before.
    Tiles {
        space: u8,
        columns: Columns,
    },
    /// Each index is given as the step from the one before it.
    AllocationSamples {
        time_ns: i64,
        samples: Vec<i32>,
    },
    CpuSamples {
        time_ns: i64,
        samples: Vec<Cpu>,
    },
    Lifetimes {
        time_ns: i64,
        deaths: Objects,
        ages_ns: Vec<u64>,
        promotions: Objects,
        live: Objects,
    },
    Census {
        time_ns: i64,
        census: Arc<Census>,
        cells: Cells,
    },
}

#[derive(Serialize, Deserialize)]
pub struct Sample {
    /// Since the time of the sample that was stored before it.
    pub after_ns: i64,
    pub address: Option<u64>,
    pub stack: u32,
    pub class: u32,
    pub thread: u32,
    pub size_bytes: u64,
    pub weight_bytes: u64,
    #[serde(default)]
    pub variance: Option<f32>,
    pub is_humongous: bool,
    pub is_remainder: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Cpu {
    pub stack: u32,
    pub role: ThreadRole,
    pub weight_ns: u64,
}

/// By column, because most columns hardly change from one event to the next.
#[derive(Default, Serialize, Deserialize)]
pub struct Objects {
    pub id: Vec<u32>,
    pub sample: Vec<u32>,
    pub weight_bytes: Vec<u64>,
    pub survived: Vec<u32>,
    pub is_old: Vec<bool>,
    pub marked_at_age_ns: Vec<Option<u64>>,
}

impl Bulk {
    /// About the memory that its entry takes in a table. Writer and reader bound the same sum.
    pub fn table_bytes(&self) -> usize {
        match self {
            Self::Name(name) => 64 + name.len(),
            Self::Method { .. } | Self::Frame { .. } => 128,
            Self::Stack(frames) => 64 + 8 * frames.len(),
            _ => 0,
        }
    }

    pub fn write(&self, out: &mut Vec<u8>) -> Result<()> {
        write(BULK, self, MAX_BULK_BYTES, out)
    }
}

impl Plain {
    pub fn write(&self, out: &mut Vec<u8>) -> Result<()> {
        write(PLAIN, &serde_json::to_value(self)?, MAX_PLAIN_BYTES, out)
    }
}

fn write(class: u8, record: &impl Serialize, max_bytes: usize, out: &mut Vec<u8>) -> Result<()> {
    let body = rmp_serde::to_vec_named(record)?;
    ensure!(body.len() <= max_bytes, "an event of {} bytes is too large to store", body.len());
    out.put_u8(class);
    out.put_u32_le(body.len() as u32);
    out.put_slice(&body);
    Ok(())
}

impl Record {
    /// `None` for a bulk record, if those are to be passed over.
    pub fn read(stream: &mut impl Read, skips_bulk: bool) -> Result<Option<Self>> {
        let mut head = [0; 5];
        stream.read_exact(&mut head)?;
        let length = (&head[1..]).get_u32_le() as usize;
        match head[0] {
            PLAIN => {
                let mut value = read(stream, length, MAX_PLAIN_BYTES)?;
                make_printable(&mut value);
                Ok(Some(Self::Plain(serde_json::from_value(value)?)))
            }
            BULK if skips_bulk => Ok(body(stream, length, MAX_BULK_BYTES).map(|_| None)?),
            BULK => Ok(Some(Self::Bulk(read(stream, length, MAX_BULK_BYTES)?))),
            class => bail!("a record is of the unknown class {class}"),
        }
    }
}

fn body(stream: &mut impl Read, length: usize, max: usize) -> Result<Vec<u8>> {
    ensure!(length <= max, "a record claims {length} bytes, and the limit is {max}");
    let mut body = vec![0; length];
    stream.read_exact(&mut body)?;
    Ok(body)
}

fn read<T: DeserializeOwned>(stream: &mut impl Read, length: usize, max: usize) -> Result<T> {
    let body = body(stream, length, max)?;
    let mut input = rmp_serde::Deserializer::from_read_ref(&body);
    input.set_max_depth(MAX_NESTING);
    Ok(T::deserialize(&mut input)?)
}

pub fn printable(text: &str) -> Name {
    text::printable(&text.as_bytes()[..text.floor_char_boundary(MAX_TEXT_BYTES)])
}

/// The same, with every text in it made printable.
pub fn printable_copy<T: Serialize + DeserializeOwned>(stored: &T) -> Result<T> {
    let mut value = serde_json::to_value(stored)?;
    make_printable(&mut value);
    Ok(serde_json::from_value(value)?)
}

/// Reaches every text, in whatever fields events come to have.
fn make_printable(value: &mut Value) {
    match value {
        Value::String(text) => *text = printable(text).to_string(),
        Value::Array(items) => items.iter_mut().for_each(make_printable),
        Value::Object(fields) => {
            for (key, mut value) in mem::take(fields) {
                make_printable(&mut value);
                fields.insert(printable(&key).to_string(), value);
            }
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}
