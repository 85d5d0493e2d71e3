#![no_main]

/// The input starts with these words.
const EXPORTED: [&str; 19] = [
    "Structs",
    "StructEntryArrayStride",
    "StructEntryTypeNameOffset",
    "StructEntryFieldNameOffset",
    "StructEntryIsStaticOffset",
    "StructEntryOffsetOffset",
    "StructEntryAddressOffset",
    "Types",
    "TypeEntryArrayStride",
    "TypeEntryTypeNameOffset",
    "TypeEntrySizeOffset",
    "IntConstants",
    "IntConstantEntryArrayStride",
    "IntConstantEntryNameOffset",
    "IntConstantEntryValueOffset",
    "LongConstants",
    "LongConstantEntryArrayStride",
    "LongConstantEntryNameOffset",
    "LongConstantEntryValueOffset",
];

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let symbol = |name: &str| Some(8 * EXPORTED.iter().position(|it| name.ends_with(it))? as u64);
    let _ = hotspot::structs::Structs::read(&bytes, symbol);
});
