//! The overhead budget: how much of a JVM's time the probes that it can hit at will may take.

mod duty_cycle;
mod errors;
mod extrapolation;
mod meter;
mod priority;
mod token_bucket;
mod total;

pub use duty_cycle::{Correction, DutyCycle};
pub use errors::ErrorProbes;
pub use total::ThreadCounts;

use crate::{Attachment, Kernel, Sampling};
use process::{AddressSpace, Image, Process};
use std::time::Duration;
use token_bucket::TokenBucket;

const USUAL_SHARE: f64 = 0.0025;
/// The first samples tell the most, and someone may be waiting for them. So for this long, the
/// usual budget takes a JVM to use a whole core at the least.
const WARM_UP: Duration = Duration::from_secs(120);

/// What a JVM's allocation probes may take.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Budget {
    share: Option<f64>,
    warm_up: Duration,
}

impl Budget {
    /// A share of the JVM's CPU time, which holds from the attach on; `None` for no limit.
    pub fn of(share: Option<f64>) -> Self {
        Self { share, warm_up: Duration::ZERO }
    }

    /// Whoever narrows the interval wants more samples than the usual budget pays for, and gets them.
    pub fn usual_for(sampling: Sampling) -> Self {
        let usual = Sampling::default().allocation_bytes;
        let is_narrowed = sampling.allocation_bytes.is_some() && sampling.allocation_bytes < usual;
        Self { share: (!is_narrowed).then_some(USUAL_SHARE), warm_up: WARM_UP }
    }

    fn bucket(self) -> Option<TokenBucket> {
        Some(TokenBucket::new(self.share?, self.warm_up))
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
