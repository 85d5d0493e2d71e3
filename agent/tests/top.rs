//! `agent top` on real JVMs, through a real pseudo-terminal.

use crate::support::{AGENT, Java, Jdk, Owned, fails_with, wait_for};
use parking_lot::Mutex;
use regex::Regex;
use rustix::{
    event::{PollFd, PollFlags, poll},
    fs::{Mode, OFlags},
    process::Signal,
    pty::{self, OpenptFlags},
    termios::{self, LocalModes, Winsize},
};
use std::{
    fs::File,
    io::{Read, Write},
    num::NonZeroU16,
    process::{Command, ExitStatus},
};

/// Rows enough that no finding scrolls the summary's head away.
const WHOLE_SUMMARY: u16 = 200;

struct Top {
    process: Owned,
    master: File,
    slave: File,
    emulator: Mutex<vt100::Parser>,
}

impl Top {
    fn start(pid: u32, arguments: &[&str], no_color: &str) -> Self {
        let master = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC);
        let master = File::from(master.unwrap());
        pty::unlockpt(&master).unwrap();
        termios::tcsetwinsize(&master, size(30, 100)).unwrap();
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let name = pty::ptsname(&master, []).unwrap();
        let slave = File::from(rustix::fs::open(&name, flags, Mode::empty()).unwrap());
        let end = || slave.try_clone().unwrap();
        let mut command = Command::new("setsid");
        command.args(["--ctty", AGENT, "top", "--pid", &pid.to_string()]).args(arguments);
        command.env("NO_COLOR", no_color).stdin(end()).stdout(end()).stderr(end());
        let emulator = vt100::Parser::new(cells(30), cells(100), 0).into();
        Self { process: Owned::spawn(&mut command), master, slave, emulator }
    }

    fn screen(&self) -> vt100::Screen {
        let (mut emulator, mut bytes) = (self.emulator.lock(), [0; 4096]);
        let at_once = Some(&Default::default());
        while poll(&mut [PollFd::new(&self.master, PollFlags::IN)], at_once).unwrap() > 0 {
            let count = (&self.master).read(&mut bytes).unwrap();
            emulator.process(&bytes[..count]);
        }
        emulator.screen().clone()
    }

    /// Waits for the pattern, and returns the whole text.
    fn shows(&self, pattern: &str) -> String {
        let regex = Regex::new(pattern).unwrap();
        let mut last = LastSeen(String::new());
        wait_for(pattern, || {
            last.0 = Vec::from_iter(self.screen().rows(0, u16::MAX)).join("\n");
            regex.is_match(&last.0).then(|| last.0.clone())
        })
    }

    fn press(&self, keys: &str) {
        (&self.master).write_all(keys.as_bytes()).unwrap();
    }

    fn resize(&self, rows: u16, columns: u16) {
        self.emulator.lock().screen_mut().set_size(cells(rows), cells(columns));
        termios::tcsetwinsize(&self.master, size(rows, columns)).unwrap();
    }

    fn has_colour(&self) -> bool {
        let screen = self.screen();
        let mut cells = (0..30 * 100).filter_map(|at| screen.cell(at / 100, at % 100));
        cells.any(|cell| [cell.fgcolor(), cell.bgcolor()] != [vt100::Color::Default; 2])
    }

    /// Waits for the end, and checks that the terminal is as it was.
    fn ends(&mut self) -> ExitStatus {
        let status = wait_for("top to end", || {
            self.screen();
            self.process.0.try_wait().unwrap()
        });
        let (screen, modes) = (self.screen(), termios::tcgetattr(&self.slave).unwrap().local_modes);
        assert!(!screen.alternate_screen() && !screen.hide_cursor());
        assert!(modes.contains(LocalModes::ECHO | LocalModes::ICANON | LocalModes::ISIG));
        status
    }
}

/// Prints the screen if a test fails.
struct LastSeen(String);

impl Drop for LastSeen {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.0);
        }
    }
}

/// The emulator cannot be as small as a terminal can.
fn cells(count: u16) -> NonZeroU16 {
    NonZeroU16::new(count.max(2)).unwrap()
}

fn size(rows: u16, columns: u16) -> Winsize {
    Winsize { ws_row: rows, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 }
}

fn g1(heap: &[&str]) -> Java {
    Jdk::release(21)
        .start(&[&["-XX:+UseG1GC", "-XX:G1HeapRegionSize=1m", "-Xlog:gc+heap"], heap].concat())
}

