//! Keeps each group of probes for errors and callers within a budget of its own.
//!
//! Most JVMs never spend it. One that throws without end has the probe off until its bucket is full.

use super::{
    Budget, Target,
    meter::{Refill, SWITCH_NS, cost_ns},
    resume,
    token_bucket::TokenBucket,
};
use crate::{Attachment, Probe, monotonic_ns};
use agent_ebpf::Counters;
use anyhow::Result;
use model::Trouble;
use std::mem;

#[derive(Default)]
pub struct ErrorProbes {
    probes: Vec<RateLimited>,
    settled_ns: u64,
    unwatched_ns: u64,
}

struct RateLimited {
    attachment: Attachment,
    bucket: Option<TokenBucket>,
    refill: Refill,
    paid: Counters,
    is_on: bool,
}

impl ErrorProbes {
    pub fn attach<'a>(
        groups: impl IntoIterator<Item = &'a [Probe]>,
        jvm: &mut Target,
        budget: Budget,
    ) -> Result<Self> {
        let probes = groups.into_iter().map(|group| {
            let joined = |it: &Probe| jvm.kernel.samplers.joined_to(&jvm.attachment, it.clone());
            let probes = Vec::from_iter(group.iter().map(joined));
            Ok(RateLimited {
                attachment: jvm.kernel.attach(jvm.process.pid(), &jvm.image, &probes, &[], None)?,
                bucket: budget.bucket(),
                refill: Refill::new(jvm.process),
                paid: Counters::default(),
                is_on: true,
            })
        });
        Ok(Self { probes: probes.collect::<Result<_>>()?, ..Self::default() })
    }

    /// To be called with each drain: may take probes off, or put them on.
    pub fn settle(&mut self, jvm: &Target) -> Result<()> {
        let before = mem::replace(&mut self.settled_ns, monotonic_ns());
        if self.probes.iter().any(|probe| !probe.is_on) {
            self.unwatched_ns += self.settled_ns - before;
        }
        self.probes.iter_mut().try_for_each(|probe| probe.settle(jvm))
    }

    /// Since the last call.
    pub fn take_unwatched(&mut self) -> Option<Trouble> {
        let duration_ns = mem::take(&mut self.unwatched_ns);
        (duration_ns > 0).then_some(Trouble::UnwatchedErrors { duration_ns })
    }

    pub fn into_attachments(self) -> impl Iterator<Item = Attachment> {
        self.probes.into_iter().map(|probe| probe.attachment)
    }
}

impl RateLimited {
    fn settle(&mut self, jvm: &Target) -> Result<()> {
        let Some(bucket) = &mut self.bucket else { return Ok(()) };
        let counters = jvm.kernel.counters(&self.attachment)?;
        bucket.charge(cost_ns(&mem::replace(&mut self.paid, counters), &counters));
        self.refill.top_up(bucket, jvm.process);
        if self.is_on && bucket.is_overdrawn() {
            self.attachment.suspend();
            self.is_on = false;
        } else if !self.is_on && bucket.is_full() {
            bucket.charge(SWITCH_NS);
            self.is_on = resume(&jvm.kernel, &mut self.attachment, jvm.process, &jvm.image);
        }
        Ok(())
    }
}
