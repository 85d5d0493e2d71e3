//! All that an attach and a frame of the heap read, on real JVMs whose tables are damaged.
#![no_main]

#[path = "../service.rs"]
mod service;
#[path = "../../agent/tests/untrusted/stopped_jvm.rs"]
mod stopped_jvm;

use hotspot::{Jvm, Opened, Plan, Reach, Sampling, Usdt, allocated_by_thread};
use process::Memory;
use std::sync::LazyLock;
use stopped_jvm::StoppedJvm;

static JVMS: LazyLock<[StoppedJvm; 5]> =
    LazyLock::new(|| ["G1", "Serial", "Parallel", "Z", "Shenandoah"].map(service::start));

/// A byte of an entry in vmStructs, or of an object that is one or two pointers from a static.
fn place(vm: &StoppedJvm, [kind, first, second]: [u8; 3]) -> Option<u64> {
    let exported = |name: &str| vm.word(vm.symbol(&format!("gHotSpotVM{name}")));
    let (first, second) = (u64::from(first), u64::from(second));
    let roots = ["Universe::_collectedHeap", "CodeCache::_heaps", "PerfMemory::_start"];
    let root = vm.memory.word(vm.structs.field(roots[usize::from(kind / 4) % 3]).ok()?).ok()?;
    match kind % 4 {
        0 | 1 => {
            let entry = first << 2 | second & 3;
            let field = exported("StructEntryOffsetOffset") + (second >> 2) % 16;
            Some(exported("Structs") + entry * exported("StructEntryArrayStride") + field)
        }
        2 => Some(root + (first << 3 | second & 7)),
        _ => vm.memory.field(root, first << 3).ok()?.checked_add(second),
    }
}

libfuzzer_sys::fuzz_target!(init: LazyLock::force(&JVMS), |bytes: &[u8]| {
    let Some((&which, damage)) = bytes.split_first() else { return };
    let vm = &JVMS[usize::from(which) % JVMS.len()];
    let damage = damage.as_chunks::<4>().0.iter();
    let damage = damage.filter_map(|&[at @ .., byte]| Some((place(vm, at)?, byte)));
    vm.with_damage(&Vec::from_iter(damage), || {
        let Ok(Opened::Running(jvm)) = Jvm::open(&vm.process) else { return };
        let _ = allocated_by_thread(&jvm);
        let plan = Plan::new(&jvm, |_| true, Reach::Probes(Usdt::WherePresent), Sampling::default(), |_| Ok(()));
        let Ok(plan) = plan else { return };
        plan.decoder.sample_pools(&jvm.memory);
        if let Some(mut mapper) = plan.mapper {
            mapper.now(&jvm.memory, true);
        }
    });
});
