//! A real program that is not ours, beside JFR: javac compiles `java.util`, `java.time` and `java.text`.

mod support;

use std::collections::HashMap;
use support::{
    Agent, Jdk,
    cells::{RELEASES, cells, check_each},
    list, number,
    sites::{folded, share_of},
};
use tempfile::TempDir;

type Totals = HashMap<String, u64>;

fn totals<'a>(weights: impl Iterator<Item = (&'a str, u64)>) -> Totals {
    let mut totals = Totals::new();
    // JFR has no samples in the VM's own code.
    for (method, weight) in weights.filter(|(method, _)| !method.starts_with('[')) {
        *totals.entry(method.into()).or_default() += weight;
    }
    totals
}

fn top(totals: &Totals, count: usize) -> Vec<(&str, String)> {
    let (mut ranked, sum) = (Vec::from_iter(totals), totals.values().sum::<u64>());
    ranked.sort_by_key(|&(method, &weight)| (u64::MAX - weight, method));
    let rows = ranked.into_iter().take(count);
    rows.map(|(method, &weight)| (&**method, format!("{:.2}%", 100.0 * weight as f64 / sum as f64)))
        .collect()
}

/// How many of JFR's top 10 are among our first so many.
fn shared(jfr: &Totals, ours: &Totals, count: usize) -> usize {
    let ours = top(ours, count);
    top(jfr, 10).iter().filter(|(method, _)| ours.iter().any(|(our, _)| our == method)).count()
}

#[test]
fn the_top_methods_are_jfrs() {
    let rounds: u32 = std::env::var("TEST_ROUNDS").map_or(3, |it| it.parse().unwrap());
    check_each(cells(RELEASES, &["-XX:+UseG1GC -Xmx1g"]), |cell| {
        let (scratch, eight) = (TempDir::new().unwrap(), &Jdk::release(8).home);
        let mut java = cell.jdk.start_main("Compile", &cell.flags);
        let paths = [eight.join("src.zip"), eight.join("jre/lib/rt.jar"), scratch.path().into()];
        java.ask(&format!("unpack\t{}", paths.map(|path| path.display().to_string()).join("\t")));
        java.ask("compile");
        java.ask("record");
        let agent = Agent::spawn(
            java.pid(),
            &["--json", "--cpu-interval", "1ms", "--alloc-interval", "1k"],
        )
        .ready();
        for _ in 0..rounds {
            java.ask("compile");
        }
        java.ask("stop");
        let sites = agent.get_json(&agent.route("sites?limit=100000"));
        let methods = agent.get_json(&agent.route("methods?limit=100000"));
        let stacks = ["allocation", "cpu"].map(|profile| folded(&agent, profile));
        let lost = agent.interrupt().summary()["lost"].clone();
        let recorded = java.ask("report");

        let jfr = ["allocation|", "cpu|"].map(|kind| {
            let rows = recorded.iter().filter_map(|line| line.strip_prefix(kind)?.split_once('|'));
            totals(rows.map(|(method, weight)| (method, weight.parse().unwrap())))
        });
        let ours = [(&sites["sites"], "site", "bytes"), (&methods["methods"], "method", "self_ns")];
        let ours = ours.map(|(rows, name, weight)| {
            totals(list(rows).iter().map(|row| {
                (row[name].as_str().unwrap().split(':').next().unwrap(), number(&row[weight]))
            }))
        });
        for (jfr, ours) in jfr.iter().zip(&ours) {
            for (jfr, ours) in top(jfr, 14).iter().zip(top(ours, 14)) {
                eprintln!("{:>7} {:72} {:>7} {}", jfr.1, jfr.0, ours.1, ours.0);
            }
            eprintln!("{}", jfr.values().sum::<u64>());
        }
        let resolved =
            1.0 - number(&sites["unknown_bytes"]) as f64 / number(&sites["sampled_bytes"]) as f64;
        let broken =
            stacks.each_ref().map(|stacks| share_of(stacks, |stack| stack.contains("[unknown]")));
        let unknown = share_of(&stacks[1], |stack| stack.ends_with("[unknown]"));
        let agreed = [0, 1].map(|kind| shared(&jfr[kind], &ours[kind], 10));
        format!(
            "{:.2}% resolved; top 10 {agreed:?}; broken {broken:.3?} unknown {unknown:.3} {} {} {lost} {}",
            100.0 * resolved,
            sites["samples"],
            methods["samples"],
            methods["threads_ns"]
        )
    });
}
