//! A census in the terminal.

use crate::format::{bytes, percent, table};
use model::census::{Census, Holder};
use store::{census::Changes, share};

const HOLDERS: usize = 10;
const CLASSES: usize = 15;
const LOADERS: usize = 5;
/// Of a longer path, only its root, the field that it is named by and its end are shown.
const STEPS: usize = 8;

pub fn text(census: &Census) -> String {
    let part = |part: u64| percent(share(part, census.bytes));
    let classes = census.classes.iter().take(CLASSES);
    let classes = classes.map(|it| {
        vec![it.class.to_string(), it.objects.to_string(), bytes(it.bytes), part(it.bytes)]
    });
    let loaders = census.loaders.iter().take(LOADERS).map(|it| {
        vec![
            it.loader.to_string(),
            it.loaders.to_string(),
            it.classes.to_string(),
            it.objects.to_string(),
            bytes(it.bytes),
        ]
    });
    [
        totals(census).join("\n"),
        holders(&census.holders, census.bytes),
        table(&["CLASS", "OBJECTS", "BYTES", "SHARE"], 1, classes.collect()),
        table(&["CLASS LOADER", "LOADERS", "CLASSES", "OBJECTS", "BYTES"], 1, loaders.collect()),
    ]
    .join("\n\n")
}

/// `whole` is all that is reachable.
pub fn holders(holders: &[Holder], whole: u64) -> String {
    let lines = holders.iter().take(HOLDERS).map(|it| {
        format!(
            "\n{:>8}  {:>6}  {}",
            bytes(it.retained_bytes),
            percent(share(it.retained_bytes, whole)),
            path(it)
        )
    });
    format!("RETAINED   SHARE  HOLDER{}", String::from_iter(lines))
}

/// Two tables, each with a header and its rows: the holders that changed, and the classes.
pub fn change_tables(changes: &Changes) -> [(Vec<&'static str>, Vec<Vec<String>>); 2] {
    let sizes = |before: Option<u64>, after: Option<u64>| {
        let (was, is) = (before.unwrap_or(0), after.unwrap_or(0));
        let [before, after] = [before, after].map(|it| it.map_or("not listed".into(), bytes));
        [before, after, format!("{}{}", if is < was { '-' } else { '+' }, bytes(is.abs_diff(was)))]
    };
    let holders = changes.holders.iter().take(HOLDERS).map(|it| {
        let caveat = it.kind.caveat().map(|it| format!(" [{it}]")).unwrap_or_default();
        [format!("{}{caveat}", it.name)]
            .into_iter()
            .chain(sizes(it.before_bytes, it.after_bytes))
            .collect()
    });
    let classes = changes.classes.iter().take(CLASSES).map(|it| {
        let objects = format!("{:+}", i128::from(it.after_objects) - i128::from(it.before_objects));
        [it.class.to_string(), objects]
            .into_iter()
            .chain(sizes(Some(it.before_bytes), Some(it.after_bytes)))
            .collect()
    });
    [
        (vec!["HOLDERS THAT CHANGED", "BEFORE", "AFTER", "CHANGE"], holders.collect()),
        (vec!["CLASSES THAT CHANGED", "OBJECTS", "BEFORE", "AFTER", "CHANGE"], classes.collect()),
    ]
}

pub fn changes(changes: &Changes) -> String {
    let total = format!(
        "What is reachable went from {} to {}.",
        bytes(changes.before_bytes),
        bytes(changes.after_bytes)
    );
    let tables = change_tables(changes).into_iter().filter(|it| !it.1.is_empty());
    tables.fold(total, |text, (header, rows)| format!("{text}\n\n{}", table(&header, 1, rows)))
}

/// A few sentences.
fn totals(census: &Census) -> Vec<String> {
    let parts = [
        (census.shared_bytes, "is shared by several holders"),
        (census.soft_bytes, "is only softly held"),
        (census.finalizer_bytes, "waits for finalizers"),
    ];
    let parts = parts
        .into_iter()
        .filter(|it| it.0 > 0)
        .map(|(part, what)| format!("{} {what}", bytes(part)));
    let parts =
        parts.reduce(|all, part| format!("{all}, {part}")).map(|it| format!("; of that, {it}"));
    let (at_least, rest) = match census.is_whole() {
        true => ("", "is garbage"),
        false => ("At least ", "may be garbage, or live and not reached,"),
    };
    let sentences = [
        format!(
            "{at_least}{} is reachable, in {} objects{}.",
            bytes(census.bytes),
            census.objects,
            parts.unwrap_or_default()
        ),
        format!(
            "Besides that, {} {rest} and {} is only weakly held.",
            bytes(census.garbage_bytes),
            bytes(census.weak_bytes)
        ),
        format!(
            "Read in {:.1} s, during which the collector moved objects {} time{}; at least {} was covered.",
            census.duration_ns as f64 / 1e9,
            census.collections,
            if census.collections == 1 { "" } else { "s" },
            percent((census.coverage * 1000.0).floor() / 1000.0)
        ),
    ];
    [&sentences[..], &census.notes].concat()
}

/// With what has to be said of it.
fn path(holder: &Holder) -> String {
    let all = Vec::from_iter(holder.path.split(" → "));
    let field = format!(".{}", holder.name.rsplit('.').next().unwrap_or_default());
    let named = all.iter().rposition(|step| step.ends_with(&field)).unwrap_or(0);
    let is_kept =
        |at: usize| all.len() <= STEPS || at == 0 || at.abs_diff(named) <= 1 || at + 3 >= all.len();
    let mut steps =
        Vec::from_iter((0..all.len()).map(|at| if is_kept(at) { all[at] } else { "…" }));
    steps.dedup_by(|a, b| (*a, *b) == ("…", "…"));
    let caveat = match (&holder.shared_with, holder.kind.caveat()) {
        (Some(other), _) => Some(format!("shared with {other}")),
        (None, caveat) => caveat.map(String::from),
    };
    let error = (holder.error_bytes > holder.retained_bytes / 100)
        .then(|| format!("± {}", bytes(holder.error_bytes)));
    let remarks = caveat.into_iter().chain(error).map(|it| format!("  [{it}]"));
    steps.join(" → ") + &String::from_iter(remarks)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_census_did_not_reach_is_not_called_garbage() {
        let said = |coverage| totals(&Census { coverage, ..Census::default() }).concat();
        assert!(said(1.0).contains("is garbage") && !said(1.0).contains("At least"));
        assert!(!said(0.7).contains("is garbage") && said(0.7).starts_with("At least"));
    }
}
