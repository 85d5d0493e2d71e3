//! What the command line can ask for.

mod access;
mod all;
mod diff;
mod doctor;
mod ending;
mod environment;
mod heap;
pub mod line;
mod list;
mod manual;
mod outputs;
mod reading;
mod record;
mod replay;
mod report;
mod serve;
mod top;
mod values;
mod watch;
