//! `agent --pid N`: wires one JVM to the outputs.

use super::{
    access::Access,
    ending,
    outputs::{Outputs, Place},
    serve::Listeners,
};
use crate::observer::{Live, Options};
use anyhow::Result;
use export::metrics::{self, Metrics};
use model::Source;
use process::Process;
use std::time::Duration;

/// For an open page to fetch the last figures of a JVM that has exited, which tell why it did.
const LAST_LOOK: Duration = Duration::from_secs(2);

pub fn run(
    pid: u32,
    outputs: Outputs,
    listeners: Listeners,
    access: Access,
    options: Options,
) -> Result<()> {
    ending::run(async |ending| {
        let process = Process::open(pid)?;
        let (observatory, registry) = (&outputs.observatory, metrics::own_registry()?);
        outputs.otlp.join(&registry, None)?;
        observatory.set_owner(pid, process.owner());
        listeners.start(&access, observatory, &registry).await?;

        let (bus, rest) = outputs.open(pid, Place::Alone, Metrics::new(&registry, observatory)?)?;
        let observing = ending.after(move |stop| {
            let outcome = Live { process, options }.drain_into(bus, stop);
            let closed = outputs.close(pid, rest);
            if outputs.observatory.was_exit_heard() {
                ending::rest(LAST_LOOK, stop);
            }
            outcome.and(closed)
        });
        observing.await
    })
}
