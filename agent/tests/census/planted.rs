//! Leaks of each kind, made before the agent starts.

use super::{Census, assert_near, heap, histogram, leaks};
use crate::support::{
    Jdk,
    cells::{RECENT, RELEASES, cells, check_each},
    list, number, output_of,
};
use serde_json::Value;
use std::{fs, process::Command};
use tempfile::TempDir;

/// The command and its KiB; the holder's kind; and a part of its path.
const LEAKS: [(&str, u64, &str, &str); 9] = [
    (
        "map",
        10_000,
        "static",
        "static Leaks.SESSIONS → ConcurrentHashMap (10 k entries) → Leaks$Session.cart",
    ),
    (
        "listeners",
        9600,
        "static",
        "static Leaks.BUS → Leaks$Bus.listeners → CopyOnWriteArrayList (600 entries)",
    ),
    (
        "threadlocal",
        8000,
        "thread",
        "threads worker-* → Thread.threadLocals → ThreadLocal Leaks.SCRATCH → 4 × ArrayList",
    ),
    ("chain", 7000, "static", "static Leaks.head → Leaks$Link (7001 linked)"),
    ("lru", 6000, "static", "static Leaks.RECENT → Leaks$Lru."),
    ("local", 5000, "thread", "thread keeper → local variable in Leaks."),
    (
        "loaders",
        4480,
        "static",
        "static Leaks.PLUGINS → ArrayList (70 entries) → Class.classLoader → Leaks$PluginLoader.jar",
    ),
    ("finalizer", 4000, "finalizer", "the finalizer queue → Leaks$Doomed.payload"),
    ("shared", 3000, "shared", "→ ArrayList (3000 entries) → 3000 × byte[]"),
];

/// While the chain's head is replaced every millisecond, and collections come many times a second.
#[test]
fn each_is_named_by_its_field_and_the_classes_are_those_of_jcmd() {
    // Or a full collection would leave dead objects as arrays of ints.
    let stopping = [
        "-XX:+UseSerialGC -Xmn16m -XX:MarkSweepDeadRatio=0",
        "-XX:+UseParallelGC -Xmn16m",
        "-XX:+UseG1GC -Xmn16m",
    ];
    let concurrent = ["-XX:+UseZGC", "-XX:+UseShenandoahGC"];
    let all = [
        cells(RELEASES, &stopping),
        cells(&[17, 21, 25, 26, 27], &concurrent),
        cells(&[21], &["-XX:+UseZGC -XX:+ZGenerational"]),
        cells(
            &[8, 17],
            &["-XX:+UseG1GC -Xmn16m -XX:-UseCompressedOops -XX:-UseCompressedClassPointers"],
        ),
        cells(RECENT, &["-XX:+UseG1GC -Xmn16m -XX:+UseCompactObjectHeaders"]),
    ];
    check_each(all.into_iter().flatten(), |cell| {
        let mut java = leaks(cell.jdk, &cell.flags, &[]);
        LEAKS
            .iter()
            .for_each(|(command, amount, ..)| drop(java.ask(&format!("{command} {amount}"))));
        java.ask("garbage 20000");
        java.ask("churn 1500");
        let census = Census::of(&java);
        // Only a collection that is asked for leaves Parallel no dead wood.
        java.ask("gc");
        let error = census.check_classes(&histogram(cell.jdk, &java));
        let is_generational_z = cell.flags.contains(&"-XX:+ZGenerational")
            || cell.flags.contains(&"-XX:+UseZGC") && cell.jdk.feature >= 24;
        for (command, amount, kind, path) in LEAKS {
            // There a stack's word can stand for either of two objects, and is then called a guess.
            let is_guess = is_generational_z
                && command == "local"
                && census.holder("thread keeper → ")["kind"] == "running_thread";
            let (kind, path) = if is_guess {
                ("running_thread", "thread keeper → a word on the stack → ArrayList")
            } else {
                (kind, path)
            };
            assert_eq!(census.holder(path)["kind"], kind, "{:#}", census.holder(path));
            // A payload has 1000 bytes. Its header, a key and a node add up to 200, uncompressed.
            let bytes = census.retained(path);
            // What moves between the turns of two holders counts for each, and not as shared.
            let least = if kind == "shared" { 900 } else { 1000 };
            assert!((least * amount..1200 * amount).contains(&bytes), "{path}: {bytes}");
        }
        let loaders = list(&census.0["loaders"])
            .iter()
            .find(|it| it["loader"] == "Leaks$PluginLoader")
            .unwrap();
        assert_eq!([&loaders["loaders"], &loaders["classes"]], [70, 70]);
        let Value::Array(holders) = &census.0["holders"] else { unreachable!() };
        assert!(
            holders.iter().skip(LEAKS.len()).all(|it| number(&it["retained_bytes"]) < 1 << 20),
            "{holders:#?}"
        );
        let [moves, seconds] = [
            number(&census.0["collections"]) as f64,
            number(&census.0["duration_ns"]) as f64 / 1e9,
        ];
        assert!(moves > 0.0, "CANNOT RUN: nothing moved during the census");
        format!(
            "classes within {:.2}%, coverage {}, {:.0} movements a second",
            100.0 * error,
            census.0["coverage"],
            moves / seconds
        )
    });
}

