//! `agent heap` beside `jcmd`'s histogram, and beside a heap dump with `hprof-analyzer`.

use crate::{jvm::Jvm, process::output_of, report, setup::Setup, usage::MIB};
use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::Value;
use std::{fs, path::Path, process::Command, thread::sleep, time::Instant};
use tempfile::TempDir;

#[derive(Serialize)]
struct Trial {
    mebibytes: u64,
    objects: u64,
    classes_cpu_seconds: f64,
    holders_seconds: f64,
    peak_bytes: f64,
    histogram_pause_seconds: f64,
    dump_seconds: f64,
    /// `None` if it failed, as for want of memory or disk.
    analyzer_seconds: Option<f64>,
    /// Of the largest holder: ours, and the analyzer's.
    retained_bytes: (u64, Option<u64>),
}

pub fn run(setup: &Setup) -> Result<()> {
    let sizes: &[u64] = if setup.options.quick { &[100] } else { &[1000, 10_000] };
    let trials = sizes.iter().map(|&it| trial(setup, it)).collect::<Result<Vec<_>>>()?;
    report::save(setup, "census", &trials)?;
    let rows = trials.iter().map(|it| {
        let (ours, theirs) = it.retained_bytes;
        vec![
            format!("{} MiB, {:.0} M objects", it.mebibytes, it.objects as f64 / 1e6),
            format!("{:.1}", it.classes_cpu_seconds),
            format!("{:.1}", it.histogram_pause_seconds),
            format!("{:.1}", it.holders_seconds),
            format!(
                "{:.1} + {}",
                it.dump_seconds,
                it.analyzer_seconds.map_or("failed".into(), |it| format!("{it:.1}"))
            ),
            theirs.map_or("-".into(), |theirs| {
                format!("{:+.2}%", 100.0 * (ours as f64 / theirs as f64 - 1.0))
            }),
            format!("{:.0}", it.peak_bytes / MIB),
        ]
    });
    let heads = [
        "Live heap",
        "Classes, CPU s",
        "jcmd's pause, s",
        "Holders, s",
        "Dump + analyzer, s",
        "Top holder against it",
        "Agent's peak, MiB",
    ];
    report::table("A census of a map of sessions under G1: one trial each", &heads, rows);
    Ok(())
}

fn trial(setup: &Setup, mebibytes: u64) -> Result<Trial> {
    eprintln!("==> Census: {mebibytes} MiB");
    let folder = TempDir::new_in(&setup.options.output)?;
    let [log, dump, report] =
        ["safepoints", "heap.hprof", "report.json"].map(|it| folder.path().join(it));
    let flags = [
        format!("-Xmx{}m", mebibytes * 13 / 10 + 400),
        format!("-Xlog:safepoint:file={}", log.display()),
    ];
    let arguments =
        ["-XX:+UseG1GC", "Driver", "sessions", &mebibytes.to_string()].map(String::from);
    let jvm = Jvm::start_from(&setup.options.jdk, setup, &[&flags[..], &arguments].concat())?;
    sleep(setup.settling());
    let pid = jvm.pid().to_string();

    // First, while the heap is as the application has left it.
    let (began, mut agent) = (Instant::now(), Command::new("time"));
    agent.args(["--format=%M", "--output"]).arg(&report).arg(&setup.options.agent);
    let census: Value =
        serde_json::from_str(&output_of(agent.args(["heap", "--json", "--pid", &pid]))?)?;
    let holders_seconds = began.elapsed().as_secs_f64();
    let peak_bytes = 1024.0 * fs::read_to_string(&report)?.trim().parse::<f64>()?;
    let number =
        |path| census.pointer(path).and_then(Value::as_u64).context("the census lacks a figure");

    let jcmd = || Command::new(setup.options.jdk.join("bin/jcmd"));
    output_of(jcmd().args([&pid, "GC.class_histogram"]))?;
    let dump_seconds = timed(jcmd().args([&pid, "GC.heap_dump"]).arg(&dump))?;
    // The analyzer needs its memory.
    drop(jvm);
    fs::remove_file(&report)?;
    let analyzer = setup.options.hprof_analyzer.as_ref().context("give --hprof-analyzer")?;
    let analyzer_seconds = timed(Command::new(analyzer).args([&dump, &report]))
        .inspect_err(|why| eprintln!("{why:#}"))
        .ok();
    let analysis = fs::read(&report).ok().and_then(|it| serde_json::from_slice::<Value>(&it).ok());
    Ok(Trial {
        mebibytes,
        objects: number("/objects")?,
        classes_cpu_seconds: number("/classes_cpu_ns")? as f64 / 1e9,
        holders_seconds,
        peak_bytes,
        histogram_pause_seconds: pause_seconds(&log)?,
        dump_seconds,
        analyzer_seconds,
        retained_bytes: (
            number("/holders/0/retained_bytes")?,
            analysis.and_then(|it| it["top"]["biggest_objects"][0]["retained"].as_u64()),
        ),
    })
}

fn timed(command: &mut Command) -> Result<f64> {
    let began = Instant::now();
    output_of(command).map(|_| began.elapsed().as_secs_f64())
}

fn pause_seconds(log: &Path) -> Result<f64> {
    let log = fs::read_to_string(log)?;
    let total = log
        .lines()
        .find(|it| it.contains("GC_HeapInspection"))
        .and_then(|it| it.rsplit_once("Total: "));
    Ok(total.context("the JVM logged no histogram")?.1.trim_end_matches(" ns").parse::<f64>()?
        / 1e9)
}
