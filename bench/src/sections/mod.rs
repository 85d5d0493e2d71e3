//! The parts of a run.

mod advice;
mod census;
mod fleet;
mod footprint;
mod hits;
mod memory;
mod pauses;
mod sites;
mod startup;
mod throughput;
mod timer;
mod trap;

use crate::setup::Setup;
use anyhow::Result;

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Section {
    Throughput,
    Hits,
    Pauses,
    Footprint,
    Sites,
    Census,
    Memory,
    Advice,
}

impl Section {
    pub fn run(self, setup: &Setup) -> Result<()> {
        match self {
            Self::Throughput => throughput::run(setup),
            Self::Hits => hits::run(setup),
            Self::Pauses => pauses::run(setup),
            Self::Sites => sites::run(setup),
            Self::Census => census::run(setup),
            Self::Memory => memory::run(setup),
            Self::Advice => advice::run(setup),
            Self::Footprint => {
                footprint::run(setup)?;
                startup::run(setup)?;
                fleet::run(setup)?;
                fleet::many_threads(setup)
            }
        }
    }
}

fn shuffled<T>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items = Vec::from_iter(items);
    fastrand::shuffle(&mut items);
    items
}
