// Which tiles are worth room. A tile that has once had room keeps it, so the map holds still.

import { FREE, UNCOMMITTED } from "./frames.js";

/** @import { Frame, Space } from "./frames.js" */

/** The most that a tile has ever been. */
export const [RESERVED, COMMITTED, USED] = [0, 1, 2];

class FoldedSpace {
  levels = new Uint8Array();
  /** @type {(Int32Array | undefined)[]} */
  lists = [];

  /** @param {number} tileBytes */
  constructor(tileBytes) {
    this.tileBytes = tileBytes;
  }

  /** Returns whether anything changed. @param {Space} space */
  learn({ kinds }) {
    let hasChanged = kinds.length > this.levels.length;
    if (hasChanged) {
      const longer = new Uint8Array(kinds.length);
      longer.set(this.levels);
      this.levels = longer;
    }
    const { levels } = this;
    kinds.values.forEach((kind, run) => {
      const level = kind === UNCOMMITTED ? RESERVED : kind === FREE ? COMMITTED : USED;
      for (let tile = run ? kinds.ends[run - 1] : 0; level && tile < kinds.ends[run]; tile++) {
        if (levels[tile] >= level) continue;
        levels[tile] = level;
        hasChanged = true;
      }
    });
    if (hasChanged) this.lists = [];
    return hasChanged;
  }

  /** The tiles that have reached a level, in order. @param {number} level */
  tiles(level) {
    const all = () => new Int32Array(this.levels.length).map((_, tile) => tile);
    return (this.lists[level] ??= all().filter((tile) => this.levels[tile] >= level));
  }
}

export class Folding {
  /** For each space, by the size of its tiles. @type {Map<number, FoldedSpace>[]} */
  #spaces = [];
  version = 0;

  /** @param {Frame} frame */
  learn(frame) {
    frame.spaces.forEach((space, index) => {
      if (this.of(space, index).learn(space) && space.isHeap) this.version++;
    });
  }

  /** @param {Space} space @param {number} index Its place in the frame. */
  of({ tileBytes }, index) {
    const bySize = (this.#spaces[index] ??= new Map());
    const folded = bySize.get(tileBytes) ?? new FoldedSpace(tileBytes);
    bySize.set(tileBytes, folded);
    return folded;
  }
}
