//! The eBPF programs: loads each when it is first needed, and hangs it on a probe or a timer.

use super::{
    Budget, btf,
    budget::FaultAccount,
    features::{self, Features},
    link::Link,
    maps::SharedMaps,
    multi::Multi,
    objects,
    relay::Relay,
};
use agent_ebpf::{
    edition::{Edition, TaskStack},
    sample::ExitNote,
};
use anyhow::{Context, Result, bail};
use aya::{
    Ebpf,
    programs::{
        PerfEvent, RawTracePoint, UProbe,
        perf_event::{PerfEventConfig, PerfEventLink, PerfEventScope, SamplePolicy, SoftwareEvent},
        raw_trace_point::RawTracePointLink,
        uprobe::{UProbeAttachPoint, UProbeScope},
    },
};
use std::{
    path::Path,
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

pub(super) const TIMER: &str = "timer";
pub(super) const THREAD_TIMER: &str = "thread_timer";
pub(super) const PAGE_FAULT: &str = "page_fault";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Program {
    Record,
    /// As `Record`, for the probe whose every hit stands for one whole pause.
    RecordEndOfPause,
    ThreadAllocates,
    ThreadEnds,
    ObjectAllocated,
    /// As `ThreadAllocates`, and samples the objects. It needs a profile.
    ThreadSamples,
    FollowObjects,
    ScanHeap,
    /// It needs a profile.
    Caller,
}

impl Program {
    /// Whether the application decides how often it runs, which can be too often to leave on.
    pub(super) fn is_switched(self) -> bool {
        matches!(self, Self::ThreadAllocates | Self::ThreadSamples | Self::Caller)
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Record | Self::RecordEndOfPause => "record",
            Self::ThreadAllocates => "thread_allocates",
            Self::ThreadEnds => "thread_ends",
            Self::ObjectAllocated => "object_allocated",
            Self::ThreadSamples => "thread_samples",
            Self::FollowObjects => "follow_objects",
            Self::ScanHeap => "scan_heap",
            Self::Caller => "caller",
        }
    }
}

pub struct Programs {
    pub ebpf: Ebpf,
    pub edition: Edition,
    multi: Option<Multi>,
    relay: Option<Relay>,
    /// Why no timer's program could find a thread's registers.
    no_registers: Option<String>,
    timer: Weak<Timer>,
    faults: Weak<Timer>,
    fault_account: FaultAccount,
    exits: Weak<RawTracePointLink>,
    /// Once the program for that is loaded.
    exit_note: Option<ExitNote>,
}

/// It ticks until it is dropped.
pub struct Timer {
    _links: Vec<PerfEventLink>,
}

impl Programs {
    pub fn open() -> Result<Self> {
        let features = Features::ask()?;
        let edition = features.edition();
        let stack =
            if features.task_registers { Ok(TaskStack::UNKNOWN) } else { features::task_stack() };
        let (object, mut ebpf) =
            objects::open(features, stack.as_ref().unwrap_or(&TaskStack::UNKNOWN))?;
        let is_multi = edition == Edition::Full && Multi::is_supported();
        Ok(Self {
            multi: is_multi.then(|| Multi::new(object, &ebpf)).transpose()?,
            relay: (!features.cookies).then(|| Relay::new(&mut ebpf)).transpose()?,
            no_registers: stack.err().map(|why| format!("{why:#}")),
            ebpf,
            edition,
            timer: Weak::new(),
            faults: Weak::new(),
            fault_account: FaultAccount::default(),
            exits: Weak::new(),
            exit_note: None,
        })
    }

    pub fn load(&mut self, program: Program) -> Result<()> {
        match &mut self.multi {
            Some(multi) => multi.load(program.name()).map(drop),
            None => uprobe(&mut self.ebpf, program).map(drop),
        }
    }

    /// Each place is an offset in the file, and a cookie. They are probed in this order.
    pub fn attach(
        &mut self,
        program: Program,
        maps: &SharedMaps,
        pid: u32,
        file: &Path,
        places: &[(u64, u64)],
    ) -> Result<Vec<Link>> {
        if let Some(multi) = &mut self.multi {
            return Ok(vec![multi.attach(program.name(), pid, file, places)?]);
        }
        let loaded = uprobe(&mut self.ebpf, program)?;
        if let Some(relay) = &mut self.relay {
            return relay.attach((program, loaded.fd()?), maps, pid, file, places);
        }
        let pid = pid.try_into()?;
        let attach = |&(offset, cookie): &(u64, u64)| {
            let point = UProbeAttachPoint { location: offset.into(), cookie: Some(cookie) };
            let link = loaded.attach(point, file, UProbeScope::OneProcess(pid))?;
            Link::adopt(loaded.take_link(link)?)
        };
        places.iter().map(attach).collect()
    }

