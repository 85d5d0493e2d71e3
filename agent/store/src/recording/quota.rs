//! One limit of disk space for all the recordings that a run makes in a folder.

use super::folder::Folder;
use anyhow::{Context, Result};
use parking_lot::Mutex;
use rustix::fs::Stat;
use std::{
    collections::VecDeque,
    path::{Path, PathBuf},
    sync::Arc,
};

/// Each is remembered, so past this many the oldest go whatever their size.
const MAX_CLOSED: usize = 1 << 16;

pub struct Quota {
    limit: u64,
    /// What messages call the files, and the limit.
    names: [String; 2],
    ledger: Mutex<Ledger>,
}

#[derive(Default)]
struct Ledger {
    /// Of the closed files, and of those that are being written.
    bytes: u64,
    open: u64,
    /// The oldest first, each as it was when it was closed, and with the bytes that it claimed.
    closed: VecDeque<(PathBuf, Stat, u64)>,
    has_deleted: bool,
}

impl Quota {
    pub fn new(limit: u64) -> Arc<Self> {
        Self::named(limit, "recordings".into(), "--record-total".into())
    }

    pub fn named(limit: u64, files: String, limit_name: String) -> Arc<Self> {
        Arc::new(Self { limit, names: [files, limit_name], ledger: Mutex::default() })
    }

    /// Open files cannot be deleted, so together they get only half of the limit.
    pub(super) fn file_bytes(&self) -> u64 {
        self.limit / 2 / self.ledger.lock().open.max(1)
    }

    pub(super) fn open(&self) {
        self.ledger.lock().open += 1;
    }

    /// Deletes the oldest files until so many more bytes fit. One that has left the folder is spared.
    pub(super) fn claim(&self, folder: &Folder, bytes: u64) -> Result<()> {
        let (mut ledger, [files, limit]) = (self.ledger.lock(), &self.names);
        while ledger.bytes + bytes > self.limit || ledger.closed.len() > MAX_CLOSED {
            let oldest = ledger.closed.pop_front();
            let (name, closed, freed) =
                oldest.with_context(|| format!("the open {files} fill {limit}; raise it"))?;
            ledger.bytes -= freed;
            folder.remove(&name, &closed)?;
            if !std::mem::replace(&mut ledger.has_deleted, true) {
                log::info!("the {files} have reached {limit}; the oldest files now go");
            }
        }
        folder.check_room(bytes)?;
        ledger.bytes += bytes;
        Ok(())
    }

    /// A file that claimed these bytes gets no more. It has a name, unless it is gone.
    pub(super) fn close(&self, file: Option<(PathBuf, Stat)>, bytes: u64) {
        let mut ledger = self.ledger.lock();
        ledger.open -= 1;
        match file {
            Some((name, closed)) => ledger.closed.push_back((name, closed, bytes)),
            None => ledger.bytes -= bytes,
        }
    }

    /// Its own recording has deleted it.
    pub(super) fn forget(&self, name: &Path) {
        let mut ledger = self.ledger.lock();
        let index = ledger.closed.iter().position(|it| it.0 == name);
        ledger.bytes -= index.and_then(|it| ledger.closed.remove(it)).map_or(0, |it| it.2);
    }
}
