//! `agent run -- COMMAND`. Once the command has started, nothing that goes wrong here touches it.

mod child;
mod descendants;
mod following;
mod user;

use super::{ending, observing::Observing, outputs::Outputs};
use crate::observer::{self, Options};
use anyhow::{Context, Result};
use child::Launch;
use descendants::Descendants;
use export::{
    metrics::{self, FleetMetrics},
    printer::{Output, Sink},
};
use following::Following;
use model::{fault, text::printable};
use std::{
    ffi::{OsStr, OsString},
    io,
    os::unix::ffi::OsStrExt,
    path::PathBuf,
    process::ExitCode,
    sync::atomic::Ordering::Relaxed,
};
use store::{Observatory, recording::create_file};

const EXAMPLES: &str = "Examples:
  sudo agent run -- java -jar app.jar
  sudo agent run --fail-on 'critical,pause-p99>50ms' -- mvn verify
  sudo agent run --incident-dir incidents -- bin/catalina.sh run

The exit status is the command's, or 99 if --fail-on says so.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// Write every pause and the summary to this new file [default: only findings and the summary,
    /// on standard error]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    observing: Observing,
    /// `java`, or whatever starts it, and its arguments. Under sudo it runs as you, not as root
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

pub fn run(Arguments { output, observing, command }: Arguments) -> Result<ExitCode> {
    let (program, arguments) = command.split_first().context("give a command after --")?;
    let (options, style) = (observing.options(), observing.style());
    let Observing { listeners, access, keeping, .. } = observing;
    keeping.record.check_new()?;
    let mut outputs = Outputs::new(keeping, Observatory::default(), None, true)?;
    let registry = metrics::own_registry()?;
    outputs.otlp.join(&registry, None)?;
    let node = printable(rustix::system::uname().nodename().to_bytes());
    let metrics = FleetMetrics::new(&registry, &outputs.observatory, &node, None)?;
    ending::on_runtime(async {
        listeners.start(&access, &outputs.observatory, &registry).await?;
        let sink = match output {
            Some(path) => Sink::File(create_file(&path).map(Into::into).with_context(|| {
                format!("give --output a new file that can be written; {path:?} is none")
            })?),
            None => Sink::Beside,
        };
        outputs.output = Some(Output { style, sink });
        let (program, arguments) = (program.clone(), arguments.to_vec());
        let work = move || supervise(&program, &arguments, &outputs, metrics, options);
        tokio::task::spawn_blocking(work).await?
    })
}

fn supervise(
    program: &OsString,
    arguments: &[OsString],
    outputs: &Outputs,
    metrics: FleetMetrics,
    options: Options,
) -> Result<ExitCode> {
    let kernel = fault::caught(|| Ok(observer::load_ahead(options.choices)));
    let kernel = kernel.inspect_err(|why| log::error!("the command runs unobserved: {why:#}")).ok();
    let (launch, descendants) = (Launch::new(program, arguments)?, Descendants::new());
    let child = match launch.start() {
        Ok(child) => child,
        Err(why) => return Ok(refusal(program, &why)),
    };
    if let Some(kernel) = kernel {
        let (kernel, has_met_one) = (kernel.into(), false.into());
        let following = Following { outputs, metrics, options, kernel, has_met_one };
        let outcome = fault::caught(|| following.follow(child, descendants));
        if let Err(why) = fault::check().and(outcome) {
            log::error!("the command is no longer observed: {why:#}");
            outputs.gate.miss("the agent failed");
        } else if !following.has_met_one.load(Relaxed) {
            log::warn!("the command started no JVM, or none that ran long enough to attach to");
        }
    }
    let status = child.wait().context("cannot tell how the command ended")?;
    let verdict = outputs.gate.status();
    if verdict.is_some() && status != 0 {
        log::info!("the command's own status was {status}");
    }
    Ok(verdict.unwrap_or(status.into()))
}

/// With the status that a shell gives.
fn refusal(program: &OsStr, why: &io::Error) -> ExitCode {
    let is_missing = why.kind() == io::ErrorKind::NotFound;
    if program.as_bytes().contains(&b'=') {
        // Its value may be a secret.
        log::error!("error: the command begins with a variable; put `env` before it");
    } else if is_missing {
        log::error!("error: {program:?} was not found; give its whole path, as sudo changes PATH");
    } else {
        log::error!("error: {program:?} cannot be run: {why}; check its mode and its folders'");
    }
    if is_missing { 127 } else { 126 }.into()
}
