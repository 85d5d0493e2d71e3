//! The kernel's account of one process's eBPF maps and programs, from its descriptors.

use anyhow::{Context, Result};
use serde::Serialize;
use std::{
    collections::{BTreeMap, HashMap},
    fs,
    os::fd::OwnedFd,
};

/// `BPF_PROG_TYPE_PERF_EVENT`.
const TIMER_TYPE: u64 = 7;

type Fields = HashMap<String, u64>;

/// Runs are counted and timed for as long as the descriptor is open.
pub fn count_runs() -> Result<OwnedFd> {
    aya::sys::enable_stats(aya::sys::Stats::RunTime).context("cannot turn on eBPF statistics")
}

#[derive(Clone, Copy, Default, Serialize)]
pub struct Runs {
    pub count: f64,
    pub ns: f64,
}

/// By the programs' ids.
#[derive(Default, Serialize)]
pub struct Programs {
    pub probes: BTreeMap<u64, Runs>,
    pub timers: BTreeMap<u64, Runs>,
}

impl Programs {
    pub fn of(pid: i32) -> Result<Self> {
        let mut programs = Self::default();
        for (id, fields) in objects(pid, "prog")? {
            let field = |name| fields.get(name).copied().with_context(|| format!("no {name}"));
            let runs = Runs { count: field("run_cnt")? as f64, ns: field("run_time_ns")? as f64 };
            let is_timer = field("prog_type")? == TIMER_TYPE;
            if is_timer { &mut programs.timers } else { &mut programs.probes }.insert(id, runs);
        }
        Ok(programs)
    }

    pub fn since(mut self, earlier: &Self) -> Self {
        for (id, runs) in self.probes.iter_mut().chain(&mut self.timers) {
            let before = earlier.probes.get(id).or(earlier.timers.get(id));
            let before = before.copied().unwrap_or_default();
            *runs = Runs { count: runs.count - before.count, ns: runs.ns - before.ns };
        }
        self
    }
}

pub fn total(programs: &BTreeMap<u64, Runs>) -> Runs {
    let sum = |figure: fn(&Runs) -> f64| programs.values().map(figure).sum();
    Runs { count: sum(|runs| runs.count), ns: sum(|runs| runs.ns) }
}

pub fn locked_bytes(pid: i32) -> Result<f64> {
    let all = objects(pid, "map")?.into_values().chain(objects(pid, "prog")?.into_values());
    Ok(all.filter_map(|fields| fields.get("memlock").copied()).sum::<u64>() as f64)
}

/// By id, since one object can have several descriptors.
fn objects(pid: i32, kind: &str) -> Result<BTreeMap<u64, Fields>> {
    let (type_field, id_field) = (format!("{kind}_type"), format!("{kind}_id"));
    let descriptors = fs::read_dir(format!("/proc/{pid}/fdinfo"))?.flatten();
    // A descriptor can close while we look.
    let texts = descriptors.filter_map(|entry| fs::read_to_string(entry.path()).ok());
    let of_kind = texts.map(|text| numbers(&text)).filter(|it| it.contains_key(&type_field));
    Ok(of_kind.filter_map(|fields| Some((*fields.get(&id_field)?, fields))).collect())
}

fn numbers(fdinfo: &str) -> Fields {
    let pairs = fdinfo.lines().filter_map(|line| line.split_once(':'));
    pairs.filter_map(|(name, value)| Some((name.to_owned(), value.trim().parse().ok()?))).collect()
}
