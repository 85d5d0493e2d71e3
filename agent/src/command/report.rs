//! `agent report`.

use super::{
    ending,
    gate::FailOn,
    reading::{self, Span},
};
use anyhow::Result;
use export::{
    page,
    printer::{Output, Style},
};
use model::{Bus, Kind};
use std::{path::PathBuf, process::ExitCode, sync::Arc};
use store::{Observatory, recording::Recording};

const EXAMPLES: &str = "Examples:
  agent report run.gcr                        writes run.html
  agent report run.gcr --json --since 5m      the summary of the last five minutes
  agent report run.gcr --json --fail-on 'critical,stopped>5%'";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// A recording, made with --record or --incident-dir
    file: PathBuf,
    /// Where to write the page, which must not exist yet [default: FILE, ending in .html]
    #[arg(long, short, value_name = "PATH")]
    output: Option<PathBuf>,
    /// Print the summary as JSON, and write a page only if --output is given
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    span: Span,
    #[command(flatten)]
    fail_on: FailOn,
}

pub fn run(Arguments { file, output, json, span, fail_on }: Arguments) -> Result<Option<ExitCode>> {
    let gate = Arc::new(fail_on.gate());
    let output = output.or_else(|| (!json).then(|| file.with_extension("html")));
    output.as_deref().map_or(Ok(()), |path| reading::check_new(path, "--output"))?;
    let (recording, judge) = (Recording { file, window: span.window() }, gate.clone());
    gate.conclude(ending::run(async |ending| {
        let work = move |stop: &_| {
            let observatory = Observatory::for_replay();
            let (history, warnings) =
                reading::read(recording, &observatory, Kind::ALL, Bus::inline(), stop)?;
            warnings.iter().for_each(|warning| log::warn!("{warning}"));
            if let Some(path) = output {
                let page = page::report::render(&observatory, warnings)?;
                reading::write_new(&path, &page, "--output")?;
            }
            if json {
                let shown = Output::standard(Style::Json).summary(&history.summary());
                reading::unless_unread(shown.map_err(Into::into))?;
            }
            judge.judge(&history);
            Ok(())
        };
        ending.after(work).await
    }))
}
