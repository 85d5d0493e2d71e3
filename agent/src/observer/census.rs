//! Takes censuses, apart from the drains.

use anyhow::{Result, bail, ensure};
use hotspot::{Jvm, Opened, census::Hprof};
use model::census::{Census, Progress};
use process::Process;

pub fn take(process: &Process, hprof: Option<Hprof>, watch: &mut dyn FnMut(Progress) -> bool) -> Result<Census> {
    let census = Jvm::open_resident(process).and_then(|opened| match opened {
        Opened::Running(jvm) => hotspot::census::take(&jvm, hprof, watch),
        Opened::Starting => bail!("process {} is still starting; try again in a moment", process.pid()),
    });
    // It is read by its pid, which names this process only for as long as it lives.
    ensure!(process.has_outlived(&census), "the JVM (pid {}) exited during the census", process.pid());
    census
}
