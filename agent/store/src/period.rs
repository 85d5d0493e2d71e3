//! A window of a history: the merge of its segments.

use crate::{
    CallStacks, Coverage, History, Measure, MethodOrder, MethodReport, PauseStatistics, Profile,
    SiteReport, Uncovered, Window,
    census::Kept,
    pauses::Pauses,
    row::{Row, Topic},
    segments::{Counts, Segment},
    window::nanoseconds,
};
use jiff::Timestamp;
use model::{Event, Figure};
use std::{borrow::Cow, ops::Range};

pub struct Period<'a> {
    pub history: &'a History,
    /// From the start of a segment to the end of one.
    seconds: Range<i64>,
    /// It is all since the attach, so the running totals answer. Those outlast the segments.
    is_whole: bool,
}

impl History {
    pub fn whole(&self) -> Period<'_> {
        let seconds = i64::MIN..self.latest.as_second() + 1;
        Period { history: self, seconds, is_whole: true }
    }

    /// The window is widened to whole segments, and cut to what is kept.
    pub fn during(&self, window: Window) -> Result<Period<'_>, Uncovered> {
        let Range { start, end } = window.range(self.latest);
        if start <= self.attached_at && end >= self.latest {
            return Ok(self.whole());
        }
        let kept = self.kept_since()..self.latest;
        if start >= end && window.since.is_some() && window.until.is_some() {
            return Err(Uncovered::Backwards);
        }
        if start >= kept.end || end <= kept.start {
            return Err(Uncovered::Outside(kept));
        }
        let end = end.min(kept.end);
        let last = end.as_second() - i64::from(end.subsec_nanosecond() == 0 && end < kept.end);
        let first = self.segments.span_of(start.max(kept.start).as_second());
        let seconds = first.start..self.segments.span_of(last).end.max(first.end);
        let period = Period { history: self, seconds, is_whole: false };
        if period.coverage().observed_ns == 0 { Err(Uncovered::InGap) } else { Ok(period) }
    }

    fn kept_since(&self) -> Timestamp {
        time(self.segments.kept_since).max(self.attached_at).min(self.latest)
    }
}

impl<'a> Period<'a> {
    pub fn coverage(&self) -> Coverage {
        let history = self.history;
        let Range { start: since, end: until } = self.range();
        let missing = history.gaps.iter().map(|gap| {
            nanoseconds(gap.since.max(since)..gap.until.unwrap_or(gap.since).min(until))
        });
        let observed_ns = missing.fold(nanoseconds(since..until), u64::saturating_sub);
        let Counts { lost_pauses, lost_samples, .. } = self.counts();
        Coverage { since, until, observed_ns, lost_pauses, lost_samples }
    }

    pub fn statistics(&self) -> PauseStatistics {
        if self.is_whole {
            return self.history.pauses.statistics();
        }
        let mut pauses = Pauses::default();
        self.segments().for_each(|segment| segment.stops.add_to(&mut pauses));
        pauses.statistics()
    }

