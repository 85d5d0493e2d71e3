//! G1's promotion, against its log and a program whose promotion is known.

use crate::support::{
    Agent, Java, Jdk,
    cells::{Cell, RELEASES, cells, check_each},
    number, output_of, wait_for,
};
use regex::Regex;
use serde_json::Value;
use std::process::Command;
use tempfile::TempDir;

/// Whatever survives is promoted at once. G1 may not collect early to keep from failing.
const FLAGS: &str = "-XX:+UseG1GC -Xms128m -Xmx128m -Xmn24m -XX:MaxTenuringThreshold=0 \
                     -XX:InitiatingHeapOccupancyPercent=10 -XX:ParallelGCThreads=2 \
                     -XX:+IgnoreUnrecognizedVMOptions -XX:+UnlockDiagnosticVMOptions \
                     -XX:-G1UsePreventiveGC -XX:-G1UseAdaptiveIHOP -XX:G1ReservePercent=0";

struct Run {
    java: Java,
    agent: Agent,
    jdk: u32,
}

/// What one stretch of work did.
struct Stretch {
    promoted: u64,
    log: String,
}

impl Run {
    fn start(jdk: &Jdk, flags: &[&str]) -> Self {
        let log = if jdk.feature == 8 { "-XX:+PrintGCDetails" } else { "-Xlog:gc,gc+plab=debug" };
        let java = jdk.start_main("Tenure", &[flags, &[log]].concat());
        Self { agent: Agent::attach(java.pid()), java, jdk: jdk.feature }
    }

    /// The total, from the first count after a collection that leaves nothing young.
    fn promoted(&mut self) -> u64 {
        self.java.ask("settle 1");
        let now = jiff::Timestamp::now();
        wait_for("a count of promotion", || {
            let lines = self.agent.stdout();
            let lines = lines.lines().rev().filter(|line| line.contains(r#""type":"promotion""#));
            let last: Value = lines.filter_map(|line| serde_json::from_str(line).ok()).next()?;
            let time: jiff::Timestamp = last["time"].as_str()?.parse().ok()?;
            // The count is of the hits that were drained just before.
            (time > now + jiff::SignedDuration::from_millis(200))
                .then(|| number(&last["promoted_bytes"]))
        })
    }

    fn stretch(&mut self, before: &mut u64, commands: &[&str]) -> Stretch {
        let logged = self.java.log().len();
        commands.iter().for_each(|command| _ = self.java.ask(command));
        let total = self.promoted();
        let promoted = total - std::mem::replace(before, total);
        Stretch { promoted, log: self.java.log().split_off(logged) }
    }
}

impl Stretch {
    fn count(&self, pattern: &str) -> usize {
        Regex::new(pattern).unwrap().find_iter(&self.log).count()
    }

    /// What the log says was copied to old regions, or kept in those that failed.
    fn logged_bytes(&self) -> u64 {
        let sum = |field| -> u64 {
            let lines = Regex::new(&format!(r"Old (?:PLAB|other) allocation:.* {field}: (\d+)B"));
            let lines = lines.unwrap();
            lines.captures_iter(&self.log).map(|it| it[1].parse::<u64>().unwrap()).sum()
        };
        sum(r"\d+B, used") + sum("direct allocated") + sum("failure used") - sum("undo waste")
    }

    /// Beside what is kept, each collection catches a few objects in flight.
    fn error(&self, kept_kib: u64, jdk: u32) -> String {
        let error = self.promoted as f64 / 1024.0 - kept_kib as f64;
        let in_flight = 32.0 + 2.0 * self.count("Pause Young|GC pause") as f64;
        // A region may end with a gap too small for a buffer, which can be half a region.
        let region_ends = if jdk == 8 { 512.0 + 0.1 * kept_kib as f64 } else { 0.0 };
        assert!((0.0..in_flight + region_ends).contains(&error), "{error:+} KiB\n{}", self.log);
        format!("{error:+.0} of {kept_kib} KiB")
    }
}

const MIXED: &str = r"\(Mixed\)|\(mixed\)";
const FAILED: &str = "Evacuation Failure|To-space exhausted|to-space exhausted";

fn check(cell: &Cell) -> String {
    let (mut run, mut total) = (Run::start(cell.jdk, &cell.flags), 0);
    let work = ["keep 600 0 1", "humongous 20", "settle 1", "keep 600 600 1", "humongous 20"];
    let young = run.stretch(&mut total, &work);
    assert_eq!(young.count(MIXED), 0, "{}", young.log);
    if run.jdk > 8 {
        // Some releases fill an old region up to the next card, and do not log it.
        let (logged, cards) = (young.logged_bytes(), 528 * young.count("Pause Young") as u64);
        assert!(
            (logged..=logged + cards).contains(&young.promoted),
            "{}\n{}",
            young.promoted,
            young.log
        );
    }

    // Half of each old region dies, and the other half is copied again.
    let work = ["keep 32768 0 1", "settle 1", "keep 16384 0 2", "settle 25"];
    let mut mixed = run.stretch(&mut total, &work);
    wait_for("a mixed collection", || {
        if mixed.count(MIXED) > 0 {
            return Some(());
        }
        let more = run.stretch(&mut total, &["settle 10"]);
        mixed.promoted += more.promoted;
        mixed.log += &more.log;
        None
    });

    // Eden leaves a few regions free, and a quarter of it is live.
    let failed = run.stretch(&mut total, &["ballast 66", "settle 1", "keep 8192 32768 1"]);
    assert!(failed.count(FAILED) > 0, "no evacuation failed:\n{}", failed.log);
    format!(
        "young {}, mixed {}, failed {}",
        young.error(1200, run.jdk),
        mixed.error(32768 + 16384, run.jdk),
        failed.error(8192, run.jdk)
    )
}

#[test]
fn g1_promotes_what_was_kept_in_young_mixed_and_failed_collections() {
    check_each(cells(RELEASES, &[FLAGS]), check);
}

/// Only the pools tell of it then.
#[test]
fn without_symbols_it_is_an_estimate_that_is_finer_than_a_region() {
    let mut with_usdt = Jdk::all().iter().filter(|jdk| jdk.feature >= 17 && jdk.has_usdt_notes());
    let folder = TempDir::new().unwrap();
    let jdk = with_usdt.next().expect("CANNOT RUN: no JDK has USDT").copy_into(folder.path());
    // With no id, no file of debug symbols is found either.
    output_of(Command::new("strip").args(["-R", ".note.gnu.build-id"]).arg(jdk.libjvm()));
    let mut run = Run::start(&jdk, &Vec::from_iter(FLAGS.split_whitespace()));
    let young = run.stretch(&mut 0, &["keep 1200 0 1", "humongous 20"]);
    assert!(run.agent.jvm()["estimated"]["promotion"].to_string().contains("stripped"));
    assert!((1200..1800).contains(&(young.promoted >> 10)), "{}\n{}", young.promoted, young.log);
}
