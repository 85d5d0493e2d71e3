//! A JVM that does little but collect its whole heap.

use super::{Census, assert_near};
use crate::support::{
    cells::{cells, check_each},
    number,
};

#[test]
fn a_heap_that_is_in_one_full_collection_after_another_is_read_whole() {
    let collectors =
        ["-XX:+UseSerialGC", "-XX:+UseParallelGC -XX:-UseGCOverheadLimit", "-XX:+UseG1GC"];
    check_each(cells(&[8, 11, 25, 26, 27], &collectors), |cell| {
        let mut java =
            cell.jdk.start_main("Leaks", &[&cell.flags[..], &["-Xmx48m", "-verbose:gc"]].concat());
        let links: u64 = java.ask("thrash")[0].parse().unwrap();
        let full_collections = || java.log().matches("Full").count();
        let (before, census) = (full_collections(), Census::of(&java));
        let during = full_collections() - before;
        assert!(during >= 3, "CANNOT RUN: there were only {during} full collections");
        // A link is an array of two references, and one of 200 bytes.
        assert_near(
            "the pile",
            census.retained("static Leaks.pile → Object[] ("),
            240 * links,
            0.01,
        );
        assert!(
            number(&census.0["holders"][1]["retained_bytes"]) < 1 << 20,
            "{:#}",
            census.0["holders"]
        );
        format!(
            "{during} full collections in {} ms, coverage {}",
            number(&census.0["duration_ns"]) / 1_000_000,
            census.0["coverage"]
        )
    });
}
