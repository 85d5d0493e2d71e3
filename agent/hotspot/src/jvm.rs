//! Opens a running HotSpot VM for reading.

use crate::{
    Flags, Release, collectors, formula::Formula, getter, perfdata::PerfData,
    service::MemoryService, slow_paths, structs::Structs,
};
use anyhow::{Context, Result, bail, ensure};
use model::{Collector, text::Name};
use process::{
    AddressSpace, Arch, Image, Mapping, Memory, Process, Resident, Runtime, Snapshot, Symbols,
};
use std::{sync::OnceLock, time::Duration};

/// How long a new process, such as a start script, is given to turn into `java`.
const LAUNCH_GRACE: Duration = Duration::from_secs(2);

pub struct Jvm {
    pub memory: AddressSpace,
    pub image: Image,
    pub(super) symbols: Symbols,
    pub structs: Structs,
    pub flags: Flags,
    pub perfdata: PerfData,
    pub(super) collector: Collector,
    pub(super) release: Release,
    pub(super) version: Name,
    service: OnceLock<Option<MemoryService>>,
}

pub enum Opened {
    Running(Box<Jvm>),
    /// Worth another try in a moment.
    Starting,
}

impl Jvm {
    pub fn open(process: &Process) -> Result<Opened> {
        Self::open_with(process, Process::memory)
    }

    /// The process is needed only for its libjvm, and may end afterwards.
    pub fn open_snapshot(process: &Process, snapshot: Snapshot) -> Result<Opened> {
        Self::open_with(process, |_| Ok(AddressSpace::Snapshot(snapshot)))
    }

    /// So that no read brings a page of it in.
    pub fn open_resident(process: &Process) -> Result<Opened> {
        Self::open_with(process, |it| Ok(AddressSpace::Resident(Resident::open(it)?.into())))
    }

    fn open_with(
        process: &Process,
        memory: impl FnOnce(&Process) -> Result<AddressSpace>,
    ) -> Result<Opened> {
        let pid = process.pid();
        let is_new = process.age().is_some_and(|age| age < LAUNCH_GRACE);
        match process.runtime()? {
            // The loader may still be mapping and relocating a new process's libjvm.
            Runtime::HotSpot(libjvm) => match Self::open_hotspot(process, &libjvm, memory) {
                Err(_) if is_new => Ok(Opened::Starting),
                // With no symbols, allocation is probed where these lead.
                Ok(Opened::Running(jvm))
                    if is_new && !jvm.symbols.has_internal && slow_paths::are_to_come(&jvm) =>
                {
                    Ok(Opened::Starting)
                }
                opened => opened,
            },
            Runtime::OpenJ9 => bail!(
                "process {pid} runs OpenJ9, and only HotSpot is supported; \
                 run the service on a HotSpot JDK, such as OpenJDK or Temurin"
            ),
            Runtime::Launcher => Ok(Opened::Starting),
            Runtime::Other if is_new => Ok(Opened::Starting),
            Runtime::Other => bail!(
                "process {pid} ({}) is not a JVM: it has no libjvm.so loaded; \
                 `agent list` shows the running JVMs",
                process.name()
            ),
        }
    }

    fn open_hotspot(
        process: &Process,
        libjvm: &Mapping,
        memory: impl FnOnce(&Process) -> Result<AddressSpace>,
    ) -> Result<Opened> {
        let foreign =
            || format!("the libjvm.so of process {} is not a usable HotSpot", process.pid());
        let memory = memory(process)?;
        let (image, mut symbols) =
            Image::read(libjvm.open(process)?, libjvm.base).with_context(foreign)?;
        ensure!(
            image.arch() == Arch::NATIVE,
            "process {} is an {} JVM under emulation, which probes cannot see into; \
             run a JDK for {}",
            process.pid(),
            image.arch(),
            Arch::NATIVE
        );
        let structs = Structs::read(&memory, |name| symbols.find(name)).with_context(foreign)?;

        // The second Java thread starts after the heap, its pools and the counters are made.
        if memory.number(structs.field("Threads::_number_of_threads")?, 4)? < 2 {
            return Ok(Opened::Starting);
        }
        if !symbols.has_internal {
            symbols.add_debug_file(process, libjvm);
        }
        let (release, version) = Release::read(&memory, &structs)?;
        let flags = Flags::read(&memory, &structs, release)?;
        Ok(Opened::Running(Box::new(Self {
            perfdata: PerfData::read(&memory, &structs)?,
            collector: collectors::chosen(&flags, release)?,
            memory,
            image,
            symbols,
            structs,
            flags,
            release,
            version,
            service: OnceLock::new(),
        })))
    }

