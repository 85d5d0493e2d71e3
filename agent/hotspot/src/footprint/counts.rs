//! The VM's and the JDK's own counts of what takes memory outside the heap.

use super::{loaders::Loaders, statics::Statics};
use crate::{Jvm, Remote};
use anyhow::{Context, Result};
use model::{Buffers, Classes, Figure, Footprint, Vm};
use process::{AddressSpace, Memory, PageCache};

/// The classes that may hold each figure, and then the names that each of its fields can have.
const DIRECT: (&[&str], [&str; 3]) = (
    &["java/nio/Bits"],
    ["COUNT|count", "RESERVED_MEMORY|reservedMemory", "TOTAL_CAPACITY|totalCapacity"],
);
const MAPPED: (&[&str], [&str; 3]) = (
    &["sun/nio/ch/FileChannelImpl$DefaultUnmapper", "sun/nio/ch/FileChannelImpl$Unmapper"],
    ["count", "totalSize", "totalCapacity"],
);
const FINALIZERS: (&[&str], [&str; 1]) =
    (&["jdk/internal/misc/VM", "sun/misc/VM"], ["finalRefCount"]);

/// `CompileBroker::run_compilation`
const COMPILING: u64 = 1;

pub struct Counts {
    /// Live threads; classes that were loaded from files and from the archive, and unloaded likewise.
    counters: Option<[u64; 5]>,
    statics: Option<Statics>,
    loaders: Option<Loaders>,
    compiler_state: Option<u64>,
}

impl Counts {
    pub fn new(jvm: &Jvm, vm: &mut Vm) -> Self {
        let wanted = [DIRECT.0, MAPPED.0, FINALIZERS.0].concat();
        let statics = vm.optional(Figure::Buffers, Statics::new(jvm, wanted));
        if let Some(why) = vm.unavailable.get(&Figure::Buffers).cloned() {
            vm.unavailable.insert(Figure::Finalizers, why);
        }
        let compiler_state = (jvm.release.vouch_for("its compiler's states"))
            .and_then(|()| jvm.symbol("_ZN13CompileBroker24_should_compile_new_jobsE"));
        Self {
            counters: vm.optional(Figure::ThreadsAndClasses, counters(jvm)),
            statics,
            loaders: vm.optional(Figure::ClassLoaders, Loaders::new(jvm)),
            compiler_state: vm.optional(Figure::Compiler, compiler_state),
        }
    }

    /// With only the counts filled in.
    pub fn read(&mut self, memory: &AddressSpace) -> Footprint {
        let cache = PageCache::new(memory);
        let counters = self.counters.map(|all| all.map(|address| cache.word(address).ok()));
        let [threads, loaded, shared, unloaded, shared_unloaded] = counters.unwrap_or_default();
        let sum = |a: Option<u64>, b: Option<u64>| a?.checked_add(b?);
        let classes = sum(loaded, shared).zip(sum(unloaded, shared_unloaded));
        let classes = classes.map(|(loaded, unloaded)| Classes { loaded, unloaded });
        let state = self.compiler_state.and_then(|address| memory.number(address, 4).ok());
        let mut footprint = Footprint {
            threads,
            classes,
            class_loaders: self.loaders.as_mut().and_then(|it| it.count(Remote(memory), classes)),
            is_compiler_off: state.map(|state| state != COMPILING),
            ..Footprint::default()
        };
        if let Some(statics) = &mut self.statics {
            statics.look_for_classes(Remote(memory));
            let mut buffers = |(classes, fields)| {
                let [count, used_bytes, capacity_bytes] =
                    statics.numbers(Remote(memory), classes, fields)?;
                Some(Buffers { count, used_bytes, capacity_bytes })
            };
            (footprint.direct_buffers, footprint.mapped_buffers) =
                (buffers(DIRECT), buffers(MAPPED));
            let pending = statics.numbers(Remote(memory), FINALIZERS.0, FINALIZERS.1);
            footprint.pending_finalizers = pending.map(|[count]| count);
        }
        footprint
    }
}

fn counters(jvm: &Jvm) -> Result<[u64; 5]> {
    let find = |name| {
        jvm.perfdata.address(name).context("the JVM lacks its counters, as under -XX:-UsePerfData")
    };
    Ok([
        find("java.threads.live")?,
        find("java.cls.loadedClasses")?,
        find("java.cls.sharedLoadedClasses")?,
        find("java.cls.unloadedClasses")?,
        find("java.cls.sharedUnloadedClasses")?,
    ])
}
