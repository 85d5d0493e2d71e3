//! A space's lists of tiles, as changes to the lists that it had in the frame before.

use anyhow::{Result, ensure};
use model::{MAX_TILES, TileKind, Tiles};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Columns {
    kinds: Changes<TileKind>,
    used_bytes: Changes<u32>,
    live_bytes: Option<Changes<Option<u32>>>,
}

/// For each run: keep so many tiles as they were, then give so many one value.
#[derive(Serialize, Deserialize)]
struct Changes<T> {
    keep: Vec<u32>,
    set: Vec<u32>,
    to: Vec<T>,
}

fn lists(tiles: Option<&Tiles>) -> (&[TileKind], &[u32], &[Option<u32>]) {
    tiles.map_or_else(Default::default, |it| {
        (&it.kinds[..], &it.used_bytes[..], it.live_bytes.as_deref().unwrap_or_default())
    })
}

/// All but the lists.
pub fn hollow(tiles: &Tiles) -> Tiles {
    let (name, live_unavailable) = (tiles.name.clone(), tiles.live_unavailable.clone());
    let (kinds, used_bytes) = (Vec::new(), Vec::new());
    Tiles { name, kinds, used_bytes, live_bytes: None, live_unavailable, ..*tiles }
}

impl Columns {
    pub fn between(before: Option<&Tiles>, after: &Tiles) -> Self {
        let (kinds, used, live) = lists(before);
        Self {
            kinds: Changes::between(kinds, &after.kinds),
            used_bytes: Changes::between(used, &after.used_bytes),
            live_bytes: after.live_bytes.as_ref().map(|after| Changes::between(live, after)),
        }
    }

    pub fn apply(&self, before: Option<&Tiles>) -> Result<Lists> {
        let (kinds, used, live) = lists(before);
        Ok(Lists {
            kinds: self.kinds.apply(kinds)?,
            used_bytes: self.used_bytes.apply(used)?,
            live_bytes: self.live_bytes.as_ref().map(|it| it.apply(live)).transpose()?,
        })
    }
}

pub struct Lists {
    kinds: Vec<TileKind>,
    used_bytes: Vec<u32>,
    live_bytes: Option<Vec<Option<u32>>>,
}

impl Lists {
    pub fn fill(self, hollow: &Tiles) -> Tiles {
        let Self { kinds, used_bytes, live_bytes } = self;
        Tiles { kinds, used_bytes, live_bytes, ..hollow.clone() }
    }
}

impl<T: Copy + PartialEq> Changes<T> {
    fn between(before: &[T], after: &[T]) -> Self {
        let mut changes = Self { keep: Vec::new(), set: Vec::new(), to: Vec::new() };
        let mut at = 0;
        while at < after.len() {
            let earlier = before.get(at..).unwrap_or_default();
            let same = earlier.iter().zip(&after[at..]).take_while(|(was, is)| was == is).count();
            // Every run ends with a value, so the last tile is always set.
            let kept = same.min(after.len() - at - 1);
            let value = after[at + kept];
            let set = after[at + kept..].iter().take_while(|&&is| is == value).count();
            changes.keep.push(kept as u32);
            changes.set.push(set as u32);
            changes.to.push(value);
            at += kept + set;
        }
        changes
    }

    fn apply(&self, before: &[T]) -> Result<Vec<T>> {
        let runs = self.to.len();
        ensure!(self.keep.len() == runs && self.set.len() == runs, "runs of tiles are incomplete");
        let length: u64 = self.keep.iter().chain(&self.set).copied().map(u64::from).sum();
        ensure!(length <= MAX_TILES as u64, "a space has more than {MAX_TILES} tiles");
        let mut after = Vec::with_capacity(length as usize);
        for ((&keep, &set), &value) in self.keep.iter().zip(&self.set).zip(&self.to) {
            let kept = before.get(after.len()..).unwrap_or_default();
            ensure!(keep as usize <= kept.len(), "a frame keeps tiles that the one before lacks");
            after.extend_from_slice(&kept[..keep as usize]);
            after.resize(after.len() + set as usize, value);
        }
        Ok(after)
    }
}
