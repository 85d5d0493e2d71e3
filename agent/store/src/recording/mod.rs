//! Recordings: the events of a run, in files. docs/recording.md describes the format.

mod archive;
mod blocks;
mod check;
mod clip;
mod columns;
mod decode;
mod encode;
mod files;
mod flight;
mod folder;
mod header;
mod parts;
mod player;
mod quota;
mod recorder;
mod records;
mod seeking;
mod set;
mod totals;
mod writer;

pub use archive::Archive;
pub use files::{Files, check_unused, create_file};
pub use flight::{Flight, FlightMemory};
pub use header::VERSION;
pub use player::play_records;
pub use quota::Quota;
pub use recorder::{Recorder, Writing};
pub use set::Recording;
pub use writer::{Limits, Writer};
