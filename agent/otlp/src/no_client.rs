//! What a build without the client has in its place.

use crate::{Settings, Whereabouts};
use anyhow::{Result, bail};
use model::{Bus, text::Name};
use prometheus::Registry;
use store::Observatory;

pub enum Exporter {}

pub enum Feed {}

impl Exporter {
    pub fn start(_: Settings, _: &Observatory) -> Result<Self> {
        bail!("this build has no client for --otlp; use `cargo xtask build --release`")
    }

    pub fn join(&self, _: &Registry, _: Name) -> Result<()> {
        match *self {}
    }

    pub fn follow(&self, _: &Registry, _: Whereabouts, _: &mut Bus) -> Result<Feed> {
        match *self {}
    }

    pub fn finish(self) -> Result<()> {
        match self {}
    }
}

impl Feed {
    pub fn finish(self) {
        match self {}
    }
}
