#![no_main]

use agent_ebpf::{
    Peek,
    walk::{MAX_FRAMES, MAX_STEPS, Registers, StackLayout, Walk},
};
use bytemuck::Zeroable;

// The layout and the registers are read from the same bytes as the stack and the code.
libfuzzer_sys::fuzz_target!(|memory: &[u8]| {
    let vm = memory.peek::<StackLayout>(size_of::<Registers>() as u64);
    let (Some(registers), Some(vm)) = (memory.peek(0), vm) else { return };
    let mut walk = Walk::zeroed();
    walk.begin_interrupted(&vm, &memory, 0, &registers);
    for _ in 0..MAX_STEPS {
        if !walk.is_over() {
            walk.step(&vm, &memory, &mut Default::default());
        }
    }
    assert!(walk.count as usize <= MAX_FRAMES);
});
