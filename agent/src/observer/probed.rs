//! The probes and samplers on one JVM, and all that has to be read from the kernel.

use anyhow::Result;
use hotspot::Profiler;
use jiff::Timestamp;
use model::{Exit, Loss, Trouble, What};
use probe::{Attachment, Batch, DutyCycle, ErrorProbes, Target, ThreadTimers};
use std::time::Duration;

pub struct Probed<'a> {
    pub jvm: Target<'a>,
    pub profiler: Option<Profiler>,
    pub duty_cycle: Option<DutyCycle>,
    pub thread_timers: Option<ThreadTimers>,
    pub errors: ErrorProbes,
    pub callers: ErrorProbes,
    pub has_fatal_error: bool,
    pub has_sites: bool,
    pub has_objects: bool,
}

impl Probed<'_> {
    /// The probes stay on until these are dropped.
    pub fn into_attachments(self) -> Vec<Attachment> {
        let apart = [self.errors, self.callers].into_iter().flat_map(ErrorProbes::into_attachments);
        apart.chain([self.jvm.attachment]).collect()
    }

    pub fn exit(&self) -> Option<Exit> {
        let (code, is_victim) = self.jvm.kernel.samplers.exit(&self.jvm.attachment)?;
        Some(Exit::new(code, is_victim, self.has_fatal_error))
    }

    pub fn is_busy(&self) -> bool {
        self.duty_cycle.as_ref().is_some_and(DutyCycle::is_restless)
            || self.jvm.kernel.has_records()
    }

    /// Before each drain.
    pub fn settle_allocation(&mut self) -> Result<()> {
        self.duty_cycle.as_mut().map_or(Ok(()), |it| it.settle(&mut self.jvm))
    }

    /// After each drain.
    pub fn settle_errors(&mut self) -> Result<()> {
        self.errors.settle(&self.jvm)?;
        self.callers.settle(&self.jvm)
    }

    /// How soon the allocation probes have to be settled.
    pub fn plan(&mut self) -> Duration {
        self.duty_cycle.as_mut().map_or(Duration::MAX, |it| it.plan(&mut self.jvm))
    }

    /// Returns whether there were any, and the ticks among them.
    pub fn read_samples(&mut self, batch: Batch, zero: Timestamp) -> Result<(bool, Option<What>)> {
        let Some(profiler) = &mut self.profiler else { return Ok((false, None)) };
        let (Target { kernel, memory, image, process, .. }, mut has_any) = (&mut self.jvm, false);
        kernel.samplers.read(batch, |record| {
            has_any = true;
            profiler.feed(record, memory, image, process, zero);
        });
        if let Some(timers) = &mut self.thread_timers {
            timers.set(&self.jvm, &profiler.threads_to_time(self.jvm.process))?;
        }
        Ok((has_any, profiler.take_ticks()))
    }

    pub fn allocated_bytes(&mut self, insists: bool) -> Result<Option<u64>> {
        match &mut self.duty_cycle {
            Some(duty_cycle) => duty_cycle.allocated_bytes(&self.jvm, insists),
            None => Ok(Some(self.jvm.kernel.counters(&self.jvm.attachment)?.allocated_bytes)),
        }
    }

    pub fn allocated_objects(&self) -> Result<Option<u64>> {
        let counters = self.has_objects.then(|| self.jvm.kernel.counters(&self.jvm.attachment));
        Ok(counters.transpose()?.map(|it| it.allocated_objects))
    }

    /// Enters the allocated bytes, and may share them out among the samples.
    pub fn count(
        &mut self,
        time_ns: u64,
        total: u64,
        shares_out: bool,
        is_last: bool,
    ) -> Option<What> {
        let profiler = self.profiler.as_mut().filter(|_| self.has_sites)?;
        if !shares_out {
            profiler.count(time_ns, total);
        }
        shares_out.then(|| profiler.take_allocations(time_ns, total, is_last))?
    }

    /// What is gathered over a second, and all that has been lost in the kernel.
    pub fn take_totals(&mut self) -> Result<(Vec<What>, Loss)> {
        let Target { kernel, attachment, memory, .. } = &mut self.jvm;
        let counters = kernel.counters(attachment)?;
        let mut events =
            Vec::from_iter(self.errors.take_unwatched().into_iter().map(What::Trouble));
        let mut loss = Loss {
            records: counters.lost_records,
            pauses: counters.lost_pauses,
            allocations: counters.lost_allocations,
            ..Loss::default()
        };
        if let Some(profiler) = &mut self.profiler {
            for (id, address) in profiler.refresh_threads(memory) {
                kernel.samplers.note_thread(attachment, id, address)?;
            }
            loss.samples = kernel.samplers.lost_samples(attachment)?;
            loss.objects = profiler.lost_objects();
            events.extend(profiler.take_totals());
        }
        self.has_fatal_error |=
            events.iter().any(|it| matches!(it, What::Trouble(Trouble::FatalError(_))));
        Ok((events, loss))
    }
}
