//! The command line.

use agent::{
    command::{self, watch::Profiling},
    hotspot::{Sampling, Usdt},
    observer::Options,
    output::printer::Style,
};
use clap::{Parser, Subcommand};
use std::{
    io::{self, Write},
    net::{Ipv4Addr, SocketAddr, ToSocketAddrs},
    path::PathBuf,
    process::ExitCode,
    time::Duration,
};

/// Shows the pauses, allocation sites, leaks and hot methods of a running JVM, without modifying it.
#[derive(Parser)]
#[command(
    version,
    args_conflicts_with_subcommands = true,
    subcommand_negates_reqs = true,
    arg_required_else_help = true
)]
struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    /// The JVM to observe; `agent list` shows them
    #[arg(long, required = true)]
    pid: Option<u32>,
    /// Where to serve metrics and the API: HOST:PORT, or a port on loopback [default: 9847]
    #[arg(long, value_name = "ADDR", value_parser = parse_address)]
    listen: Option<SocketAddr>,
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
}

/// `None` is off.
#[derive(Clone, Copy)]
struct OrOff<T>(Option<T>);

fn or_off<T>(
    text: &str,
    parse: impl FnOnce(&str) -> Option<T>,
    advice: &str,
) -> Result<OrOff<T>, String> {
    match &*text.trim().to_lowercase() {
        "off" => Ok(OrOff(None)),
        text => parse(text).map(|value| OrOff(Some(value))).ok_or_else(|| advice.into()),
    }
}

/// In powers of 1024, as the JVM's own flags are.
fn parse_size(text: &str) -> Result<OrOff<u64>, String> {
    let parse = |text: &str| {
        parse_size::Config::new()
            .with_binary()
            .parse_size(text)
            .ok()
            .filter(|bytes| (1..=1 << 30).contains(bytes))
    };
    or_off(text, parse, "give a size from 1 to 1g, such as 512k, or `off`")
}

fn parse_tick(text: &str) -> Result<OrOff<Duration>, String> {
    let range = Duration::from_millis(1)..=Duration::from_secs(10);
    let parse =
        |text: &str| humantime::parse_duration(text).ok().filter(|time| range.contains(time));
    or_off(text, parse, "give a time from 1ms to 10s, or `off`")
}

fn parse_address(text: &str) -> Result<SocketAddr, String> {
    if let Ok(port) = text.trim_start_matches(':').parse() {
        return Ok((Ipv4Addr::LOCALHOST, port).into());
    }
    let address = text.to_socket_addrs().ok().and_then(|mut addresses| addresses.next());
    address.ok_or("give a port, or a host and port such as 127.0.0.1:9847".into())
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let filter = env_logger::Env::default().default_filter_or("agent=info,probes=info");
    env_logger::Builder::from_env(filter)
        .format(|out, line| writeln!(out, "agent: {}", line.args()))
        .init();

    let style = |json| if json { Style::Json } else { Style::Text };
    let outcome = match (arguments.command, arguments.pid) {
        (Some(Command::List { json }), _) => command::list::run(style(json)),
        (Some(Command::Doctor { pid }), _) => command::doctor::run(pid),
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
            command::watch::run_profiling(
                pid,
                arguments.listen,
                style(arguments.json),
                options,
                profiling,
            )
        }
    };
    match outcome {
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
