//! A JVM that the kernel killed for lack of memory, or that crashed.

use super::{
    Diagnosis, Rule, Severity, Subject,
    resident::{Account, account},
    words::{between, say, say_if, sentences, size, time},
};
use model::{Caller, Event, Exit, Figure, How, Trouble, What};

fn ends(event: &Event, wanted: How) -> bool {
    matches!(event.what, What::Detached { exit: Some(Exit { how, .. }), .. } if how == wanted)
}

/// Of a JVM that runs, there is nothing to say.
fn lacks_exit(jvm: &Subject) -> Option<String> {
    let is_unknown = jvm.exit.is_some_and(|exit| exit.how == How::Unknown);
    is_unknown.then(|| jvm.lacks(&[Figure::Exit]).unwrap_or("its exit was not seen".into()))
}

#[derive(Default)]
pub struct OomKill;

impl Rule for OomKill {
    fn add(&mut self, event: &Event) -> bool {
        ends(event, How::OomKilled)
    }

    fn diagnose(&mut self, jvm: &Subject) -> Option<Diagnosis> {
        let title = "The kernel killed the JVM for lack of memory.".into();
        let Some(report) = jvm.memory.report() else {
            let why = jvm.lacks_memory(&[]).unwrap_or("it had not been read yet".into());
            return Some(Diagnosis {
                severity: Severity::Critical,
                title,
                evidence: vec![format!("What filled its memory is not known: {why}.")],
                advice: sentences([say(
                    "The kernel's log (`dmesg`) says which limit was reached.",
                )]),
                site: None,
            });
        };
        let (now, age) = (&report.footprint, time(between(report.time, jvm.now)));
        let first = match now.container {
            Some(it) => format!(
                "When last read, {age} before the end, its container used {} of a limit of {}.",
                size(it.used_bytes),
                size(it.limit_bytes)
            ),
            None => format!(
                "No cgroup was seen to limit its memory, and the machine has {}. It was last read \
                 {age} before the end.",
                size(now.machine_bytes)
            ),
        };
        let Account { evidence, advice, site } = account(jvm, &report);
        let evidence = [first].into_iter().chain(evidence).collect();
        Some(Diagnosis { severity: Severity::Critical, title, evidence, advice, site })
    }

    fn unchecked(&self, jvm: &Subject) -> Option<String> {
        lacks_exit(jvm)
    }
}

#[derive(Default)]
pub struct Crash {
    /// Other threads can meet errors while the first is being reported.
    first: Option<Caller>,
    has_run_out: bool,
}

impl Rule for Crash {
    fn add(&mut self, event: &Event) -> bool {
        match &event.what {
            What::Trouble(Trouble::FatalError(caller)) => {
                self.first.get_or_insert_with(|| caller.clone());
            }
            What::Trouble(Trouble::OutOfMemory(_)) => self.has_run_out = true,
            _ => {}
        }
        ends(event, How::Crashed)
    }

    fn diagnose(&mut self, jvm: &Subject) -> Option<Diagnosis> {
        let stack = self.first.iter().flat_map(|it| &it.stack);
        let is_unsafe = stack.take(3).any(|frame| frame.contains(".Unsafe."));
        let is_asked = self.has_run_out && jvm.vm.is_on("CrashOnOutOfMemoryError");
        let site = self.first.as_ref().and_then(|it| it.site.as_deref());
        Some(Diagnosis {
            severity: Severity::Critical,
            title: "The JVM crashed.".into(),
            evidence: sentences([
                Some(format!("It {}.", jvm.exit?)),
                self.first.as_ref().map(|Caller { thread, .. }| match site {
                    Some(site) => format!("The fatal error was in the thread {thread}, at {site}."),
                    None => format!("The fatal error was in the thread {thread}, at no Java line."),
                }),
                say_if(is_asked, "It ran out of memory, and -XX:+CrashOnOutOfMemoryError is set."),
            ]),
            advice: sentences([
                say_if(
                    is_unsafe,
                    "That line uses Unsafe: check its address, and that it was not freed.",
                ),
                self.first.as_ref().map(|_| {
                    "Read the JVM's own report, hs_err_pid*.log, in its working folder or in /tmp, \
                     unless -XX:ErrorFile names another place."
                        .into()
                }),
                say_if(
                    self.first.is_none(),
                    "The JVM was not seen to report an error. Look for an abort() in a native \
                     library, or for whoever sent the signal.",
                ),
            ]),
            site: site.map(Into::into),
        })
    }

    fn unchecked(&self, jvm: &Subject) -> Option<String> {
        lacks_exit(jvm)
    }
}
