//! `agent report`.

use anyhow::{Context, Result, ensure};
use export::page;
use std::{
    fs::{self, File},
    io::Write,
    path::{Path, PathBuf},
};
use store::{Observatory, recording};

#[derive(clap::Args)]
pub struct Arguments {
    /// A recording, made with --record
    file: PathBuf,
    /// Where to write the page, which must not exist yet [default: FILE, ending in .html]
    #[arg(long, short, value_name = "PATH")]
    output: Option<PathBuf>,
}

pub fn run(Arguments { file, output }: Arguments) -> Result<()> {
    let output = output.unwrap_or_else(|| file.with_extension("html"));
    // A long recording takes a while to read, so say this first.
    ensure!(!output.exists(), "{output:?} exists; remove it, or give --output another path");
    let mut observatory = Observatory::for_replay();
    let warnings = recording::play(&file, &mut observatory)?;
    warnings.iter().for_each(|warning| log::warn!("{warning}"));
    ensure!(!observatory.jvms().is_empty(), "{file:?} holds no JVM, so there is nothing to report");
    write_new(&output, &page::report::render(&observatory, warnings)?)
        .with_context(|| format!("give --output a path that can be written; {output:?} cannot"))?;
    log::info!("the report is in {output:?}");
    Ok(())
}

fn write_new(path: &Path, text: &str) -> std::io::Result<()> {
    File::create_new(path)?.write_all(text.as_bytes()).inspect_err(|_| {
        // Half a page would be in the way of the next try.
        let _ = fs::remove_file(path);
    })
}
