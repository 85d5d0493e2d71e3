//! The tables that a request's profiles share.

use super::resource;
use model::{Frame, Method};
use opentelemetry_proto::tonic::profiles::v1development::{
    Function, KeyValueAndUnit, Line, Link, Location, Mapping, ProfilesDictionary, Stack, ValueType,
};
use prost::Message;
use std::collections::HashMap;
use xxhash_rust::xxh3::xxh3_128;

pub struct Dictionary {
    strings: Table<String>,
    attributes: Table<KeyValueAndUnit>,
    functions: Table<Function>,
    locations: Table<Location>,
    stacks: Table<Stack>,
    /// By the frames' ids, as most come many times.
    known_frames: HashMap<u64, i32>,
}

/// It has each value once, and the empty one first.
struct Table<T> {
    values: Vec<T>,
    /// By the hashes of their encodings.
    indices: HashMap<u128, i32>,
}

impl<T: Message + Default> Table<T> {
    fn new() -> Self {
        let mut table = Self { values: Vec::new(), indices: HashMap::new() };
        table.index(T::default());
        table
    }

    fn index(&mut self, value: T) -> i32 {
        *self.indices.entry(xxh3_128(&value.encode_to_vec())).or_insert_with(|| {
            self.values.push(value);
            self.values.len() as i32 - 1
        })
    }
}

impl Dictionary {
    pub fn new() -> Self {
        Self {
            strings: Table::new(),
            attributes: Table::new(),
            functions: Table::new(),
            locations: Table::new(),
            stacks: Table::new(),
            known_frames: HashMap::new(),
        }
    }

    pub fn finish(self) -> ProfilesDictionary {
        ProfilesDictionary {
            mapping_table: vec![Mapping::default()],
            location_table: self.locations.values,
            function_table: self.functions.values,
            link_table: vec![Link::default()],
            string_table: self.strings.values,
            attribute_table: self.attributes.values,
            stack_table: self.stacks.values,
        }
    }

    pub fn value_type(&mut self, (name, unit): (&str, &str)) -> ValueType {
        ValueType { type_strindex: self.string(name), unit_strindex: self.string(unit) }
    }

    pub fn attribute(&mut self, key: &str, text: &str) -> i32 {
        let (key_strindex, value) = (self.string(key), Some(resource::text(text)));
        self.attributes.index(KeyValueAndUnit { key_strindex, value, unit_strindex: 0 })
    }

    pub fn stack(&mut self, stack: &model::Stack) -> i32 {
        let location_indices = stack.frames.iter().map(|frame| self.location(frame)).collect();
        self.stacks.index(Stack { location_indices })
    }

    fn string(&mut self, text: &str) -> i32 {
        self.strings.index(text.into())
    }

    fn location(&mut self, frame: &Frame) -> i32 {
        if let Some(&index) = self.known_frames.get(&frame.id) {
            return index;
        }
        let function_index = self.function(&frame.method);
        let lines = vec![Line { function_index, line: frame.line.unwrap_or(0).into(), column: 0 }];
        let attribute_indices = vec![self.attribute("profile.frame.type", "jvm")];
        let index =
            self.locations.index(Location { lines, attribute_indices, ..Default::default() });
        self.known_frames.insert(frame.id, index);
        index
    }

    fn function(&mut self, method: &Method) -> i32 {
        let function = Function {
            name_strindex: self.string(&method.to_string()),
            system_name_strindex: self.string(&format!("{method}{}", method.descriptor)),
            filename_strindex: self.string(&method.source_path().unwrap_or_default()),
            start_line: 0,
        };
        self.functions.index(function)
    }
}