#[test]
fn what_is_shared_or_weakly_held_or_dead_is_told_apart() {
    let commands = ["shared 6000", "soft 5000", "weak 4000", "garbage 3000"];
    // No collection comes, and no TLAB has room to spare.
    let java =
        leaks(Jdk::release(21), &["-XX:+UseSerialGC", "-Xms256m", "-XX:-UseTLAB"], &commands);
    let census = Census::of(&java);
    for (total, payloads) in [("shared_bytes", 6000), ("soft_bytes", 5000), ("weak_bytes", 4000)] {
        assert_near(total, number(&census.0[total]), 1016 * payloads, 0.15);
    }
    assert!(
        (3_048_000..6_000_000).contains(&number(&census.0["garbage_bytes"])),
        "{}",
        census.0["garbage_bytes"]
    );
    assert_near("reachable arrays", census.class("byte[]")[1], 1016 * 11_000, 0.05);
    let text = output_of(&mut heap(&java));
    // An instance of a class that is never unloaded does not lead on to all the JDK.
    assert!(!text.contains("<class>"), "{text}");
    for line in [
        "static Leaks.LEFT → ArrayList (6000 entries) → 6000 × byte[]  [shared with static Leaks.RIGHT]",
        "static Leaks.soft → SoftReference.referent → ArrayList (5000 entries) → 5000 × byte[]  [only softly held]",
    ] {
        assert!(text.contains(line), "{text}");
    }
    assert_eq!(
        census.holder("static Leaks.weak → WeakReference.referent → ArrayList")["kind"],
        "weak"
    );
}

#[test]
fn jni_references_and_threads_that_run_or_are_virtual_hold_memory_too() {
    let folder = TempDir::new().unwrap();
    let (source, library) = (folder.path().join("pin.c"), folder.path().join("pin.so"));
    let code = "#include <jni.h>\nvoid Java_Leaks_pin(JNIEnv *env, jclass c, jobject o) { (*env)->NewGlobalRef(env, o); }";
    fs::write(&source, code).unwrap();
    let headers = ["include", "include/linux"]
        .map(|it| format!("-I{}", Jdk::release(17).home.join(it).display()));
    output_of(
        Command::new("cc").args(["-shared", "-fPIC", "-o"]).args([&library, &source]).args(headers),
    );

    check_each(cells(&[8, 17, 25, 26, 27], &["-XX:+UseG1GC"]), |cell| {
        let flags = ["-XX:+UseG1GC", "-Xmn8m", &format!("-Dlibrary={}", library.display())];
        let mut java = leaks(cell.jdk, &flags, &["jni 6000"]);
        let mut expected = vec![
            ("JNI global references → ArrayList (6000 entries)", 6000),
            ("thread spinner → ", 5000),
        ];
        if cell.jdk.feature >= 21 {
            java.ask("virtual 4000");
            expected.push(("StackChunk.<stack> → ArrayList (4000 entries)", 4000));
        }
        java.ask("busy 5000");
        let census = Census::of(&java);
        expected.into_iter().for_each(|(path, payloads)| {
            _ = assert_near(path, census.retained(path), 1020 * payloads, 0.02)
        });
        census.holder("thread spinner → ")["path"].to_string()
    });
}

#[test]
fn a_second_census_shows_what_has_grown() {
    let java = leaks(Jdk::release(17), &[], &["chain 20000", "grow 2000"]);
    let mut command = heap(&java);
    command.args(["--again-after", "1s"]);
    let changes = &Census::from(command).0["changes"];
    assert_eq!(
        [&changes["holders"][0]["name"], &changes["classes"][0]["class"]],
        ["static Leaks.SESSIONS", "long[]"]
    );
    assert!(
        list(&changes["holders"]).iter().all(|it| it["name"] != "static Leaks.head"),
        "{changes:#}"
    );
}
