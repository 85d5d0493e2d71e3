//! Where events come from: a live JVM, or a recording.

use crate::{Bus, fault};
use anyhow::Result;
use std::sync::atomic::AtomicBool;

pub trait Source: Sized {
    /// What there is to say of the events, once they are over.
    type Notes;

    /// Publishes one JVM's events, the attach first, until they end or `stop` is set.
    fn publish(self, bus: &mut Bus, stop: &AtomicBool) -> Result<Self::Notes>;

    /// Returns once the handlers have had them all, even after a fault.
    fn drain_into(self, mut bus: Bus, stop: &AtomicBool) -> Result<Self::Notes> {
        let outcome = fault::caught(|| self.publish(&mut bus, stop));
        bus.close();
        outcome
    }
}
