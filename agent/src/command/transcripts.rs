//! `--gc-log FILE` and `--jfr FILE`.

use super::{outputs::Place, record};
use anyhow::{Context, Result, ensure};
use export::transcript::{Format, Transcript};
use model::{Bus, Event, Handler};
use parking_lot::Mutex;
use std::{
    path::{Path, PathBuf},
    sync::Arc,
};
use store::recording::{Files, Quota, check_unused};

/// A live file is rotated as a recording is by default.
const FILE_BYTES: u64 = 64 << 20;
const FILES: usize = 8;
/// Of one format, for all JVMs together.
const TOTAL_BYTES: u64 = 4 << 30;
/// From a recording, so much is gathered for one write.
const BATCH_BYTES: usize = 64 << 10;

#[derive(clap::Args)]
#[group(id = "transcripts")]
pub struct Flags {
    /// Write a GC log in the JVM's own format to this new file
    #[arg(long, value_name = "FILE")]
    gc_log: Option<PathBuf>,
    /// Write collections, pauses and samples to this new file, for `jfr` and Mission Control
    #[arg(long, value_name = "FILE")]
    jfr: Option<PathBuf>,
}

/// A file that was asked for.
pub struct Wanted {
    pub format: Format,
    pub flag: &'static str,
    pub path: PathBuf,
    /// Only a live JVM's files have one, and only they are rotated.
    pub quota: Option<Arc<Quota>>,
}

/// Files under way. Those that are dropped unfinished go again, as a part would pass for the whole.
#[derive(Default)]
pub struct Writing(Vec<Shared>);

#[derive(Clone)]
struct Shared(Arc<Mutex<Output>>);

struct Output {
    transcript: Transcript,
    files: Files,
    is_live: bool,
    unwritten: Vec<u8>,
    /// In the newest file, and the files before it.
    bytes: u64,
    parts: u32,
    outcome: Result<()>,
}

impl Flags {
    pub fn of_recording(&self) -> Vec<Wanted> {
        let all = [(Format::GcLog, "--gc-log", &self.gc_log), (Format::Jfr, "--jfr", &self.jfr)];
        let wanted = all.into_iter().filter_map(|(format, flag, path)| {
            Some(Wanted { format, flag, path: path.clone()?, quota: None })
        });
        wanted.collect()
    }

    /// Tries their folders. `recording` is the file of `--record`.
    pub fn of_live(&self, recording: Option<&Path>) -> Result<Vec<Wanted>> {
        let (mut all, mut taken) = (self.of_recording(), Vec::from_iter(recording));
        for Wanted { flag, path, quota, .. } in &mut all {
            ensure!(
                !taken.contains(&&**path),
                "{path:?} is named twice; give {flag} a file of its own"
            );
            record::check_folder_of(path, flag)?;
            *quota = Some(Quota::named(
                TOTAL_BYTES,
                format!("files of {flag}"),
                "their limit of 4g".into(),
            ));
            taken.push(path);
        }
        Ok(all)
    }

    /// For files that are made only once a command has started, when it is too late to refuse.
    pub fn check_new(&self) -> Result<()> {
        let files = self.of_recording().into_iter().filter(|it| !it.path.is_dir());
        files.into_iter().try_for_each(|it| check_unused(&it.path, it.flag))
    }
}

impl Writing {
    /// Called before attaching or reading, so that a bad file is refused first.
    pub fn start(wanted: &[Wanted], pid: u32, place: Place, bus: &mut Bus) -> Result<Self> {
        let mut writing = Self::default();
        for Wanted { format, flag, path, quota } in wanted {
            let path = match place {
                Place::Alone => path.clone(),
                Place::AmongOthers => record::name_among_others(path, pid),
            };
            let files = Files::create(&path, flag, quota.clone());
            let output = Output {
                transcript: Transcript::new(*format),
                files: files.with_context(|| format!("cannot write {path:?}"))?,
                is_live: quota.is_some(),
                unwritten: Vec::new(),
                bytes: 0,
                parts: 0,
                outcome: Ok(()),
            };
            let shared = writing.0.push_mut(Shared(Arc::new(output.into())));
            bus.register(format.name(), format.kinds(), shared.clone())?;
        }
        Ok(writing)
    }

