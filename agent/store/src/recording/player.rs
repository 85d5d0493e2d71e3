//! Plays the records of one section after another as one run, and tells of the gaps between them.

use super::{
    check::{Checker, check_time},
    decode::Decoder,
    records::{Plain, Record},
    totals::{Resumption, Totals},
};
use anyhow::{Context, Result, ensure};
use jiff::{SignedDuration, Timestamp};
use model::{Event, Gap, Handler, What};
use std::{
    io::Read,
    mem,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

/// Only a forged recording has as many.
const MAX_GAPS: usize = 10_000;

/// How long after their time events can be stored: samples and frames; and a pause or cycle,
/// which bears the time of its begin.
const LATEST_SAMPLE: SignedDuration = SignedDuration::from_secs(2);
const LATEST_PAUSE: SignedDuration = SignedDuration::from_mins(5);

pub struct Player<'a, H> {
    handler: &'a mut H,
    /// Nothing later is wanted.
    until: Timestamp,
    stop: &'a AtomicBool,
    checker: Checker,
    /// How far the run has been played, as its writer counted. `None` before the attach.
    played: Option<Resumption>,
    /// What was counted in the stretches that are not played.
    unplayed: Totals,
    /// Whether records were lost since the last that was played.
    is_interrupted: bool,
    has_detached: bool,
    pub gaps: Vec<Gap>,
    /// When the agent attached, and when the first played file begins, if that is later.
    pub late_start: Option<(Timestamp, Timestamp)>,
    /// How many events were impossible, and why the first was.
    pub left_out: Option<(u64, String)>,
}

/// What comes after a section.
#[derive(PartialEq)]
pub enum Next {
    Section,
    File,
    Nothing,
    /// The rest is not wanted.
    Unwanted,
}

/// Plays a file's sections as they are once unpacked. A fuzzer would not get past the checksums.
pub fn play_records(mut records: &[u8], handler: &mut impl Handler) -> Result<()> {
    let stop = AtomicBool::default();
    let mut player = Player::new(handler, Timestamp::MAX, &stop);
    while player.play(&mut records)? == Next::Section {}
    Ok(())
}

impl<'a, H: Handler> Player<'a, H> {
    pub fn new(handler: &'a mut H, until: Timestamp, stop: &'a AtomicBool) -> Self {
        Self {
            handler,
            until,
            stop,
            checker: Checker::default(),
            played: None,
            unplayed: Totals::default(),
            is_interrupted: false,
            has_detached: false,
            gaps: Vec::new(),
            late_start: None,
            left_out: None,
        }
    }

    /// The time of the latest event so far.
    pub fn latest(&self) -> Option<Timestamp> {
        self.played.as_ref().map(|played| played.time)
    }

    /// Reads up to the section's last record.
    pub fn play(&mut self, stream: &mut impl Read) -> Result<Next> {
        let mut decoder = Decoder::default();
        loop {
            let past = self.latest().map(|latest| latest.duration_since(self.until));
            if past > Some(LATEST_PAUSE) || self.stop.load(Relaxed) {
                return Ok(Next::Unwanted);
            }
            let skips_bulk = past > Some(LATEST_SAMPLE);
            let Some(record) = Record::read(stream, skips_bulk)? else { continue };
            match record {
                Record::Plain(Plain::SectionEnd) => return Ok(Next::Section),
                Record::Plain(Plain::End { is_continued: true }) => return Ok(Next::File),
                Record::Plain(Plain::End { is_continued: false }) => return Ok(Next::Nothing),
                Record::Plain(Plain::Resumption(resumption)) => self.resume(*resumption)?,
                Record::Plain(Plain::Event(Event { what: What::Heap(_), .. })) if skips_bulk => {}
                Record::Plain(Plain::Event(mut event)) => {
                    if let What::Heap(frame) = &mut event.what {
                        decoder.fill(frame)?;
                    }
                    self.publish(event)?;
                }
                Record::Bulk(record) => {
                    if let Some((time, what)) = decoder.add(record)? {
                        let played = self.played.as_ref();
                        let pid = played.context("samples come before the attach")?.pid;
                        self.publish(Event { pid, time, what })?;
                    }
                }
            }
        }
    }

    /// Says that records are missing before whatever is played next.
    pub fn interrupt(&mut self) {
        self.is_interrupted = true;
    }

    /// Says that nothing more will be played.
    pub fn finish(&mut self) {
        if let Some(since) = self.latest().filter(|_| self.is_interrupted && !self.has_detached) {
            self.publish_gap(Gap { since, until: None, pauses: None });
        }
    }

    fn resume(&mut self, resumption: Resumption) -> Result<()> {
        let Resumption { pid, attached_at, time, sections, pauses, .. } = resumption;
        check_time(time)?;
        if self.played.is_none() {
            let attached = What::Attached(resumption.vm.clone());
            // Files that were rotated away are no loss.
            if !self.is_interrupted {
                self.publish(Event { pid, time, what: attached })?;
                self.late_start = Some((attached_at, time));
                (self.unplayed, self.played) = (resumption.totals.clone(), Some(resumption));
                return Ok(());
            }
            self.publish(Event { pid, time: attached_at, what: attached })?;
        }
        let played = self.played.as_mut().context("it resumes before the attach")?;
        ensure!(played.pid == pid, "a section is of a JVM that was not attached to");
        let due = played.next_section();
        ensure!(sections.is_none() || sections >= due, "a section is out of its place");
        ensure!(self.gaps.len() < MAX_GAPS, "it has over {MAX_GAPS} gaps");
        let until = time.max(played.time);
        let before = mem::replace(played, Resumption { time: until, ..resumption });
        if mem::take(&mut self.is_interrupted) || sections.is_some() && sections != due {
            self.unplayed.add_growth(before.totals, played.totals.clone());
            let pauses = pauses.zip(before.pauses).and_then(|(all, seen)| all.checked_sub(seen));
            // Damage can fall between two sections, and cost nothing.
            if until > before.time || pauses != Some(0) {
                self.publish_gap(Gap { since: before.time, until: Some(until), pauses });
            }
        }
        Ok(())
    }

    fn publish_gap(&mut self, gap: Gap) {
        let Some(Resumption { pid, time, totals, .. }) = self.played.clone() else { return };
        self.gaps.push(gap);
        self.handler.handle(&Event { pid, time: gap.since, what: What::Gap(gap) });
        self.hand_over(Event { pid, time, what: What::Loss(totals.loss) });
    }

    fn publish(&mut self, event: Event) -> Result<()> {
        let verdict = self.checker.check(&event);
        let pid = self.played.as_ref().map(|played| played.pid);
        if let What::Attached(_) = event.what {
            ensure!(pid.is_none(), "it attaches twice");
            verdict?;
        } else {
            ensure!(pid == Some(event.pid), "an event is of a JVM that was not attached to");
            if let Err(why) = verdict {
                self.left_out.get_or_insert_with(|| (0, why.to_string())).0 += 1;
                return Ok(());
            }
        }
        self.has_detached |= matches!(event.what, What::Detached { .. });
        Resumption::follow(&mut self.played, &event);
        self.hand_over(event);
        Ok(())
    }

    fn hand_over(&mut self, mut event: Event) {
        self.unplayed.subtract_from(&mut event.what);
        if let What::Loss(loss) = &mut event.what {
            let missing = self.gaps.iter().filter_map(|gap| gap.pauses);
            loss.pauses = missing.fold(loss.pauses, u64::saturating_add);
            loss.gaps = self.gaps.len() as u64;
        }
        self.handler.handle(&event);
    }
}
