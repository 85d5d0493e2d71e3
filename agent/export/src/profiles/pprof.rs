//! pprof's gzipped protocol buffers. The messages have only the fields that are used.

use super::Export;
use flate2::{Compression, write::GzEncoder};
use model::{Frame, Method};
use prost::Message;
use std::{
    collections::HashMap,
    io::{self, BufWriter, Write},
    mem,
};
use store::{Measure, StackTotal};
use xxhash_rust::xxh3::xxh3_128;

#[derive(Message)]
struct Profile {
    #[prost(message, repeated, tag = "1")]
    sample_type: Vec<ValueType>,
    #[prost(message, repeated, tag = "2")]
    sample: Vec<Sample>,
    #[prost(message, repeated, tag = "4")]
    location: Vec<Location>,
    #[prost(message, repeated, tag = "5")]
    function: Vec<Function>,
    #[prost(string, repeated, tag = "6")]
    string_table: Vec<String>,
    #[prost(int64, tag = "9")]
    time_nanos: i64,
    #[prost(uint64, tag = "10")]
    duration_nanos: u64,
    #[prost(message, optional, tag = "11")]
    period_type: Option<ValueType>,
    #[prost(int64, tag = "12")]
    period: i64,
}

#[derive(Message)]
struct ValueType {
    #[prost(uint64, tag = "1")]
    name: u64,
    #[prost(uint64, tag = "2")]
    unit: u64,
}

#[derive(Message)]
struct Sample {
    #[prost(uint64, repeated, tag = "1")]
    location_id: Vec<u64>,
    #[prost(int64, repeated, tag = "2")]
    value: Vec<i64>,
    #[prost(message, repeated, tag = "3")]
    label: Vec<Label>,
}

#[derive(Message)]
struct Label {
    #[prost(uint64, tag = "1")]
    key: u64,
    #[prost(uint64, tag = "2")]
    text: u64,
}

#[derive(Message)]
struct Location {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(message, repeated, tag = "4")]
    line: Vec<Line>,
}

#[derive(Message)]
struct Line {
    #[prost(uint64, tag = "1")]
    function_id: u64,
    #[prost(uint64, tag = "2")]
    line: u64,
}

#[derive(Message)]
struct Function {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(uint64, tag = "2")]
    name: u64,
    #[prost(uint64, tag = "3")]
    system_name: u64,
    #[prost(uint64, tag = "4")]
    filename: u64,
}

#[derive(Default)]
struct Builder {
    /// What has not been written yet. Messages that follow one another read as one.
    profile: Profile,
    /// By their hashes.
    strings: HashMap<u128, u64>,
    functions: HashMap<u64, u64>,
    locations: HashMap<(u64, Option<u16>), u64>,
}

pub fn write(export: &Export, out: &mut dyn Write) -> io::Result<()> {
    let mut out = BufWriter::new(GzEncoder::new(out, Compression::fast()));
    let mut builder = Builder::default();
    builder.string("");
    // Readers show the last by default.
    let Export { measure, window, .. } = export;
    let sample_type = measure.sample_types().map(|it| builder.value_type(it));
    builder.profile.sample_type = sample_type.into();
    // Pyroscope and Parca name a profile by its period's type, and Parca multiplies ticks by it.
    let totals = export.stacks.totals();
    builder.profile.period_type = Some(builder.value_type(measure.period_type()));
    builder.profile.period = measure.period(&totals);
    // Parca adds up profiles that have a duration, and what is live is of one moment.
    let (time, ns) = match measure {
        Measure::Live => (window.until, 0),
        _ => (window.since, window.observed_ns),
    };
    (builder.profile.time_nanos, builder.profile.duration_nanos) =
        (time.as_nanosecond() as i64, ns);
    builder.flush(&mut out)?;
    for total in totals {
        builder.sample(&total);
        builder.flush(&mut out)?;
    }
    out.into_inner()?.finish().map(drop)
}

impl Builder {
    fn flush(&mut self, out: &mut impl Write) -> io::Result<()> {
        out.write_all(&mem::take(&mut self.profile).encode_to_vec())
    }

    fn sample(&mut self, total: &StackTotal) {
        let location_id = total.stack.frames.iter().map(|frame| self.location(frame)).collect();
        let value = vec![total.count.round() as i64, total.weight.try_into().unwrap_or(i64::MAX)];
        let class = total.class.iter();
        let label =
            class.map(|it| Label { key: self.string("class"), text: self.string(it) }).collect();
        self.profile.sample.push(Sample { location_id, value, label });
    }

    fn value_type(&mut self, (name, unit): (&str, &str)) -> ValueType {
        ValueType { name: self.string(name), unit: self.string(unit) }
    }

    fn string(&mut self, text: &str) -> u64 {
        let index = self.strings.len() as u64;
        *self.strings.entry(xxh3_128(text.as_bytes())).or_insert_with(|| {
            self.profile.string_table.push(text.into());
            index
        })
    }

    fn location(&mut self, frame: &Frame) -> u64 {
        let (function_id, id) = (self.function(&frame.method), self.locations.len() as u64 + 1);
        *self.locations.entry((function_id, frame.line)).or_insert_with(|| {
            let line = vec![Line { function_id, line: frame.line.unwrap_or(0).into() }];
            self.profile.location.push(Location { id, line });
            id
        })
    }

    fn function(&mut self, method: &Method) -> u64 {
        if let Some(&id) = self.functions.get(&method.id) {
            return id;
        }
        let id = self.functions.len() as u64 + 1;
        let function = Function {
            id,
            name: self.string(&method.to_string()),
            system_name: self.string(&format!("{method}{}", method.descriptor)),
            filename: self.string(&method.source_path().unwrap_or_default()),
        };
        self.profile.function.push(function);
        self.functions.insert(method.id, id);
        id
    }
}
