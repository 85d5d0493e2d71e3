//! A whole census, of real JVMs whose objects and classes are damaged.
#![no_main]

#[path = "../service.rs"]
mod service;
#[path = "../../agent/tests/untrusted/stopped_jvm.rs"]
mod stopped_jvm;

use hotspot::{Jvm, Opened, census};
use model::census::Census;
use process::Memory;
use std::sync::LazyLock;
use stopped_jvm::StoppedJvm;

/// A census takes long, so each part of the input damages so many places.
const SPREAD: u64 = 16;
/// A little of each kind of holder, for agent/tests/java/Leaks.java.
const LEAKS: &str = "map 200\nlisteners 160\nthreadlocal 40\nchain 40\nlru 40\nlocal 40\n\
                     loaders 128\nfinalizer 40\nshared 40\nsoft 40\nweak 40\ngc\n";

/// A start and a length.
type Stretch = (u64, u64);

/// Each with stretches of its memory that a census reads: parts of its heap, and classes.
static JVMS: LazyLock<[(StoppedJvm, Vec<Stretch>); 3]> = LazyLock::new(|| {
    ["G1", "Serial", "Shenandoah"].map(|collector| {
        let vm = service::run(collector, &["Leaks"], LEAKS);
        let cells = take(&vm).expect("CANNOT RUN: the JVM was stopped in a collection").cells;
        let start = |&index: &u32| {
            cells.placement.map_or(0, |it| it.start) + u64::from(index) * cells.cell_bytes
        };
        let mut stretches =
            Vec::from_iter(cells.indices.iter().map(|it| (start(it), cells.cell_bytes)));
        let string = "vmClasses::_klasses[static_cast<int>(vmClassID::String_klass_knum)]";
        let classes = std::iter::successors(Some(vm.static_word(string)), |&class| {
            vm.memory.field(class, vm.field("Klass::_next_sibling")).ok().filter(|&it| it != 0)
        });
        stretches.extend(classes.take(stretches.len() / 4 + 1).map(|class| (class, 1024)));
        (vm, stretches)
    })
});

fn take(vm: &StoppedJvm) -> Option<Census> {
    let Ok(Opened::Running(jvm)) = Jvm::open_resident(&vm.process) else { return None };
    census::take(&jvm, None, &mut |_| true).ok()
}

libfuzzer_sys::fuzz_target!(init: LazyLock::force(&JVMS), |bytes: &[u8]| {
    let Some((&which, damage)) = bytes.split_first() else { return };
    let (vm, stretches) = &JVMS[usize::from(which) % JVMS.len()];
    let damage = damage.as_chunks::<4>().0.iter().flat_map(|&[stretch, high, low, byte]| {
        let (start, length) = stretches[usize::from(stretch) * stretches.len() / 256];
        let (offset, places) = (u64::from(u16::from_be_bytes([high, low])), SPREAD.min(length / 1024));
        (0..places).map(move |it| (start + (offset + it * (length / SPREAD + 1)) % length, byte))
    });
    vm.with_damage(&Vec::from_iter(damage), || take(vm));
});
