//! A comparison of two periods, for people: as text, or as a page.

mod html;

pub use html::html;

use crate::{
    census,
    format::{bytes, millis, percent, table},
};
use store::diff::{Amount, Change, Diff, FigureChange, Quantity, Side};

/// What both forms say.
struct Layout {
    sides: [String; 2],
    verdict: &'static str,
    tables: Vec<Table>,
    notes: Vec<String>,
}

struct Table {
    header: Vec<&'static str>,
    text_columns: usize,
    /// Each with whether it rose or fell, if it changed.
    rows: Vec<(Vec<String>, Option<bool>)>,
}

pub fn text(diff: &Diff) -> String {
    let Layout { sides: [before, after], verdict, tables, notes } = Layout::of(diff);
    let tables = tables.into_iter().map(|Table { header, text_columns, rows }| {
        table(&header, text_columns, rows.into_iter().map(|(cells, _)| cells).collect())
    });
    let head = format!("Before: {before}\nAfter:  {after}\n\n{verdict}");
    Vec::from_iter([head].into_iter().chain(tables).chain([notes.join("\n")])).join("\n\n")
}

impl Layout {
    fn of(diff: &Diff) -> Self {
        let figures = Table {
            header: vec!["FIGURE", "BEFORE", "AFTER", "CHANGE"],
            text_columns: 1,
            rows: diff.figures.iter().map(figure).collect(),
        };
        let sites = Table {
            header: vec![
                "SITES THAT CHANGED",
                "CLASS",
                "BEFORE",
                "SHARE",
                "AFTER",
                "SHARE",
                "CHANGE",
            ],
            text_columns: 2,
            rows: Vec::from_iter(diff.sites.iter().map(|it| place(it, flow))),
        };
        let methods = Table {
            header: vec!["METHODS THAT CHANGED", "BEFORE", "SHARE", "AFTER", "SHARE", "CHANGE"],
            text_columns: 1,
            rows: Vec::from_iter(diff.methods.iter().map(|it| place(it, cores))),
        };
        let heap = diff.heap.iter().flat_map(census::change_tables).map(|(header, rows)| {
            let rose = |row: &Vec<String>| row.last().map(|it| it.starts_with('+'));
            Table {
                header,
                text_columns: 1,
                rows: rows.iter().map(|row| (row.clone(), rose(row))).collect(),
            }
        });
        let estimates = "The live set, the CPU time, the sites and the methods are estimates.";
        Self {
            sides: [&diff.before, &diff.after].map(side),
            verdict: match (diff.is_empty(), diff.unchecked.is_empty()) {
                (true, true) => "Nothing changed by more than chance.",
                (true, false) => "Of what could be compared, nothing changed by more than chance.",
                (false, _) => "What changed by more than chance has a figure under CHANGE.",
            },
            tables: [figures, sites, methods]
                .into_iter()
                .chain(heap)
                .filter(|it| !it.rows.is_empty())
                .collect(),
            notes: diff.unchecked.iter().cloned().chain([estimates.into()]).collect(),
        }
    }
}

fn side(Side { pid, main, window }: &Side) -> String {
    let lost = match (window.lost_pauses, window.lost_samples) {
        (0, 0) => String::new(),
        (pauses, samples) => format!("; {pauses} pauses and {samples} samples were lost"),
    };
    format!(
        "{} (pid {pid}), {:.0} to {:.0}, {:.1} s observed{lost}",
        main.as_deref().unwrap_or("(embedded)"),
        window.since,
        window.until,
        window.observed_ns as f64 / 1e9,
    )
}

fn figure(
    &FigureChange { figure, before, after, is_changed }: &FigureChange,
) -> (Vec<String>, Option<bool>) {
    let length = |ns: f64| millis(ns as u64);
    let (name, show, none): (_, fn(f64) -> String, _) = match figure {
        Quantity::PausesPerSecond => ("Pauses", |it| format!("{it:.2}/s"), "unavailable"),
        Quantity::StoppedShare => {
            ("Time stopped", |it| format!("{:.2}%", 100.0 * it), "unavailable")
        }
        Quantity::PauseP50Ns => ("Median pause", length, "no pause"),
        Quantity::PauseP99Ns => ("99th percentile", length, "no pause"),
        Quantity::PauseMaxNs => ("Longest pause", length, "no pause"),
        Quantity::AllocatedBytesPerSecond => ("Allocation", flow, "unavailable"),
        Quantity::LiveSetBytes => ("Live set", |it| bytes(it as u64), "no collection"),
        Quantity::ApplicationCores => ("Application's CPU", |it| cores(it * 1e9), "unavailable"),
    };
    let changed = before.zip(after).filter(|_| is_changed == Some(true));
    let verdict = match (changed, is_changed) {
        (Some((before, after)), _) => change(before, after),
        (None, Some(_)) => "-".into(),
        (None, None) => "not judged".into(),
    };
    let [before, after] = [before, after].map(|value| value.map_or(none.into(), show));
    (vec![name.into(), before, after, verdict], changed.map(|(before, after)| after > before))
}

fn place(it: &Change, show: fn(f64) -> String) -> (Vec<String>, Option<bool>) {
    let caller = it.caller.as_ref().map_or(String::new(), |caller| format!("{caller} in "));
    let mut cells = vec![format!("{caller}{}", it.name)];
    cells.extend(it.class.as_deref().map(String::from));
    for Amount { share, per_second } in [it.before, it.after] {
        cells.extend([show(per_second), percent(share)]);
    }
    cells.push(change(it.before.per_second, it.after.per_second));
    (cells, Some(it.after.per_second > it.before.per_second))
}

fn change(before: f64, after: f64) -> String {
    match after / before {
        f64::INFINITY => "new".into(),
        0.0 => "gone".into(),
        factor @ 3.0.. => format!("{factor:.1} times"),
        factor => format!("{:+.0}%", 100.0 * (factor - 1.0)),
    }
}

fn flow(per_second: f64) -> String {
    format!("{}/s", bytes(per_second as u64))
}

fn cores(ns_per_second: f64) -> String {
    format!("{:.2} cores", ns_per_second / 1e9)
}
