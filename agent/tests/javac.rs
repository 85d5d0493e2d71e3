//! A real program that is not ours, beside JFR: javac compiles `java.util`, `text`, `io` and `net`.

use crate::support::{
    Agent, Jdk,
    cells::{Cell, cells, check_each},
    list, number,
    sites::folded,
};
use serde_json::Value;
use std::{cmp::Reverse, collections::HashMap};
use tempfile::TempDir;

/// How often the sources are compiled. More rounds leave less to chance.
fn rounds() -> usize {
    std::env::var("TEST_ROUNDS").map_or(4, |rounds| rounds.parse().unwrap())
}

/// The heaviest first.
fn ranking<'a>(weights: impl Iterator<Item = (&'a str, u64)>) -> Vec<&'a str> {
    let mut totals = HashMap::<_, u64>::new();
    weights.for_each(|(method, weight)| *totals.entry(method).or_default() += weight);
    let mut ranked = Vec::from_iter(totals);
    ranked.sort_by_key(|&(method, weight)| (Reverse(weight), method));
    ranked.into_iter().map(|(method, _)| method).collect()
}

fn method_of(frame: &str) -> &str {
    frame.split(':').next().unwrap()
}

fn weights<'a>(rows: &'a Value, name: &str, weight: &str) -> impl Iterator<Item = (&'a str, u64)> {
    list(rows).iter().map(move |row| (method_of(row[name].as_str().unwrap()), number(&row[weight])))
}

/// JFR has no samples in stubs, such as those of virtual calls. The agent counts them for their callers.
fn without_stubs<'a>(methods: &'a Value, stacks: &[(String, u64)]) -> Vec<&'a str> {
    let mut in_stubs = HashMap::<_, u64>::new();
    for (stack, ns) in stacks {
        let caller = stack.strip_suffix(";[stub]").and_then(|it| it.rsplit(';').next());
        *in_stubs.entry(caller.map(method_of)).or_default() += ns;
    }
    ranking(weights(methods, "method", "self_ns").map(|(method, ns)| {
        let left = in_stubs.entry(Some(method)).or_default();
        let taken = ns.min(*left);
        *left -= taken;
        (method, ns - taken)
    }))
}

/// How many of JFR's top 10 are among our first so many.
fn shared(jfr: &[&str], ours: &[&str], first: usize) -> usize {
    jfr[..10].iter().filter(|method| ours[..first].contains(method)).count()
}

const G1: &[&str] = &["-XX:+UseG1GC -Xmx1g"];

/// Without this flag JFR puts a sample at the next record in memory, and so has a few methods that hardly run.
#[test]
fn the_top_methods_are_jfrs() {
    compare(cells(
        &[21],
        &["-XX:+UseG1GC -Xmx1g -XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints"],
    ));
}

/// A cell takes a minute of CPU time, so `cargo xtask test` leaves these out.
mod other_jdks {
    use super::{G1, cells, compare};

    #[test]
    fn the_top_methods_are_jfrs() {
        let all =
            [cells(&[8], &["-XX:+UseParallelGC -Xmx1g"]), cells(&[8, 11, 17, 21, 25, 27], G1)];
        compare(all.into_iter().flatten());
    }
}

fn compare(cells: impl IntoIterator<Item = Cell>) {
    check_each(cells, |cell| {
        let (scratch, eight) = (TempDir::new().unwrap(), &Jdk::release(8).home);
        let mut java = cell.jdk.start_main("Compile", &cell.flags);
        let paths = [eight.join("src.zip"), eight.join("jre/lib/rt.jar"), scratch.path().into()];
        java.ask(&format!("unpack\t{}", paths.map(|path| path.display().to_string()).join("\t")));
        java.ask("record");
        let often = ["--json", "--cpu-interval", "1ms", "--alloc-interval", "1k"];
        let agent = Agent::spawn(java.pid(), &often).ready();
        for _ in 0..rounds() {
            java.ask("compile");
        }
        java.ask("stop");
        let sites = agent.get_json(&agent.route("sites?limit=100000"));
        let methods = agent.get_json(&agent.route("methods?limit=100000"));
        let stacks = folded(&agent, "cpu");
        drop(agent);
        let recorded = java.ask("report");

        let [jfr_sites, jfr_raw_sites, jfr_hot] =
            ["allocation|", "raw allocation|", "cpu|"].map(|kind| {
                let rows =
                    recorded.iter().filter_map(|line| line.strip_prefix(kind)?.split_once('|'));
                ranking(rows.map(|(method, weight)| (method, weight.parse().unwrap())))
            });
        let our_sites = ranking(weights(&sites["sites"], "site", "bytes"));
        let our_hot = without_stubs(&methods["methods"], &stacks);

        let resolved = 100.0
            - 100.0 * number(&sites["unknown_bytes"]) as f64
                / number(&sites["sampled_bytes"]) as f64;
        // Where C1's code allocates unseen, many classes have points and no witness.
        let least =
            if sites["estimated"]["sites"].to_string().contains("unseen") { 85.0 } else { 95.0 };
        assert!(resolved >= least, "{resolved}% resolved");
        // javac's profile is flat: chance reorders the methods from about the eighth to the fifteenth.
        for (jfr, ours) in [(&jfr_sites, &our_sites), (&jfr_hot, &our_hot)] {
            assert!(shared(jfr, ours, 15) >= 8, "JFR's {:#?}, ours {:#?}", &jfr[..10], &ours[..15]);
        }
        format!(
            "{resolved:.1}% resolved; of JFR's top 10, in ours: {} allocating ({} raw), {} hot; in our top 15: {} and {}",
            shared(&jfr_sites, &our_sites, 10),
            shared(&jfr_raw_sites, &our_sites, 10),
            shared(&jfr_hot, &our_hot, 10),
            shared(&jfr_sites, &our_sites, 15),
            shared(&jfr_hot, &our_hot, 15),
        )
    });
}
