//! Puts probes on processes, and hands over their hits.
//!
//! Nothing is pinned. Every probe hangs on a descriptor, so it goes when the agent does.

use super::{
    Attachment, Links, Linux, Program, Samplers, Scanner,
    attachment::AttachLock,
    maps::{Bytes, Maps, SharedMaps, take_map},
    placing::Placer,
    programs::{PAGE_FAULT, Programs, THREAD_TIMER, TIMER, Timer},
    refusal::explain,
    ring::{Ring, head},
};
use agent_ebpf::{
    Counters, Header, MAX_OPERANDS, Operand, RING_BYTES, ThreadBytes, ThreadKey,
    sample::{ExitNote, Profile},
};
use anyhow::{Context, Result};
use aya::programs::raw_trace_point::RawTracePointLink;
use aya_log::EbpfLogger;
use bytemuck::cast;
use parking_lot::Mutex;
use process::Image;
use rustix::event::{PollFd, PollFlags, poll};
use std::{
    os::fd::BorrowedFd,
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
    time::Duration,
};

#[derive(Clone, Debug)]
pub struct Probe {
    /// For people, such as `usdt:safepoint__begin`.
    pub name: String,
    pub address: u64,
    pub program: Program,
    pub operands: Vec<Operand>,
}

/// One hit of a recording probe.
pub struct Hit<'a> {
    pub header: Header,
    /// One for each operand; `None` if its memory could not be read.
    pub values: &'a [Option<u64>],
}

/// The loaded programs and their maps. One serves any number of targets.
pub struct Kernel {
    loaded: Arc<Loaded>,
    records: Ring,
    timer: Option<Arc<Timer>>,
    exits: Option<Arc<RawTracePointLink>>,
    pub samplers: Samplers,
    pub scanner: Scanner,
}

/// Locked apart, so that a slow attach keeps nobody from a map.
struct Loaded {
    programs: Mutex<Programs>,
    logger: Mutex<EbpfLogger<&'static dyn log::Log>>,
    maps: SharedMaps,
    next_target: AtomicU32,
    attach_lock: AttachLock,
}

impl Kernel {
    pub fn load() -> Result<Self> {
        Self::try_load().map_err(|error| explain(error, "load eBPF programs"))
    }

    fn try_load() -> Result<Self> {
        let mut programs = Programs::open()?;
        let (ebpf, capacity) = (&mut programs.ebpf, programs.edition.capacity());
        let (logger, maps) = (EbpfLogger::init(ebpf)?.into(), Maps::take(ebpf)?);
        let (samplers, scanner) =
            (Samplers::new(ebpf, &maps, capacity.profiles)?, Scanner::new(ebpf, &maps)?);
        let records = Ring::new(
            take_map(ebpf, "RECORDS")?,
            RING_BYTES,
            |record| head(record).map(|Header { cookie, .. }| (cookie.target, cookie.probe)),
            |_| false,
        )?;
        records.open()?;
        programs.load(Program::Record)?;
        let loaded = Loaded {
            programs: programs.into(),
            logger,
            maps,
            next_target: 0.into(),
            attach_lock: AttachLock::default(),
        };
        Ok(Self { loaded: Arc::new(loaded), records, timer: None, exits: None, samplers, scanner })
    }

    /// The same programs and maps, for another thread. Each drains what it has attached itself.
    /// The one that was loaded has to be drained too, whenever it signals.
    pub fn share(&self) -> Result<Self> {
        Ok(Self {
            loaded: self.loaded.clone(),
            records: self.records.share()?,
            timer: None,
            exits: None,
            samplers: self.samplers.share()?,
            scanner: self.scanner.share()?,
        })
    }

    /// The samplers ask more of the kernel than the other programs, and are loaded on demand.
    pub fn prepare(&mut self, program: Program) -> Result<()> {
        let loaded = self.loaded.programs.lock().load(program);
        loaded.map_err(|error| explain(error, "load the eBPF program"))
    }

