#![no_main]

use agent_ebpf::{
    Peek,
    shape::{MAX_STEPS, ShapeLayout},
};

// The layout and the byte to look for are read from the same bytes as the buffer.
libfuzzer_sys::fuzz_target!(|memory: &[u8]| {
    let (Some([buffer, offset]), Some(vm)) =
        (memory.peek::<[u64; 2]>(0), memory.peek::<ShapeLayout>(16))
    else {
        return;
    };
    let _ = vm.newest(&memory, buffer, offset);
    let class = vm.class.of(&memory, buffer);
    if let Some(mut hunt) = class.and_then(|class| vm.hunt(&memory, buffer, class, offset)) {
        (0..MAX_STEPS).try_for_each(|_| hunt.step(&vm, &memory, &mut [0; 16]));
        assert!(hunt.found.rounded().size <= hunt.found.size);
    }
});
