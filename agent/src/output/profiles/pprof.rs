//! pprof's gzipped protocol buffers. The messages have only the fields that are used.

use super::Export;
use crate::{
    analysis::Measure,
    event::{Frame, Method},
};
use flate2::{Compression, write::GzEncoder};
use prost::Message;
use std::{collections::HashMap, io::Write};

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
    profile: Profile,
    strings: HashMap<String, u64>,
    functions: HashMap<u64, u64>,
    locations: HashMap<(u64, Option<u16>), u64>,
}

pub fn encode(export: &Export) -> Vec<u8> {
    let mut builder = Builder::default();
    builder.string("");
    // Readers show the last by default.
    let types = match export.measure {
        Measure::Allocation => [("alloc_objects", "count"), ("alloc_space", "bytes")],
        Measure::Live => [("inuse_objects", "count"), ("inuse_space", "bytes")],
        Measure::Cpu => [("samples", "count"), ("cpu", "nanoseconds")],
    };
    let sample_type = types
        .map(|(name, unit)| ValueType { name: builder.string(name), unit: builder.string(unit) });
    let sample = Vec::from_iter(export.stacks.totals().into_iter().map(|total| Sample {
        location_id: total.stack.frames.iter().map(|frame| builder.location(frame)).collect(),
        value: vec![total.count.round() as i64, total.weight.try_into().unwrap_or(i64::MAX)],
        label:
            Vec::from_iter(
                total.class.map(|class| Label {
                    key: builder.string("class"),
                    text: builder.string(&class),
                }),
            ),
    }));
    let profile = Profile {
        sample_type: sample_type.into(),
        sample,
        time_nanos: export.since.as_nanosecond() as i64,
        duration_nanos: export.observed_ns,
        ..builder.profile
    };
    let mut zipped = GzEncoder::new(Vec::new(), Compression::fast());
    zipped
        .write_all(&profile.encode_to_vec())
        .and_then(|()| zipped.finish())
        .expect("a Vec takes any write")
}

impl Builder {
    fn string(&mut self, text: &str) -> u64 {
        *self.strings.entry(text.into()).or_insert_with(|| {
            self.profile.string_table.push(text.into());
            self.profile.string_table.len() as u64 - 1
        })
    }

    fn location(&mut self, frame: &Frame) -> u64 {
        let function_id = self.function(&frame.method);
        *self.locations.entry((function_id, frame.line)).or_insert_with(|| {
            let id = self.profile.location.len() as u64 + 1;
            let line = vec![Line { function_id, line: frame.line.unwrap_or(0).into() }];
            self.profile.location.push(Location { id, line });
            id
        })
    }

    fn function(&mut self, method: &Method) -> u64 {
        if let Some(&id) = self.functions.get(&method.id) {
            return id;
        }
        let id = self.profile.function.len() as u64 + 1;
        // Where a reader that is given the source tree looks for it.
        let folder = &method.class[..method.class.rfind('.').map_or(0, |dot| dot + 1)];
        let path = method.source_file.as_ref().map(|file| folder.replace('.', "/") + file);
        let function = Function {
            id,
            name: self.string(&method.to_string()),
            system_name: self.string(&format!("{method}{}", method.descriptor)),
            filename: self.string(&path.unwrap_or_default()),
        };
        self.profile.function.push(function);
        self.functions.insert(method.id, id);
        id
    }
}
