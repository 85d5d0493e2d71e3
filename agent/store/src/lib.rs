//! Each JVM's history, the questions that it answers, and its recordings.
//!
//! Invariant: a history has one writer and a fixed size, and a reader works on a copy that holds
//! nobody up.

mod allocations;
mod bounded;
mod call_stacks;
pub mod census;
pub mod diff;
mod ends;
pub mod findings;
mod history;
mod interval;
mod leaks;
mod memory;
mod methods;
mod observatory;
mod packing;
mod pauses;
mod period;
mod profile;
mod ranking;
mod rate;
pub mod recording;
mod roster;
mod row;
mod segments;
mod site;
pub mod sizing;
mod summary;
mod survival;
mod tiles;
pub mod timeline;
mod window;
mod writer;

pub use allocations::{NamedVolume, SizeVolume, Volume};
pub use call_stacks::{CallStacks, StackTotal};
pub use ends::End;
pub use history::{History, Retention};
pub use interval::{Estimate, Margin};
pub use leaks::Suspect;
pub use memory::{Grown, Memory, MemoryGrowth, MemoryReport, MemoryUse};
pub use methods::{HotMethods, MethodOrder, MethodReport, MethodRow};
pub use observatory::{News, Observatory};
pub use pauses::{Group, PauseStatistics, Percentiles, RECENT_PAUSES};
pub use period::Period;
use profile::Profile;
pub use profile::{Measure, SiteReport, SiteRow};
pub use ranking::{largest, share};
pub use rate::{Rate, Total};
pub use roster::{Entry, Roster, State};
pub use site::Site;
pub use summary::Summary;
pub use survival::{AgeAtDeath, Lifetime, Survival};
pub use tiles::{Frames, Gathering, KeptFrame, SiteBytes, TileAllocation, TileFrame, TileSpace};
pub use window::{Coverage, Instant, Uncovered, Window};
pub use writer::Writer;
