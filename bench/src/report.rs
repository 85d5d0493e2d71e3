//! Markdown tables, and the raw trials.

use crate::setup::Setup;
use anyhow::Result;
use comfy_table::{Table, presets::ASCII_MARKDOWN};
use serde::Serialize;
use serde_json::json;
use std::fs;

pub fn table(title: &str, heads: &[&str], rows: impl IntoIterator<Item = Vec<String>>) {
    let mut table = Table::new();
    table.load_preset(ASCII_MARKDOWN).set_header(heads).add_rows(rows);
    println!("\n## {title}\n\n{table}");
}

pub fn save(setup: &Setup, name: &str, trials: &impl Serialize) -> Result<()> {
    let path = setup.options.output.join(format!("{}-{name}.json", setup.started));
    let all = json!({ "machine": setup.machine, "quick": setup.options.quick, "trials": trials });
    Ok(fs::write(path, serde_json::to_vec_pretty(&all)?)?)
}
