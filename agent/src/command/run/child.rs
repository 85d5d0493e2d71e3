//! The command's process: its start, the signals that are meant for it, and its status.

use super::user;
use crate::command::access::TOKEN_VARIABLE;
use anyhow::Result;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, WaitIdStatus, kill_process, waitid};
use signal_hook::{
    consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2},
    iterator::{SignalsInfo, exfiltrator::WithRawSiginfo},
};
use std::{
    ffi::OsString,
    io,
    process::{self, Command},
    sync::mpsc,
    thread,
    time::Instant,
};

const FORWARDED: [i32; 6] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2];

/// All is ready for the start.
pub struct Launch {
    command: Command,
    started: mpsc::Sender<Child>,
}

/// It is never reaped, so its pid stays its own and its status can be read at any time.
#[derive(Clone, Copy)]
pub struct Child(Pid);

impl Launch {
    /// From now on, signals wait for the command.
    pub fn new(program: &OsString, arguments: &[OsString]) -> Result<Self> {
        let mut command = Command::new(program);
        command.args(arguments).env_remove(TOKEN_VARIABLE);
        user::become_caller(&mut command)?;
        // What `nohup` has set to be ignored stays so for the command, unless it is caught here.
        let ignored = procfs::process::Process::myself()?.status()?.sigign;
        let caught = FORWARDED.into_iter().filter(|signal| ignored >> (signal - 1) & 1 == 0);
        // But with SIGCHLD ignored, the kernel would keep no status.
        let signals = SignalsInfo::new(caught.chain([libc::SIGCHLD]))?;
        let (started, child) = mpsc::channel();
        let forwarding = move || child.recv().map(|child| forward(signals, child));
        thread::Builder::new().name("signals".into()).spawn(forwarding)?;
        Ok(Self { command, started })
    }

    pub fn start(mut self) -> io::Result<Child> {
        let child = Child(Pid::from_child(&self.command.spawn()?));
        let _ = self.started.send(child);
        Ok(child)
    }
}

impl Child {
    pub fn pid(self) -> u32 {
        self.0.as_raw_pid().unsigned_abs()
    }

    pub fn has_ended(self) -> bool {
        !matches!(self.look(WaitIdOptions::NOHANG), Ok(None))
    }

    /// As a shell gives it.
    pub fn wait(self) -> io::Result<u8> {
        let end = self.look(WaitIdOptions::empty())?;
        let status =
            end.and_then(|it| it.exit_status().or_else(|| Some(128 + it.terminating_signal()?)));
        status.map(|it| it as u8).ok_or_else(|| io::Error::other("the command left no status"))
    }

    fn look(self, options: WaitIdOptions) -> io::Result<Option<WaitIdStatus>> {
        let options = options | WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
        Ok(rustix::io::retry_on_intr(|| waitid(WaitId::Pid(self.0), options))?)
    }
}

fn forward(mut signals: SignalsInfo<WithRawSiginfo>, child: Child) {
    let mut first_too_late = None;
    for info in signals.forever().filter(|it| it.si_signo != libc::SIGCHLD) {
        // A terminal sends these to its whole foreground group, so the command has it already.
        let is_typed =
            info.si_code == libc::SI_KERNEL && [SIGINT, SIGQUIT].contains(&info.si_signo);
        if child.has_ended() {
            // The summary may be stuck on a stalled reader.
            let first = first_too_late.get_or_insert_with(Instant::now);
            if first.elapsed() > crate::command::ending::SIGNAL_ECHO {
                process::exit(128 + info.si_signo);
            }
        } else if let Some(signal) = Signal::from_named_raw(info.si_signo).filter(|_| !is_typed)
            && let Err(why) = kill_process(child.0, signal)
        {
            log::warn!("signal {} cannot be passed on to the command: {why}", info.si_signo);
        }
    }
}