#[test]
fn the_map_has_the_jvms_regions_and_the_tables_its_pauses_and_sites() {
    let mut java = g1(&["-Xmx128m"]);
    let mut top = Top::start(java.pid(), &[], "");
    top.shows("/128 tiles of 1.0M *\n");
    assert!(top.screen().alternate_screen());
    let sockets = procfs::process::Process::new(top.process.0.id() as i32).unwrap().fd().unwrap();
    let listening = [procfs::net::tcp().unwrap(), procfs::net::tcp6().unwrap()].concat();
    for fd in sockets.flatten() {
        let is_it = |inode| fd.target == procfs::process::FDTarget::Socket(inode);
        assert!(!listening.iter().any(|entry| is_it(entry.inode)));
    }

    java.ask("retain 30");
    java.ask("gc");
    top.shows(r"1× +[\d.]+ ms  System\.gc\(\)");
    top.shows(r"p50 [\d.]+  p90 [\d.]+  p99 [\d.]+  max [\d.]+ ms");
    top.shows(r"% ±[\d.]+ +[\d.]+M  Workload\.retain:\d+ \(byte\[\]\)");
    let log = java.log();
    let old = Regex::new(r"Old regions: \d+->(\d+)").unwrap().captures_iter(&log).last().unwrap();
    let old: usize = old[1].parse().unwrap();
    // At this size a tile is four cells wide.
    let text = top.shows(&format!(r"tiles of 1.0M *\n[^O─]*(OOOO[^O─]*){{{old}}}O old"));
    println!("{text}");
    assert!(old >= 30 && top.has_colour());

    top.press("s");
    top.shows(r"(?s): used .*████.*█ ≤100%");
    top.press("ss");
    top.shows(r"(?s)allocated \(estimate\).*about .* since the last collection");
    top.shows("Findings: [1-9].*\n(Warning|CRITICAL): ");
    top.press("d");
    top.shows(r"(?s)Details.*Try: ");
    top.resize(WHOLE_SUMMARY, 100);
    top.shows(r"(?s)\nheap +[\d.]+M .*\nMemory flags set: [^\n]*-XX:MaxHeapSize=128m");
    top.resize(30, 100);
    top.press(&"\x1b[B".repeat(200));
    top.shows("Details.*\n.* estimated: ");
    top.press("d ");
    let frozen = top.shows("(?s)Pauses.*FROZEN.*tab next map  d details");
    java.ask("gc");
    std::thread::sleep(std::time::Duration::from_millis(1500));
    assert_eq!(top.shows("FROZEN"), frozen);
    top.press(" ");
    top.shows(r"2× +[\d.]+ ms  System\.gc\(\)");
    top.resize(WHOLE_SUMMARY, 100);
    top.press("q");
    assert!(top.ends().success());
    top.shows("Allocated +");
}

#[test]
fn a_big_heap_fits_every_size_of_terminal_without_colour() {
    let mut java = g1(&["-Xms4g", "-Xmx32g"]);
    let mut top = Top::start(java.pid(), &[], "1");
    println!("{}", top.shows(r"(?s)409\d/32768 tiles of 1.0M, \d+ to a cell.*e eden"));
    assert!(!top.has_colour());
    for (rows, columns) in [(1, 1), (16, 40), (0, 0), (200, 3), (17, 120), (3, 500), (150, 500)] {
        top.resize(rows, columns);
        top.press("ss\tdd\x1b[Zss");
        top.screen();
        std::thread::sleep(std::time::Duration::from_millis(200));
    }
    top.shows("/32768 tiles of 1.0M *\n");
    top.resize(5, 60);
    top.shows("Too small: enlarge to 40x16");
    top.resize(24, 80);
    println!("{}", top.shows("(?s)to a cell.*Pauses.*sites.*Findings.*Lost: .*q quit"));
    top.resize(WHOLE_SUMMARY, 80);
    java.exit();
    assert!(top.ends().success());
    top.shows("the JVM exited");
}

#[test]
fn spaces_can_be_switched_and_every_ending_restores_the_terminal() {
    let java = Jdk::release(17).start(&["-XX:+UseSerialGC", "-Xmx64m"]);
    let mut top = Top::start(java.pid(), &[], "");
    top.resize(24, 80);
    println!("{}", top.shows(r"(?s)Map 1 of \d+: kind(.*? used of ){4}.*e eden.*Pauses"));
    top.shows(r"\nMemory: resident [\d.]+M.*, \d+ threads, \d+ classes");
    // The parts do not all fit, and none is cut in two.
    top.shows(r"\n  ([a-z' ]+ [\d.]+[KM], ){3,}… *\n");
    top.press("\t");
    wait_for("one space", || {
        (top.shows("Map 2 of").matches(" used of ").count() == 1).then_some(())
    });
    top.press("\x03");
    assert!(top.ends().success());

    for signal in [Signal::INT, Signal::TERM, Signal::HUP, Signal::QUIT] {
        let mut top = Top::start(java.pid(), &[], "");
        top.shows("q quit");
        top.process.signal(signal);
        assert!(top.ends().success(), "{signal:?}");
    }
    assert!(Top::start(java.pid(), &["--duration", "1s"], "").ends().success());

    let top = Top::start(java.pid(), &[], "");
    top.shows("q quit");
    let Top { mut process, master, .. } = top;
    drop(master);
    assert!(matches!(process.wait().code(), Some(0 | 1)), "a hang-up is no panic");
}

#[test]
fn refusals_are_plain_text() {
    let other = Owned::spawn(Command::new("sleep").arg("600"));
    let pid = other.0.id();
    fails_with(Command::new(AGENT).args(["top", "--pid", &pid.to_string()]), &["ssh -t"]);
    let mut top = Top::start(pid, &[], "");
    assert_eq!(top.ends().code(), Some(1));
    top.shows("agent: error: .*JVM");
}
