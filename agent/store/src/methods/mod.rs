//! Sampled CPU time, by method and by kind of thread.

mod signature;

use super::{
    CallStacks,
    bounded::make_room,
    interval::{are_too_few, share_interval},
    ranking::share,
    row::Row,
};
use model::{Mark, Method, ThreadRole, text::Name};
use serde::Serialize;
use signature::signatures;
use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

/// Past this many methods, the lightest are counted together as `[other]`.
const MAX_METHODS: usize = 28_000;

#[derive(Clone, Default)]
pub struct HotMethods {
    pub stacks: CallStacks,
    times: HashMap<u64, Time>,
    threads_ns: BTreeMap<ThreadRole, u64>,
    samples: u64,
    application_samples: u64,
    rows: u64,
}

#[derive(Clone)]
struct Time {
    method: Arc<Method>,
    self_ns: u64,
    total_ns: u64,
    /// A recursive method counts once for each row.
    last_row: u64,
}

impl Time {
    fn entry<'a>(times: &'a mut HashMap<u64, Self>, method: &Arc<Method>) -> &'a mut Self {
        let new = || Self { method: method.clone(), self_ns: 0, total_ns: 0, last_row: 0 };
        times.entry(method.id).or_insert_with(new)
    }
}

#[derive(Clone, Copy, Default, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MethodOrder {
    #[default]
    #[serde(rename = "self")]
    SelfTime,
    Total,
}

#[derive(Serialize)]
pub struct MethodReport {
    pub samples: u64,
    pub threads_ns: BTreeMap<ThreadRole, u64>,
    /// The part of the application's time that is no method's own, by the mark that stands for it.
    pub unattributed_ns: BTreeMap<Name, u64>,
    /// Methods, native methods and marks together: whole, its self times are the application's time.
    pub ranking: Vec<MethodRow>,
    /// How many rows that has, whatever the limit.
    pub row_count: usize,
    /// Those with Java code, of the application's threads.
    pub methods: Vec<MethodRow>,
    /// Their time is mostly that of system calls and libraries.
    pub native_methods: Vec<MethodRow>,
}

#[derive(Serialize)]
pub struct MethodRow {
    pub method: String,
    pub descriptor: Name,
    /// The method with its parameters. No two rows of a ranking have the same.
    pub signature: String,
    pub is_native: bool,
    pub self_ns: u64,
    pub total_ns: u64,
    pub self_share: f64,
    pub total_share: f64,
    pub self_share_interval: [f64; 2],
    pub total_share_interval: [f64; 2],
    /// Even for its total.
    pub too_few_samples: bool,
}

impl HotMethods {
    pub(crate) fn add(&mut self, row: &Row, role: ThreadRole) {
        let ns = row.sum.weight;
        (self.samples, self.rows) = (self.samples + row.sum.samples, self.rows + 1);
        let role_ns = self.threads_ns.entry(role).or_default();
        *role_ns = role_ns.saturating_add(ns);
        self.stacks.add(row.stack_total());
        if role != ThreadRole::Application {
            return;
        }
        self.application_samples += row.sum.samples;
        let running = row.stack.running();
        let frames = row.stack.frames.iter().skip_while(|frame| frame.id != running.id);
        for (depth, frame) in frames.enumerate() {
            for light in make_room(&mut self.times, MAX_METHODS, &frame.method.id, |it| it.total_ns)
            {
                // Total times overlap, so only self time can be added up.
                let other = Time::entry(&mut self.times, &Mark::Other.frame().method);
                other.self_ns = other.self_ns.saturating_add(light.self_ns);
                other.total_ns = other.total_ns.saturating_add(light.self_ns);
            }
            let time = Time::entry(&mut self.times, &frame.method);
            if std::mem::replace(&mut time.last_row, self.rows) != self.rows {
                time.total_ns = time.total_ns.saturating_add(ns);
                time.self_ns = time.self_ns.saturating_add(if depth == 0 { ns } else { 0 });
            }
        }
    }

    pub fn report(&self, limit: usize, order: MethodOrder) -> MethodReport {
        let whole = self.threads_ns.get(&ThreadRole::Application).copied().unwrap_or(0);
        let samples = self.application_samples as f64;
        let is_listed = |time: &&Time| time.self_ns > 0 || !time.method.is_mark();
        let mut ranked = Vec::from_iter(self.times.values().filter(is_listed));
        // Many callers have no time of their own, and the limit should keep the same ones each time.
        ranked.sort_unstable_by_key(|&Time { method, self_ns, total_ns, .. }| match order {
            MethodOrder::SelfTime => Reverse((*self_ns, *total_ns, method.id)),
            MethodOrder::Total => Reverse((*total_ns, *self_ns, method.id)),
        });
        let rows = |is_wanted: fn(&Method) -> bool| {
            let times =
                Vec::from_iter(ranked.iter().filter(|it| is_wanted(&it.method)).take(limit));
            let signatures = signatures(&Vec::from_iter(times.iter().map(|time| &*time.method)));
            Vec::from_iter(times.into_iter().zip(signatures).map(|(time, signature)| MethodRow {
                method: time.method.to_string(),
                descriptor: time.method.descriptor.clone(),
                signature,
                is_native: time.method.is_native,
                self_ns: time.self_ns,
                total_ns: time.total_ns,
                self_share: share(time.self_ns, whole),
                total_share: share(time.total_ns, whole),
                self_share_interval: share_interval(share(time.self_ns, whole), samples),
                total_share_interval: share_interval(share(time.total_ns, whole), samples),
                too_few_samples: are_too_few((share(time.total_ns, whole) * samples).round()),
            }))
        };
        let marks = ranked.iter().filter(|time| time.method.is_mark());
        MethodReport {
            samples: self.samples,
            threads_ns: self.threads_ns.clone(),
            unattributed_ns: marks.map(|time| (time.method.name.clone(), time.self_ns)).collect(),
            ranking: rows(|_| true),
            row_count: ranked.len(),
            methods: rows(|method| !method.is_mark() && !method.is_native),
            native_methods: rows(|method| method.is_native),
        }
    }
}
