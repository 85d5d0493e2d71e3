//! What the events add up to. Nothing here knows of eBPF or of HotSpot.

mod allocations;
mod bounded;
mod call_stacks;
pub mod findings;
mod leaks;
mod methods;
mod observatory;
mod pauses;
mod profile;
mod ranking;
mod rate;
pub mod recording;
mod roster;
mod site;
mod summary;
mod survival;
mod tiles;
pub mod timeline;

pub use allocations::{NamedVolume, SizeVolume, Volume};
pub use call_stacks::{CallStacks, StackTotal};
pub use leaks::Suspect;
pub use methods::{HotMethods, MethodOrder, MethodReport, MethodRow};
pub use observatory::{News, Observatory};
pub use pauses::{Group, Percentiles, RECENT_PAUSES};
pub use profile::{Measure, Profile, SiteReport, SiteRow};
pub use ranking::{largest, share};
pub use rate::{Rate, Total};
pub use roster::{Entry, Roster, State};
pub use site::Site;
pub use summary::{History, Retention, Summary};
pub use survival::{AgeAtDeath, Lifetime, Survival};
pub use tiles::{Frames, Gathering, SiteBytes, TileAllocation, TileFrame, TileSpace};