    pub fn prepare_timer(&mut self) -> Result<()> {
        Linux::running()?.allows_timer()?;
        let mut programs = self.loaded.programs.lock();
        let loaded =
            [TIMER, THREAD_TIMER].into_iter().try_for_each(|it| programs.timer(it).map(drop));
        loaded.map_err(|error| {
            explain(error, "load the timer's program, which needs a kernel with BTF")
        })
    }

    /// Starts the timer that all targets share, unless it runs already.
    pub fn start_timer(&mut self, interval: Duration) -> Result<()> {
        Linux::running()?.allows_timer()?;
        let timer = self.loaded.programs.lock().start_timer(interval);
        self.timer = Some(timer.map_err(|error| explain(error, "start the timer"))?);
        Ok(())
    }

    /// It reads a process's memory in the kernel's own work, as the timer does.
    pub fn prepare_faults(&mut self) -> Result<()> {
        Linux::running()?.allows_timer()?;
        let loaded = self.loaded.programs.lock().timer(PAGE_FAULT).map(drop);
        loaded.map_err(|error| explain(error, "load the program for page faults"))
    }

    /// Samples the page faults of all targets, for as long as anyone holds this. A holder has to ask
    /// again every few seconds, and gets `None` while the budget is spent.
    pub fn sample_faults(&self, budget: crate::Budget) -> Result<Option<Arc<Timer>>> {
        self.loaded.programs.lock().sample_faults(budget)
    }

    pub fn prepare_exits(&self) -> Result<ExitNote> {
        let note = self.loaded.programs.lock().prepare_exits();
        note.map_err(|error| explain(error, "load the program for the end of processes"))
    }

    /// Returns what a profile needs, if the end of its process is to be noted.
    pub fn watch_exits(&mut self) -> Result<ExitNote> {
        let note = self.prepare_exits()?;
        let link = self.loaded.programs.lock().watch_exits();
        self.exits = Some(link.map_err(|error| explain(error, "watch for the end of processes"))?);
        Ok(note)
    }

    /// For a thread of a process that the shared timer samples.
    pub(crate) fn start_thread_timer(&self, thread: u32, interval: Duration) -> Result<Timer> {
        self.loaded.programs.lock().start_thread_timer(thread, interval)
    }

    /// Attaches the probes in order, to this process alone. `threads` holds the identity of each
    /// thread and the bytes that it has allocated so far. The samplers need a `profile`.
    pub fn attach(
        &mut self,
        pid: u32,
        image: &Image,
        probes: &[Probe],
        threads: &[(u64, u64)],
        profile: Option<&Profile>,
    ) -> Result<Attachment> {
        let target = self.loaded.next_target.fetch_add(1, Relaxed);
        let ends_pause = probes.iter().map(|it| it.program == Program::RecordEndOfPause).collect();
        let attach_lock = &self.loaded.attach_lock;
        let mut attachment = Attachment {
            target,
            ends_pause,
            links: Links::new(attach_lock),
            switched: Vec::new(),
            switched_links: Links::new(attach_lock),
            maps: self.loaded.maps.clone(),
        };
        self.records.claim(target);
        if let Some(profile) = profile {
            self.samplers.add(target, profile)?;
        }
        self.add_counters(target, threads)?;
        let _first = attach_lock.write();
        let numbered = Vec::from_iter((0..).zip(probes.iter().cloned()));
        for run in numbered.chunk_by(|a, b| a.1.program.name() == b.1.program.name()) {
            let links = self.placer(target, pid, image).place(run)?;
            if run[0].1.program.is_switched() {
                attachment.switched.extend_from_slice(run);
                attachment.switched_links.all.extend(links);
            } else {
                attachment.links.all.extend(links);
            }
        }
        Ok(attachment)
    }

