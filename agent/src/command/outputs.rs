//! Where one live JVM's events go, and what is left to do when they end.

use super::record::{Record, Recording};
use anyhow::{Context, Result};
use export::{
    metrics::Metrics,
    printer::{self, Printer, Style},
    profiles,
};
use model::{Bus, Kind, fault};
use std::path::PathBuf;
use store::Observatory;

pub struct Outputs {
    pub observatory: Observatory,
    pub record: Record,
    /// Where to leave the profiles at the end.
    pub folder: Option<PathBuf>,
    pub style: Option<Style>,
}

impl Outputs {
    /// Before the attach, so that no observation is made in vain.
    pub fn check_folder(&self) -> Result<()> {
        self.folder.as_deref().map_or(Ok(()), profiles::check_folder)
    }

    pub fn open(&self, pid: u32, metrics: Metrics) -> Result<(Bus, Recording)> {
        let mut bus = Bus::with_demand(self.observatory.demand().of(pid));
        bus.register("analysis", Kind::ALL, self.observatory.clone())?;
        bus.register("metrics", Kind::ALL, metrics)?;
        if let Some(style) = self.style {
            let printer = Printer::new(style, &self.observatory, fault::stop_flag());
            bus.register("output", Kind::READABLE, printer)?;
        }
        let recording = match self.observatory.is_fleet() {
            true => self.record.for_one_of_many(pid).start(&mut bus)?,
            false => self.record.start(&mut bus)?,
        };
        Ok((bus, recording))
    }

    /// Once the bus has closed: ends the recording, saves the profiles, and prints the summary.
    pub fn close(&self, pid: u32, recording: Recording) -> Result<()> {
        let recorded = recording.finish();
        let Some(history) = self.observatory.history(pid) else { return recorded };
        let saved = self.folder.as_deref().map_or(Ok(()), |it| profiles::save(it, &history));
        if let Some(style) = self.style {
            printer::print_news(style, &self.observatory, pid)
                .and_then(|()| printer::print_summary(style, &history.summary()))
                .context("cannot write to standard output")?;
        }
        saved.and(recorded)
    }
}
