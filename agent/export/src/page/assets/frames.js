// Frames of the heap, kept as runs in bounded memory.

import { parseTime } from "./format.js";

export const KINDS = [
  "uncommitted",
  "free",
  "eden",
  "survivor",
  "young",
  "old",
  "humongous",
  "archive",
  "regular",
  "collecting",
  "code",
  "metadata",
  "unknown",
];
export const [UNCOMMITTED, FREE] = [0, 1];
/** Stands for a tile whose live bytes are not known. */
export const NOT_KNOWN = -1;

const MAX_FRAMES = 2400;
const MAX_BYTES = 96 << 20;
/** Frames further apart than this were not gathered in one go. */
export const GAP_MS = 3000;
/** A tile's allocation is its bytes, and then the number and bytes of three sites. */
const ALLOCATION_FIELDS = 7;

/** A value for each tile. */
class Runs {
  #run = 0;

  /** @param {Pairs<number>} pairs */
  constructor(pairs) {
    this.values = new Int32Array(pairs.length);
    this.ends = new Int32Array(pairs.length);
    this.length = this.sum = 0;
    pairs.forEach(([value, count], run) => {
      this.values[run] = value;
      this.ends[run] = this.length += count;
      this.sum += Math.max(value, 0) * count;
    });
  }

  /** Quick when tiles are asked for in order. Past the end it is 0. @param {number} tile */
  at(tile) {
    if (tile >= this.length) return 0;
    while (tile >= this.ends[this.#run]) this.#run++;
    while (this.#run > 0 && tile < this.ends[this.#run - 1]) this.#run--;
    return this.values[this.#run];
  }
}

export class Space {
  /** @param {PackedSpace} packed @param {SiteName[]} sites */
  constructor(packed, sites) {
    this.name = packed.name;
    this.isHeap = packed.is_heap;
    this.tileBytes = packed.tile_bytes;
    this.raced = packed.raced;
    this.kinds = new Runs(packed.kinds.map(([kind, count]) => [kindNumber(kind), count]));
    this.used = new Runs(packed.used_bytes);
    this.live =
      packed.live_bytes && new Runs(packed.live_bytes.map(([it, n]) => [it ?? NOT_KNOWN, n]));
    this.liveUnavailable = packed.live_unavailable;
    this.sites = sites;

    const listed = packed.allocation ?? [];
    this.allocations = new Float64Array(listed.length * ALLOCATION_FIELDS);
    /** @type {Pairs<number>} */
    const rows = [];
    listed.forEach(([tile, bytes, top], row) => {
      this.allocations.set([bytes, ...top.slice(0, 3).flat()], row * ALLOCATION_FIELDS);
      rows.push([0, tile - (listed[row - 1]?.[0] ?? -1) - 1], [row + 1, 1]);
    });
    /** Each tile's row in `allocations`, from 1. */
    this.allocationRows = packed.allocation && new Runs(rows);
  }

  /** @param {number} tile */
  allocated(tile) {
    const row = this.allocationRows?.at(tile);
    return row ? this.allocations[(row - 1) * ALLOCATION_FIELDS] : 0;
  }

  /** @param {number} tile */
  topSites(tile) {
    const row = this.allocationRows?.at(tile);
    if (!row) return [];
    const fields = this.allocations.subarray((row - 1) * ALLOCATION_FIELDS);
    const top = [1, 3, 5].map((at) => ({ ...this.sites[fields[at]], bytes: fields[at + 1] }));
    return top.filter((site) => site.bytes > 0);
  }

  get size() {
    const lists = [this.kinds, this.used, this.live, this.allocationRows];
    const runs = lists.reduce((sum, list) => sum + (list?.ends.length ?? 0), 0);
    return 2000 + 8 * runs + this.allocations.byteLength;
  }
}

/** @param {string} name */
function kindNumber(name) {
  return KINDS.indexOf(KINDS.includes(name) ? name : "unknown");
}

export class Frame {
  /** @param {PackedFrame} packed @param {SiteName[]} sites */
  constructor(packed, sites) {
    this.id = packed.id;
    this.time = parseTime(packed.time);
    /** When it stops standing for the heap, if that is before the next frame. */
    this.until = Infinity;
    this.moment = packed.moment;
    this.raced = packed.raced;
    this.probeNs = packed.probe_ns;
    this.agentNs = packed.agent_ns;
    this.spaces = packed.spaces.map((space) => new Space(space, sites));
    // Its share of the sites' names is a guess.
    this.size = this.spaces.reduce((sum, space) => sum + space.size, 100 * sites.length);
  }
}

/** @param {unknown} answer */
export function unpackFrames(answer) {
  const { frames, sites } = /** @type {PackedFrames} */ (answer);
  return frames.map((frame) => new Frame(frame, sites));
}

export class FrameStore {
  /** The oldest first. @type {Frame[]} */
  all = [];
  bytes = 0;
  /** @type {Frame[] | null} */
  #overview = null;

  /** Of a recording: has these in place of the overview's few. @param {Frame[]} frames */
  zoomTo(frames) {
    if (frames.length === 0) return;
    const [overview, detail] = [(this.#overview ??= this.all), new FrameStore()];
    frames.forEach((frame) => detail.add(frame, true));
    this.all = [
      ...overview.filter(({ id }) => id < frames[0].id),
      ...detail.all,
      ...overview.filter(({ id }) => id > frames[frames.length - 1].id),
    ];
  }

  /** @param {Frame} frame @param {boolean} isSpread Whether time was passed over on purpose. */
  add(frame, isSpread) {
    const last = this.all.at(-1);
    if (last && frame.id <= last.id) return;
    const isNext = last && frame.id === last.id + 1;
    const isLongPause =
      isNext && last.moment === "before_collection" && frame.moment === "after_collection";
    if (last && frame.time - last.time > GAP_MS && (!isSpread || isNext) && !isLongPause) {
      last.until = last.time + GAP_MS / 6;
    }
    this.all.push(frame);
    this.bytes += frame.size;
    while ((this.all.length > MAX_FRAMES || this.bytes > MAX_BYTES) && this.all.length > 4) {
      this.#thin();
    }
  }

  /** Drops the quarter of the older frames that lie closest to the frame before. */
  #thin() {
    const older = this.all.slice(1, Math.ceil(this.all.length * 0.75));
    const crowded = older.map((frame, at) => ({ frame, gap: frame.time - this.all[at].time }));
    const candidates = crowded.filter((_, at) => at % 2 === 0).sort((a, b) => a.gap - b.gap);
    const dropped = new Set(candidates.slice(0, Math.ceil(older.length / 4)).map((it) => it.frame));
    this.all = this.all.filter((frame, at, all) => {
      if (!dropped.has(frame)) return true;
      all[at - 1].until = Math.min(all[at - 1].until, frame.until);
      this.bytes -= frame.size;
      return false;
    });
  }
}
