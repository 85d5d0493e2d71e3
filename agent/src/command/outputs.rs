//! Where one live JVM's events go, and what is left to do when they end.

use super::{
    gate::{FailOn, Gate},
    incidents::{self, Incidents, Watching},
    otlp::{self, Otlp},
    record::{Record, Recording},
};
use anyhow::{Context, Result};
use export::{
    metrics::Metrics,
    printer::{Output, Printer},
    profiles,
};
use model::{Bus, Kind, fault};
use std::{path::PathBuf, sync::Arc};
use store::{Observatory, recording::Quota};

/// The store's name on the bus.
pub const ANALYSIS: &str = "analysis";

// What is left of an observation. A doc comment would become the command's own in the help.
#[derive(clap::Args)]
pub struct Keeping {
    #[command(flatten)]
    pub record: Record,
    #[command(flatten)]
    incidents: incidents::Flags,
    /// At the end, write pprof and folded profiles to this folder
    #[arg(long, value_name = "DIR")]
    profile_dir: Option<PathBuf>,
    #[command(flatten)]
    otlp: otlp::Flag,
    #[command(flatten)]
    fail_on: FailOn,
}

pub struct Outputs {
    pub observatory: Observatory,
    pub output: Option<Output>,
    pub gate: Arc<Gate>,
    pub otlp: Otlp,
    record: Record,
    quota: Option<Arc<Quota>>,
    incidents: Option<Arc<Incidents>>,
    /// Where to leave the profiles at the end.
    folder: Option<PathBuf>,
}

/// Whether a JVM's recording gets the name that was given, or one of its own.
#[derive(Clone, Copy)]
pub enum Place {
    Alone,
    AmongOthers,
}

/// What has to be ended once a JVM's bus has closed.
pub struct Rest {
    recording: Recording,
    incidents: Option<Watching>,
    feed: otlp::Feed,
}

impl Outputs {
    /// Tries each folder before the attach, so that no observation is made in vain.
    pub fn new(
        Keeping { record, incidents, profile_dir: folder, otlp, fail_on }: Keeping,
        observatory: Observatory,
        output: Option<Output>,
        is_for_many: bool,
    ) -> Result<Self> {
        let gate = fail_on.gate().into();
        folder.as_deref().map_or(Ok(()), profiles::check_folder)?;
        let (quota, incidents) = (record.quota(is_for_many)?, incidents.open()?);
        let otlp = otlp.start(&observatory)?;
        Ok(Self { observatory, output, gate, otlp, record, quota, incidents, folder })
    }

    pub fn open(&self, pid: u32, place: Place, metrics: Metrics) -> Result<(Bus, Rest)> {
        let observatory = &self.observatory;
        let mut bus = Bus::with_demand(observatory.demand().of(pid));
        bus.register(ANALYSIS, Kind::ALL, observatory.clone())?;
        let feed = self.otlp.follow_live(pid, &metrics, &mut bus)?;
        bus.register("metrics", Kind::ALL, metrics)?;
        if let Some(output) = self.output.clone() {
            let printer = Printer::new(output, observatory, fault::stop_flag());
            bus.register("output", Kind::READABLE, printer)?;
        }
        let incidents = self.incidents.as_ref().map(|it| it.watch(pid, observatory, &mut bus));
        let incidents = incidents.transpose()?;
        let recording = match place {
            Place::Alone => self.record.start(&mut bus, self.quota.clone())?,
            Place::AmongOthers => {
                self.record.for_one_of_many(pid).start(&mut bus, self.quota.clone())?
            }
        };
        Ok((bus, Rest { recording, incidents, feed }))
    }

    /// Once the bus has closed: ends the recording, saves what is due, prints the summary, and judges.
    pub fn close(&self, pid: u32, Rest { recording, incidents, feed }: Rest) -> Result<()> {
        feed.finish();
        let recorded = recording.finish().and(incidents.map_or(Ok(()), Watching::finish));
        let Some(history) = self.observatory.history(pid) else { return recorded };
        let saved = self.folder.as_deref().map_or(Ok(()), |it| profiles::save(it, &history));
        let printed = self.output.as_ref().map_or(Ok(()), |output| {
            output
                .news(&self.observatory, pid)
                .and_then(|()| output.summary(&history.summary()))
                .with_context(|| format!("cannot write to {}", output.sink.name()))
        });
        self.gate.judge(&history);
        printed.and(saved).and(recorded)
    }
}
