//! `agent export`: a recording in another tool's format.

use super::{
    ending,
    outputs::Place,
    reading::{self, Span},
    transcripts::{Wanted, Writing},
};
use anyhow::{Context, Result, anyhow, ensure};
use clap::{
    ValueEnum,
    builder::{PossibleValuesParser, TypedValueParser},
};
use export::{profiles, transcript};
use model::{Bus, Source};
use std::{
    path::{Path, PathBuf},
    sync::atomic::AtomicBool,
};
use store::{Measure, recording::Recording};

const EXAMPLES: &str = "Examples:
  agent export run.gcr --format gc-log                 writes run.log
  agent export run.gcr --format jfr --since 5m         the last five minutes, in run.jfr
  agent export run.gcr --format pprof --profile cpu    writes run.cpu.pprof";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// A recording, made with --record or --incident-dir
    file: PathBuf,
    /// What to write
    #[arg(long)]
    format: Format,
    /// Which profile, with --format pprof [default: allocation]
    #[arg(long, value_name = "NAME", value_parser = measures())]
    profile: Option<Measure>,
    /// Where to write it, which must not exist yet [default: FILE, ending in .log, .jfr or .NAME.pprof]
    #[arg(long, short, value_name = "PATH")]
    output: Option<PathBuf>,
    #[command(flatten)]
    span: Span,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    /// The JVM's unified log, for GCViewer and the like
    GcLog,
    /// Collections, pauses and samples, for `jfr` and Mission Control
    Jfr,
    /// One profile
    Pprof,
}

fn measures() -> impl TypedValueParser<Value = Measure> {
    PossibleValuesParser::new(Measure::ALL.map(Measure::name)).try_map(|name| {
        Measure::ALL.into_iter().find(|it| it.name() == name).ok_or("no such profile")
    })
}

pub fn run(Arguments { file, format, profile, output, span }: Arguments) -> Result<()> {
    ensure!(profile.is_none() || format == Format::Pprof, "--profile goes with --format pprof");
    let measure = profile.unwrap_or(Measure::Allocation);
    let (format, extension) = match format {
        Format::GcLog => (Some(transcript::Format::GcLog), "log".into()),
        Format::Jfr => (Some(transcript::Format::Jfr), "jfr".into()),
        Format::Pprof => (None, format!("{}.pprof", measure.name())),
    };
    let path = output.unwrap_or_else(|| file.with_extension(extension));
    reading::check_new(&path, "--output")?;
    let recording = Recording { file, window: span.window() };
    ending::run(async |ending| {
        let work = move |stop: &_| match format {
            Some(format) => {
                transcribe(recording, Wanted { format, flag: "--output", path, quota: None }, stop)
            }
            None => write_profile(recording, measure, &path, stop),
        };
        ending.after(work).await
    })
}

/// Keeps no history, so a recording of any length takes the same memory.
fn transcribe(recording: Recording, wanted: Wanted, stop: &AtomicBool) -> Result<()> {
    let mut bus = Bus::inline();
    let writing = Writing::start(&[wanted], 0, Place::Alone, &mut bus)?;
    recording.drain_into(bus, stop)?.iter().for_each(|note| log::warn!("{note}"));
    writing.finish()
}

fn write_profile(
    recording: Recording,
    measure: Measure,
    path: &Path,
    stop: &AtomicBool,
) -> Result<()> {
    let (history, notes) = reading::figures(recording, stop)?;
    notes.iter().for_each(|note| log::warn!("{note}"));
    let profile = profiles::Export::new(&history.whole(), measure)
        .map_err(|why| anyhow!("the recording has no {} profile: {why}", measure.name()))?;
    profiles::write_new(&profile, profiles::Format::Pprof, path)
        .with_context(|| format!("give --output a path that can be written; {path:?} cannot"))?;
    log::info!("wrote {path:?}");
    Ok(())
}
