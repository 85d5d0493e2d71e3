//! Windows and diffs of a real JVM, under the default settings.

use crate::support::{
    AGENT, Agent, Java, Jdk, list, number, output_of, recordings::play_into, setting,
};
use jiff::Timestamp;
use model::{Event, Handler, What};
use serde_json::Value;
use std::{path::Path, process::Command, sync::mpsc, thread, time::Duration};
use store::Window;
use tempfile::TempDir;

const SITES: [&str; 3] = ["Mix.results:", "Mix.order:", "Mix.audit:"];
const METHODS: [&str; 2] = ["Mix.search", "Mix.checkout"];
const PHASE: Duration = Duration::from_secs(15);

fn start(file: &Path, mix: u32) -> (Java, Agent) {
    let mut java = Jdk::release(17).start_main("Mix", &["-XX:+UseG1GC", "-Xmx256m", "-Xmn128m"]);
    java.ask(&format!("mix {mix}"));
    // Past the compilers' first work.
    thread::sleep(Duration::from_secs(2));
    let agent = Agent::spawn(java.pid(), &["--json", "--record", file.to_str().unwrap()]).ready();
    (java, agent)
}

/// The JVM's own counts, at the next whole second.
fn mark(java: &mut Java) -> (Timestamp, Vec<f64>) {
    let next = Timestamp::from_second(Timestamp::now().as_second() + 1).unwrap();
    thread::sleep(next.duration_since(Timestamp::now()).try_into().unwrap_or_default());
    (next, java.ask("counts").iter().map(|it| it.parse().unwrap()).collect())
}

/// Holds each row to its true share, within four standard errors of so many samples.
fn check_shares(
    rows: &Value,
    [key, weight]: [&str; 2],
    names: &[&str],
    truth: &[f64],
    samples: f64,
) {
    let weights = Vec::from_iter(names.iter().map(|name| {
        let own = list(rows).iter().filter(|row| row[key].as_str().unwrap().starts_with(name));
        own.map(|row| number(&row[weight])).sum::<u64>() as f64
    }));
    assert!(samples >= 50.0, "{samples} samples");
    for (index, name) in names.iter().enumerate() {
        let [share, truth] = [&weights[..], truth].map(|all| all[index] / all.iter().sum::<f64>());
        println!("{name} has {share:.3} of {samples:.0} samples, and truly {truth:.3}");
        assert!((share - truth).abs() <= 4.0 * (truth * (1.0 - truth) / samples).sqrt());
    }
}

/// Kish's count. While the budget has the probes off, a few samples stand for much.
fn effective_samples(file: &Path, since: Timestamp, until: Timestamp) -> f64 {
    struct Weights(mpsc::Sender<f64>);
    impl Handler for Weights {
        fn handle(&mut self, event: &Event) {
            if let What::AllocationSamples { samples } = &event.what {
                samples.iter().for_each(|it| self.0.send(it.weight_bytes as f64).unwrap());
            }
        }
    }
    let (sender, weights) = mpsc::channel();
    play_into(file, Window::between(since, until), Weights(sender)).unwrap();
    let (sum, squares) = weights.iter().fold((0.0, 0.0), |sum, it| (sum.0 + it, sum.1 + it * it));
    sum * sum / squares
}

fn diff(operands: [String; 2]) -> Value {
    println!("{}", output_of(Command::new(AGENT).arg("diff").args(&operands)));
    serde_json::from_str(&output_of(Command::new(AGENT).args(["diff", "--json"]).args(operands)))
        .unwrap()
}

fn names(changes: &Value) -> Vec<String> {
    let names = list(changes).iter().map(|it| it["name"].as_str().unwrap());
    let mut names =
        Vec::from_iter(names.map(|it| it.trim_end_matches(char::is_numeric).to_owned()));
    names.sort();
    names
}

