//! What the command line can ask for.

mod access;
mod all;
mod diff;
mod doctor;
mod ending;
mod environment;
mod gate;
mod heap;
mod incidents;
pub mod line;
mod list;
mod manual;
mod observing;
mod otlp;
mod outputs;
mod reading;
mod record;
mod replay;
mod report;
mod run;
mod serve;
mod top;
mod values;
mod watch;

pub use gate::Condition;

use std::io;

/// A reader that has had enough, such as `head`, is no failure.
pub fn is_broken_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref().is_some_and(|it: &io::Error| it.kind() == io::ErrorKind::BrokenPipe)
}
