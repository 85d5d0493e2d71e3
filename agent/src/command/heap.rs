//! `agent heap`: one census. It only reads; no probe is attached.

use super::{ending, reading};
use crate::observer::census;
use anyhow::{Context, Result};
use export::printer::{print, print_json};
use hotspot::census::Hprof;
use jiff::Timestamp;
use model::census::Progress;
use process::Process;
use std::{
    io::{self, IsTerminal},
    path::{Path, PathBuf},
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};
use tempfile::NamedTempFile;

#[derive(clap::Args)]
pub struct Arguments {
    /// The JVM to read; `agent list` shows them
    #[arg(long)]
    pid: u32,
    /// Print JSON instead of text
    #[arg(long)]
    json: bool,
    /// Also write a heap dump, with every number and character blank, to a file that must not exist yet
    #[arg(long, value_name = "FILE")]
    hprof: Option<PathBuf>,
}

pub fn run(Arguments { pid, json, hprof }: Arguments) -> Result<()> {
    let process = Process::open(pid)?;
    let dump = hprof.map(Dump::new).transpose()?;
    ending::run(async |ending| {
        let work = move |stop: &AtomicBool| {
            let (time, is_watched) = (Timestamp::now(), io::stderr().is_terminal());
            let mut watch = |Progress { stage, share }| {
                if is_watched {
                    eprint!("\r\x1b[K{}: {:.0}%", stage.name(), 100.0 * share);
                }
                !stop.load(Relaxed)
            };
            let hprof = dump.as_ref().map(|it| Hprof { file: it.file.as_file(), folder: folder(&it.path) });
            let census = census::take(&process, hprof, &mut watch);
            if is_watched {
                eprint!("\r\x1b[K");
            }
            let census = census?;
            dump.map_or(Ok(()), Dump::keep)?;
            match json {
                true => Ok(print_json(&store::census::Shown::new(pid, time, &census))?),
                false => Ok(print(&export::census::text(&census))?),
            }
        };
        ending.after(work).await
    })
}

/// It gets its name only once it is whole.
struct Dump {
    file: NamedTempFile,
    path: PathBuf,
}

impl Dump {
    fn new(path: PathBuf) -> Result<Self> {
        reading::check_new(&path, "--hprof")?;
        let file = NamedTempFile::new_in(folder(&path));
        Ok(Self { file: file.with_context(|| format!("give --hprof a path that can be written; {path:?} cannot"))?, path })
    }

    fn keep(self) -> Result<()> {
        let Self { file, path } = self;
        file.persist_noclobber(&path).with_context(|| format!("{path:?} cannot be written"))?;
        log::info!("the heap dump is in {path:?}");
        Ok(())
    }
}

fn folder(path: &Path) -> &Path {
    path.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
