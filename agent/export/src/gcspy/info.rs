//! The texts that the visualiser shows beside the tiles.

use crate::format::{self, bytes, millis};
use model::{Loss, Vm};
use std::collections::HashMap;
use store::{Site, TileFrame, TileSpace, largest};

const TOP_SITES: usize = 5;

pub fn general(pid: u32, vm: &Vm, is_replay: bool) -> String {
    let source = match is_replay {
        true => "This is a recording.",
        false => "Pauses and delays hold this stream, never the JVM.",
    };
    let lines = [format!("JVM {pid}, {}", format::title(vm)), source.into()];
    [&lines[..], &format::shortfalls(vm)].concat().join("\n") + "\n"
}

/// What holds for every space of the frame.
pub fn frame(frame: &TileFrame, missed: u64, lost: &Loss) -> String {
    format!(
        "Frame {}, {}, {:.3}\nGathering: {} in the JVM's pause, {} in the agent\n\
         Frames missed by this client: {missed}\nLost by the agent: {}\n",
        frame.id,
        frame.moment.name(),
        frame.time,
        millis(frame.probe_ns),
        millis(frame.agent_ns),
        format::loss(lost).unwrap_or("nothing".into()),
    )
}

pub fn space(space: &TileSpace) -> String {
    let mut text = String::new();
    if space.tiles.raced {
        text += "RACED: the JVM changed this space while it was read\n";
    }
    if let Some(why) = space.tiles.live_unavailable.as_ref().filter(|_| space.tiles.is_heap) {
        text += &format!("Live bytes unavailable: {why}\n");
    }
    let mut by_site = HashMap::<&Site, u64>::new();
    for part in space.allocation.iter().flatten().flat_map(|tile| &tile.sites) {
        let total = by_site.entry(&part.site).or_default();
        *total = total.saturating_add(part.bytes);
    }
    if !by_site.is_empty() {
        text += "Top allocation sites (estimates):\n";
    }
    for (site, total) in largest(by_site, TOP_SITES, |&(_, total)| total) {
        text += &format!("{:>9}  {} ({})\n", bytes(total), site.frame, site.class);
    }
    text
}
