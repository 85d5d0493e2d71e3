//! `--incident-dir DIR`: saves what led up to a critical finding, or to a bad end.

mod repeats;
mod vigil;

use super::values;
use anyhow::{Context, Result};
use model::{Bus, Event, Handler, Kind};
use parking_lot::Mutex;
use repeats::Repeats;
use std::{path::PathBuf, sync::Arc};
use store::{
    Observatory,
    recording::{Archive, FlightMemory},
};
use vigil::Vigil;

/// On the bus, and among the handlers that have lost events.
pub const NAME: &str = "incidents";

const DEFAULT_LIMIT: u64 = 1 << 30;
/// For the last ten minutes of all JVMs together.
const MEMORY_BYTES: usize = 64 << 20;

#[derive(clap::Args)]
pub struct Flags {
    /// At a critical finding or a bad end, save the last ten minutes here, as a recording and a
    /// report
    #[arg(long, value_name = "DIR")]
    incident_dir: Option<PathBuf>,
    /// Keep the incidents there under this size in all, and delete the oldest [default: 1g]
    #[arg(long, value_name = "SIZE", requires = "incident_dir", value_parser = values::parse_total)]
    incident_limit: Option<u64>,
}

/// What all JVMs share.
pub struct Incidents {
    /// Held while one is made, so that many at once take no more memory than one.
    archive: Mutex<Archive>,
    repeats: Mutex<Repeats>,
    memory: Arc<FlightMemory>,
}

/// One JVM's part. The bus has it too.
#[derive(Clone)]
pub struct Watching(Arc<Mutex<Vigil>>);

impl Flags {
    pub fn open(&self) -> Result<Option<Arc<Incidents>>> {
        let Some(path) = &self.incident_dir else { return Ok(None) };
        let archive = Archive::open(path, self.incident_limit.unwrap_or(DEFAULT_LIMIT));
        let archive = archive.with_context(|| {
            format!("give --incident-dir a folder that can be written; {path:?} cannot")
        })?;
        let memory = FlightMemory::new(MEMORY_BYTES);
        Ok(Some(Incidents { archive: archive.into(), repeats: Mutex::default(), memory }.into()))
    }
}

impl Incidents {
    pub fn watch(
        self: &Arc<Self>,
        pid: u32,
        observatory: &Observatory,
        bus: &mut Bus,
    ) -> Result<Watching> {
        let watching =
            Watching(Arc::new(Vigil::new(self.clone(), observatory.clone(), pid).into()));
        bus.register(NAME, Kind::ALL, watching.clone())?;
        Ok(watching)
    }
}

impl Watching {
    /// Once the bus has closed, so that the analysis has had the end too.
    pub fn finish(self) -> Result<()> {
        self.0.lock().finish()
    }
}

impl Handler for Watching {
    fn handle(&mut self, event: &Event) {
        self.0.lock().add(event);
    }
}
