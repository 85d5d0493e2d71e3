//! A heap that its owner has forged.

use super::{Census, heap, leaks};
use crate::{
    support::{Jdk, fails_with, number},
    untrusted::stopped_jvm::StoppedJvm,
};
use process::Memory;

/// Has `forge` rewrite each word of the old generation, given the one before and the one after.
fn rewrite(vm: &StoppedJvm, forge: impl Fn(&[u32], usize) -> Option<u32>, check: impl FnOnce()) {
    let old = vm.follow(vm.static_word("Universe::_collectedHeap"), "GenCollectedHeap::_old_gen");
    let space = vm.follow(old, "TenuredGeneration::_the_space");
    let (bottom, top) =
        (vm.follow(space, "Space::_bottom"), vm.follow(space, "ContiguousSpace::_top"));
    let mut words = vec![0u32; (top - bottom) as usize / 4];
    vm.memory.read(bottom, bytemuck::cast_slice_mut(&mut words)).unwrap();
    let forged = Vec::from_iter((0..words.len()).map(|at| forge(&words, at).unwrap_or(words[at])));
    assert!(forged != words, "CANNOT RUN: nothing was forged");
    vm.write(bottom, bytemuck::cast_slice(&forged));
    check();
    vm.write(bottom, bytemuck::cast_slice(&words));
}

#[test]
fn objects_that_overlap_or_are_none_are_refused_and_so_is_a_collection_without_end() {
    let java = leaks(Jdk::release(17), &["-XX:+UseSerialGC"], &["chain 30000", "map 30000", "gc"]);
    let vm = StoppedJvm::new(java.pid());
    let whole = number(&Census::of(&java).0["bytes"]);
    // A link's payload has 250 ints, and a session's cart 125 longs. The length follows the class.
    rewrite(
        &vm,
        |words, at| (at % 2 == 1 && words[at] == 250).then_some(1 << 24),
        || fails_with(&mut heap(&java), &["the heap is damaged"]),
    );
    rewrite(
        &vm,
        |words, at| (at % 2 == 0 && words.get(at + 1) == Some(&125)).then_some(at as u32),
        || fails_with(&mut heap(&java), &["the heap is damaged"]),
    );
    assert_eq!(number(&Census::of(&java).0["bytes"]), whole);

    vm.write(
        vm.static_word("Universe::_collectedHeap") + vm.field("CollectedHeap::_is_gc_active"),
        &[1],
    );
    fails_with(&mut heap(&java), &["moving objects for 10 s without a break"]);
}
