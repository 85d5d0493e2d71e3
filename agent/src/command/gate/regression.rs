//! Which figures of a diff have changed for the worse. In each of them, more is worse.

use super::{
    Objection::{self, Met, Unchecked},
    condition::Condition,
};
use crate::command::values::json_name;
use export::format::{bytes, millis};
use store::diff::{
    Diff, FigureChange,
    Quantity::{self, *},
};

/// The longest pause is no sample, and so has no test.
pub const JUDGED: [Quantity; 7] = [
    PausesPerSecond,
    StoppedShare,
    PauseP50Ns,
    PauseP99Ns,
    AllocatedBytesPerSecond,
    LiveSetBytes,
    ApplicationCores,
];

/// `all` has the exceptions.
pub fn judge(diff: &Diff, all: &[Condition]) -> Vec<Objection> {
    let is_wanted = |change: &&FigureChange| {
        JUDGED.contains(&change.figure)
            && !all
                .iter()
                .any(|it| matches!(*it, Condition::ExceptFigure(it) if it == change.figure))
    };
    let lost = diff.after.window.lost_pauses;
    let lost = (lost > 0).then(|| Unchecked(format!("{lost} pauses were lost")));
    diff.figures.iter().filter(is_wanted).filter_map(objection).chain(lost).collect()
}

fn objection(change: &FigureChange) -> Option<Objection> {
    let &FigureChange { figure, before, after, is_changed } = change;
    let name = json_name(&figure);
    let unchecked = |why| Unchecked(format!("{name} {why}; to do without it, add except={name}"));
    let Some((before, after)) = before.zip(after) else {
        return match figure {
            // A side with no pause has been judged by their number.
            PauseP50Ns | PauseP99Ns => None,
            LiveSetBytes => Some(unchecked("needs a collection on each side".into())),
            _ => Some(unchecked("is unavailable on one side or both".into())),
        };
    };
    let rise = format!("rose from {} to {}", show(figure, before), show(figure, after));
    match is_changed {
        _ if after <= before => None,
        Some(is_changed) => is_changed.then(|| Met(format!("{name} {rise}"))),
        None => Some(unchecked(format!("{rise}, in too short a time to tell that from chance"))),
    }
}

fn show(figure: Quantity, value: f64) -> String {
    match figure {
        PausesPerSecond | ApplicationCores => format!("{value:.2}"),
        StoppedShare => format!("{:.2}%", 100.0 * value),
        PauseP50Ns | PauseP99Ns | PauseMaxNs => millis(value as u64),
        AllocatedBytesPerSecond | LiveSetBytes => bytes(value as u64),
    }
}
