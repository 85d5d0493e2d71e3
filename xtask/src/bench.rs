//! `cargo xtask bench`: gets what the `bench` crate needs, and runs it as root.

use crate::{
    build, debian, jdks, peers,
    run::{Run, as_root, cargo, workspace},
    scratch_dir, target_dir,
};
use anyhow::{Context, Result};
use std::{fs, path::PathBuf, process::Command};

#[derive(clap::Args)]
pub struct Options {
    /// All of them, if none is named
    #[arg(value_parser = ["throughput", "hits", "pauses", "footprint", "sites", "census", "memory", "advice"])]
    sections: Vec<String>,
    /// Trials of the main comparisons; the others get a share of this
    #[arg(long)]
    rounds: Option<std::num::NonZeroUsize>,
    /// Only this one, in `throughput`, `hits` and `advice`; may be repeated
    #[arg(long, value_parser = ["allocation", "small-tlabs", "service", "javac", "h2", "tomcat"])]
    workload: Vec<String>,
    /// Run each section once and briefly, to see that it works
    #[arg(long, conflicts_with = "rounds")]
    quick: bool,
    /// Measure this binary, and build none
    #[arg(long, value_name = "PATH")]
    agent: Option<PathBuf>,
    /// Compare with async-profiler too, whose libasyncProfiler.so this is
    #[arg(long, value_name = "PATH")]
    async_profiler: Option<PathBuf>,
}

pub fn run(options: Options) -> Result<()> {
    let agent = match options.agent {
        Some(path) => existing(path)?,
        None => build(true)?,
    };
    let bpftrace = debian::program("bpftrace")?;
    let jdks = jdks::for_tests()?;
    let jdk = find(&jdks, "17")?;

    let classes = scratch_dir("bench/classes")?;
    let mut javac = Command::new(jdk.join("bin/javac"));
    let libraries = peers::class_path()?;
    javac.args(["-proc:none", "-cp", &libraries]).arg("-d").arg(&classes);
    for source in workspace().join("bench/java").read_dir()? {
        javac.arg(source?.path());
    }
    javac.run()?;
    cargo("build").arg("--package=bench").run()?;

    let mut bench = as_root(target_dir().join("debug/bench"));
    if options.sections.is_empty() || options.sections.iter().any(|it| it == "census") {
        debian::program("time")?;
        bench.arg("--hprof-analyzer").arg(peers::hprof_analyzer()?);
    }
    bench.args(options.sections).args(options.quick.then_some("--quick"));
    bench.args(options.rounds.map(|rounds| format!("--rounds={rounds}")));
    bench.args(options.workload.iter().map(|it| format!("--workload={it}")));
    match options.async_profiler {
        Some(path) => _ = bench.arg("--async-profiler").arg(existing(path)?),
        None => eprintln!("async-profiler is left out; give --async-profiler to compare with it"),
    }
    bench.arg("--agent").arg(agent).arg("--bpftrace").arg(bpftrace);
    bench.arg("--jdk").arg(jdk).arg("--jdk8").arg(find(&jdks, "1.8")?);
    let classes = format!("{}:{libraries}", classes.display());
    bench.arg("--classes").arg(classes).arg("--output").arg(scratch_dir("bench")?).run()
}

fn existing(path: PathBuf) -> Result<PathBuf> {
    path.canonicalize().with_context(|| format!("no {}", path.display()))
}

fn find<'a>(jdks: &'a [PathBuf], version: &str) -> Result<&'a PathBuf> {
    let line = format!("JAVA_VERSION=\"{version}");
    let is_wanted = |home: &&PathBuf| match fs::read_to_string(home.join("release")) {
        Ok(release) => release.contains(&line),
        // conda-forge's JDK 8 has no such file.
        Err(_) => version == "1.8" && home.join("jre/lib/rt.jar").exists(),
    };
    jdks.iter().find(is_wanted).with_context(|| format!("JDK {version} is needed"))
}
