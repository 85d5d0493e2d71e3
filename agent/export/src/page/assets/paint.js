// The colour of a tile in each stream.

import { FREE, KINDS, NOT_KNOWN } from "./frames.js";
import { OBJECT_STREAMS, chosen, objectValues, objectsAsOf, whyNoObjects } from "./objects.js";
import { mix, packed, rampStops, themeVersion } from "./palette.js";
import { state } from "./state.js";

/** @import { Space } from "./frames.js" */
/** @import { Session, Stream } from "./state.js" */

/** @type {Record<Stream, {label: string, meaning: string, ramp?: string}>} */
export const STREAMS = {
  kind: { label: "Kind", meaning: "Kinds of tile" },
  used: { label: "Used", meaning: "Used bytes", ramp: "cool" },
  live: { label: "Live", meaning: "Live bytes", ramp: "cool" },
  allocation: { label: "Allocation", meaning: "Estimated allocation", ramp: "warm" },
  objects: { label: "Objects", meaning: "Reachable objects", ramp: "cool" },
  arrays: { label: "Arrays", meaning: "Arrays against instances", ramp: "warm" },
  references: { label: "References", meaning: "References into the tile", ramp: "cool" },
  chosen: { label: "Where", meaning: "Where it lies, estimated", ramp: "warm" },
};

const SHADES = 32;

/** Changes whenever the colours of tiles do. */
export function paintKey() {
  return `${themeVersion} ${state.stream} ${state.highlight} ${OBJECT_STREAMS.includes(state.stream) && objectsAsOf() + chosen().name}`;
}

let made = { key: "", shades: new Int32Array() };

/** For each kind: its shades from an empty tile to a full one, and then that of an unknown value. */
function shades() {
  if (made.key === paintKey()) return made.shades;
  const { ramp } = STREAMS[state.stream];
  const [surface, stops] = [packed("surface"), rampStops(ramp ?? "cool")];
  /** @param {number} kind @param {number} shade */
  const colour = (kind, shade) => {
    const own = packed(KINDS[kind]);
    if (kind <= FREE && (shade === 0 || shade > SHADES)) return own;
    if (shade > SHADES) return packed("unknown");
    if (!ramp) return mix(surface, own, 0.3 + (0.7 * shade) / SHADES);
    if (shade === 0) return mix(packed("free"), packed("unknown"), 0.2);
    const along = (4 * (shade - 1)) / SHADES;
    return mix(stops[Math.floor(along)], stops[Math.floor(along) + 1], along % 1);
  };
  const all = KINDS.flatMap((_, kind) =>
    Array.from({ length: SHADES + 2 }, (__, shade) => {
      const isDimmed = state.highlight !== null && state.highlight !== kind;
      return mix(colour(kind, shade), surface, isDimmed ? 0.85 : 0);
    }),
  );
  made = { key: paintKey(), shades: Int32Array.from(all) };
  return made.shades;
}

/** @param {Space} space */
export function painter(space) {
  const [table, { stream }, { kinds, used, live }] = [shades(), state, space];
  /** @type {Partial<Record<Stream, (tile: number) => number>>} */
  const ofFrame = {
    kind: (/** @type {number} */ tile) => used.at(tile),
    used: (/** @type {number} */ tile) => used.at(tile),
    live: (/** @type {number} */ tile) => live?.at(tile) ?? NOT_KNOWN,
    allocation: (/** @type {number} */ tile) =>
      space.allocationRows ? space.allocated(tile) : NOT_KNOWN,
  };
  const valueOf = ofFrame[stream] ?? objectValues(space, stream);
  /** @param {number} tile @param {number} value */
  return (tile, value = valueOf(tile)) => {
    const shade = Math.min(SHADES, Math.ceil((SHADES * value) / (space.tileBytes || 1)));
    return table[kinds.at(tile) * (SHADES + 2) + (value === NOT_KNOWN ? SHADES + 1 : shade)];
  };
}

/** Why a space has no values in a stream. @param {Session} session @param {Space} space */
export function whyUnavailable(session, space, stream = state.stream) {
  if (OBJECT_STREAMS.includes(stream)) return whyNoObjects(space);
  if (stream === "live" && !space.live)
    return space.liveUnavailable ?? "the collector does not say";
  if (stream !== "allocation" || space.allocationRows) return null;
  if (!space.isHeap) return "objects are not allocated here";
  return session.jvm.unavailable.sites ?? "allocation is not sampled here";
}
