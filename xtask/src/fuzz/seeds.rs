//! Valid inputs, from which a fuzzer gets past a format's first checks.

use crate::{
    debian,
    run::{Run, workspace},
    scratch_dir,
};
use anyhow::{Context, Result};
use std::{fs, path::Path, process::Command};

type Bytes = Vec<u8>;

/// It has a note of each kind that the agent reads.
const LIBRARY: &str = r#"
    int gHotSpotVMStructs; const char name[] = "G1";
    void safepoint(void) {
        __asm__("1: nop; .pushsection .note.stapsdt, \"\", @note; .balign 4; .long 8, 3f - 2f, 3;"
                ".asciz \"stapsdt\"; 2: .quad 1b, 0, 0;"
                ".asciz \"hotspot\", \"gc__begin\", \"1@%dil 8@-8(%rbp)\"; 3: .balign 4; .popsection");
    }"#;

const OPERANDS: [&str; 2] = ["8@%r15 -4@-88(%rbp) 1@$1 8@(%rax)", "8@x0 -4@5 8@[sp, 16] 1@[x1]"];

pub fn of(target: &str, jdk: &Path) -> Result<Vec<Bytes>> {
    Ok(match target {
        "cgroups" => vec![fs::read("/proc/self/cgroup")?],
        "elf" => vec![library()?],
        "fail_on" => ["pause-p99>1s 5ms", "allocation>1.5g/s", "stopped>5%", "except=heap_full"]
            .map(Bytes::from)
            .into(),
        "gcspy" => vec![gcspy_session()],
        "maps" => fs::read_to_string("/proc/self/maps")?.lines().map(Bytes::from).collect(),
        "operations" => vec![operations()],
        "otlp" => vec!["https://[::1]:4318/a?b\nHEADERS a=b%20c,d=e\nINTERVAL 1000".into()],
        "perfdata" => vec![counters(jdk)?],
        // A run is played up to where it is cut, and a short one is quick.
        "recording" => {
            let records = records()?;
            [1, 4, 16, 64].map(|part| records[..records.len() / part].into()).into()
        }
        "usdt" => OPERANDS.map(usdt_note).into(),
        "vm_structs" => vec![vm_structs()],
        // Any bytes are valid, and libFuzzer would be slow to try long ones.
        "heap" | "metadata" | "vm" => (1..=32u8).map(|step| sequence(step, 4 * step)).collect(),
        _ => Vec::new(),
    })
}

fn library() -> Result<Bytes> {
    let folder = scratch_dir("fuzz")?;
    fs::write(folder.join("seed.c"), LIBRARY)?;
    let mut cc = Command::new("cc");
    cc.args(["-shared", "-fPIC", "-nostdlib", "-Wl,--build-id,-z,noseparate-code,-z,norelro"]);
    cc.args(["seed.c", "-o", "seed.so"]).current_dir(&folder).run()?;
    Ok(fs::read(folder.join("seed.so"))?)
}

/// A greeting; then pause, play one, restart, and a filter for each of the three events.
fn gcspy_session() -> Bytes {
    let filters = [1, 0, 0, 0, 5, 0, 0, 0, 0, 1].repeat(3);
    let start = 666_666u32.to_be_bytes();
    let commands = [&start[..], &[1, 4, 3, 10, 0, 3], &filters, &[0], &(-666i32).to_be_bytes()];
    let message = |body: &[u8]| [&(body.len() as u32).to_be_bytes(), body].concat();
    [message(b"GCspy666\0\0\0\0\x01\0"), message(&commands.concat())].concat()
}

/// Two records of the VM's log of events.
fn operations() -> Bytes {
    let record = |(seconds, end): (f64, &str)| {
        let text = format!("Executing safepoint VM operation: G1CollectFull (System.gc()){end}");
        let mut record = [&seconds.to_le_bytes()[..], &[0; 16], text.as_bytes()].concat();
        record.resize(280, 0);
        record
    };
    [(1.0, ""), (1.5, " done")].into_iter().flat_map(record).collect()
}

/// The first of a real JVM's.
fn counters(jdk: &Path) -> Result<Bytes> {
    let folder = scratch_dir("fuzz")?;
    let mut java = Command::new(jdk.join("bin/java"));
    java.args(["-XX:+PerfDataSaveToFile", "-XX:PerfDataSaveFile=counters", "-version"]);
    java.current_dir(&folder).output()?;
    let mut counters = fs::read(folder.join("counters")).context("the JVM saved no counters")?;
    counters.truncate(2048);
    Ok(counters)
}

/// The tests' sample recording, without the blocks and the compression.
fn records() -> Result<Bytes> {
    let recording = fs::read(workspace().join("agent/tests/recording/samples/v3.gcr"))?;
    let (mut rest, mut stream) = (&recording[32..], Vec::new());
    while let Some((length, _)) = rest.split_first_chunk() {
        let block;
        (block, rest) = rest.split_at(16 + u32::from_le_bytes(*length) as usize);
        stream.extend(&block[16..]);
    }
    let folder = scratch_dir("fuzz")?;
    fs::write(folder.join("records.zst"), stream)?;
    let mut unpack = Command::new(debian::program("zstd")?);
    unpack
        .args(["--decompress", "--force", "--quiet", "records.zst"])
        .current_dir(&folder)
        .run()?;
    Ok(fs::read(folder.join("records"))?)
}

fn usdt_note(operands: &str) -> Bytes {
    [&[0; 24], &b"hotspot\0gc__begin\0"[..], operands.as_bytes(), b"\0"].concat()
}

/// The exported words in the order of fuzz/targets/vm_structs.rs, and one entry for all tables.
fn vm_structs() -> Bytes {
    let (entry, name) = (160, 208);
    let exported =
        [entry, 40, 0, 8, 16, 24, 32, entry, 40, 0, 24, entry, 40, 0, 24, entry, 40, 0, 24, 0];
    let words = [&exported[..], &[name, name, 0, 8, 0, 0, u64::from(b'A')]].concat();
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

fn sequence(step: u8, length: u8) -> Bytes {
    (0..length).map(|index| index.wrapping_mul(37).wrapping_add(1).wrapping_mul(step)).collect()
}
