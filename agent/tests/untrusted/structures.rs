//! Real JVMs, whose lists and tables are made cyclic or endless.

use super::{
    stopped_jvm::StoppedJvm,
    trial::{
        Outcome::{self, Lacks, Refused, RefusedAtAttach, Torn},
        SMALL, judge,
    },
};
use crate::support::{Jdk, isolated};
use process::Memory;

type Case = (u32, &'static [fn(&StoppedJvm)], Outcome);

const TOO_MANY_HEAPS: &str = "32 code heaps";

const CASES: [Case; 6] = [
    (17, &[endless_vm_structs], Refused("vmStructs table does not end")),
    (17, &[endless_flags], Refused("claims to have 1099511627776 flags")),
    (17, &[endless_threads], RefusedAtAttach("more than 32768 threads")),
    (8, &[cyclic_threads], RefusedAtAttach("list of threads leads back into itself")),
    (17, &[cyclic_loaders, cyclic_nodes, endless_blocks], Torn(&["Metaspace", "Code"])),
    (
        17,
        &[cyclic_chunks, endless_regions, repeated_code_heaps],
        Lacks(&[
            ("metaspace_tiles", "laid out in a way that is not known"),
            ("heap_tiles", "1099511627776 regions"),
            ("code_tiles", TOO_MANY_HEAPS),
            ("non_heap_pools", TOO_MANY_HEAPS),
            ("sites", TOO_MANY_HEAPS),
            ("lifetimes", TOO_MANY_HEAPS),
            ("methods", TOO_MANY_HEAPS),
            ("out_of_memory_errors", TOO_MANY_HEAPS),
            ("resident_memory", TOO_MANY_HEAPS),
            ("native_sites", TOO_MANY_HEAPS),
            ("callers", TOO_MANY_HEAPS),
            ("exit", TOO_MANY_HEAPS),
        ]),
    ),
];

#[test]
fn each_is_refused_or_costs_only_its_figures() {
    isolated(|| {
        let jvms = CASES.map(|(jdk, damage, outcome)| {
            let java = Jdk::release(jdk).start(&[SMALL, &["-XX:+PerfDisableSharedMem"]].concat());
            let vm = StoppedJvm::new(java.pid());
            damage.iter().for_each(|damage| damage(&vm));
            (java, outcome)
        });
        judge(&jvms.each_ref().map(|(java, outcome)| (java.pid(), *outcome)));
    });
}

fn endless_vm_structs(vm: &StoppedJvm) {
    vm.set(vm.symbol("gHotSpotVMStructEntryArrayStride"), 0);
}

fn endless_flags(vm: &StoppedJvm) {
    vm.set(vm.field("JVMFlag::numFlags"), 1 << 40);
}

fn endless_threads(vm: &StoppedJvm) {
    let list = vm.static_word("ThreadsSMRSupport::_java_thread_list");
    vm.write(list + vm.field("ThreadsList::_length"), &[0xff; 4]);
}

fn cyclic_threads(vm: &StoppedJvm) {
    let first = vm.static_word("Threads::_thread_list");
    vm.set(vm.follow(first, "JavaThread::_next") + vm.field("JavaThread::_next"), first);
}

fn cyclic_loaders(vm: &StoppedJvm) {
    let first = vm.static_word("ClassLoaderDataGraph::_head");
    vm.set(first + vm.field("ClassLoaderData::_next"), first);
}

fn metaspace_node(vm: &StoppedJvm) -> u64 {
    let context = vm.word(vm.symbol("_ZN9metaspace16MetaspaceContext23_nonclass_space_contextE"));
    vm.word(vm.word(context + 8) + 16)
}

fn cyclic_nodes(vm: &StoppedJvm) {
    vm.set(metaspace_node(vm), metaspace_node(vm));
}

/// The first chunk is emptied, and is its own successor.
fn cyclic_chunks(vm: &StoppedJvm) {
    let mut fields = (0..32).map(|index| metaspace_node(vm) + 8 * index);
    let table = fields.find(|&at| vm.memory.word(vm.word(at + 16)).ok() == Some(vm.word(at)));
    let chunk = vm.word(vm.word(table.unwrap() + 16) + 8);
    vm.write(chunk + 8, &[0; 16]);
    vm.set(chunk + 64, chunk);
}

/// Memory that the damage may have for itself.
fn java_heap(vm: &StoppedJvm) -> u64 {
    let reserved =
        vm.static_word("Universe::_collectedHeap") + vm.field("CollectedHeap::_reserved");
    vm.follow(reserved, "MemRegion::_start")
}

fn first_code_heap(vm: &StoppedJvm) -> u64 {
    vm.word(vm.follow(vm.static_word("CodeCache::_heaps"), "GrowableArray<int>::_data"))
}

/// A code heap of a tebibyte, with millions of blocks of 4 bytes.
fn endless_blocks(vm: &StoppedJvm) {
    let (heap, blocks) = (first_code_heap(vm), java_heap(vm));
    vm.write(blocks, &1u32.to_le_bytes().repeat(2 << 20));
    vm.write(heap + vm.field("CodeHeap::_log2_segment_size"), &2u32.to_le_bytes());
    let space = heap + vm.field("CodeHeap::_memory");
    vm.set(space + vm.field("VirtualSpace::_low"), blocks);
    vm.set(space + vm.field("VirtualSpace::_high"), blocks + (1 << 40));
}

fn repeated_code_heaps(vm: &StoppedJvm) {
    let list = vm.static_word("CodeCache::_heaps");
    vm.write(java_heap(vm), &first_code_heap(vm).to_le_bytes().repeat(32));
    vm.set(list + vm.field("GrowableArray<int>::_data"), java_heap(vm));
    vm.write(list + vm.field("GrowableArrayBase::_len"), &32u32.to_le_bytes());
}

fn endless_regions(vm: &StoppedJvm) {
    let fields =
        ["G1CollectedHeap::_hrm", "HeapRegionManager::_regions", "G1HeapRegionTable::_length"];
    let offset: u64 = fields.map(|name| vm.field(name)).iter().sum();
    vm.set(vm.static_word("Universe::_collectedHeap") + offset, 1 << 40);
}
