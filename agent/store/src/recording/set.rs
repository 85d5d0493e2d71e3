//! Plays a recording's files in order, reads on after damage, and says what is amiss.

use super::{
    blocks::{Blocks, Stop},
    parts::{self, Part},
    player::{Next, Player},
    records::printable,
};
use anyhow::{Context, Result, bail};
use model::{Gap, Handler};
use std::{
    io::{BufReader, Read},
    path::Path,
};

/// Of one file's faults, and of the gaps, only the first few are spelt out.
const MAX_NOTES: usize = 20;

/// Feeds a recording's events to a handler: those of the files that were rotated out of `file`,
/// then its own. Returns what a reader should be told of it, such as that its end is cut off.
pub fn play(file: &Path, handler: &mut impl Handler) -> Result<Vec<String>> {
    play_set(file, handler).with_context(|| format!("cannot read {file:?}"))
}

fn play_set(path: &Path, handler: &mut impl Handler) -> Result<Vec<String>> {
    let mut notes = Vec::new();
    let parts = parts::find(path, &mut notes)?;
    if let [first, .., last] = &parts.all[..] {
        let (count, first, last) = (parts.all.len(), &first.name, &last.name);
        notes.push(format!(
            "the recording is in {count} files, read in order from {first} to {last}"
        ));
    }
    let (mut player, mut previous, mut is_continued) = (Player::new(handler), None, false);
    if parts.lacks_oldest {
        player.interrupt();
    }
    let mut faults = Vec::new();
    for part in parts.all {
        let number = part.header.part;
        if previous.replace(number).is_some_and(|previous| number - previous > 1) {
            faults.push(format!("a file before {} is missing", part.name));
            player.interrupt();
        }
        is_continued = play_part(part, &mut player, &mut faults);
    }
    if parts.lacks_newest && is_continued {
        player.interrupt();
    }
    player.finish();
    if player.latest().is_none() {
        bail!("it holds no events{}", faults.first().map_or(String::new(), |it| format!(": {it}")));
    }
    if let Some((attached_at, begin)) = player.late_start {
        notes.push(format!(
            "the files from the attach at {attached_at:.0} on are not included, so all figures \
             count from {begin:.0}"
        ));
    }
    notes.extend(faults);
    notes.extend(player.gaps.iter().take(MAX_NOTES).map(Gap::to_string));
    if let more @ 1.. = player.gaps.len().saturating_sub(MAX_NOTES) {
        notes.push(format!("the recording has {more} more gaps"));
    }
    if is_continued && !parts.lacks_newest {
        notes.push("the recording went on in a later file; give the name that --record had".into());
    }
    if let Some((count, why)) = player.left_out {
        notes.push(format!("impossible events were left out, {count} in all; in the first, {why}"));
    }
    Ok(notes)
}

/// Returns whether it says that another file followed.
fn play_part(part: Part, player: &mut Player<impl Handler>, faults: &mut Vec<String>) -> bool {
    let Part { name, header, file } = part;
    let (size, most_faults) = (file.metadata().map_or(0, |it| it.len()), faults.len() + MAX_NOTES);
    let mut blocks = Blocks::new(BufReader::new(file), header.run);
    loop {
        let why = match play_section(&mut blocks, player) {
            Ok(Next::Section) => {
                blocks.expect_section();
                continue;
            }
            Ok(next) => {
                if let unread @ 1.. = size.saturating_sub(blocks.whole.end) {
                    faults.push(format!(
                        "{name} has {unread} bytes after its end, which are ignored"
                    ));
                }
                return next == Next::File;
            }
            Err(why) => why,
        };
        player.interrupt();
        let fault = fault(&blocks, &why);
        let goes_on = blocks.find_section();
        if faults.len() < most_faults {
            faults.push(match goes_on {
                true => format!("{name} {fault}; it is read on from byte {}", blocks.whole.start),
                false => format!("{name} {fault}, and is read up to there"),
            });
        }
        if !goes_on {
            return false;
        }
    }
}

fn play_section(blocks: &mut Blocks<impl Read>, player: &mut Player<impl Handler>) -> Result<Next> {
    player.play(&mut blocks.unpacked()?)
}

fn fault(blocks: &Blocks<impl Read>, why: &anyhow::Error) -> String {
    let offset = blocks.whole.end;
    match &blocks.stop {
        Some(Stop::End | Stop::Cut) => {
            "is cut short (by a crash or a full disk, or it is still being written)".into()
        }
        Some(Stop::Damage) => format!("is damaged at byte {offset}"),
        Some(Stop::Unreadable(why)) => format!("cannot be read at byte {offset} ({why})"),
        None => format!("is malformed before byte {offset} ({})", printable(&why.to_string())),
    }
}
