//! Sets up the log, and turns the outcome into an exit code.

use std::{
    io::{self, Write},
    process::ExitCode,
};

fn main() -> ExitCode {
    agent::footprint::keep_small();
    model::fault::watch();
    let filter = env_logger::Env::default().default_filter_or("agent=info,probes=info");
    env_logger::Builder::from_env(filter)
        .format(|out, line| writeln!(out, "agent: {}", line.args()))
        .init();

    let outcome = model::fault::caught(agent::command::line::run);
    match model::fault::check().and(outcome) {
        Ok(()) => ExitCode::SUCCESS,
        // A reader that has had enough, such as `head`, is no failure.
        Err(error)
            if error
                .downcast_ref()
                .is_some_and(|e: &io::Error| e.kind() == io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            let _ = writeln!(io::stderr(), "agent: error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
