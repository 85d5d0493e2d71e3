//! `agent list`: the host's JVMs. It only reads; no probe is attached.

use anyhow::{Result, bail};
use export::{
    format::{bytes, table},
    printer::{Style, print, print_json},
};
use hotspot::{Jvm, Opened, Plan, Reach, Sampling, Usdt};
use model::{Figure, Vm, text::Name};
use process::Process;
use serde::Serialize;

#[derive(Serialize)]
struct Row {
    pid: u32,
    user: Name,
    #[serde(flatten)]
    vm: Option<Vm>,
    /// Why it cannot be observed.
    error: Option<String>,
}

pub fn run(style: Style) -> Result<()> {
    let rows = rows(&visible_jvms()?);
    match style {
        Style::Json => rows.iter().try_for_each(print_json)?,
        Style::Text if rows.is_empty() => print("No JVM was found.")?,
        Style::Text => print(&text(&rows))?,
    }
    Ok(())
}

/// Its pid; or what to type, if there is not just one.
pub fn the_only_jvm() -> Result<Result<u32, String>> {
    Ok(match &visible_jvms()?[..] {
        [only] => Ok(only.pid()),
        [] => Err("no JVM was found. Start one with `agent run -- java …`, wait for any with \
                   `agent --all`, or give --pid PID; `agent --help` has more"
            .into()),
        all @ [first, ..] => Err(format!(
            "there are {} JVMs. Choose one, as in `agent {}`, or take them all with `agent --all`\n\n{}",
            all.len(),
            first.pid(),
            text(&rows(all))
        )),
    })
}

fn visible_jvms() -> Result<Vec<Process>> {
    let scan = process::scan()?;
    if scan.hidden > 0 {
        log::warn!(
            "{} processes could not be looked into; run as root (sudo) to see all",
            scan.hidden
        );
    }
    Ok(scan.jvms)
}

fn rows(jvms: &[Process]) -> Vec<Row> {
    let rows = jvms.iter().map(|process| {
        let (vm, error) = match inspect(process, Reach::Probes(Usdt::WherePresent)) {
            Ok(vm) => (Some(vm), None),
            Err(error) => (None, Some(format!("{error:#}"))),
        };
        Row { pid: process.pid(), user: process.user(), vm, error }
    });
    rows.collect()
}

fn text(rows: &[Row]) -> String {
    let header = ["PID", "USER", "JDK", "COLLECTOR", "MAX HEAP", "PROBES", "MAIN"];
    table(&header, header.len(), rows.iter().map(cells).collect())
}

/// What attaching to this process would give.
pub fn inspect(process: &Process, reach: Reach) -> Result<Vm> {
    match Jvm::open(process)? {
        Opened::Running(jvm) => {
            let mut vm = Plan::new(&jvm, |_| true, reach, Sampling::default(), |_| Ok(()))?.vm;
            let footprints = hotspot::Footprints::new(&jvm, process, &mut vm);
            vm.optional(Figure::ResidentMemory, footprints);
            Ok(vm)
        }
        Opened::Starting => bail!("it is still starting; try again in a moment"),
    }
}

pub fn probe_kinds(vm: &Vm) -> &'static str {
    let has = |prefix| vm.probes.iter().any(|probe| probe.starts_with(prefix));
    match (has("usdt:"), has("uprobe:")) {
        _ if vm.estimated.contains_key(&Figure::Pauses) => "polling",
        (true, true) => "USDT and uprobes",
        (true, false) => "USDT only",
        (false, _) => "uprobes",
    }
}

fn cells(row: &Row) -> Vec<String> {
    let known = match &row.vm {
        Some(vm) => [
            vm.jdk.to_string(),
            vm.collector.to_string(),
            vm.max_heap_bytes.map_or("?".into(), bytes),
            probe_kinds(vm).into(),
            vm.main.as_deref().unwrap_or("(embedded)").into(),
        ],
        None => ["?", "?", "?", "none", row.error.as_deref().unwrap_or_default()].map(String::from),
    };
    [row.pid.to_string(), row.user.to_string()].into_iter().chain(known).collect()
}
