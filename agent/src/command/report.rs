//! `agent report`.

use super::{
    ending,
    reading::{self, Span},
};
use anyhow::Result;
use export::page;
use model::{Bus, Kind};
use std::path::PathBuf;
use store::{Observatory, recording::Recording};

#[derive(clap::Args)]
pub struct Arguments {
    /// A recording, made with --record
    file: PathBuf,
    /// Where to write the page, which must not exist yet [default: FILE, ending in .html]
    #[arg(long, short, value_name = "PATH")]
    output: Option<PathBuf>,
    #[command(flatten)]
    span: Span,
}

pub fn run(Arguments { file, output, span }: Arguments) -> Result<()> {
    let output = output.unwrap_or_else(|| file.with_extension("html"));
    reading::check_new(&output, "--output")?;
    let recording = Recording { file, window: span.window() };
    ending::run(async |ending| {
        let work = move |stop: &_| {
            let observatory = Observatory::for_replay();
            let (_, warnings) =
                reading::read(recording, &observatory, Kind::ALL, Bus::inline(), stop)?;
            warnings.iter().for_each(|warning| log::warn!("{warning}"));
            reading::write_new(&output, &page::report::render(&observatory, warnings)?, "--output")
        };
        ending.after(work).await
    })
}
