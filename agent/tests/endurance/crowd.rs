//! JVMs start and end in waves under `--all`.

use super::{
    footprint::{Footprint, Series, is_clear_of_jvms},
    rig::{Target, is_full, random_below, size},
};
use crate::support::{
    Agent, Java, Jdk, cells::RELEASES, isolated, list, metrics::metric, wait_for,
};
use std::{thread, time::Duration};
use tempfile::TempDir;

const SMALL: &[&str] = &["-Xmx32m", "-XX:TieredStopAtLevel=1"];

#[test]
fn descriptors_threads_map_entries_and_memory_return_to_the_baseline() {
    isolated(|| {
        let folder = TempDir::new().unwrap();
        let (file, folder) = (folder.path().join("run.gcr"), folder.path().to_str().unwrap());
        let outputs = ["--json", "--record", file.to_str().unwrap(), "--profile-dir", folder];
        let agent = Target::All(0).attach(&[&outputs[..], &["--expire-after", "100ms"]].concat());
        let (waves, width) = (size(3, 30), if is_full() { 10 } else { 3 });

        // Some programs are loaded when the first JVM needs them, and then kept.
        for &feature in RELEASES.iter().take(width) {
            await_attach(&agent, &Jdk::release(feature).start(SMALL));
        }
        let baseline = at_rest(&agent, |_| true);
        println!("at rest: {baseline}");
        let mut series = Series::default();
        for wave in 1..=waves {
            thread::scope(|scope| {
                for index in 0..width {
                    let agent = &agent;
                    scope.spawn(move || come_and_go(agent, index, index + wave as usize));
                }
            });
            let now = at_rest(&agent, |now| {
                now.descriptors <= baseline.descriptors && now.threads <= baseline.threads
            });
            println!("after {} JVMs: {now}", wave * width as u64);
            series.0.push(now);
        }
        series.assert_memory_grows_by_at_most(if waves >= 30 { 4.0 } else { 32.0 });

        let (metrics, said) = (agent.get("/metrics").body, agent.stderr());
        assert!(!metrics.contains("pid="), "{metrics}");
        assert_eq!(metric(&metrics, "agent_attach_failures_total", &[]), Some(0.0), "{said}");
        assert!(!said.contains("panicked"), "{said}");
        let report = agent.interrupt();
        assert_eq!(report.of_type("attached").len(), report.of_type("summary").len());
    });
}

fn come_and_go(agent: &Agent, index: usize, fate: usize) {
    let mut java = Jdk::release(RELEASES[index % RELEASES.len()]).start(SMALL);
    if fate.is_multiple_of(3) {
        // Killed before it is found, while it is attached to, or just after.
        return thread::sleep(Duration::from_millis(random_below(800)));
    }
    await_attach(agent, &java);
    java.ask("threads 20");
    java.ask("churn 20");
    if fate % 3 == 1 {
        java.exit();
    }
}

fn await_attach(agent: &Agent, java: &Java) {
    let route = format!("/api/v1/jvms/{}/pauses?limit=1", java.pid());
    wait_for("the attach", || (agent.get(&route).status == 200).then_some(()));
}

/// Waits until the agent knows of no JVM, and has let go of all that it had for them.
fn at_rest(agent: &Agent, is_back: impl Fn(&Footprint) -> bool) -> Footprint {
    wait_for("the JVMs to expire", || {
        let answer = agent.get_json("/api/v1/jvms");
        (list(&answer["jvms"]).is_empty() && list(&answer["unobserved"]).is_empty()).then_some(())
    });
    wait_for("the kernel to be clear", || is_clear_of_jvms(agent).then_some(()));
    wait_for("descriptors and threads to be back at the baseline", || {
        thread::sleep(Duration::from_millis(200));
        Some(Footprint::of(agent)).filter(&is_back)
    })
}
