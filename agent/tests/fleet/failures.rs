//! JVMs that cannot be probed, beside one that can.

use super::{SMALL, attached, collects, in_state, observe_all, of_jvm, start_attached, unobserved};
use crate::support::{Jdk, Owned, isolated, metrics::metric, output_of, wait_for};
use rustix::process::Signal;
use std::{fs, path::Path, process::Command};
use tempfile::TempDir;

/// A process with two threads, and a library of this name that is no JVM.
fn impostor(library: &str, folder: &Path) -> Owned {
    let (source, library) = (folder.join("thread.c"), folder.join(library));
    let code = "#include <pthread.h>\n#include <unistd.h>\n\
        static void *rest(void *it) { pause(); return it; }\n\
        __attribute__((constructor)) static void start(void) { pthread_t it; pthread_create(&it, 0, rest, 0); }";
    fs::write(&source, code).unwrap();
    output_of(Command::new("cc").args(["-shared", "-fPIC", "-o"]).args([&library, &source]));
    Owned::spawn(Command::new("sleep").arg("600").env("LD_PRELOAD", library))
}

#[test]
fn each_failure_has_its_reason_and_harms_no_other_jvm() {
    isolated(|| {
        let folder = TempDir::new().unwrap();
        let stripped = Jdk::release(21).copy_into(folder.path());
        output_of(Command::new("strip").arg(stripped.libjvm()));
        let (fake, openj9) =
            (impostor("libjvm.so", folder.path()), impostor("libj9vm29.so", folder.path()));
        let unlogged = ["-XX:+UnlockDiagnosticVMOptions", "-XX:-LogEvents"];
        let (bare, frozen) =
            (stripped.start(&[SMALL, &unlogged].concat()), Jdk::release(17).start(SMALL));
        frozen.process.signal(Signal::STOP);

        let agent = observe_all(&[]);
        let mut good = start_attached(&agent, 17);
        for (pid, words) in [
            (fake.0.id(), "not a usable HotSpot"),
            (openj9.0.id(), "runs OpenJ9"),
            (bare.pid(), "debug symbols"),
        ] {
            let reason = unobserved(&agent, pid, "failed");
            assert!(reason.contains(words), "{reason}");
            assert_eq!(of_jvm(&agent, "agent_jvm_failed", pid, &[]), Some(1.0));
            assert_eq!(of_jvm(&agent, "agent_jvm_info", pid, &[]), None);
        }
        attached(&agent, frozen.pid());
        wait_for("the metrics to agree with the API", || {
            ((in_state(&agent, "attached"), in_state(&agent, "failed")) == (2.0, 3.0)).then_some(())
        });
        let pid = good.pid();
        collects(&agent, &mut good, pid, 2);
    });
}

#[test]
fn a_failure_is_logged_once_and_tried_again_until_its_cause_has_gone() {
    isolated(|| {
        let folder = TempDir::new().unwrap();
        let agent = observe_all(&["--record", folder.path().join("run.gcr").to_str().unwrap()]);
        fs::remove_dir(&folder).unwrap();
        let mut java = Jdk::release(17).start(SMALL);
        let pid = java.pid();
        assert!(unobserved(&agent, pid, "failed").contains("cannot open the folder"));
        let failures = || metric(&agent.get("/metrics").body, "agent_attach_failures_total", &[]);
        let first = failures();
        wait_for("a second try", || failures().filter(|&count| Some(count) > first));
        // The test's own javac may have been found too.
        assert_eq!(
            agent.stderr().matches(&format!("JVM {pid} failed")).count(),
            1,
            "{}",
            agent.stderr()
        );

        fs::create_dir(&folder).unwrap();
        attached(&agent, pid);
        collects(&agent, &mut java, pid, 1);
        assert_eq!(of_jvm(&agent, "agent_jvm_failed", pid, &[]), None);
    });
}
