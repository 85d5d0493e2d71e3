//! Recordings: the events of a run, in files. docs/recording.md describes the format.

mod blocks;
mod check;
mod clip;
mod columns;
mod decode;
mod encode;
mod files;
mod header;
mod parts;
mod player;
mod recorder;
mod records;
mod seeking;
mod set;
mod totals;
mod writer;

pub use header::VERSION;
pub use player::play_records;
pub use recorder::{Recorder, Writing};
pub use set::Recording;
pub use writer::{Limits, Writer};
