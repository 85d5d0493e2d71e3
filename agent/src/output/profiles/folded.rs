//! Folded stacks: a line for each stack, from the outermost frame in, and then its weight.

use crate::analysis::CallStacks;
use std::collections::BTreeMap;

pub fn encode(stacks: &CallStacks) -> String {
    // Stacks can differ in what is not shown, such as a bytecode index.
    let mut lines = BTreeMap::<String, u64>::new();
    for total in stacks.totals() {
        let frames = total.stack.frames.iter().rev().map(|frame| frame.to_string());
        let names = frames.chain(total.class.map(|class| class.to_string()));
        let line = Vec::from_iter(names.map(|name| name.replace(';', ":"))).join(";");
        let weight = lines.entry(line).or_default();
        *weight = weight.saturating_add(total.weight);
    }
    lines.iter().map(|(line, weight)| format!("{line} {weight}\n")).collect()
}
