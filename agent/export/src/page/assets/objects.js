// The streams of the map that come from a census.

import { clock, parseTime } from "./format.js";
import { NOT_KNOWN } from "./frames.js";
import { state } from "./state.js";

/** @import { Frame, Space } from "./frames.js" */
/** @import { Stream } from "./state.js" */

export const OBJECT_STREAMS = ["objects", "arrays", "references", "chosen"];

/** A census's tiles fit a frame only if this is the same. @param {Frame | undefined} frame */
export function layoutOf(frame) {
  return `${frame?.spaces.filter((it) => it.isHeap).map((it) => [it.tileBytes, it.kinds.length])}`;
}

function census() {
  const answer = state.session?.census.value;
  return answer && "id" in answer ? answer : null;
}

/** @param {Space} space */
export function objectsIn(space) {
  return census()?.tiles?.find(
    (it) => it.space === space.name && it.tile_bytes === space.tileBytes,
  );
}

/** The class or holder whose whereabouts are shown: at first, the largest holder. */
export function chosen() {
  const [tiles] = census()?.tiles ?? [];
  const choice = state.chosen;
  const isKnown = choice && tiles?.[choice.list].some((it) => it.name === choice.name);
  return isKnown
    ? choice
    : { list: /** @type {const} */ ("holders"), name: tiles?.holders[0]?.name };
}

/** @param {ObjectTiles} tiles */
export function chosenBytes(tiles) {
  const { list, name } = chosen();
  return tiles[list].find((it) => it.name === name)?.bytes;
}

/** The most that a tile has. @param {"objects" | "references"} stream */
export function most(stream) {
  const all = census()?.tiles?.flatMap((it) => it[stream]) ?? [];
  return all.reduce((a, b) => Math.max(a, b), 1);
}

/** As a part of the tile's bytes, like the other streams. @param {Space} space @param {Stream} stream @returns {(tile: number) => number} */
export function objectValues(space, stream) {
  const tiles = objectsIn(space);
  if (!tiles) return () => NOT_KNOWN;
  const [bytes, scale] = [
    chosenBytes(tiles),
    stream === "objects" || stream === "references" ? most(stream) : 1,
  ];
  return (tile) => {
    // What has been freed since holds none of them.
    if (space.used.at(tile) === 0 || !(tile in tiles.objects)) return 0;
    const [arrays, instances] = [tiles.array_bytes[tile], tiles.instance_bytes[tile]];
    if (stream === "arrays")
      return arrays + instances && Math.max(1, (space.tileBytes * arrays) / (arrays + instances));
    if (stream === "objects" || stream === "references")
      return (space.tileBytes * tiles[stream][tile]) / scale;
    return bytes?.[tile] ?? NOT_KNOWN;
  };
}

/** @param {Space} space */
export function whyNoObjects(space) {
  if (!space.isHeap) return "objects are not allocated here";
  if (!census()) return "take a census first";
  return objectsIn(space) ? null : "its tiles are not those of the census";
}

export function objectsAsOf() {
  const time = census()?.time;
  return time ? `As at the census of ${clock(parseTime(time))}` : "";
}