    pub fn timer(&mut self, name: &str) -> Result<&mut PerfEvent> {
        if let Some(why) = &self.no_registers {
            bail!("a thread's registers cannot be found: {why}");
        }
        let timer: &mut PerfEvent =
            self.ebpf.program_mut(name).context("no such program")?.try_into()?;
        if timer.fd().is_err() {
            timer.load()?;
        }
        Ok(timer)
    }

    /// The program runs once in each `period` of these events.
    fn tick(
        &mut self,
        name: &str,
        scope: PerfEventScope,
        (event, period): (SoftwareEvent, u64),
    ) -> Result<PerfEventLink> {
        let program = self.timer(name)?;
        let (event, period) = (PerfEventConfig::Software(event), SamplePolicy::Period(period));
        let link = program.attach(event, scope, period, false)?;
        Ok(program.take_link(link)?)
    }

    /// One on each CPU. Events on threads would need a descriptor each, and slow every switch.
    fn tick_everywhere(&mut self, name: &str, each: (SoftwareEvent, u64)) -> Result<Arc<Timer>> {
        let cpus = aya::util::online_cpus().map_err(|(_, error)| error)?.into_iter();
        let links =
            cpus.map(|cpu| self.tick(name, PerfEventScope::AllProcessesOneCpu { cpu }, each));
        Ok(Arc::new(Timer { _links: links.collect::<Result<_>>()? }))
    }

    /// It goes by the thread's CPU time.
    pub fn start_thread_timer(&mut self, thread: u32, interval: Duration) -> Result<Timer> {
        let scope = PerfEventScope::OneProcess { pid: thread, cpu: None };
        Ok(Timer { _links: vec![self.tick(THREAD_TIMER, scope, clock(interval))?] })
    }

    pub fn start_timer(&mut self, interval: Duration) -> Result<Arc<Timer>> {
        let timer = self
            .timer
            .upgrade()
            .map_or_else(|| self.tick_everywhere(TIMER, clock(interval)), Ok)?;
        self.timer = Arc::downgrade(&timer);
        Ok(timer)
    }

    pub fn sample_faults(&mut self, budget: Budget) -> Result<Option<Arc<Timer>>> {
        let counted = *procfs::vmstat()?.get("pgfault").context("the kernel counts no faults")?;
        let cpus = aya::util::online_cpus().map_err(|(_, error)| error)?.len();
        let (running, counted) = (self.faults.upgrade(), counted.unsigned_abs());
        if !self.fault_account.allows(Instant::now(), counted, running.is_some(), budget, cpus) {
            return Ok(None);
        }
        let each = (SoftwareEvent::PageFaults, 1);
        let faults = running.map_or_else(|| self.tick_everywhere(PAGE_FAULT, each), Ok)?;
        self.faults = Arc::downgrade(&faults);
        Ok(Some(faults))
    }

    /// For as long as anyone holds the link.
    pub fn watch_exits(&mut self) -> Result<Arc<RawTracePointLink>> {
        if let Some(link) = self.exits.upgrade() {
            return Ok(link);
        }
        let program = self.exit_program()?;
        let link = program.attach("sched_process_exit")?;
        let link = Arc::new(program.take_link(link)?);
        self.exits = Arc::downgrade(&link);
        Ok(link)
    }

    /// Returns what a profile needs, if the end of its process is to be noted.
    pub fn prepare_exits(&mut self) -> Result<ExitNote> {
        if let Some(note) = self.exit_note {
            return Ok(note);
        }
        let types = btf::of_kernel()?;
        let field = |owner, name| btf::required_field(&types, owner, name);
        let note = ExitNote {
            code_field: field("task_struct", "exit_code")?,
            signal_field: field("task_struct", "signal")?,
            victim_field: field("signal_struct", "oom_mm")?,
            ..ExitNote::default()
        };
        self.exit_program()?.load()?;
        Ok(*self.exit_note.insert(note))
    }

    fn exit_program(&mut self) -> Result<&mut RawTracePoint> {
        Ok(self.ebpf.program_mut("thread_exits").context("no such program")?.try_into()?)
    }
}

fn uprobe(ebpf: &mut Ebpf, program: Program) -> Result<&mut UProbe> {
    let program = ebpf.program_mut(program.name()).context("no such program")?;
    let program: &mut UProbe = program.try_into()?;
    if program.fd().is_err() {
        program.load()?;
    }
    Ok(program)
}

fn clock(interval: Duration) -> (SoftwareEvent, u64) {
    (SoftwareEvent::CpuClock, interval.as_nanos() as u64)
}
