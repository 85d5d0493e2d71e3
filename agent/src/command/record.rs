//! `--record FILE`.

use super::values;
use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use model::{Bus, Kind, Moment};
use rustix::fs::{Access, access};
use std::{
    path::{Path, PathBuf},
    sync::Arc,
};
use store::recording::{Limits, Quota, Recorder, Writer, Writing};

const DEFAULT_LIMITS: Limits = Limits { file_bytes: 64 << 20, files: 8 };
/// Where one JVM after another gets files of its own.
const DEFAULT_TOTAL: u64 = 4 << 30;
const LEAST_FILE_BYTES: u64 = 16 << 10;

#[derive(clap::Args)]
pub struct Record {
    /// Record everything to this new file, for `agent replay` and `agent report`
    #[arg(long, value_name = "FILE")]
    pub record: Option<PathBuf>,
    /// At this size, FILE is renamed to FILE.1, FILE.2 and so on, and begins anew [default: 64m]
    #[arg(long, value_name = "SIZE", requires = "record", value_parser = parse_limit)]
    pub record_limit: Option<u64>,
    /// Keep this many files, FILE among them, and delete the oldest [default: 8]
    #[arg(long, value_name = "COUNT", requires = "record")]
    #[arg(value_parser = clap::value_parser!(u16).range(2..=500))]
    pub record_files: Option<u16>,
    /// Keep the files of all JVMs under this size together, and delete the oldest
    /// [default: 4g with --all and `run`]
    #[arg(long, value_name = "SIZE", requires = "record", value_parser = values::parse_total)]
    pub record_total: Option<u64>,
}

/// A recording under way, if one was asked for.
pub struct Recording(Option<Writing>);

impl Record {
    pub(super) fn for_one_of_many(&self, pid: u32) -> Self {
        let record = self.record.as_deref().map(|path| name_among_others(path, pid));
        Self { record, ..*self }
    }

    /// For a file that is made only once the command has started, when it is too late to refuse.
    pub(super) fn check_new(&self) -> Result<()> {
        let file = self.record.as_deref().filter(|path| !path.is_dir());
        file.map_or(Ok(()), |path| store::recording::check_unused(path, "--record"))
    }

    /// The files of many JVMs are made only as each turns up, so their folder is tried now.
    pub(super) fn quota(&self, is_for_many: bool) -> Result<Option<Arc<Quota>>> {
        let total = self.record_total.or(is_for_many.then_some(DEFAULT_TOTAL));
        let (Some(path), Some(total)) = (&self.record, total) else { return Ok(None) };
        check_folder_of(path, "--record")?;
        Ok(Some(Quota::new(total)))
    }

    /// Called before attaching, so that a bad file is refused first.
    pub fn start(&self, bus: &mut Bus, quota: Option<Arc<Quota>>) -> Result<Recording> {
        let Some(path) = &self.record else { return Ok(Recording(None)) };
        let limits = Limits {
            file_bytes: self.record_limit.unwrap_or(DEFAULT_LIMITS.file_bytes),
            files: self.record_files.unwrap_or(DEFAULT_LIMITS.files),
        };
        let frames = bus.demand().watch(&Moment::ALL);
        let writer = Writer::create_within(path, limits, quota)?;
        let (recorder, writing) = Recorder::start(writer, frames)?;
        bus.register(Recorder::NAME, Kind::ALL, recorder)?;
        Ok(Recording(Some(writing)))
    }
}

impl Recording {
    /// Called once the bus has closed, whether or not the attach succeeded.
    pub fn finish(self) -> Result<()> {
        self.0.map_or(Ok(()), Writing::finish)
    }
}

/// A file holds one JVM: `run.gcr` becomes `run-PID-TIME.gcr`.
pub fn name_among_others(path: &Path, pid: u32) -> PathBuf {
    let mut name = path.file_stem().unwrap_or_default().to_owned();
    name.push(format!("-{pid}-{}", Timestamp::now().strftime("%Y%m%dT%H%M%SZ")));
    path.with_file_name(name).with_added_extension(path.extension().unwrap_or_default())
}

pub fn check_folder_of(path: &Path, flag: &str) -> Result<()> {
    let is_folder = path.is_dir() || path.as_os_str().as_encoded_bytes().ends_with(b"/");
    ensure!(!is_folder, "{path:?} names a folder; give {flag} a file in it");
    access(path.with_file_name("."), Access::WRITE_OK).with_context(|| {
        format!("give {flag} a file in a folder that can be written; that of {path:?} cannot")
    })
}

fn parse_limit(text: &str) -> Result<u64, &'static str> {
    values::bytes(text)
        .filter(|&bytes| bytes >= LEAST_FILE_BYTES)
        .ok_or("give a size of 16k or more, such as 64m")
}
