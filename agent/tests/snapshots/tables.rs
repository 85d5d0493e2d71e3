//! vmStructs, flags and performance counters.

use super::Specimen;
use crate::support::cells::Cell;
use process::Memory;

pub fn version_and_flags(specimen: &Specimen, cell: &Cell) {
    let Specimen { jvm, plan, .. } = specimen;
    assert_eq!(*plan.vm.jdk, cell.jdk.version);
    assert_eq!(plan.vm.feature_release(), cell.jdk.feature);
    assert!(!plan.vm.is_jdk_untested);
    let collector = plan.vm.collector.trim_start_matches("Generational ").trim_end_matches("GC");
    assert!(cell.flags.contains(&&*format!("-XX:+Use{collector}GC")), "{collector}");

    let command = jvm.memory.word(jvm.structs.field("Arguments::_java_command").unwrap()).unwrap();
    assert_eq!([&*jvm.memory.string(command).unwrap()], *specimen.says("command"));
    assert_eq!(plan.vm.main.as_deref(), Some("Specimen"));

    assert_eq!(plan.vm.max_heap_bytes, Some(specimen.number("MaxHeapSize")));
    let alignment = jvm.flags.small_number("ObjectAlignmentInBytes").map(u64::from);
    assert_eq!(alignment.unwrap(), specimen.number("ObjectAlignmentInBytes"));
    let is_compressed = specimen.says("UseCompressedOops") == ["true"];
    assert_eq!(jvm.flags.is_on("UseCompressedOops").unwrap(), is_compressed);
}

pub fn counters(specimen: &Specimen) {
    let (memory, counter) =
        (specimen.memory(), |name| specimen.jvm.perfdata.address(name).unwrap());
    let number = |name| memory.word(counter(name)).unwrap();
    assert_eq!(number("sun.rt.vmInitDoneTime"), specimen.number("started"));
    assert_eq!(number("java.threads.live"), specimen.says("thread").len() as u64);
    let name = memory.string(counter("java.property.java.vm.name")).unwrap();
    assert_eq!([&*name], *specimen.says("vm"));
}
