//! `frames`: a choice of the kept frames.

use super::{
    packed::Packed,
    question::{Parameters, Refusal},
};
use model::Moment;
use serde::{
    Deserialize, Deserializer, Serialize,
    de::{IntoDeserializer, value::StrDeserializer},
};
use std::sync::Arc;
use store::{History, Instant, KeptFrame, Window};

const USUAL_FRAMES: usize = 100;
const MAX_FRAMES: usize = 1000;
/// An answer has fewer frames than were asked for, rather than more tiles than this.
const MAX_ANSWER_TILES: usize = 4 << 20;
/// A tile's allocation takes about as much room as this many plain tiles.
const ALLOCATION_WEIGHT: usize = 4;

#[derive(Default, Deserialize)]
pub struct Selection {
    #[serde(default)]
    after: u64,
    before: Option<u64>,
    since: Option<Instant>,
    until: Option<Instant>,
    #[serde(default, deserialize_with = "comma_separated")]
    moments: Option<Vec<Moment>>,
    limit: Option<usize>,
    #[serde(default)]
    pick: Pick,
    /// A part of the frames are to be those of the longest collections.
    #[serde(skip)]
    has_longest: bool,
}

/// Which frames to give if more match than fit.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Pick {
    #[default]
    First,
    Last,
    /// At even steps, and ending with the last.
    Spread,
}

#[derive(Serialize)]
pub struct Chosen {
    first_id: Option<u64>,
    latest_id: Option<u64>,
    matching: usize,
    #[serde(flatten)]
    frames: Packed,
}

impl Parameters for Selection {
    const NAMES: &[&str] = &["after", "before", "since", "until", "moments", "limit", "pick"];
    const RULE: &str = "after, before and limit must be whole numbers; pick first, last or \
                        spread; and moments some of before_collection,after_collection,timer";
}

impl Selection {
    pub fn overview(limit: usize) -> Self {
        Self { limit: Some(limit), pick: Pick::Spread, has_longest: true, ..Self::default() }
    }
}

impl Chosen {
    pub fn count(&self) -> usize {
        self.frames.0.len()
    }
}

fn comma_separated<'de, D: Deserializer<'de>>(text: D) -> Result<Option<Vec<Moment>>, D::Error> {
    let text = String::deserialize(text)?;
    let names =
        text.split(',').map(|name| -> StrDeserializer<D::Error> { name.into_deserializer() });
    let named = names.map(Moment::deserialize).collect::<Result<Vec<_>, _>>()?;
    Ok(Some(Moment::ALL.into_iter().filter(|moment| named.contains(moment)).collect()))
}

pub fn frames(history: &History, selection: Selection) -> Result<Chosen, Refusal> {
    let Selection { after, before, since, until, moments, limit, pick, has_longest } = selection;
    let kept = history.frames();
    let in_range = kept.after(after).take_while(|frame| before.is_none_or(|id| frame.id < id));
    let time = Window { since, until }.range(history.latest());
    let in_range = in_range.filter(|frame| (time.start..=time.end).contains(&frame.time));
    let matching = Vec::from_iter(
        in_range.filter(|frame| moments.as_ref().is_none_or(|it| it.contains(&frame.moment))),
    );
    let mut count = limit.unwrap_or(USUAL_FRAMES).min(MAX_FRAMES).min(matching.len());
    let frames = loop {
        let longest = if has_longest && count < matching.len() { count / 8 * 2 } else { 0 };
        let mut frames = pick.among(&matching, count - longest);
        frames.extend(kept.of_longest(longest).cloned());
        frames.sort_by_key(|frame| frame.id);
        frames.dedup_by_key(|frame| frame.id);
        let tiles: usize =
            frames.iter().map(|it| it.tiles + ALLOCATION_WEIGHT * it.sampled_tiles).sum();
        if tiles <= MAX_ANSWER_TILES || count == 1 {
            break frames;
        }
        count = (count * MAX_ANSWER_TILES / tiles).max(1);
    };
    Ok(Chosen {
        first_id: kept.first().map(|frame| frame.id),
        latest_id: kept.latest().map(|frame| frame.id),
        matching: matching.len(),
        frames: Packed(frames),
    })
}

impl Pick {
    fn among(self, all: &[&Arc<KeptFrame>], count: usize) -> Vec<Arc<KeptFrame>> {
        let index = |nth: usize| match self {
            Self::First => nth,
            Self::Spread if count > 1 => nth * (all.len() - 1) / (count - 1),
            Self::Last | Self::Spread => all.len() - count + nth,
        };
        (0..count).map(|nth| all[index(nth)].clone()).collect()
    }
}