    /// Those that are kept whole, the oldest first: the latest, and each earlier segment's longest.
    pub fn pauses(&self) -> Vec<&'a Event> {
        let recent = &self.history.recent_pauses;
        let oldest = recent.front().map_or(Timestamp::MAX, |event| event.time);
        let longest = self.segments().flat_map(|segment| &segment.stops.longest);
        let mut pauses = Vec::from_iter(longest.filter(|event| event.time < oldest));
        pauses.sort_by_key(|event| event.time);
        pauses.extend(recent.iter().filter(|it| self.seconds.contains(&it.time.as_second())));
        pauses
    }

    /// `None` if sites are unavailable, or were not asked for. Whatever is sampled is an estimate.
    pub fn sites(&self, limit: usize) -> Option<SiteReport> {
        self.report_sites(limit, true)
    }

    /// Without the rows' stacks.
    pub fn brief_sites(&self, limit: usize) -> Option<SiteReport> {
        self.report_sites(limit, false)
    }

    fn report_sites(&self, limit: usize, has_stacks: bool) -> Option<SiteReport> {
        let topics = [Topic::Allocation, Topic::Threads, Topic::Fates, Topic::Live];
        let profile = self.is_sampled(Figure::Sites).then(|| self.profile(&topics))?;
        let mut report = profile.sites(limit);
        if has_stacks {
            profile.add_stacks(&mut report);
        }
        // Where objects cannot be followed, it takes two censuses to tell.
        if report.suspects.is_none()
            && self.census().is_some_and(|it| {
                it.id > 1 && Some(it.id) == self.history.censuses.latest().map(|it| it.id)
            })
        {
            let suspects = self.history.suspects();
            report.row_counts.suspects = suspects.len();
            report.suspects = Some(suspects.into_iter().take(limit).collect());
        }
        Some(report)
    }

    /// The last that ended in it.
    pub fn census(&self) -> Option<&'a Kept> {
        self.history
            .censuses
            .all()
            .iter()
            .map(|it| &**it)
            .rfind(|it| self.seconds.contains(&it.time.as_second()))
    }

    /// `None` if hot methods are unavailable.
    pub fn methods(&self, limit: usize, order: MethodOrder) -> Option<MethodReport> {
        let report = || self.profile(&[Topic::Cpu]).methods.report(limit, order);
        self.is_sampled(Figure::Methods).then(report)
    }

    pub fn stacks(&self, measure: Measure) -> CallStacks {
        let topic = match measure {
            Measure::Allocation => Topic::Allocation,
            Measure::Live => Topic::Live,
            Measure::Cpu => Topic::Cpu,
        };
        self.profile(&[topic]).stacks(measure)
    }

    pub(crate) fn is_sampled(&self, figure: Figure) -> bool {
        self.history.vm.estimated.contains_key(&figure)
    }

    pub(crate) fn counts(&self) -> Counts {
        if self.is_whole {
            return self.history.counts;
        }
        let mut counts = Counts::default();
        self.segments().for_each(|segment| counts.add(segment.counts));
        counts
    }

    /// The least that a collection left in the heap.
    pub(crate) fn floor_bytes(&self) -> Option<u64> {
        self.segments().filter_map(|segment| segment.stops.floor_bytes).min()
    }

    /// A segment's at a time.
    pub(crate) fn rows(&self, topic: Topic) -> impl Iterator<Item = Row> {
        self.segments().flat_map(move |segment| self.history.segments.rows(segment, topic))
    }

    /// The part of it that the segments still have.
    pub(crate) fn kept(&self) -> Self {
        let segments = &self.history.segments;
        let start = segments.span_of(self.seconds.start.max(segments.kept_since)).start;
        Self { history: self.history, seconds: start..self.seconds.end, is_whole: false }
    }

    /// What is kept of it, in at most `count` parts of about equal length.
    pub(crate) fn split(&self, count: usize) -> Vec<Self> {
        let segments = &self.history.segments;
        let mut start = self.kept().seconds.start;
        let length = (self.seconds.end - start - 1) / count as i64 + 1;
        let mut parts = Vec::new();
        while start < self.seconds.end {
            let end = segments.span_of(start + length - 1).end.min(self.seconds.end);
            parts.push(Self { history: self.history, seconds: start..end, is_whole: false });
            start = end;
        }
        parts
    }

    fn range(&self) -> Range<Timestamp> {
        let history = self.history;
        let first = if self.is_whole { history.attached_at } else { history.kept_since() };
        time(self.seconds.start).max(first)..time(self.seconds.end).min(history.latest)
    }

    fn segments(&self) -> impl Iterator<Item = &'a Segment> + use<'a> {
        self.history.segments.starting_in(self.seconds.clone())
    }

    /// It has these topics, at least. With [`Topic::Live`] come all states, as at the end.
    fn profile(&self, topics: &[Topic]) -> Cow<'a, Profile> {
        if self.is_whole {
            return Cow::Borrowed(&self.history.profile);
        }
        let mut profile = Profile::default();
        for &topic in Topic::FLOWS.iter().filter(|topic| topics.contains(topic)) {
            self.rows(topic).for_each(|row| profile.add(&row));
        }
        if topics.contains(&Topic::Live) {
            let segments = &self.history.segments;
            let backwards = || segments.starting_in(i64::MIN..self.seconds.end).rev();
            profile.bytes_by_age = backwards().find_map(|segment| segment.bytes_by_age.clone());
            if let Some((last, count)) = backwards().find_map(|it| Some((it, it.suspect_count?))) {
                let rows = Topic::STATES.map(|topic| segments.rows(last, topic));
                profile.survival.set_state(&rows.concat(), count);
            }
        }
        Cow::Owned(profile)
    }
}

fn time(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap_or(if second < 0 {
        Timestamp::MIN
    } else {
        Timestamp::MAX
    })
}
