//! Plays a recording's files in order, reads on after damage, and says what is amiss.

use super::{
    blocks::{Blocks, Stop},
    clip::Clip,
    parts::{self, Part, Parts},
    player::{Next, Player},
    records::printable,
    seeking::skip_to,
};
use crate::{Uncovered, Window};
use anyhow::{Context, Result, bail, ensure};
use jiff::{SignedDuration, Timestamp};
use model::{Bus, Event, Handler, Source};
use std::{
    io::{BufReader, Read, Seek, SeekFrom},
    ops::Range,
    path::PathBuf,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

/// Of one file's faults, and of the gaps, only the first few are spelt out.
const MAX_NOTES: usize = 20;

/// Totals are read once a second, and a window needs the last reading before it.
const LEAD: SignedDuration = SignedDuration::from_secs(2);

/// The events of the files that were rotated out of `file`, then its own; as far as in `window`.
pub struct Recording {
    pub file: PathBuf,
    pub window: Window,
}

impl Source for Recording {
    /// What a reader should be told of it, such as that its end is cut off.
    type Notes = Vec<String>;

    fn publish(self, bus: &mut Bus, stop: &AtomicBool) -> Result<Vec<String>> {
        self.play(bus, stop).with_context(|| format!("cannot read {:?}", self.file))
    }
}

/// Keeps the time of the first event and of the latest.
#[derive(Default)]
struct Extent(Option<Range<Timestamp>>);

impl Handler for Extent {
    fn handle(&mut self, &Event { time, .. }: &Event) {
        let extent = self.0.get_or_insert(time..time);
        extent.end = extent.end.max(time);
    }
}

impl Recording {
    fn play(&self, bus: &mut Bus, stop: &AtomicBool) -> Result<Vec<String>> {
        if self.window == Window::WHOLE {
            return self.play_range(Timestamp::MIN..Timestamp::MAX, bus, stop);
        }
        let latest =
            if self.window.has_age() { self.extent(true, stop)?.end } else { Timestamp::MAX };
        let range = self.window.range(latest);
        ensure!(range.start < range.end, Uncovered::Backwards);
        let mut clip = Clip::new(bus, range.clone());
        let notes = self.play_range(range, &mut clip, stop)?;
        if !clip.has_begun() {
            bail!(Uncovered::Outside(
                self.extent(false, stop)?.start..self.extent(true, stop)?.end
            ));
        }
        Ok(notes)
    }

    /// Of its last few events, or of its first.
    fn extent(&self, is_end: bool, stop: &AtomicBool) -> Result<Range<Timestamp>> {
        let (mut extent, time) =
            (Extent::default(), if is_end { Timestamp::MAX } else { Timestamp::MIN });
        self.play_range(time..time, &mut extent, stop)?;
        extent.0.context("it holds no events")
    }

    /// The handler gets some events from around the range too.
    fn play_range(
        &self,
        range: Range<Timestamp>,
        handler: &mut impl Handler,
        stop: &AtomicBool,
    ) -> Result<Vec<String>> {
        let mut notes = Vec::new();
        let mut parts = parts::find(&self.file, &mut notes)?;
        if let [first, .., last] = &parts.all[..] {
            let (count, first, last) = (parts.all.len(), &first.name, &last.name);
            notes.push(format!(
                "the recording is in {count} files, read in order from {first} to {last}"
            ));
        }
        if let Ok(time) = range.start.checked_sub(LEAD)
            && skip_to(&mut parts.all, time)?
        {
            parts.lacks_oldest = false;
        }
        notes.extend(play_parts(parts, &range, Player::new(handler, range.end, stop))?);
        ensure!(!stop.load(Relaxed), "it was stopped before the end");
        Ok(notes)
    }
}

fn play_parts(
    parts: Parts,
    range: &Range<Timestamp>,
    mut player: Player<impl Handler>,
) -> Result<Vec<String>> {
    let (mut notes, mut previous, mut next) = (Vec::new(), None, Next::Nothing);
    if parts.lacks_oldest {
        player.interrupt();
    }
    for part in parts.all {
        let number = part.header.part;
        if previous.replace(number).is_some_and(|previous| number - previous > 1) {
            notes.push(format!("a file before {} is missing", part.name));
            player.interrupt();
        }
        next = play_part(part, &mut player, &mut notes)?;
        if next == Next::Unwanted {
            break;
        }
    }
    if parts.lacks_newest && next == Next::File {
        player.interrupt();
    }
    player.finish();
    if player.latest().is_none() && next != Next::Unwanted {
        bail!("it holds no events{}", notes.first().map_or(String::new(), |it| format!(": {it}")));
    }
    if let Some((attached_at, begin)) = player.late_start.filter(|&(_, begin)| begin > range.start)
    {
        let note = format!(
            "the files from the attach at {attached_at:.0} on are not included, so all figures \
             count from {begin:.0}"
        );
        notes.insert(0, note);
    }
    player.gaps.retain(|gap| gap.since < range.end && gap.until.is_none_or(|it| it > range.start));
    notes.extend(player.gaps.iter().take(MAX_NOTES).map(ToString::to_string));
    if let more @ 1.. = player.gaps.len().saturating_sub(MAX_NOTES) {
        notes.push(format!("the recording has {more} more gaps"));
    }
    if next == Next::File && !parts.lacks_newest {
        notes.push("the recording went on in a later file; give the name that --record had".into());
    }
    if let Some((count, why)) = player.left_out {
        notes.push(format!("impossible events were left out, {count} in all; in the first, {why}"));
    }
    Ok(notes)
}

fn play_part(
    part: Part,
    player: &mut Player<impl Handler>,
    faults: &mut Vec<String>,
) -> Result<Next> {
    let Part { name, header, mut file, start } = part;
    let (size, most_faults) = (file.metadata().map_or(0, |it| it.len()), faults.len() + MAX_NOTES);
    file.seek(SeekFrom::Start(start))?;
    let mut blocks = Blocks::new(BufReader::new(file), header.run, start);
    loop {
        let why = match play_section(&mut blocks, player) {
            Ok(Next::Section) => {
                blocks.expect_section();
                continue;
            }
            Ok(Next::Unwanted) => return Ok(Next::Unwanted),
            Ok(next) => {
                if let unread @ 1.. = size.saturating_sub(blocks.whole.end) {
                    faults.push(format!(
                        "{name} has {unread} bytes after its end, which are ignored"
                    ));
                }
                return Ok(next);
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
            return Ok(Next::Nothing);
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
