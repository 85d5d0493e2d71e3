//! The overhead budget: how much of a JVM's time the probes that it can hit at will may take.

mod duty_cycle;
mod errors;
mod faults;
mod meter;
mod priority;
mod thread_timers;
mod token_bucket;
mod total;

pub use duty_cycle::DutyCycle;
pub use errors::ErrorProbes;
pub(crate) use faults::FaultAccount;
pub use thread_timers::ThreadTimers;
pub use total::ThreadCounts;

use crate::{Attachment, Kernel};
use process::{AddressSpace, Image, Process};
use token_bucket::TokenBucket;

/// What a JVM's allocation probes may take: a share of its CPU time, or `None` for no limit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Budget(pub Option<f64>);

impl Budget {
    pub const USUAL: Self = Self(Some(0.0035));

    /// The share of one core that the samples may take. The rest is for the hits that take none.
    pub fn for_samples(self) -> Option<f64> {
        self.0.map(|share| 0.6 * share)
    }

    fn bucket(self) -> Option<TokenBucket> {
        self.0.map(TokenBucket::new)
    }
}

/// One JVM, and the probes on it.
pub struct Target<'a> {
    pub process: &'a Process,
    pub kernel: Kernel,
    pub attachment: Attachment,
    pub memory: AddressSpace,
    pub image: Image,
}

/// Returns whether the probes are on again. They cannot be put on a JVM that is exiting.
fn resume(kernel: &Kernel, attachment: &mut Attachment, process: &Process, image: &Image) -> bool {
    let resumed = kernel.resume(attachment, process.pid(), image);
    // A pid names this process only for as long as it lives.
    if !process.is_alive() {
        attachment.suspend();
        return false;
    }
    resumed.inspect_err(|why| log::debug!("JVM {}: {why:#}", process.pid())).is_ok()
}
