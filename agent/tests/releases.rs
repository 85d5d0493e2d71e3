//! JVMs that differ from those tested. Each is a real one, with a few words of its tables changed.

use crate::{
    support::{AGENT, Agent, Java, Jdk, cells::RELEASES, number, output_of},
    untrusted::stopped_jvm::StoppedJvm,
};
use hotspot::{Plan, Reach, Release, Sampling, Usdt, census};
use model::{Figure, Vm};
use process::Memory;
use rustix::process::Signal;
use std::{collections::BTreeSet, process::Command};

fn stopped(collector: &str) -> (Java, StoppedJvm) {
    let java = Jdk::release(Release::NEWEST_TESTED as u32).start(&[collector, "-Xmx64m"]);
    let vm = StoppedJvm::new(java.pid());
    (java, vm)
}

fn plan(java: &Java) -> Plan {
    let wants = |_| true;
    Plan::new(&java.open(), wants, Reach::Probes(Usdt::WherePresent), Sampling::default(), |_| {
        Ok(())
    })
    .unwrap()
}

fn assert_lacks(vm: &Vm, figure: Figure, reason: &str) {
    assert!(
        vm.unavailable.get(&figure).is_some_and(|it| it.contains(reason)),
        "{figure:?}: {vm:#?}"
    );
}

/// The address of the entry in one of the exported tables that has these names at its start.
fn entry(vm: &StoppedJvm, table: &str, names: &[&str]) -> u64 {
    let exported = |name| vm.word(vm.symbol(&format!("gHotSpotVM{table}{name}")));
    let mut entries = (0..).map(|index| exported("s") + index * exported("EntryArrayStride"));
    let name = |entry: u64, at: u64| vm.memory.string(vm.word(entry + 8 * at)).unwrap();
    entries.find(|&it| (0..).zip(names).all(|(at, wanted)| *name(it, at) == **wanted)).unwrap()
}

/// The address of a flag's entry.
fn flag(vm: &StoppedJvm, name: &str) -> u64 {
    let (first, size) = (vm.static_word("JVMFlag::flags"), vm.structs.size_of("JVMFlag").unwrap());
    let mut flags = (0..).map(|index| first + index * size);
    flags.find(|&it| *vm.memory.string(vm.follow(it, "JVMFlag::_name")).unwrap() == *name).unwrap()
}

#[test]
fn the_newest_that_is_called_tested_is_in_the_matrix() {
    assert_eq!(RELEASES.last(), Some(&(Release::NEWEST_TESTED as u32)));
}

#[test]
fn a_newer_release_is_named_and_gives_only_what_it_describes() {
    let (mut java, vm) = stopped("-XX:+UseG1GC");
    assert_eq!(plan(&java).vm.unavailable, [].into());
    vm.write(vm.field("Abstract_VM_Version::_vm_major_version"), &99u32.to_le_bytes());
    vm.write(vm.static_word("Abstract_VM_Version::_s_vm_release"), b"99-ea\0");
    java.process.signal(Signal::CONT);
    let reason = "JDK 99 is newer than those tested";

    let doctor = output_of(Command::new(AGENT).args(["doctor", "--pid", &java.pid().to_string()]));
    assert!(doctor.contains("JDK 99 (newer than tested), G1"), "{doctor}");
    let refusal = census::take(&java.open(), None, &mut |_| true).err().unwrap();
    assert!(refusal.to_string().contains(reason), "{refusal}");

    let before = java.allocated();
    let agent = Agent::attach(java.pid());
    for command in ["churn 200", "gc"] {
        java.ask(command);
    }
    let allocated = java.allocated() - before;
    java.exit();
    let report = agent.finish();
    let summary = report.summary();
    assert_eq!((&summary["jdk"], &summary["jdk_untested"]), (&"99".into(), &true.into()));
    let unavailable = summary["unavailable"].as_object().unwrap();
    assert!(unavailable.values().all(|why| why.as_str().unwrap().contains(reason)), "{summary}");
    let expected = "buffers callers class_loaders compiler exit finalizers gc_cpu lifetimes methods \
        native_sites out_of_memory_errors page_faults sites throttling";
    assert_eq!(
        BTreeSet::from_iter(unavailable.keys().map(String::as_str)),
        expected.split(' ').collect()
    );
    assert!(summary["estimated"]["promotion"].as_str().unwrap().contains(reason));
    assert_eq!(report.pauses("G1CollectFull")[0]["cause"], "System.gc()");
    assert!(number(&summary["allocated_bytes"]["total"]).abs_diff(allocated) < allocated / 100);
}

#[test]
fn a_flag_that_is_gone_is_not_taken_for_off() {
    let (java, vm) = stopped("-XX:+UseSerialGC");
    let without = |name| {
        let text = vm.follow(flag(&vm, name), "JVMFlag::_name");
        vm.with_damage(&[(text, b'x')], || plan(&java).vm)
    };
    assert_lacks(&without("UseCompressedOops"), Figure::Sites, "no flag UseCompressedOops");
    assert_lacks(&without("UseCompactObjectHeaders"), Figure::Sites, "no flag UseCompactObject");
    assert_lacks(&without("UseTLAB"), Figure::Allocation, "no flag UseTLAB");
    assert_lacks(&without("UseSerialGC"), Figure::HeapPools, "collector is not read");
}

#[test]
fn constants_are_the_vms_own_or_are_held_to_them() {
    let (java, vm) = stopped("-XX:+UseG1GC");
    let with = |table, name, value| {
        vm.with_damage(&[(entry(&vm, table, &[name]) + 8, value)], || plan(&java))
    };
    let state = with("IntConstant", "_thread_in_Java", 4).profiler.unwrap().profile.stack.in_java;
    assert_eq!(state, 4);
    let marked = with("LongConstant", "markWord::marked_value", 2).vm;
    assert_lacks(&marked, Figure::Lifetimes, "marked_value is 2");
    let young = with("IntConstant", "G1HeapRegionType::YoungMask", 16).vm;
    assert_lacks(&young, Figure::Lifetimes, "YoungMask is 16");
}

#[test]
fn a_field_that_is_not_where_it_was_is_noticed() {
    let (java, vm) = stopped("-XX:+UseSerialGC");
    let census = || census::take(&java.open(), None, &mut |_| true).map(drop);
    census().unwrap();

    let is_compact = vm.follow(flag(&vm, "UseCompactObjectHeaders"), "JVMFlag::_addr");
    let headers = vm.with_damage(&[(is_compact, 0)], || plan(&java).vm);
    assert_lacks(&headers, Figure::Sites, "object headers are not as its flags say");

    // What follows each of these types is found by its size.
    let grown = |name| {
        let offset = vm.word(vm.symbol("gHotSpotVMTypeEntrySizeOffset"));
        let size = entry(&vm, "Type", &[name]) + offset;
        Vec::from_iter((size..).zip((vm.word(size) + 1024).to_le_bytes()))
    };
    let frames = vm.with_damage(&grown("ConstMethod"), || plan(&java).vm);
    assert_lacks(&frames, Figure::Methods, "the interpreter's frames");
    let refusal = vm.with_damage(&grown("InstanceKlass"), census).unwrap_err();
    assert!(refusal.to_string().contains("tables of fields"), "{refusal}");
}
