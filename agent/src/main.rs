//! The command line.

use agent::{command, hotspot::Usdt, observer::Options, output::printer::Style};
use clap::{Parser, Subcommand};
use std::{
    io::{self, Write},
    net::{Ipv4Addr, SocketAddr, ToSocketAddrs},
    process::ExitCode,
    time::Duration,
};

/// Shows every pause, pool and allocated byte of a running JVM, without modifying it.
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
            command::watch::run(pid, arguments.listen, style(arguments.json), options)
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
