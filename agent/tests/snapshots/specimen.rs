//! Takes a snapshot of tests/java/Specimen.java at rest, with what it says of itself.

use crate::support::{Java, cells::Cell, wait_for};
use hotspot::{Jvm, Opened, Plan, Reach, Remote, Sampling, Usdt};
use model::Kind;
use process::{Process, Snapshot};
use rustix::process::{Pid, Signal, WaitOptions, waitpid};

const FLAGS: [&str; 10] = [
    "-Xms32m",
    "-Xmx256m",
    "-XX:+PerfDisableSharedMem",
    // All of the specimen's objects are in its first TLAB.
    "-XX:TLABSize=256k",
    "-XX:-ResizeTLAB",
    // Nothing is compiled late.
    "-Xbatch",
    "-XX:CompileCommand=quiet",
    "-XX:CompileCommand=compileonly,Specimen$Calls::*",
    "-XX:CompileCommand=dontinline,Specimen::rest",
    "-XX:ReservedCodeCacheSize=240m",
];

/// Most of it is never touched.
const MAX_MAPPED_BYTES: u64 = 16 << 30;

pub struct Specimen {
    /// It has ended, so only the snapshot can be read.
    pub process: Process,
    pub jvm: Jvm,
    pub plan: Plan,
    lines: Vec<String>,
}

impl Specimen {
    pub fn of(cell: &Cell) -> Self {
        let mut java = cell.jdk.start_main("Specimen", &[&FLAGS[..], &cell.flags].concat());
        let process = Process::open(java.pid()).unwrap();
        // Answering loads classes at first, and now and then takes a new TLAB.
        let mut lines = java.ask("describe");
        let snapshot = wait_for("the JVM to rest", || {
            let mut holds = |java: &mut Java| {
                let now = java.ask("describe");
                std::mem::replace(&mut lines, now) == lines
            };
            let snapshot = holds(&mut java).then(|| take_stopped(&java, &process))?;
            holds(&mut java).then_some(snapshot)
        });
        let Opened::Running(jvm) = Jvm::open_snapshot(&process, snapshot).unwrap() else {
            panic!("the JVM has answered, so it has started")
        };
        drop(java);
        let wants = |kind| matches!(kind, Kind::Pools | Kind::CpuSamples | Kind::Heap);
        let plan =
            Plan::new(&jvm, wants, Reach::Probes(Usdt::Never), Sampling::default(), |_| Ok(()))
                .unwrap();
        Self { process, jvm: *jvm, plan, lines }
    }

    pub fn memory(&self) -> Remote<'_> {
        Remote(&self.jvm.memory)
    }

    /// The rest of each line that starts with `topic`. There is at least one.
    pub fn says(&self, topic: &str) -> Vec<&str> {
        let lines = self.lines.iter().filter_map(|it| it.strip_prefix(topic)?.strip_prefix('|'));
        let lines = Vec::from_iter(lines);
        assert!(!lines.is_empty(), "no {topic} in {:?}", self.lines);
        lines
    }

    pub fn number(&self, topic: &str) -> u64 {
        self.says(topic)[0].parse().unwrap()
    }
}

fn take_stopped(java: &Java, process: &Process) -> Snapshot {
    java.process.signal(Signal::STOP);
    waitpid(Some(Pid::from_child(&java.process.0)), WaitOptions::UNTRACED).unwrap();
    let snapshot = Snapshot::take(process, MAX_MAPPED_BYTES).unwrap();
    java.process.signal(Signal::CONT);
    snapshot
}
