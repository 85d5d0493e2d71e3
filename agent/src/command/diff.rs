//! `agent diff`.

use super::{
    ending,
    gate::FailOn,
    reading::{self, Span},
};
use anyhow::{Context, Result};
use export::printer::{print, print_json};
use std::{
    ffi::{OsStr, OsString},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    process::ExitCode,
    sync::Arc,
};
use store::{Window, diff::Diff, recording::Recording};

const EXAMPLES: &str = "Examples:
  agent diff old.gcr new.gcr                  two recordings
  agent diff run.gcr@10m..5m run.gcr@5m..     five minutes, and the last five
  agent diff run.gcr@..2030-01-31T12:00:00Z run.gcr@2030-01-31T12:00:00Z..
  agent diff old.gcr new.gcr --fail-on regression";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// A recording, or a window of one as FILE@SINCE..UNTIL; either end can be left out
    before: OsString,
    /// The same, to compare with that
    after: OsString,
    #[command(flatten)]
    span: Span,
    /// Print JSON instead of text
    #[arg(long, conflicts_with = "html")]
    json: bool,
    /// Write a page, which must not exist yet, instead of text
    #[arg(long, value_name = "PATH")]
    html: Option<PathBuf>,
    #[command(flatten)]
    fail_on: FailOn,
}

pub fn run(
    Arguments { before, after, span, json, html, fail_on }: Arguments,
) -> Result<Option<ExitCode>> {
    let gate = Arc::new(fail_on.gate_of_diff());
    html.as_deref().map_or(Ok(()), |path| reading::check_new(path, "--html"))?;
    let recordings = [recording(&before, span.window())?, recording(&after, span.window())?];
    let judge = gate.clone();
    gate.conclude(ending::run(async |ending| {
        let work = move |stop: &_| {
            let [before, after] = recordings.map(|recording| reading::figures(recording, stop));
            let ((before, first_notes), (after, second_notes)) = (before?, after?);
            let diff = Diff::of(&before.whole(), &after.whole());
            for (side, notes) in [("first", first_notes), ("second", second_notes)] {
                notes.iter().for_each(|note| log::warn!("in the {side}, {note}"));
            }
            let shown = match html {
                Some(path) => reading::write_new(&path, &export::diff::html(&diff), "--html"),
                None if json => Ok(print_json(&diff)?),
                None => Ok(print(&export::diff::text(&diff))?),
            };
            judge.judge_change(&diff, &after);
            reading::unless_unread(shown)
        };
        ending.after(work).await
    }))
}

/// A file whose own name has an `@` is taken as it is. `usual` gives the ends that are left out.
fn recording(operand: &OsStr, usual: Window) -> Result<Recording> {
    let bytes = operand.as_bytes();
    let at = bytes.iter().rposition(|&byte| byte == b'@').filter(|_| !Path::new(operand).exists());
    let Some(at) = at else { return Ok(Recording { file: operand.into(), window: usual }) };
    let text = String::from_utf8_lossy(&bytes[at + 1..]);
    let advice = || format!("{operand:?} is no file, nor a window such as run.gcr@10m..5m");
    let (since, until) = text.split_once("..").with_context(advice)?;
    let end = |text: &str, usual| match text.trim() {
        "" => Ok(usual),
        text => text.parse().map(Some).map_err(anyhow::Error::msg).with_context(advice),
    };
    let window = Window { since: end(since, usual.since)?, until: end(until, usual.until)? };
    Ok(Recording { file: OsStr::from_bytes(&bytes[..at]).into(), window })
}
