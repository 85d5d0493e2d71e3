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

    let outcome = match model::fault::caught(agent::command::line::run) {
        Ok(Some(status)) => return status,
        outcome => model::fault::check().and(outcome),
    };
    match outcome {
        Ok(_) => ExitCode::SUCCESS,
        Err(error) if agent::command::is_broken_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            let _ = writeln!(io::stderr(), "agent: error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
