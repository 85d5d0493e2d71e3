//! The command line, and the environment variables that stand in for its flags.

use super::{
    access::Access,
    doctor, list, manual,
    record::Record,
    replay, report,
    serve::Listeners,
    top,
    values::{OrOff, parse_size, parse_tick},
    watch::{self, Outputs, Profiling},
};
use crate::{
    hotspot::{Sampling, Usdt},
    observer::Options,
    output::printer::Style,
};
use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use std::{path::PathBuf, time::Duration};

/// Shows the pauses, allocation sites, leaks and hot methods of a running JVM, without modifying it.
#[derive(Parser)]
#[command(
    version,
    args_conflicts_with_subcommands = true,
    subcommand_negates_reqs = true,
    arg_required_else_help = true
)]
pub struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    /// The JVM to observe; `agent list` shows them
    #[arg(long, required = true)]
    pid: Option<u32>,
    #[command(flatten)]
    listeners: Listeners,
    #[command(flatten)]
    access: Access,
    #[command(flatten)]
    record: Record,
    /// Stop after this long, such as 30s or 5m
    #[arg(long, value_parser = humantime::parse_duration)]
    duration: Option<Duration>,
    /// Print lines of JSON instead of text
    #[arg(long)]
    json: bool,
    /// Probe symbols only, even if the JDK has USDT probes
    #[arg(long)]
    no_usdt: bool,
    /// Sample an object for about every SIZE allocated, or `off` [default: 512k]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    alloc_interval: Option<OrOff<u64>>,
    /// Sample the running threads this often, or `off` [default: 10.1ms]
    #[arg(long, value_name = "TIME", value_parser = parse_tick)]
    cpu_interval: Option<OrOff<Duration>>,
    /// At the end, write pprof and folded profiles to this folder
    #[arg(long, value_name = "DIR")]
    profile_dir: Option<PathBuf>,
}

#[derive(Subcommand)]
enum Command {
    /// Show the host's JVMs
    List {
        /// Print lines of JSON instead of a table
        #[arg(long)]
        json: bool,
    },
    /// Say what kernel, privileges and JDK allow, and how to fix what they do not
    Doctor {
        /// Check this JVM only
        #[arg(long)]
        pid: Option<u32>,
    },
    /// Show a JVM's heap map, pauses and top sites in the terminal
    Top(top::Arguments),
    /// Serve the page, the API and the GCspy stream from a recording
    Replay(replay::Arguments),
    /// Write a recording's findings, heap map and profiles to one HTML page
    Report(report::Arguments),
    /// Print the script that completes these commands in a shell
    Completions { shell: clap_complete::Shell },
    /// Write the manual pages to a folder, such as /usr/local/share/man/man1
    Manual { folder: PathBuf },
}

/// Every command and flag, as for a manual.
pub fn definition() -> clap::Command {
    Arguments::command()
}

pub fn run() -> Result<()> {
    let arguments = Arguments::parse();
    let style = |json| if json { Style::Json } else { Style::Text };
    match (arguments.command, arguments.pid) {
        (Some(Command::List { json }), _) => list::run(style(json)),
        (Some(Command::Doctor { pid }), _) => doctor::run(pid),
        (Some(Command::Top(arguments)), _) => top::run(arguments),
        (Some(Command::Replay(arguments)), _) => replay::run(arguments),
        (Some(Command::Report(arguments)), _) => report::run(arguments),
        (Some(Command::Completions { shell }), _) => manual::print_completions(shell),
        (Some(Command::Manual { folder }), _) => manual::write_pages(&folder),
        (None, pid) => {
            let usdt = if arguments.no_usdt { Usdt::Never } else { Usdt::WherePresent };
            let options = Options { duration: arguments.duration, usdt };
            let pid = pid.expect("clap requires --pid");
            let usual = Sampling::default();
            let sampling = Sampling {
                allocation_bytes: arguments
                    .alloc_interval
                    .map_or(usual.allocation_bytes, |it| it.0),
                cpu: arguments.cpu_interval.map_or(usual.cpu, |it| it.0),
            };
            let profiling = Profiling { sampling, folder: arguments.profile_dir };
            let Arguments { listeners, access, record, json, .. } = arguments;
            watch::run_guarded(
                pid,
                Outputs { listeners, record, style: style(json) },
                access,
                options,
                profiling,
            )
        }
    }
}
