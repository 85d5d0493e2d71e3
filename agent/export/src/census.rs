//! A census in the terminal.

use crate::format::{bytes, percent, table};
use model::census::{Census, Holder};
use store::share;

const HOLDERS: usize = 10;
const CLASSES: usize = 15;
const LOADERS: usize = 5;
/// A longer path loses its middle.
const STEPS: usize = 8;

pub fn text(census: &Census) -> String {
    let part = |part: u64| percent(share(part, census.bytes));
    let holders = census.holders.iter().take(HOLDERS).map(|holder| {
        format!("{:>8}  {:>6}  {}", bytes(holder.retained_bytes), part(holder.retained_bytes), path(holder))
    });
    let classes = census.classes.iter().take(CLASSES);
    let classes = classes.map(|it| vec![it.class.to_string(), it.objects.to_string(), bytes(it.bytes), part(it.bytes)]);
    let loaders = census.loaders.iter().take(LOADERS).map(|it| {
        vec![it.loader.to_string(), it.loaders.to_string(), it.classes.to_string(), it.objects.to_string(), bytes(it.bytes)]
    });
    [
        totals(census).join("\n"),
        format!("RETAINED   SHARE  HOLDER\n{}", Vec::from_iter(holders).join("\n")),
        table(&["CLASS", "OBJECTS", "BYTES", "SHARE"], 1, classes.collect()),
        table(&["CLASS LOADER", "LOADERS", "CLASSES", "OBJECTS", "BYTES"], 1, loaders.collect()),
    ]
    .join("\n\n")
}

/// A few sentences.
pub fn totals(census: &Census) -> Vec<String> {
    let parts = [
        (census.shared_bytes, "is shared by several holders"),
        (census.soft_bytes, "is only softly held"),
        (census.finalizer_bytes, "waits for finalizers"),
    ];
    let parts = parts.into_iter().filter(|it| it.0 > 0).map(|(part, what)| format!("{} {what}", bytes(part)));
    let parts = parts.reduce(|all, part| format!("{all}, {part}")).map(|it| format!("; of that, {it}"));
    let sentences = [
        format!("{} is reachable, in {} objects{}.", bytes(census.bytes), census.objects, parts.unwrap_or_default()),
        format!("Besides that, {} is garbage and {} is only weakly held.", bytes(census.garbage_bytes), bytes(census.weak_bytes)),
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
    let mut steps = Vec::from_iter(holder.path.split(" → "));
    if steps.len() > STEPS {
        // The field that it is named by is never cut.
        let field = holder.name.rsplit('.').next().unwrap_or_default();
        let named = steps.iter().rposition(|step| step.split(" (").next().is_some_and(|it| it.ends_with(&format!(".{field}"))));
        let end = (steps.len() + 2 - STEPS).min(named.filter(|&it| it > 0).unwrap_or(usize::MAX));
        if end > 2 {
            steps.splice(1..end, ["…"]);
        }
    }
    let caveat = match (&holder.shared_with, holder.kind.caveat()) {
        (Some(other), _) => Some(format!("shared with {other}")),
        (None, caveat) => caveat.map(String::from),
    };
    let error = (holder.error_bytes > holder.retained_bytes / 100).then(|| format!("± {}", bytes(holder.error_bytes)));
    let remarks = caveat.into_iter().chain(error).map(|it| format!("  [{it}]"));
    steps.join(" → ") + &String::from_iter(remarks)
}