    /// Called once the bus has closed, whether or not the attach succeeded.
    pub fn finish(mut self) -> Result<()> {
        let outcomes = Vec::from_iter(self.0.drain(..).map(|it| it.0.lock().finish()));
        outcomes.into_iter().collect()
    }
}

impl Drop for Writing {
    fn drop(&mut self) {
        for output in self.0.iter().map(|it| it.0.lock()) {
            // What was observed live cannot be had again.
            if !output.is_live || output.is_empty() {
                _ = output.files.discard_newest();
            }
        }
    }
}

impl Handler for Shared {
    fn handle(&mut self, event: &Event) {
        let output = &mut *self.0.lock();
        if output.outcome.is_ok() {
            output.transcript.add(event, &mut output.unwritten);
            if output.is_live || output.unwritten.len() >= BATCH_BYTES {
                output.outcome = output.flush();
            }
            if let (Err(why), true) = (&output.outcome, output.is_live) {
                log::error!("{why:#}; the observation goes on without it");
            }
        }
    }
}

impl Output {
    fn is_empty(&self) -> bool {
        self.bytes == 0 && self.parts == 0
    }

    fn flush(&mut self) -> Result<()> {
        if self.unwritten.is_empty() {
            return Ok(());
        }
        let written = self.append();
        self.unwritten = Vec::new();
        written.with_context(|| format!("cannot write {:?}", self.files.path()))
    }

    fn append(&mut self) -> Result<()> {
        if self.is_live && self.bytes >= FILE_BYTES.min(self.files.allowance()) {
            self.parts += 1;
            self.files.rotate(self.parts, FILES)?;
            let mut beginning = Vec::new();
            self.transcript.begin_file(&mut beginning);
            self.unwritten.splice(..0, beginning);
            self.bytes = 0;
        }
        self.files.append(&self.unwritten)?;
        self.bytes += self.unwritten.len() as u64;
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        self.transcript.finish(&mut self.unwritten);
        let outcome = std::mem::replace(&mut self.outcome, Ok(())).and_then(|()| self.flush());
        if self.is_empty() || outcome.is_err() && !self.is_live {
            return outcome.and(self.files.discard_newest());
        }
        outcome.inspect(|()| log::info!("wrote {:?}", self.files.path()))
    }
}

#[test]
fn a_live_log_stays_within_its_limit_and_each_file_names_the_collector() {
    use model::{Pause, Vm, What};
    let folder = tempfile::tempdir().unwrap();
    let (path, quota) = (folder.path().join("gc.log"), Some(Quota::new(1 << 16)));
    let wanted = Wanted { format: Format::GcLog, flag: "--gc-log", path, quota };
    let mut bus = Bus::inline();
    let writing = Writing::start(&[wanted], 1, Place::Alone, &mut bus).unwrap();
    let attached = What::Attached(Vm { collector: "G1".into(), ..Vm::default() }.into());
    let pauses =
        (0..1000).map(|n| What::Pause(Pause::new(2, Some(1), format!("Op{n}").into(), vec![])));
    for what in [attached].into_iter().chain(pauses) {
        bus.post(Event { pid: 1, time: jiff::Timestamp::UNIX_EPOCH, what });
    }
    writing.finish().unwrap();
    let files =
        folder.path().read_dir().unwrap().map(|it| std::fs::read_to_string(it.unwrap().path()));
    let logs = Vec::from_iter(files.map(Result::unwrap));
    assert!(logs.len() > 1 && logs.concat().len() <= 1 << 16 && logs.concat().contains("Op999"));
    assert!(logs.iter().all(|it| it.lines().next().unwrap().ends_with("Using G1") && it.ends_with("seconds\n")));
}
