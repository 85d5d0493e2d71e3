//! The decoders, on snapshots of JVMs that have since been killed, against those JVMs' own word.
//! They need neither root nor probes.

mod heap;
mod specimen;
mod tables;
mod threads;

use crate::support::cells::{Cell, RELEASES, cells, check_each};
use specimen::Specimen;

/// A snapshot takes longer than its checks, so each gets them all.
fn check(cells: impl IntoIterator<Item = Cell>) {
    check_each(cells, |cell| {
        let mut specimen = Specimen::of(cell);
        tables::version_and_flags(&specimen, cell);
        tables::counters(&specimen);
        heap::pools(&specimen);
        heap::tiles(&mut specimen);
        threads::names(&specimen);
        threads::objects(&specimen);
        threads::stack(&mut specimen)
    });
}

#[test]
fn serial() {
    check(cells(RELEASES, &["-XX:+UseSerialGC"]));
}

#[test]
fn parallel() {
    check(cells(RELEASES, &["-XX:+UseParallelGC"]));
}

#[test]
fn g1() {
    check(cells(RELEASES, &["-XX:+UseG1GC"]));
}

#[test]
fn zgc() {
    let plain = cells(&RELEASES[1..], &["-XX:+UnlockExperimentalVMOptions -XX:+UseZGC"]);
    check(plain.into_iter().chain(cells(&[21], &["-XX:+UseZGC -XX:+ZGenerational"])));
}

#[test]
fn shenandoah() {
    let all = cells(RELEASES, &["-XX:+UseShenandoahGC"]);
    check(all.into_iter().filter(|cell| cell.jdk.accepts(&cell.flags)));
}

#[test]
fn other_layouts_of_objects() {
    let wide =
        "-XX:+UseSerialGC -XX:-UseCompressedOops -XX:-UseCompressedClassPointers -Xshare:off";
    let aligned = cells(&[17], &["-XX:+UseG1GC -XX:ObjectAlignmentInBytes=32"]);
    let compact = cells(&[25], &["-XX:+UseG1GC -XX:+UseCompactObjectHeaders"]);
    // From JDK 27 on headers are compact by default, and class pointers always compressed.
    let full = cells(&[27], &["-XX:+UseG1GC -XX:-UseCompactObjectHeaders"]);
    check([cells(&[21, 25], &[wide]), aligned, compact, full].into_iter().flatten());
}
