//! What the command line can ask for.

pub mod access;
pub mod all;
pub mod doctor;
mod ending;
mod environment;
pub mod line;
pub mod list;
pub mod manual;
pub mod record;
pub mod replay;
pub mod report;
pub mod serve;
pub mod top;
pub mod values;
pub mod watch;
