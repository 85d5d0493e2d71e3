//! What is read off aarch64 code, on instructions that the assembler encodes.

use super::subject::GCC;
use crate::support::output_of;
use agent_ebpf::{
    aarch64::{in_body, in_prologue, is_call},
    code::Built::{FramePointer, ReturnAddress, Room, Whole},
    shape::{ClassBits, ShapeLayout},
};
use hotspot::{
    Remote,
    inline_allocation::slow_call,
    instructions::{Effect, effects},
};
use probe::{Function, Registers};
use process::Arch::Aarch64;
use std::{fs, process::Command};

/// With `nop`s after them.
fn assembled(instructions: &str) -> Vec<u32> {
    let folder = tempfile::TempDir::new().unwrap();
    let source = format!("{instructions}; .rept 8; nop; .endr\n");
    fs::write(folder.path().join("code.s"), source).unwrap();
    output_of(Command::new(GCC).args(["-c", "code.s"]).current_dir(&folder));
    let mut copy = Command::new("aarch64-linux-gnu-objcopy");
    output_of(copy.args(["--output-target=binary", "code.o"]).current_dir(&folder));
    let bytes = fs::read(folder.path().join("code.o")).unwrap();
    bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect()
}

#[test]
fn a_frame_is_known_at_each_instruction_of_a_prologue() {
    let states = |rest| {
        let code = assembled(&format!("nop; sub x9, sp, #0x14000; str xzr, [x9]; {rest}"));
        [0, 3, 4, 5, 20].map(|done| in_prologue(code.first_chunk().unwrap(), done))
    };
    let small = "sub sp, sp, #48; stp x29, x30, [sp, #32]";
    assert_eq!(states(small), [ReturnAddress, ReturnAddress, Room, Whole, Whole].map(Some));
    let truth = [ReturnAddress, ReturnAddress, FramePointer, Whole, Whole].map(Some);
    assert_eq!(states("stp x29, x30, [sp, #-16]!; sub sp, sp, #1024"), truth);
    assert_eq!(states("stp x29, x30, [sp, #-16]!; sub sp, sp, x8"), truth);
    assert_eq!(states("nop")[4], None);
}

#[test]
fn a_frame_is_known_at_each_instruction_of_an_epilogue() {
    let states = |start| {
        let code = assembled(&format!("{start}; ldr x8, [x28, #832]; cmp sp, x8; b.hi .+8; ret"));
        [0, 1, 2, 5, 6].map(|at| in_body(code[at..].first_chunk().unwrap()))
    };
    let small = "ldp x29, x30, [sp, #32]; add sp, sp, #48";
    assert_eq!(states(small), [Whole, Whole, ReturnAddress, ReturnAddress, Whole]);
    let large = "add sp, sp, #1024; ldp x29, x30, [sp], #16";
    assert_eq!(states(large), [Whole, FramePointer, ReturnAddress, ReturnAddress, Whole]);
}

#[test]
fn calls_branches_and_loads_are_told_apart() {
    let code = assembled(
        "bl .+8; blr x8; b .+12; b.ne .-8; cbz w1, .+4; tbnz x1, #40, .-4; \
         ldp x1, x2, [x19, #8]; ldr x1, [sp, #8]; ldr w1, [x19]; ret",
    );
    assert_eq!(Vec::from_iter((0..code.len()).filter(|&at| is_call(code[at]))), [0, 1]);
    let found = effects(Aarch64, bytemuck::cast_slice(&code), 100).into_iter();
    assert_eq!(
        Vec::from_iter(found.filter(|&(_, effect)| effect != Effect::Other)),
        [
            (100, Effect::Calls),
            (104, Effect::Calls),
            (108, Effect::Jumps(120)),
            (112, Effect::MayJump(104)),
            (116, Effect::MayJump(120)),
            (120, Effect::MayJump(116)),
            (124, Effect::Loads { base: 19, offset: 8, words: 2 }),
            (136, Effect::Returns),
        ]
    );
}

#[test]
fn code_that_writes_a_new_object_leads_to_the_call_of_its_slow_path() {
    let write = "str x10, [x28, #448]; str x11, [x0]; str w12, [x0, #8]; stur wzr, [x0, #12]";
    let layouts = [
        (
            format!(
                "b.hs 2f; {write}; 1: str x0, [x1]; ret; 2: mov x1, x2; bl .; mov x3, x0; b 1b"
            ),
            4..6,
            9,
        ),
        (format!("b.lo 2f; mov x1, x2; bl .; 1: str x0, [x1]; ret; 2: {write}; b 1b"), 8..10, 3),
        (format!("b.hs 2f; {write}; b 1f; 2: mov x1, x2; bl .; 1: str x0, [x1]; ret"), 4..6, 8),
    ];
    let class = ClassBits { offset: 8, ..ClassBits::default() };
    let vm = ShapeLayout { class, buffer_top: 448, ..ShapeLayout::default() };
    for (instructions, writing, returns_to) in layouts {
        let mut code = assembled(&instructions);
        code.resize(256, 0);
        let bytes: &[u8] = bytemuck::cast_slice(&code);
        let found = (0..16)
            .filter_map(|at| Some((at, slow_call(Aarch64, Remote(&bytes), &vm, 0, 4 * at)?)));
        let truth = writing.map(|at| (at, 4 * returns_to));
        assert_eq!(Vec::from_iter(found), Vec::from_iter(truth), "{instructions}");
    }
}

#[test]
fn a_probe_moves_to_an_emulated_instruction_only_with_its_argument_intact() {
    let cases = [
        ("adrp x1, .", Some(0)),
        ("nop; adrp x1, .", Some(1)),
        ("paciasp; stp x29, x30, [sp, #-32]!; mov x29, sp; mov x19, x0; bl .+64", Some(4)),
        ("bti c; ldr x1, [x0, #8]; cmp x1, #0; b.eq .+64", Some(3)),
        // The argument is lost, in four ways.
        ("mov w0, #1; ret", None),
        ("ldp x1, x0, [sp]; ret", None),
        ("ldr x1, [x0], #8; ret", None),
        ("ldr x1, [x0, #8]!; ret", None),
        // A store, an instruction that is not followed, and a loop.
        ("str xzr, [x0, #120]; ret", None),
        ("svc #0; ret", None),
        ("mov x1, #0; add x1, x1, #1; cbnz x1, .-4", None),
    ];
    for (instructions, expected) in cases {
        let code = assembled(instructions);
        let function = Function { arch: Aarch64, start: 0, code: bytemuck::cast_slice(&code) };
        let site = function.probe_site(0, &[Aarch64.argument(0)]);
        assert_eq!(site.map(|address| address / 4), expected, "{instructions}");
    }
}
