//! Growth outside the heap, each kind beside a twin that frees what it takes.

use super::run::{Run, native_site, says};
use crate::support::{
    cells::{Cell, cells, check_each},
    list, number,
};
use serde_json::Value;

/// Returns the finding of the JVM that does this badly, once its twin has run for longer with none.
pub fn beside_twin(
    cell: &Cell,
    usual: &str,
    command: &str,
    kind: &str,
    site: &str,
) -> (Value, Run) {
    let [mut twin, mut run] = [(); 2].map(|()| Run::attach(Run::java_of("Native", cell, usual)));
    twin.ask(&[command]);
    run.ask(&[&format!("{command} badly")]);
    let has_site = |it: &&Value| it["kind"] == kind && it["site"] == site;
    let summary =
        run.until_summary(kind, |_, it| list(&it["findings"]).iter().any(|it| has_site(&it)));
    let healthy = twin.until_summary("the twin", |_, it| {
        number(&it["observed_ns"]) > number(&summary["observed_ns"]) + 2_000_000_000
    });
    assert!(healthy["checked"].to_string().contains(kind), "{:#}", healthy["findings"]);
    (list(&summary["findings"]).iter().find(has_site).unwrap().clone(), run)
}

fn grows(
    releases: &[u32],
    flags: &'static str,
    command: &str,
    method: &str,
    [part, cure]: [&str; 2],
) {
    check_each(cells(releases, &[flags]), |cell| {
        let site = native_site(method);
        let (finding, run) = beside_twin(cell, "-Xmx512m -Xmn16m", command, "native_growth", &site);
        says(run.finish().finding("native_growth"), "title", part);
        says(&finding, "advice", cure)
    });
}

#[test]
fn direct_buffers_that_are_kept_have_their_line() {
    grows(&[8, 21], "-XX:+UseG1GC", "direct", "direct", ["direct buffers", "MaxDirectMemorySize"]);
}

#[test]
fn zlib_streams_that_are_never_ended_have_their_line() {
    grows(&[17], "-XX:+UseParallelGC", "zlib", "zlib", ["malloc", "Call end()"]);
}

#[test]
fn blocks_of_unsafe_that_are_never_freed_have_their_line() {
    grows(&[25], "-XX:+UseZGC", "unsafe", "block", ["malloc", "freeMemory"]);
}

#[test]
fn threads_that_never_end_have_the_line_that_starts_them() {
    grows(&[11], "-XX:+UseSerialGC", "threads", "start", ["thread stacks", "Shut down executors"]);
}
