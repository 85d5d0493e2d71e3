//! Stacks of named frames.

use crate::text::Name;
use serde::Serialize;
use std::{
    fmt,
    sync::{Arc, LazyLock},
};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

const JDK_PACKAGES: [&str; 5] = ["java.", "javax.", "jdk.", "sun.", "com.sun."];

#[derive(Debug, PartialEq, Serialize)]
pub struct Method {
    /// The same in every run and release: a hash of the next three.
    #[serde(skip)]
    pub id: u64,
    pub class: Name,
    pub name: Name,
    pub descriptor: Name,
    pub source_file: Option<Name>,
    pub is_native: bool,
    #[serde(skip)]
    is_in_jdk: bool,
}

/// A place in a method, or a mark that stands where there is none.
#[derive(Debug, PartialEq, Serialize)]
pub struct Frame {
    /// A hash of the site's id and the line. A class that is redefined, or loaded in two versions,
    /// can have the same bytecode on different lines.
    #[serde(skip)]
    pub id: u64,
    pub method: Arc<Method>,
    pub bytecode_index: Option<u16>,
    pub line: Option<u16>,
}

/// Frames that are not Java's.
#[derive(Clone, Copy)]
pub enum Mark {
    /// A frame that could not be named, or the rest of a stack that could not be walked.
    Unknown,
    /// The outer part of a stack that is too deep.
    Truncated,
    /// The VM's own code.
    Vm,
    /// Generated code that is no method's, such as for copying arrays or choosing a method to call.
    Stub,
    /// All that a full table had no room for.
    Other,
}

#[derive(Debug, PartialEq, Serialize)]
pub struct Stack {
    #[serde(skip)]
    pub id: u64,
    /// The innermost first, and never empty.
    pub frames: Box<[Arc<Frame>]>,
}

impl Method {
    pub fn new(
        class: Name,
        name: Name,
        descriptor: Name,
        source_file: Option<Name>,
        is_native: bool,
    ) -> Self {
        let id = xxh3_64(format!("{class}\0{name}\0{descriptor}").as_bytes());
        let is_in_jdk = JDK_PACKAGES.iter().any(|start| class.starts_with(start));
        Self { id, class, name, descriptor, source_file, is_native, is_in_jdk }
    }

    pub fn is_in_jdk(&self) -> bool {
        self.is_in_jdk
    }

    pub fn is_mark(&self) -> bool {
        self.class.is_empty()
    }

    /// Where a reader that is given the source tree looks for it.
    pub fn source_path(&self) -> Option<String> {
        let folder = &self.class[..self.class.rfind('.').map_or(0, |dot| dot + 1)];
        self.source_file.as_ref().map(|file| folder.replace('.', "/") + file)
    }
}

impl Frame {
    pub fn new(method: Arc<Method>, bytecode_index: Option<u16>, line: Option<u16>) -> Self {
        Self { id: mix(mix(method.id, bytecode_index), line), method, bytecode_index, line }
    }

    /// The same in every run and release, however the code was compiled or its lines moved.
    pub fn site_id(&self) -> u64 {
        mix(self.method.id, self.bytecode_index)
    }

    /// Shown as `[name]`, which no Java method can be called.
    pub fn named(name: &str) -> Arc<Self> {
        let method = Method::new("".into(), format!("[{name}]").into(), "".into(), None, false);
        Arc::new(Self::new(method.into(), None, None))
    }
}

impl Mark {
    pub fn frame(self) -> Arc<Frame> {
        self.shared().clone()
    }

    fn shared(self) -> &'static Arc<Frame> {
        static FRAMES: LazyLock<[Arc<Frame>; 5]> =
            LazyLock::new(|| ["unknown", "truncated", "vm", "stub", "other"].map(Frame::named));
        &FRAMES[self as usize]
    }

    pub fn is(self, frame: &Frame) -> bool {
        frame.id == self.shared().id
    }
}

impl Stack {
    pub fn new(mut frames: Vec<Arc<Frame>>) -> Arc<Self> {
        if frames.is_empty() {
            frames.push(Mark::Unknown.frame());
        }
        let ids: Vec<u64> = frames.iter().map(|frame| frame.id).collect();
        Arc::new(Self { id: xxh3_64(bytemuck::cast_slice(&ids)), frames: frames.into() })
    }

    /// The innermost frame. Of an allocation, that is its site.
    pub fn top(&self) -> &Arc<Frame> {
        &self.frames[0]
    }

    /// If the innermost frame is the JDK's: the first line outside it.
    pub fn caller(&self) -> Option<&Arc<Frame>> {
        let first = self.frames.iter().find(|frame| !frame.method.is_in_jdk())?;
        (self.top().method.is_in_jdk() && !first.method.is_mark()).then_some(first)
    }

    /// The frame whose own time a tick is. A stub works for its caller.
    pub fn running(&self) -> &Arc<Frame> {
        self.frames.get(1).filter(|_| Mark::Stub.is(self.top())).unwrap_or(self.top())
    }

    /// The innermost frame that the application's authors can change, or else the innermost method.
    pub fn own_frame(&self) -> Option<&Arc<Frame>> {
        let methods = || self.frames.iter().filter(|frame| !frame.method.is_mark());
        methods().find(|frame| !frame.method.is_in_jdk()).or_else(|| methods().next())
    }
}

fn mix(id: u64, number: Option<u16>) -> u64 {
    xxh3_64_with_seed(&number.map_or(u32::MAX, u32::from).to_le_bytes(), id)
}

/// `pkg.Class.method`
impl fmt::Display for Method {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        if self.is_mark() {
            write!(out, "{}", self.name)
        } else {
            write!(out, "{}.{}", self.class, self.name)
        }
    }
}

/// `pkg.Class.method:line`, or without the line if the class was compiled without them.
impl fmt::Display for Frame {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}", self.method)?;
        self.line.map_or(Ok(()), |line| write!(out, ":{line}"))
    }
}
