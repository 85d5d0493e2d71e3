//! The eBPF programs: loads each when it is first needed, and hangs it on a probe or a timer.

use super::Image;
use agent_ebpf::Cookie;
use anyhow::{Context, Result, anyhow};
use aya::{
    Ebpf,
    programs::{
        PerfEvent, ProgramError, UProbe,
        perf_event::{PerfEventConfig, PerfEventLink, PerfEventScope, SamplePolicy, SoftwareEvent},
        uprobe::{UProbeAttachPoint, UProbeLink, UProbeScope},
    },
};
use std::{
    io,
    sync::{Arc, Weak},
    time::Duration,
};

static OBJECT: &[u8] = aya::include_bytes_aligned!(concat!(env!("OUT_DIR"), "/probes"));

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
}

impl Program {
    fn name(self) -> &'static str {
        match self {
            Self::Record | Self::RecordEndOfPause => "record",
            Self::ThreadAllocates => "thread_allocates",
            Self::ThreadEnds => "thread_ends",
            Self::ObjectAllocated => "object_allocated",
            Self::ThreadSamples => "thread_samples",
            Self::FollowObjects => "follow_objects",
            Self::ScanHeap => "scan_heap",
        }
    }
}

pub struct Programs {
    pub ebpf: Ebpf,
    timer: Weak<Timer>,
}

/// It ticks until it is dropped.
pub struct Timer {
    _links: Vec<PerfEventLink>,
}

impl Programs {
    pub fn open() -> Result<Self> {
        // The programs read no kernel structure, so the kernel's BTF, which is large, stays unread.
        Ok(Self { ebpf: aya::EbpfLoader::new().btf(None).load(OBJECT)?, timer: Weak::new() })
    }

    pub fn uprobe(&mut self, program: Program) -> Result<&mut UProbe> {
        let program = self.ebpf.program_mut(program.name()).context("no such program")?;
        let program: &mut UProbe = program.try_into()?;
        if program.fd().is_err() {
            program.load()?;
        }
        Ok(program)
    }

    pub fn attach(
        &mut self,
        program: Program,
        pid: u32,
        image: &Image,
        address: u64,
        cookie: Cookie,
    ) -> Result<UProbeLink> {
        let offset = image.code_offset(address).context("it is not in the library's code")?;
        let point =
            UProbeAttachPoint { location: offset.into(), cookie: Some(bytemuck::cast(cookie)) };
        let program = self.uprobe(program)?;
        let link = program.attach(point, image.path(), UProbeScope::OneProcess(pid.try_into()?))?;
        Ok(program.take_link(link)?)
    }

    pub fn timer(&mut self) -> Result<&mut PerfEvent> {
        let timer: &mut PerfEvent =
            self.ebpf.program_mut("timer").context("no such program")?.try_into()?;
        if timer.fd().is_err() {
            timer.load()?;
        }
        Ok(timer)
    }

    /// One timer on each CPU. Timers on threads would need a descriptor each, and slow every switch.
    pub fn start_timer(&mut self, interval: Duration) -> Result<Arc<Timer>> {
        if let Some(running) = self.timer.upgrade() {
            return Ok(running);
        }
        let (program, mut links) = (self.timer()?, Vec::new());
        for cpu in aya::util::online_cpus().map_err(|(_, error)| error)? {
            let link = program.attach(
                PerfEventConfig::Software(SoftwareEvent::CpuClock),
                PerfEventScope::AllProcessesOneCpu { cpu },
                SamplePolicy::Period(interval.as_nanos() as u64),
                false,
            )?;
            links.push(program.take_link(link)?);
        }
        let timer = Arc::new(Timer { _links: links });
        self.timer = Arc::downgrade(&timer);
        Ok(timer)
    }
}

pub fn explain(error: anyhow::Error, action: &str) -> anyhow::Error {
    let denied = |cause: &(dyn std::error::Error + 'static)| {
        cause
            .downcast_ref::<io::Error>()
            .is_some_and(|e| e.kind() == io::ErrorKind::PermissionDenied)
    };
    // The verifier refuses a program with the same code, but then a log comes with it.
    if error.chain().any(denied) && !error.to_string().contains("insn") {
        anyhow!("no permission to {action}; run as root (sudo), or see `agent doctor`")
    } else if let Some(ProgramError::LoadError { io_error, verifier_log }) = error.downcast_ref() {
        log::debug!("{verifier_log}");
        anyhow!(
            "cannot {action}: the kernel refused it ({io_error}); RUST_LOG=agent=debug shows why"
        )
    } else {
        error.context(format!("cannot {action} (see `agent doctor`)"))
    }
}
