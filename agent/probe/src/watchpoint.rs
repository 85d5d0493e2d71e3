//! A hardware watchpoint that wakes the agent when one thread writes one word. It runs no program.

use anyhow::Result;
use perf_event::{Builder, Sampler, events::Breakpoint};
use std::{
    thread,
    time::{Duration, Instant},
};

/// The least that the kernel takes. Records that do not fit are no loss, as they say nothing.
const RING_BYTES: usize = 4096;

/// It goes with its descriptor, and changes nothing in the process.
pub struct Watchpoint(Sampler);

impl Watchpoint {
    /// On the 4 bytes at `address`. Some machines have no debug registers, and some bar their use.
    pub fn new(thread: u32, address: u64) -> Result<Self> {
        let mut builder = Builder::new(Breakpoint::write(address, 4));
        builder.observe_pid(thread.cast_signed()).sample_period(1).wakeup_events(1).enabled(true);
        Ok(Self(builder.build()?.sampled(RING_BYTES)?))
    }

    /// Until there has been a write since the last call, or the time has passed.
    pub fn wait(&mut self, time: Duration) {
        let began = Instant::now();
        if self.0.next_blocking(Some(time)).is_none() {
            // Once its thread has ended, it does not wait.
            thread::sleep(time.saturating_sub(began.elapsed()));
        }
        (0..RING_BYTES).take_while(|_| self.0.next_record().is_some()).for_each(drop);
    }
}
