//! One process, held by descriptors so that a reused pid is never taken for it.

use super::files::open_regular;
use anyhow::{Context, Result, anyhow, bail};
use model::text::{Name, printable};
use procfs::{
    FromRead,
    process::{Stat, StatFlags, Status},
};
use rustix::{
    event::{PollFd, PollFlags, poll},
    fs::{CWD, Mode, OFlags, ResolveFlags, openat, openat2},
    io::Errno,
    process::{Pid, PidfdFlags, pidfd_open},
    time::{ClockId, clock_gettime},
};
use std::{
    fs::{self, File, Metadata},
    io::{self, Read},
    os::{
        fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd},
        unix::fs::MetadataExt,
    },
    path::{Path, PathBuf},
    time::Duration,
};
use xxhash_rust::xxh3::xxh3_64;

const EXIT_PATIENCE: Duration = Duration::from_secs(5);

pub struct Process {
    pid: u32,
    pidfd: OwnedFd,
    directory: File,
}

impl Process {
    pub fn open(pid: u32) -> Result<Self> {
        let missing = || anyhow!("there is no process {pid}; `agent list` shows the running JVMs");
        let raw = i32::try_from(pid).ok().and_then(Pid::from_raw).ok_or_else(missing)?;
        let pidfd = match pidfd_open(raw, PidfdFlags::empty()) {
            Ok(pidfd) => pidfd,
            Err(Errno::SRCH | Errno::INVAL | Errno::NOENT) => {
                let status =
                    procfs::process::Process::new(raw.as_raw_pid()).and_then(|p| p.status());
                let owner = status.map_err(|_| missing())?.tgid;
                bail!("{pid} is a thread of process {owner}; use --pid {owner}");
            }
            Err(error) => return Err(error).context("cannot open the process; run `agent doctor`"),
        };
        let directory =
            openat(CWD, format!("/proc/{pid}"), OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty());
        let process = Self { pid, pidfd, directory: directory.map_err(|_| missing())?.into() };
        // Alive now, it was alive when its directory was opened: the two are the same process.
        if process.is_alive() { Ok(process) } else { Err(missing()) }
    }

    pub fn try_clone(&self) -> Result<Self> {
        Ok(Self {
            pid: self.pid,
            pidfd: self.pidfd.try_clone()?,
            directory: self.directory.try_clone()?,
        })
    }

    /// As for a debugger, a process that is partly one user's and partly another's is neither's.
    pub fn owner(&self) -> Option<u32> {
        let Status { ruid, euid, suid, .. } = Status::from_file(self.path("status")).ok()?;
        (ruid == euid && ruid == suid).then_some(ruid)
    }

    pub fn pid(&self) -> u32 {
        self.pid
    }

    pub fn is_alive(&self) -> bool {
        !self.ends_within(Duration::ZERO)
    }

    /// For after a look at it. One that is exiting loses its memory well before it is said to have ended.
    pub fn has_outlived<T>(&self, outcome: &Result<T>) -> bool {
        let is_exiting =
            || self.stat("stat").is_none_or(|it| it.flags & StatFlags::PF_EXITING.bits() != 0);
        !self.ends_within(if outcome.is_err() && is_exiting() {
            EXIT_PATIENCE
        } else {
            Duration::ZERO
        })
    }

    /// Waits no longer than it has to.
    pub fn ends_within(&self, time: Duration) -> bool {
        let mut exit = [PollFd::new(&self.pidfd, PollFlags::IN)];
        matches!(poll(&mut exit, time.try_into().ok().as_ref()), Ok(1..))
    }

    /// Becomes readable when the process has ended.
    pub fn exit_signal(&self) -> BorrowedFd<'_> {
        self.pidfd.as_fd()
    }

    /// A path below this process's directory in /proc. It never leads to another process.
    pub fn path(&self, below: impl AsRef<Path>) -> PathBuf {
        Path::new(&format!("/proc/self/fd/{}", self.directory.as_raw_fd())).join(below)
    }

    /// Opens a file below this process's directory in /proc, read-only.
    pub(crate) fn open_entry(&self, name: &str) -> Result<File> {
        File::open(self.path(name)).map_err(|error| match error.kind() {
            io::ErrorKind::PermissionDenied => anyhow!(
                "no permission to look into process {}; run as root (sudo), or see `agent doctor`",
                self.pid
            ),
            _ => anyhow!("cannot read /proc/{}/{name}: {error}", self.pid),
        })
    }

    /// Opens a regular file as the process sees it. Links cannot lead out of its root.
    pub fn open_in_root(&self, path: &Path) -> Result<File> {
        let resolve = ResolveFlags::IN_ROOT | ResolveFlags::NO_MAGICLINKS;
        let flags = OFlags::PATH | OFlags::CLOEXEC;
        open_regular(openat2(self.open_entry("root")?, path, flags, Mode::empty(), resolve)?)
    }

    /// The kernel's short name for the program.
    pub fn name(&self) -> Name {
        let mut name = Vec::new();
        let _ = self.open_entry("comm").map(|mut file| file.read_to_end(&mut name));
        printable(name.trim_ascii_end())
    }

    pub fn user(&self) -> Name {
        let Ok(uid) = self.directory.metadata().map(|metadata| metadata.uid()) else {
            return "?".into();
        };
        match uzers::get_user_by_uid(uid) {
            Some(user) => printable(user.name().as_encoded_bytes()),
            None => uid.to_string().into(),
        }
    }

    /// The id of each thread, as the agent sees it.
    pub fn thread_ids(&self) -> impl Iterator<Item = u32> + use<> {
        let entries = fs::read_dir(self.path("task")).into_iter().flatten().flatten();
        entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
    }

    /// The innermost pid namespace, which gives the ids that the process itself knows.
    pub fn pid_namespace(&self) -> Result<Metadata> {
        Ok(self.open_entry("ns/pid")?.metadata()?)
    }

    /// A thread's id in that namespace.
    pub fn inner_id(&self, thread: u32) -> Option<u32> {
        let status = self.path(format!("task/{thread}/status"));
        let status: procfs::process::Status = procfs::FromRead::from_file(status).ok()?;
        (*status.nspid?.last()?).try_into().ok()
    }

    /// Of all its threads, those that have ended included.
    pub fn cpu_time(&self) -> Option<Duration> {
        let stat = self.stat("stat")?;
        Some(Duration::from_millis((stat.utime + stat.stime) * 1000 / procfs::ticks_per_second()))
    }

    /// Tells it from every other process that has had its pid, whichever agent asks.
    pub fn instance(&self) -> Option<Name> {
        let boot = procfs::sys::kernel::random::boot_id().ok()?;
        let started = format!("{boot} {} {}", self.pid, self.stat("stat")?.starttime);
        Some(format!("{:08x}", xxh3_64(started.as_bytes()) as u32).into())
    }

    pub fn age(&self) -> Option<Duration> {
        self.age_in("stat")
    }

    /// That of its second thread. A script may have waited for long before it became `java`.
    pub fn age_of_threads(&self) -> Option<Duration> {
        self.age_in(&format!("task/{}/stat", self.thread_ids().nth(1)?))
    }

    fn stat(&self, file: &str) -> Option<Stat> {
        procfs::FromRead::from_file(self.path(file)).ok()
    }

    fn age_in(&self, stat: &str) -> Option<Duration> {
        let stat = self.stat(stat)?;
        let started = Duration::from_millis(stat.starttime * 1000 / procfs::ticks_per_second());
        Duration::try_from(clock_gettime(ClockId::Boottime)).ok()?.checked_sub(started)
    }
}
