//! The command line.

use super::{
    all::{self, Selection},
    diff, doctor, environment, heap, list, manual,
    observing::Observing,
    outputs::Outputs,
    replay, report, run, top, watch,
};
use anyhow::Result;
use clap::{
    ArgMatches, CommandFactory, FromArgMatches, Parser, Subcommand, error::ErrorKind,
    parser::ValueSource,
};
use export::printer::{Output, Style};
use std::{path::PathBuf, process::ExitCode};
use store::Observatory;

const EXAMPLES: &str = "Examples:
  sudo agent                                  observe the only JVM, until Ctrl-C
  sudo agent 4242 --duration 5m               or this one; `agent list` shows them
  sudo agent run -- java -jar app.jar         start one, and observe it from its start
  sudo agent --all --incident-dir incidents   observe all, and save what led to any trouble
  sudo agent heap --pid 4242                  show who holds the memory
  sudo agent 4242 --record run.gcr            record, and later: agent report run.gcr
  agent diff old.gcr new.gcr --fail-on regression";

/// Shows the pauses, allocation sites, leaks and hot methods of a running JVM, without modifying it.
#[derive(Parser)]
#[command(version, args_conflicts_with_subcommands = true, after_help = EXAMPLES)]
pub struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    /// The JVM to observe; `agent list` shows them [default: the only one]
    #[arg(value_name = "PID", value_parser = parse_operand)]
    operand: Option<u32>,
    /// The same as PID
    #[arg(long)]
    pid: Option<u32>,
    /// Observe every JVM on this machine, each from when it starts
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    observing: Observing,
    #[command(flatten)]
    selection: Selection,
}

#[derive(Subcommand)]
enum Command {
    /// Run a command, observe the JVMs that it starts, and pass on its exit status
    Run(Box<run::Arguments>),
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
    /// Write a recording as a GC log, a JFR file or a pprof profile
    Export(super::export::Arguments),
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

/// A status that is returned is final: it has taken any fault in the agent into account.
pub fn run() -> Result<Option<ExitCode>> {
    let matches = environment::parse(Arguments::command());
    let mut arguments = Arguments::from_arg_matches(&matches)?;
    let Some(command) = arguments.command.take() else { return observe(arguments, &matches) };
    match command {
        Command::Run(arguments) => return run::run(*arguments).map(Some),
        Command::Report(arguments) => return report::run(arguments),
        Command::Diff(arguments) => return diff::run(arguments),
        Command::List { json } => list::run(if json { Style::Json } else { Style::Text })?,
        Command::Doctor { pid } => doctor::run(pid)?,
        Command::Heap(arguments) => heap::run(arguments)?,
        Command::Top(arguments) => top::run(arguments)?,
        Command::Replay(arguments) => replay::run(arguments)?,
        Command::Export(arguments) => super::export::run(arguments)?,
        Command::Completions { shell } => manual::print_completions(shell)?,
        Command::Manual { folder } => manual::write_pages(&folder)?,
    }
    Ok(None)
}

/// A mistyped command ends up here too.
fn parse_operand(text: &str) -> Result<u32, String> {
    text.parse().map_err(|_| {
        let agent = Arguments::command();
        let commands = Vec::from_iter(agent.get_subcommands().map(clap::Command::get_name));
        format!("give a JVM's pid, or begin with a command: {}", commands.join(", "))
    })
}

enum Target {
    One(u32),
    TheOnly,
    All,
}

/// What was typed comes before the environment.
fn target(arguments: &Arguments, matches: &ArgMatches) -> Result<Target, String> {
    let is_typed = |flag: &str| matches.value_source(flag) == Some(ValueSource::CommandLine);
    if is_typed("operand") && is_typed("pid") {
        return Err("give the pid once, with --pid or without".into());
    }
    let is_pid_typed = is_typed("operand") || is_typed("pid");
    let target = match (arguments.operand.or(arguments.pid), arguments.all) {
        (Some(_), true) if is_pid_typed == is_typed("all") => {
            return Err("give either --pid or --all (AGENT_PID or AGENT_ALL), not both".into());
        }
        (Some(pid), _) if !is_typed("all") => Target::One(pid),
        (None, false) => Target::TheOnly,
        _ => return Ok(Target::All),
    };
    let for_all = <Selection as clap::Args>::augment_args(clap::Command::new("all"));
    let typed = for_all.get_arguments().find(|flag| is_typed(flag.get_id().as_str()));
    match typed.and_then(|flag| flag.get_long()) {
        Some(flag) => Err(format!("--{flag} goes with --all, not with one JVM")),
        None => Ok(target),
    }
}

fn observe(arguments: Arguments, matches: &ArgMatches) -> Result<Option<ExitCode>> {
    let pid = match target(&arguments, matches) {
        Ok(Target::One(pid)) => Some(pid),
        Ok(Target::TheOnly) => Some(list::the_only_jvm()?.unwrap_or_else(|advice| {
            clap::Error::raw(ErrorKind::MissingRequiredArgument, advice + "\n").exit()
        })),
        Ok(Target::All) => None,
        Err(why) => Arguments::command().error(ErrorKind::ArgumentConflict, why).exit(),
    };
    let Arguments { observing, selection, .. } = arguments;
    let (options, style) = (observing.options(), observing.style());
    let Observing { listeners, access, keeping, .. } = observing;
    let output = Some(Output::standard(style));
    let outputs = match pid {
        Some(_) => Outputs::new(keeping, Observatory::default(), output, false)?,
        None => {
            // Text from many JVMs at once could not be read, so only JSON is printed.
            let output = output.filter(|_| style == Style::Json);
            Outputs::new(keeping, Observatory::for_fleet(), output, true)?
        }
    };
    let gate = outputs.gate.clone();
    gate.conclude(match pid {
        Some(pid) => watch::run(pid, outputs, listeners, access, options),
        None => all::run(selection, outputs, listeners, access, options),
    })
}
