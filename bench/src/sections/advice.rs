//! Whether the advised settings do what the agent expects: each workload runs badly set, and then
//! as advised.

use crate::{
    container::Container,
    jvm::Jvm,
    observer::agent::Agent,
    report,
    setup::Setup,
    workloads::Workload::{self, *},
};
use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::Value;
use std::{thread::sleep, time::Duration};

const MIB: f64 = (1 << 20) as f64;

/// Each with its container's limit in MiB.
const CASES: [(Workload, &str, u64); 6] = [
    (Tomcat, "-XX:+UseG1GC -Xmx512m -Xmn2m", 2048),
    (Tomcat, "", 512),
    (H2, "-XX:+UseG1GC -Xmx160m", 2048),
    (H2, "-XX:+UseParallelGC -Xmx512m -Xmn16m -XX:ParallelGCThreads=16", 2048),
    (Javac, "-XX:+UseParallelGC -Xmx96m", 2048),
    (Javac, "-Xmx700m", 704),
];

#[derive(Serialize)]
struct Trial {
    flags: Vec<String>,
    limit_bytes: u64,
    sizing: Value,
    work_per_second: f64,
}

fn trial(setup: &Setup, workload: Workload, flags: Vec<String>, limit_bytes: u64) -> Result<Trial> {
    let container = Container::new(limit_bytes)?;
    let own = ["-XX:+PerfDisableSharedMem".into()];
    let arguments = [&own[..], &flags, &workload.program(setup)].concat();
    let mut jvm = Jvm::start_behind(container.launcher(), &setup.options.jdk, setup, &arguments)?;
    sleep(setup.seconds(workload.warm_up_seconds().min(40.0)));
    let (agent, first) = (Agent::attach(setup, &jvm, &[])?, jvm.progress()?);
    sleep(setup.seconds(25.0).max(Duration::from_secs(12)));
    let (last, mut summary) = (jvm.progress()?, agent.summaries()?.pop().context("no summary")?);
    agent.stop()?;
    let work_per_second = (last.work - first.work) as f64 * 1e9 / (last.ns - first.ns) as f64;
    Ok(Trial { flags, limit_bytes, sizing: summary["sizing"].take(), work_per_second })
}

pub fn run(setup: &Setup) -> Result<()> {
    let mut pairs = Vec::new();
    for (workload, flags, limit) in CASES.into_iter().filter(|it| setup.workloads().contains(&it.0))
    {
        let flags = flags.split_whitespace().map(String::from).collect();
        let before = trial(setup, workload, flags, limit << 20)?;
        let advice = &before.sizing["advice"];
        let flags = serde_json::from_value(advice["flags"].clone()).with_context(|| {
            format!("no advice for {}: {}", workload.name(), before.sizing["withheld"])
        })?;
        let limit = advice["container_limit_bytes"].as_u64().context("no limit")?;
        pairs.push((workload.name(), before, trial(setup, workload, flags, limit)?));
    }
    let heads = [
        "Workload",
        "Set badly",
        "Mistakes found",
        "Advised",
        "Collections a second",
        "Stopped, %",
        "Resident, MiB",
        "Work",
    ];
    let rows = pairs.iter().map(|(name, before, after)| row(name, before, after));
    report::table("Advice: before → expected → after", &heads, rows);
    report::save(setup, "advice", &pairs)
}

fn row(name: &str, before: &Trial, after: &Trial) -> Vec<String> {
    let settings = |it: &Trial| format!("`{}` in {} MiB", it.flags.join(" "), it.limit_bytes >> 20);
    let figure = |key: &str, scale: f64, digits: usize| {
        let [old, new] =
            [before, after].map(|it| it.sizing["measured"][key].as_f64().unwrap_or(f64::NAN));
        let expected = &before.sizing["advice"]["expected"][key];
        let low = expected[0].as_f64().unwrap_or(0.0);
        let high = expected[1].as_f64().or(expected.as_f64()).unwrap_or(f64::NAN);
        let miss = if (low..=high).contains(&new) { "" } else { " (missed)" };
        let [old, low, high, new] = [old, low, high, new].map(|it| it * scale);
        format!("{old:.digits$} → {low:.digits$}–{high:.digits$} → {new:.digits$}{miss}")
    };
    let mistakes = before.sizing["mistakes"].as_array().into_iter().flatten();
    vec![
        name.into(),
        settings(before),
        Vec::from_iter(mistakes.filter_map(|it| it["kind"].as_str())).join(", "),
        settings(after),
        figure("collections_per_second", 1.0, 2),
        figure("stopped_share", 100.0, 1),
        figure("resident_bytes", 1.0 / MIB, 0),
        format!("{:+.0}%", 100.0 * (after.work_per_second / before.work_per_second - 1.0)),
    ]
}
