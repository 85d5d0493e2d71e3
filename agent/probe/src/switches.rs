//! Wakes the agent when one thread of a process starts or stops running.
//!
//! A hardware watchpoint would be more precise, but on some hosts it can bring a SIGTRAP on its thread.

use anyhow::Result;
use perf_event::{Builder, Sampler, events::Software};
use std::{
    thread,
    time::{Duration, Instant},
};

/// The least that the kernel takes. Records that do not fit are no loss, as they say nothing.
const RING_BYTES: usize = 4096;

/// It needs no eBPF, changes nothing in the process, and goes with its descriptor.
pub struct Switches(Sampler);

impl Switches {
    /// Some hosts and containers bar performance events.
    pub fn of(thread: u32) -> Result<Self> {
        let mut builder = Builder::new(Software::DUMMY);
        builder.observe_pid(thread.cast_signed()).context_switch(true).wakeup_watermark(1);
        Ok(Self(builder.enabled(true).build()?.sampled(RING_BYTES)?))
    }

    /// Until there has been one since the last call, or the time has passed. Returns which.
    pub fn wait(&mut self, time: Duration) -> bool {
        let began = Instant::now();
        let has_come = self.0.next_blocking(Some(time)).is_some();
        if !has_come {
            // Once its thread has ended, it does not wait.
            thread::sleep(time.saturating_sub(began.elapsed()));
        }
        has_come
    }

    /// Forgets those so far.
    pub fn clear(&mut self) {
        (0..RING_BYTES).take_while(|_| self.0.next_record().is_some()).for_each(drop);
    }
}
