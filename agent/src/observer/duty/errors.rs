//! Keeps each probe for `OutOfMemoryError`s within a budget of its own.
//!
//! Most JVMs never spend it. One that throws without end has the probe off until it is saved up again.

use super::{
    Budget, Probed, Purse,
    meter::{Income, SWITCH_NS, cost_ns},
    resume,
};
use agent_ebpf::Counters;
use anyhow::Result;
use hotspot::ErrorPlan;
use model::Trouble;
use probe::{Attachment, monotonic_ns};
use std::mem;

#[derive(Default)]
pub struct ErrorProbes {
    probes: Vec<Rationed>,
    settled_ns: u64,
    unwatched_ns: u64,
}

struct Rationed {
    attachment: Attachment,
    purse: Option<Purse>,
    income: Income,
    paid: Counters,
    is_on: bool,
}

impl ErrorProbes {
    pub fn attach(plan: &ErrorPlan, jvm: &mut Probed, budget: Budget) -> Result<Self> {
        let probes = plan.probes.iter().map(|probe| {
            let probe = jvm.kernel.samplers.joined_to(&jvm.attachment, probe.clone());
            Ok(Rationed {
                attachment: jvm.kernel.attach(jvm.process.pid(), &jvm.image, &[probe], &[])?,
                purse: budget.purse(),
                income: Income::new(jvm.process),
                paid: Counters::default(),
                is_on: true,
            })
        });
        Ok(Self { probes: probes.collect::<Result<_>>()?, ..Self::default() })
    }

    /// To be called with each drain: may take probes off, or put them on.
    pub fn settle(&mut self, jvm: &Probed) -> Result<()> {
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

impl Rationed {
    fn settle(&mut self, jvm: &Probed) -> Result<()> {
        let Some(purse) = &mut self.purse else { return Ok(()) };
        let counters = jvm.kernel.counters(&self.attachment)?;
        purse.pay(cost_ns(&mem::replace(&mut self.paid, counters), &counters));
        self.income.credit(purse, jvm.process);
        if self.is_on && purse.is_in_debt() {
            self.attachment.suspend();
            self.is_on = false;
        } else if !self.is_on && purse.is_full() {
            purse.pay(SWITCH_NS);
            self.is_on = resume(&jvm.kernel, &mut self.attachment, jvm.process, &jvm.image);
        }
        Ok(())
    }
}
