//! Seeded property tests of the parsers of what a target process controls. fuzz/ goes deeper.

use crate::untrusted::fake_elf;

use fake_elf::{Section, library};
use hotspot::{
    Release, getter,
    perfdata::PerfData,
    streams::{Packing, Scope},
    structs::Structs,
};
use model::text::printable;
use probe::{Registers, usdt};
use process::{Arch, Image};
use proptest::{collection, prelude::*, test_runner::RngSeed};
use std::io::Write;

fn perfdata_file(names: &[String]) -> (Vec<u8>, Vec<usize>) {
    let mut file = [&b"\xca\xfe\xc0\xc0\x01\x02"[..], &[0; 18], &32u64.to_le_bytes()].concat();
    let mut places = Vec::new();
    for name in names {
        let data = (20 + name.len() + 1).next_multiple_of(8);
        places.push(file.len() + data);
        let end = file.len() + data + 8;
        file.extend([data + 8, 20, 0, 0, data].map(|field| (field as u32).to_le_bytes()).concat());
        file.extend(name.bytes());
        file.resize(end, 0);
    }
    (file, places)
}

/// vmStructs, with a field `A::A`, and a type and a constant `A`, and the names of the words that it starts with.
fn vm_structs(offset: u64, size: u64) -> (Vec<u8>, [&'static str; 19]) {
    let (field, kind, name) = (152, 200, 224);
    let exported = [
        ("Structs", field),
        ("StructEntryArrayStride", 40),
        ("StructEntryTypeNameOffset", 0),
        ("StructEntryFieldNameOffset", 8),
        ("StructEntryIsStaticOffset", 16),
        ("StructEntryOffsetOffset", 24),
        ("StructEntryAddressOffset", 32),
        ("Types", kind),
        ("TypeEntryArrayStride", 16),
        ("TypeEntryTypeNameOffset", 0),
        ("TypeEntrySizeOffset", 8),
        ("IntConstants", kind),
        ("IntConstantEntryArrayStride", 16),
        ("IntConstantEntryNameOffset", 0),
        ("IntConstantEntryValueOffset", 8),
        ("LongConstants", kind),
        ("LongConstantEntryArrayStride", 16),
        ("LongConstantEntryNameOffset", 0),
        ("LongConstantEntryValueOffset", 8),
    ];
    let tables = [name, name, 0, offset, 0, 0, name, size, 0, b'A'.into()];
    let words = exported.iter().map(|it| it.1).chain(tables);
    (words.flat_map(u64::to_le_bytes).collect(), exported.map(|it| it.0))
}

/// A number as the VM packs it. From JDK 20 on, `least` is 1.
fn packed(mut number: u32, least: u32) -> Vec<u8> {
    let mut bytes = Vec::new();
    while number >= 192 - least && bytes.len() < 4 {
        number -= 192 - least;
        bytes.push(192 + (number % 64) as u8);
        number /= 64;
    }
    bytes.push((number + least) as u8);
    bytes
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_usdt_memory_argument_keeps_its_offset_and_width(offset: i32, power in 0..4u8, signed: bool, register in "r(ax|bp|sp|8|15)") {
        let text = format!("{}{}@{offset}(%{register})", if signed { "-" } else { "" }, 1 << power);
        let expected = Arch::NATIVE.register(&register).unwrap().load(i64::from(offset) as u64).narrow(1 << power);
        prop_assert_eq!(usdt::parse_argument(Arch::NATIVE, &text), Some(expected));
    }

    #[test]
    fn any_usdt_argument_is_refused_or_stays_inside_the_saved_registers(text in "-?[0-9]{0,3}@[-$%(),a-z0-9]{0,8}") {
        if let Some(operand) = usdt::parse_argument(Arch::NATIVE, &text) {
            prop_assert!(operand.unused_bits < 64 && (operand.register <= 152 || operand.register == u16::MAX));
        }
    }

    #[test]
    fn counters_are_found_and_damage_never_points_outside(
        names in collection::btree_set("[a-z.]{1,40}", 1..12),
        damage in collection::vec(any::<(prop::sample::Index, u8)>(), 1..6),
    ) {
        let names: Vec<_> = names.into_iter().collect();
        let (mut file, places) = perfdata_file(&names);
        let whole = PerfData::parse(&file, 0);
        for (name, place) in names.iter().zip(places) {
            prop_assert_eq!(whole.address(name), Some(place as u64));
        }
        for (index, byte) in damage {
            *index.get_mut(&mut file) = byte;
        }
        let damaged = PerfData::parse(&file, 0);
        prop_assert!(names.iter().filter_map(|name| damaged.address(name)).all(|place| place < file.len() as u64));
    }

    #[test]
    fn vm_structs_are_found_and_damage_causes_no_panic(offset: u64, size: u64, damage in collection::vec(any::<(prop::sample::Index, u8)>(), 1..6)) {
        let (mut memory, exported) = vm_structs(offset, size);
        let symbol = |name: &str| Some(8 * exported.iter().position(|it| name.ends_with(it))? as u64);
        let whole = Structs::read(&&memory[..], symbol).unwrap();
        prop_assert_eq!((whole.field("B::B|A::A").unwrap(), whole.size_of("A").unwrap()), (offset, size));
        prop_assert_eq!(whole.constant("B|A").unwrap(), size);
        for (index, byte) in damage {
            *index.get_mut(&mut memory) = byte;
        }
        let _ = Structs::read(&&memory[..], symbol);
    }

    #[test]
    fn a_librarys_symbols_and_notes_are_found_and_damage_causes_no_panic(base: u64, damage in collection::vec(any::<(prop::sample::Index, u8)>(), 1..6)) {
        let read = |bytes: &[u8]| {
            let mut file = tempfile::tempfile().unwrap();
            file.write_all(bytes).unwrap();
            Image::read(file, base).map(|(_, symbols)| (symbols.find("gHot"), symbols.notes.len()))
        };
        let mut bytes = library(b"gHotSpot", [Section::symbols(2), Section::usdt_notes(3, "")]);
        prop_assert_eq!(read(&bytes).unwrap(), (Some(base), 3));
        for (index, byte) in damage {
            *index.get_mut(&mut bytes) = byte;
        }
        let _ = read(&bytes);
    }

    #[test]
    fn a_getters_formula_gives_what_the_getter_returns(steps in collection::vec((0..3, 0..4u8), 0..20), fields: [u16; 4]) {
        // xor eax, eax; then add or subtract [rdi + 8n], or shift left by n; ret
        let mut memory = vec![0x31, 0xc0];
        let mut expected = 0i64;
        for (step, n) in steps {
            let field = i64::from(fields[usize::from(n)]);
            memory.extend([[0x48, 0x03, 0x47, 8 * n], [0x48, 0x2b, 0x47, 8 * n], [0x48, 0xc1, 0xe0, n]][step as usize]);
            expected = [expected.wrapping_add(field), expected.wrapping_sub(field), expected << n][step as usize];
        }
        memory.resize(128, 0xc3);
        memory.extend(fields.map(|field| u64::from(field).to_le_bytes()).concat());
        let value = getter::call(&&memory[..], 0, 128).unwrap();
        prop_assert_eq!(value.now as i64, expected);
        let later = value.formula.evaluate(|word| Some(fields[(word.constant as usize - 128) / 8].into()));
        prop_assert_eq!(later, u64::try_from(expected).ok());
    }

    #[test]
    fn no_bytes_become_a_control_character(bytes: Vec<u8>) {
        prop_assert!(!printable(&bytes).contains(char::is_control));
    }

    #[test]
    fn a_scope_is_read_as_it_was_packed(caller: u32, method: u32, bytecode_index: Option<u16>, is_new: bool) {
        let numbers = [caller, method, bytecode_index.map_or(0, |index| u32::from(index) + 1)];
        let bytes = numbers.map(|number| packed(number, is_new.into())).concat();
        let packing = Packing::of(Release::new(if is_new { 20 } else { 19 }));
        prop_assert_eq!(packing.scope(&bytes), Some(Scope { caller, method, bytecode_index }));
        prop_assert_eq!(packing.scope(&bytes[..bytes.len() - 1]), None);
    }

    #[test]
    fn each_bytecode_has_the_line_of_the_entry_at_or_before_it(steps in collection::vec((1..300i32, -20..20i32), 1..40)) {
        let zigzag = |number: i32| packed((number << 1 ^ number >> 31) as u32, 1);
        let (mut bytes, mut entries, mut at) = ([vec![0xff], zigzag(0), zigzag(1000)].concat(), vec![], (0, 1000));
        for (more_index, more_line) in steps {
            let is_short = more_index < 31 && (0..8).contains(&more_line);
            bytes.extend(if is_short { vec![(more_index << 3 | more_line) as u8] } else { [vec![0xff], zigzag(more_index), zigzag(more_line)].concat() });
            entries.push((at.0 + more_index - 1, at.1));
            at = (at.0 + more_index, at.1 + more_line);
            entries.push(at);
        }
        prop_assert_eq!(Packing::of(Release::new(21)).lines(&bytes), None);
        bytes.push(0);
        let lines = Packing::of(Release::new(21)).lines(&bytes).unwrap();
        prop_assert!(entries.iter().all(|&(index, line)| lines.line(index as u16) == Some(line as u16)));
    }

    #[test]
    fn parallels_bitmaps_give_the_live_words_before_an_object(spill in 0..40u64, objects in collection::vec((0..9u64, 2..30u64), 1..30)) {
        // An object from the block before may end in this one.
        let (mut firsts, mut lasts, mut at, mut live) = (0u128, (1u128 << spill) >> 1, spill, 0);
        let mut expected = Vec::new();
        for (gap, words) in objects {
            at += gap;
            if at < 128 {
                expected.push((at, live));
                firsts |= 1 << at;
                lasts |= 1u128.checked_shl((at + words - 1) as u32).unwrap_or(0);
            }
            (at, live) = (at + words, live + words);
        }
        let halves = |bits: u128| [bits as u64, (bits >> 64) as u64];
        for (at, live) in expected {
            prop_assert_eq!(agent_ebpf::heap::live_words_before(halves(firsts), halves(lasts), at), live);
        }
    }
}