    /// Undoes [`Attachment::suspend`]. `pid` and `image` are those of the attach.
    pub(crate) fn resume(
        &self,
        attachment: &mut Attachment,
        pid: u32,
        image: &Image,
    ) -> Result<()> {
        let place = || self.placer(attachment.target, pid, image).place(&attachment.switched);
        let links = Maps::switching(&self.loaded.maps, attachment.target, place)?;
        attachment.switched_links.all = links;
        Ok(())
    }

    fn placer<'a>(&'a self, target: u32, pid: u32, image: &'a Image) -> Placer<'a> {
        Placer { programs: &self.loaded.programs, maps: &self.loaded.maps, target, pid, image }
    }

    fn add_counters(&self, target: u32, threads: &[(u64, u64)]) -> Result<()> {
        let mut maps = self.loaded.maps.lock();
        maps.counters.insert(target, cast::<_, Bytes<_>>(Counters::default()), 0)?;
        for &(thread, counted) in threads {
            let key = ThreadKey { target: target.into(), thread };
            let bytes: Bytes<_> = cast(ThreadBytes { counted, ..ThreadBytes::default() });
            maps.threads.insert(cast::<_, Bytes<_>>(key), bytes, 0).context("too many threads")?;
        }
        Ok(())
    }

    /// The lifetime total of a thread at its last hit. `None` if it has had none, or has ended.
    pub(crate) fn counted_bytes(&self, attachment: &Attachment, thread: u64) -> Option<u64> {
        let key = ThreadKey { target: attachment.target.into(), thread };
        let bytes = self.loaded.maps.lock().threads.get(&cast(key), 0).ok()?;
        Some(cast::<_, ThreadBytes>(bytes).counted)
    }

    fn rings(&self) -> [&Ring; 3] {
        [&self.records, &self.samplers.ring, &self.scanner.ring]
    }

    /// Whether a drain would bring anything.
    pub fn has_records(&self) -> bool {
        self.rings().into_iter().any(Ring::has_records)
    }

    /// Has any record end the next wait. False if that cannot be, as nobody else reads the rings.
    pub fn doze(&self) -> bool {
        self.rings().into_iter().all(Ring::doze)
    }

    /// Until a ring is filling up or has something urgent, `also` is readable, or the time has passed.
    pub fn wait(&self, also: Option<BorrowedFd>, time: Duration) {
        let signals = self.rings().map(Ring::urgency_signal).into_iter().chain(also);
        let mut signals =
            Vec::from_iter(signals.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)));
        // An interrupted wait is only a short one.
        let _ = poll(&mut signals, time.try_into().ok().as_ref());
        let heard =
            self.rings().into_iter().zip(signals).filter(|(_, it)| !it.revents().is_empty());
        heard.for_each(|(ring, _)| ring.acknowledge());
    }

    /// Hands over the waiting hits in order, at most a ring's worth.
    pub fn drain(&mut self, mut each: impl FnMut(Hit)) {
        self.loaded.logger.lock().flush();
        let mut values = Vec::with_capacity(MAX_OPERANDS);
        self.records.drain(|record, dropped| {
            let Some(mut header) = head::<Header>(record) else { return };
            header.lost_records += dropped.count(header.cookie.target, |_| true);
            let words = record[size_of::<Header>()..].as_chunks().0;
            values.clear();
            values.extend(words.iter().enumerate().map(|(index, word)| {
                (header.unreadable >> index & 1 == 0).then_some(u64::from_ne_bytes(*word))
            }));
            each(Hit { header, values: &values });
        });
    }

    pub fn counters(&self, attachment: &Attachment) -> Result<Counters> {
        let Attachment { target, ends_pause, .. } = attachment;
        let mut counters: Counters = cast(self.loaded.maps.lock().counters.get(target, 0)?);
        let dropped = self.records.dropped();
        counters.lost_records += dropped.count(*target, |_| true);
        counters.lost_pauses += dropped.count(*target, |probe| ends_pause[probe as usize]);
        Ok(counters)
    }
}
