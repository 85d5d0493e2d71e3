#![no_main]

use agent_ebpf::{
    Peek,
    shape::{MAX_STEPS, ShapeLayout},
    stretch::{MAX_RUNS, Stretch},
    weigh::Filled,
};

// The layout and the byte to look for are read from the same bytes as the buffer.
libfuzzer_sys::fuzz_target!(|memory: &[u8]| {
    let (Some([buffer, offset, bytes, length]), Some(vm)) =
        (memory.peek::<[u64; 4]>(0), memory.peek::<ShapeLayout>(32))
    else {
        return;
    };
    let _ = vm.newest(&memory, buffer, offset);
    let class = vm.class.of(&memory, buffer);
    if let Some(mut hunt) = class.and_then(|class| vm.hunt(&memory, buffer, class, offset)) {
        (0..MAX_STEPS).try_for_each(|_| hunt.step(&vm, &memory, &mut [0; 16]));
        assert!(hunt.found.rounded().size <= hunt.found.size);
        let filled = Filled { start: buffer, bytes, ..Filled::default() };
        let mut stretch = Stretch::new(&filled, offset, length, &hunt);
        let told: u64 = (0..MAX_RUNS).map(|_| stretch.run(&vm, &memory)).sum();
        assert!(told + stretch.left == length && stretch.draw(u32::MAX) < bytes.max(1));
    }
});