    /// The main class, the jar's file name, or the source file's without `.java`.
    pub fn main(&self) -> Option<Name> {
        let command =
            self.memory.string(self.static_word("Arguments::_java_command").ok()?).ok()?;
        // With -jar the command starts with the class path, which may hold spaces.
        let class_path = self.perfdata.address("java.property.java.class.path");
        let jar = class_path.and_then(|address| self.memory.string(address).ok()).filter(|path| {
            command
                .strip_prefix(&**path)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with(' '))
        });
        let first = jar.as_deref().or(command.split(' ').next())?;
        let main = if first.starts_with("jdk.compiler/com.sun.tools.javac.launcher.") {
            // With --source the file can have any name, so what ends in .java may be an argument.
            let has_any_name = || {
                let count =
                    self.memory.number(self.structs.field("Arguments::_num_jvm_args")?, 4)?;
                let options = self.static_word("Arguments::_jvm_args_array")?;
                (0..count.min(1024)).try_fold(count > 1024, |has, index| {
                    let option = self.memory.word(options.wrapping_add(8 * index))?;
                    let option = self.memory.string(option)?;
                    anyhow::Ok(has || option.starts_with("-Djdk.internal.javac.source"))
                })
            };
            let (_, rest) = command.split_once(' ')?;
            let path = if has_any_name().unwrap_or(true) {
                rest.split(' ').next()?
            } else {
                rest.split_once(".java ").map_or(rest.strip_suffix(".java"), |it| Some(it.0))?
            };
            path.rsplit('/').next()?.trim_end_matches(".java")
        } else if jar.is_some() || first.ends_with(".jar") {
            first.rsplit('/').next()?
        } else {
            first
        };
        // A launcher of its own can put anything first, such as an option with a secret.
        let is_name = !main.is_empty() && !main.starts_with('-') && !main.contains(['=', ':']);
        is_name.then(|| main.into())
    }

    pub(super) fn static_word(&self, names: &str) -> Result<u64> {
        self.memory.word(self.structs.field(names)?)
    }

    /// The address of a field of `object`.
    pub(super) fn member(&self, object: u64, names: &str) -> Result<u64> {
        Ok(object.wrapping_add(self.structs.field(names)?))
    }

    /// The object that a pointer field of `object` names now.
    pub(super) fn follow(&self, object: u64, names: &str) -> Result<u64> {
        self.memory.word(self.member(object, names)?)
    }

    /// A field of `object`, to be read later.
    pub(super) fn word(&self, object: u64, names: &str) -> Result<Formula> {
        self.member(object, names).map(Formula::word)
    }

    /// The address of the first of these mangled names, or starts of names, that libjvm has.
    pub(super) fn symbol(&self, names: &str) -> Result<u64> {
        names.split('|').find_map(|name| self.symbols.find(name)).with_context(|| {
            if self.symbols.has_internal {
                format!("this libjvm has no symbol {names}")
            } else {
                "libjvm is stripped; install the JDK's debug symbols (such as openjdk-17-dbg)"
                    .into()
            }
        })
    }

    /// It takes a search, which is made once.
    pub(super) fn service(&self) -> Result<&MemoryService> {
        let service = self.service.get_or_init(|| MemoryService::find(self));
        service.as_ref().context("the JVM's list of memory pools was not found")
    }

    /// What a getter returns for `argument`, to be read later.
    pub(super) fn getter(&self, names: &str, argument: u64) -> Result<Formula> {
        let value = getter::call(&self.memory, self.symbol(names)?, argument);
        Ok(value.with_context(|| format!("cannot follow this build's code for {names}"))?.formula)
    }

    /// The pointers in the `GrowableArray` that the word at `pointer` names.
    pub(super) fn short_list(&self, pointer: u64) -> Result<Vec<u64>> {
        self.members(self.memory.word(pointer)?)
    }

    pub(super) fn members(&self, list: u64) -> Result<Vec<u64>> {
        let length = self.member(list, "GrowableArrayBase::_len|GenericGrowableArray::_len")?;
        let length = self.memory.number(length, 4)?;
        ensure!(length <= 32, "a short list in the JVM claims {length} entries");
        let data = self.follow(list, "GrowableArray<int>::_data")?;
        (0..length).map(|index| self.memory.field(data, 8 * index)).collect()
    }
}