#[test]
fn a_program_that_changes_its_mix_halfway_gives_each_half_its_own_shares() {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("run.gcr");
    let (mut java, agent) = start(&file, 85);
    let first = mark(&mut java);
    thread::sleep(PHASE);
    let second = mark(&mut java);
    java.ask("mix 15");

    // It waits for the seconds to come, so they are all of the new mix.
    let url = agent.url() + &agent.route("profiles/cpu.pprof?seconds=5");
    let mut pprof = Command::new(setting("TEST_PPROF"));
    pprof.args(["-top", "-symbolize=none", &url]).env("PPROF_TMPDIR", folder.path());
    let top = output_of(&mut pprof);
    let place = |name| top.find(name).unwrap_or(usize::MAX);
    assert!(top.contains("Duration: 5s") && place(METHODS[1]) < place(METHODS[0]), "{top}");
    thread::sleep(PHASE - Duration::from_secs(5));
    let third = mark(&mut java);
    agent.catch_up();

    for ((since, before), (until, after)) in [(&first, &second), (&second, &third)] {
        let ask =
            |route| agent.get_json(&agent.route(&format!("{route}?since={since}&until={until}")));
        let truth = Vec::from_iter(after.iter().zip(before).map(|(after, before)| after - before));
        let (sites, methods) = (ask("sites"), ask("methods"));
        assert_eq!(
            (&sites["window"]["since"], &sites["window"]["until"]),
            (&since.to_string().into(), &until.to_string().into())
        );
        check_shares(
            &sites["sites"],
            ["site", "bytes"],
            &SITES,
            &truth[..3],
            effective_samples(&file, *since, *until),
        );
        let ticks = truth[3..].iter().sum::<f64>() / 20.2e6;
        check_shares(&methods["methods"], ["method", "self_ns"], &METHODS, &truth[3..], ticks);
        let ratio = number(&sites["sampled_bytes"]) as f64 / truth[..3].iter().sum::<f64>();
        println!("the window has {ratio:.3} of the bytes");
        // The bytes of up to 1.5 s without probes are booked after it, and the sum may stray by 4%.
        assert!((0.85..1.15).contains(&ratio));
    }
    let (since, until) = (first.0, second.0);
    let pauses = agent.get_json(&agent.route(&format!("pauses?since={since}&until={until}")));
    let asked = agent.get_json(
        &agent.route(&format!("diff?base_since={since}&base_until={until}&since={until}")),
    );
    let printed = agent.interrupt();
    let is_within =
        |it: &&Value| (since..until).contains(&it["time"].as_str().unwrap().parse().unwrap());
    let truth = Vec::from_iter(printed.of_type("pause").into_iter().filter(is_within).cloned());
    assert_eq!(
        (list(&pauses["pauses"]), number(&pauses["total"])),
        (&truth[..], truth.len() as u64)
    );

    let file = file.display();
    for diff in [asked, diff([format!("{file}@{since}..{until}"), format!("{file}@{until}..")])] {
        assert_eq!(names(&diff["sites"]), ["Mix.order:", "Mix.results:"], "{diff}");
        assert_eq!(names(&diff["methods"]), ["Mix.checkout", "Mix.search"], "{diff}");
    }
}

#[test]
fn two_runs_of_one_program_give_an_empty_diff() {
    let folder = TempDir::new().unwrap();
    let files = ["a.gcr", "b.gcr"].map(|name| folder.path().join(name));
    // Side by side, so that whatever else the machine does is the same to both.
    let runs = files.each_ref().map(|file| start(file, 70));
    thread::sleep(PHASE);
    runs.map(|(java, agent)| (agent.interrupt(), java)).into_iter().for_each(drop);
    let diff = diff(files.map(|file| file.display().to_string()));
    assert!(
        ["sites", "methods", "unchecked"].iter().all(|it| list(&diff[it]).is_empty()),
        "{diff}"
    );
    assert!(list(&diff["figures"]).iter().all(|it| it["is_changed"] != true), "{diff}");
}
