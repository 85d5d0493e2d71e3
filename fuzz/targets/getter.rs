#![no_main]

use agent_ebpf::shape::ShapeLayout;
use hotspot::{Remote, getter, inline_allocation, instructions};
use probe::{Function, Registers};
use process::Arch;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for arch in [Arch::X86_64, Arch::Aarch64] {
        let _ = getter::call_on(arch, &bytes, 0, 8);
        let _ = instructions::effects(arch, bytes, 0);
        let padded = [bytes, &[0; 1024]].concat();
        let (memory, pc) = (Remote(&&padded[..]), bytes.len() as u64 / 2);
        let _ = inline_allocation::slow_call(arch, memory, &ShapeLayout::default(), 0, pc);
        let _ = Function { arch, start: 0, code: bytes }.probe_site(0, &[arch.argument(0).load(8)]);
    }
});
