//! The page in real Chromium and Firefox, the report, and the routes behind them.

mod bidi;
mod blanks;
pub mod browser;
mod census;
mod choice;
mod collections;
mod findings;
mod gaps;
mod input;
mod live;
mod memory;
mod pauses;
mod reading;
mod recorded;
mod routes;
mod stage;
mod staged;
pub mod tab;
mod tables;
mod timeline;
mod windows;

use crate::support::{Java, Jdk};

// The names in tests/java/Hostile.java.
const THREAD_NAME: &str = "</script><script>alert(1)</script><!--";
const CLASS_NAME: &str = "<img src=x onerror=alert(2)>";

const REGIONS: u64 = 256;

/// Allocates and leaks all the time, in `REGIONS` regions of 1 MiB.
fn busy_jvm() -> Java {
    Jdk::release(17).start_main("Hostile", &["-XX:+UseG1GC", "-Xms256m", "-Xmx256m", "-Xmn32m"])
}
