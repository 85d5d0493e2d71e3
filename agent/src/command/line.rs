//! The command line.

use super::{
    access::Access,
    all::{self, Selection},
    diff, doctor, environment, heap, list, manual,
    outputs::Outputs,
    record::Record,
    replay, report,
    serve::Listeners,
    top,
    values::{OrOff, parse_share, parse_size, parse_tick},
    watch,
};
use crate::observer::{Budget, Choices, Options, census};
use anyhow::Result;
use clap::{
    ArgMatches, CommandFactory, FromArgMatches, Parser, Subcommand, error::ErrorKind,
    parser::ValueSource,
};
use export::printer::Style;
use hotspot::{Sampling, Usdt};
use std::{path::PathBuf, time::Duration};
use store::Observatory;

const NARROW_INTERVAL: u64 = 512 << 10;

/// Shows the pauses, allocation sites, leaks and hot methods of a running JVM, without modifying it.
#[derive(Parser)]
#[command(version, args_conflicts_with_subcommands = true, arg_required_else_help = true)]
pub struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    /// The JVM to observe; `agent list` shows them
    #[arg(long)]
    pid: Option<u32>,
    /// Observe every JVM on this machine, each from when it starts
    #[arg(long)]
    all: bool,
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
    /// Sample an object for every SIZE allocated at the most, or `off`
    /// [default: as often as the budget allows]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    alloc_interval: Option<OrOff<u64>>,
    /// Sample the running threads this often, or `off` [default: 20.2ms]
    #[arg(long, value_name = "TIME", value_parser = parse_tick)]
    cpu_interval: Option<OrOff<Duration>>,
    /// Keep the allocation probes under this share of the JVM's CPU time, or of one core if it uses
    /// less; or `off` [default: 0.35%; off if --alloc-interval is under 512k]
    #[arg(long, value_name = "PERCENT", value_parser = parse_share)]
    overhead_budget: Option<OrOff<f64>>,
    /// When the heap is full or keeps growing, take censuses of it within this share of one core,
    /// or `off` [default: 1%]
    #[arg(long, value_name = "PERCENT", value_parser = parse_share)]
    census_budget: Option<OrOff<f64>>,
    /// At the end, write pprof and folded profiles to this folder
    #[arg(long, value_name = "DIR")]
    profile_dir: Option<PathBuf>,
    #[command(flatten)]
    selection: Selection,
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
    /// Show what fills a JVM's heap and who holds it, with no pause
    Heap(heap::Arguments),
    /// Show a JVM's heap map, pauses and top sites in the terminal
    Top(top::Arguments),
    /// Serve the page, the API and the GCspy stream from a recording
    Replay(replay::Arguments),
    /// Write a recording's findings, heap map and profiles to one HTML page
    Report(report::Arguments),
    /// Say what changed between two recordings, or two windows of one
    Diff(diff::Arguments),
    /// Print the script that completes these commands in a shell
    Completions { shell: clap_complete::Shell },
    /// Write the manual pages to a folder, such as /usr/local/share/man/man1
    Manual { folder: PathBuf },
}

/// Every command and flag, as for a manual.
pub fn definition() -> clap::Command {
    environment::with_variables(Arguments::command())
}

pub fn run() -> Result<()> {
    let matches = environment::parse(Arguments::command());
    let mut arguments = Arguments::from_arg_matches(&matches)?;
    match arguments.command.take() {
        Some(Command::List { json }) => list::run(style(json)),
        Some(Command::Doctor { pid }) => doctor::run(pid),
        Some(Command::Heap(arguments)) => heap::run(arguments),
        Some(Command::Top(arguments)) => top::run(arguments),
        Some(Command::Replay(arguments)) => replay::run(arguments),
        Some(Command::Report(arguments)) => report::run(arguments),
        Some(Command::Diff(arguments)) => diff::run(arguments),
        Some(Command::Completions { shell }) => manual::print_completions(shell),
        Some(Command::Manual { folder }) => manual::write_pages(&folder),
        None => {
            let misuse = |why| Arguments::command().error(ErrorKind::ArgumentConflict, why).exit();
            let pid = chosen_pid(&arguments, &matches).unwrap_or_else(misuse);
            observe(pid, arguments)
        }
    }
}

/// `None` for all JVMs. What was typed comes before the environment.
fn chosen_pid(arguments: &Arguments, matches: &ArgMatches) -> Result<Option<u32>, String> {
    let is_typed = |flag: &str| matches.value_source(flag) == Some(ValueSource::CommandLine);
    let pid = match (arguments.pid, arguments.all) {
        (None, false) => return Err("give --pid PID for one JVM, or --all for every one".into()),
        (Some(_), true) if is_typed("pid") == is_typed("all") => {
            return Err("give either --pid or --all (AGENT_PID or AGENT_ALL), not both".into());
        }
        (pid, _) => pid.filter(|_| !is_typed("all")),
    };
    let for_all = <Selection as clap::Args>::augment_args(clap::Command::new("all"));
    match for_all
        .get_arguments()
        .find(|flag| is_typed(flag.get_id().as_str()))
        .and_then(|flag| flag.get_long())
    {
        Some(flag) if pid.is_some() => Err(format!("--{flag} goes with --all, not with --pid")),
        _ => Ok(pid),
    }
}

fn observe(pid: Option<u32>, arguments: Arguments) -> Result<()> {
    let usdt = if arguments.no_usdt { Usdt::Never } else { Usdt::WherePresent };
    let usual = Sampling::default();
    // Whoever narrows the interval wants more samples than the usual budget pays for, and gets them.
    let is_narrow = matches!(arguments.alloc_interval, Some(OrOff(Some(..NARROW_INTERVAL))));
    let budget = if is_narrow { Budget(None) } else { usual.budget };
    let sampling = Sampling {
        budget: arguments.overhead_budget.map_or(budget, |it| Budget(it.0)),
        allocation_bytes: arguments.alloc_interval.map_or(usual.allocation_bytes, |it| it.0),
        cpu: arguments.cpu_interval.map_or(usual.cpu, |it| it.0),
        counts_objects: matches!(arguments.overhead_budget, Some(OrOff(None))),
    };
    let census_budget = arguments.census_budget.map_or(Some(census::USUAL_BUDGET), |it| it.0);
    let options = Options {
        duration: arguments.duration,
        choices: Choices { usdt, sampling, census_budget },
    };
    let Arguments { listeners, access, record, selection, json, profile_dir: folder, .. } =
        arguments;
    let outputs = |observatory, style| Outputs { observatory, record, folder, style };
    match pid {
        Some(pid) => {
            let outputs = outputs(Observatory::default(), Some(style(json)));
            watch::run(pid, outputs, listeners, access, options)
        }
        None => {
            // Text from many JVMs at once could not be read, so only JSON is printed.
            let outputs = outputs(Observatory::for_fleet(), json.then_some(Style::Json));
            all::run(selection, outputs, listeners, access, options)
        }
    }
}

fn style(is_json: bool) -> Style {
    if is_json { Style::Json } else { Style::Text }
}
