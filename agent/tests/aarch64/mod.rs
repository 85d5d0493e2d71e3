//! aarch64's conventions, against its compiler, its kernel's headers and a real libjvm. These run
//! on any machine; `cargo xtask emulate` runs the other tests on an aarch64 one.

mod code;
mod subject;

use crate::support::{output_of, setting};
use agent_ebpf::Operand;
use hotspot::getter;
use probe::{Registers, usdt};
use process::{Arch::Aarch64, Image, Memory};
use proptest::{prelude::*, test_runner::RngSeed};
use std::{
    collections::HashSet,
    fs::{self, File},
    path::{Path, PathBuf},
    process::Command,
};
use subject::{GCC, Subject};

const BUILDS: [&str; 3] = ["-O0", "-O2", "-O2 -mbranch-protection=standard"];

#[test]
fn register_offsets_are_those_of_the_kernels_header() {
    let general = (0..31).flat_map(|n| ['x', 'w'].map(|size| (format!("{size}{n}"), n)));
    let general = general.chain([("fp".into(), 29), ("lr".into(), 30)]);
    let fields = general.map(|(name, n)| (name, format!("regs[{n}]")));
    let mut source = String::from("#include <asm/ptrace.h>\n#include <stddef.h>\n");
    for (name, field) in fields.chain([("sp".into(), "sp".into())]) {
        let ours = Aarch64.register(&name).unwrap().register;
        source += &format!("_Static_assert(offsetof(struct user_pt_regs, {field}) == {ours});\n");
    }
    let file = tempfile::Builder::new().suffix(".c").tempfile().unwrap();
    fs::write(&file, source).unwrap();
    output_of(Command::new(GCC).arg("-fsyntax-only").arg(file.path()));
}

const SIX: [u64; 6] = [1 << 40, 2, 3, 4, 5, -6i64 as u64];

#[test]
fn a_functions_arguments_are_where_the_compiler_puts_them() {
    let subject = Subject::build("-O2");
    let stopped = subject.stop_at(subject.address("six"));
    assert_eq!(std::array::from_fn(|index| stopped.fetch(&Aarch64.argument(index))), SIX);
}

#[test]
fn usdt_arguments_have_the_values_that_the_program_passed() {
    let truth: [(&str, &[u64]); 4] = [
        ("registers", &SIX),
        ("narrow", &[0xff, 2, -3i32 as u32 as u64, 5, -7i64 as u64, 0]),
        ("fields", &[1000, 1700, 3]),
        ("spilled", &[41, 42]),
    ];
    let mut forms = HashSet::new();
    for flags in BUILDS {
        let subject = Subject::build(flags);
        for (name, values) in truth {
            let note = subject.symbols.notes.iter().find(|note| note.name == name).unwrap();
            let (stopped, arguments) =
                (subject.stop_at(note.address), usdt::parse_arguments(Aarch64, &note.arguments));
            let fetched =
                Vec::from_iter(arguments.as_ref().unwrap().iter().map(|it| stopped.fetch(it)));
            assert_eq!(fetched, values, "{name} with {flags}");
            forms.extend(
                arguments.as_ref().unwrap().iter().map(|it| (it.register.max(240), it.loads)),
            );
        }
    }
    // A register, a constant, and memory by a register and by the stack pointer.
    assert_eq!(forms, [(240, 0), (Operand::NO_REGISTER, 0), (240, 1), (248, 1)].into());
}

#[test]
fn a_getter_gives_what_it_returns_when_it_is_run() {
    for flags in &BUILDS[1..] {
        let subject = Subject::build(flags);
        let stopped = subject.stop_at(subject.address("six"));
        let call =
            |name, argument| getter::call_on(Aarch64, &stopped, subject.address(name), argument);
        for (index, name) in ["choice"; 8].into_iter().chain(["used"; 8]).enumerate() {
            let truth = stopped.field(subject.address("answers"), 8 * index as u64).unwrap();
            let value = call(name, index as u64 % 8);
            assert_eq!(value.map(|it| it.now), Some(truth), "{name}({}) with {flags}", index % 8);
        }
        let space = subject.address("space");
        let formula = call("bytes", space).unwrap().formula;
        let later = formula.evaluate(|word| Some(if word.constant == space { 10 } else { 15 }));
        assert_eq!(later, Some(5 << 3));
        assert!(call("writes", space).is_none() && call("halves", space).is_none());
    }
}

fn libjvm() -> PathBuf {
    Path::new(&setting("TEST_ARM64")).join("usr/lib/jvm/java-17-openjdk-arm64/lib/server/libjvm.so")
}

#[test]
fn every_note_of_a_real_libjvm_is_understood() {
    let (image, symbols) = Image::read(File::open(libjvm()).unwrap(), 0).unwrap();
    assert_eq!(image.arch(), Aarch64);
    let printed = output_of(Command::new("readelf").arg("--notes").arg(libjvm()));
    let listed = Vec::from_iter(printed.lines().filter(|line| line.contains("Arguments:")));
    assert!(listed.len() > 500 && listed.len() == symbols.notes.len());
    let code = fs::read(libjvm()).unwrap();
    for (note, listed) in symbols.notes.iter().zip(listed) {
        let count = usdt::parse_arguments(Aarch64, &note.arguments).map(|it| it.len());
        assert_eq!(count, Some(listed.matches('@').count()), "{}: {listed}", note.name);
        const NOP: u64 = 0xd503_201f;
        assert_eq!((&code[..]).number(image.code_offset(note.address).unwrap(), 4).unwrap(), NOP);
    }
}

#[test]
fn a_real_libjvm_names_its_causes() {
    let (image, symbols) = Image::read(File::open(libjvm()).unwrap(), 0).unwrap();
    // Code and constants are at their addresses in the file.
    let (code, to_string) = (fs::read(libjvm()).unwrap(), "_ZN7GCCause9to_stringENS_5CauseE");
    let name = |cause| {
        let text = getter::call_on(Aarch64, &&code[..], symbols.find(to_string).unwrap(), cause);
        image.string(text.unwrap().now).unwrap().to_string()
    };
    let names = Vec::from_iter((0..64).map(name));
    assert_eq!([&names[0], &names[63]], ["System.gc()", "unknown GCCause"]);
    for cause in ["Allocation Failure", "G1 Evacuation Pause", "Metadata GC Threshold"] {
        assert!(names.iter().any(|name| name == cause), "{names:?}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_argument_is_refused_or_stays_inside_the_saved_registers(text in r"-?[1-9]@\[?[xw][0-9]{1,3}(, #?-?[0-9x]{1,3})?\]?") {
        if let Some(operand) = usdt::parse_argument(Aarch64, &text) {
            prop_assert!(operand.unused_bits < 64 && operand.register <= 240);
        }
    }
}
