//! What the command line can ask for.

pub mod doctor;
pub mod list;
pub mod watch;
