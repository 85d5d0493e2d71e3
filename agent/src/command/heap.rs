//! `agent heap`: one census. It only reads; no probe is attached.

use super::{ending, reading};
use crate::observer::census;
use anyhow::{Context, Result};
use export::printer::{print, print_json};
use hotspot::census::Hprof;
use model::census::{Census, Progress};
use process::Process;
use serde::Serialize;
use std::{
    io::{self, IsTerminal, Write},
    path::{Path, PathBuf},
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Duration,
};
use store::census::{Changes, Kept};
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
    /// Take a second census after this long, such as 1m, and show what has changed
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    again_after: Option<Duration>,
}

#[derive(Serialize)]
struct Line {
    pid: u32,
    #[serde(flatten)]
    census: Kept,
    changes: Option<Changes>,
}

pub fn run(Arguments { pid, json, hprof, again_after }: Arguments) -> Result<()> {
    let process = Process::open(pid)?;
    let dump = hprof.map(Dump::new).transpose()?;
    ending::run(async |ending| {
        let work = move |stop: &AtomicBool| {
            let mut base = None;
            if let Some(time) = again_after {
                base = Some(Kept::alone(1, take(&process, None, stop)?));
                log::info!("the second census is in {}", humantime::format_duration(time));
                ending::rest(time, stop);
            }
            let hprof =
                dump.as_ref().map(|it| Hprof { file: it.file.as_file(), folder: folder(&it.path) });
            let census = Kept::alone(1 + u64::from(base.is_some()), take(&process, hprof, stop)?);
            dump.map_or(Ok(()), Dump::keep)?;
            let changes = base.map(|base| Changes::of(&base, &census));
            if json {
                return Ok(print_json(&Line { pid, census, changes })?);
            }
            print(&export::census::text(&census.census))?;
            Ok(changes
                .map_or(Ok(()), |it| print(&format!("\n{}", export::census::changes(&it))))?)
        };
        ending.after(work).await
    })
}

/// Shows its progress on a terminal.
fn take(process: &Process, hprof: Option<Hprof>, stop: &AtomicBool) -> Result<Census> {
    let is_watched = io::stderr().is_terminal();
    let show = |line: &str| is_watched.then(|| write!(io::stderr(), "\r\x1b[K{line}"));
    let census = census::take(process, hprof, &mut |Progress { stage, share }| {
        show(&format!("{}: {:.0}%", stage.name(), 100.0 * share));
        !stop.load(Relaxed)
    });
    show("");
    census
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
        Ok(Self {
            file: file.with_context(|| {
                format!("give --hprof a path that can be written; {path:?} cannot")
            })?,
            path,
        })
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
