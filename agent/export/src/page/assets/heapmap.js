// The map: lays out the spaces, or says why there are none.

import { whyBlank } from "./answer.js";
import { buttons, byId, el, fill, withCode } from "./dom.js";
import { COMMITTED, RESERVED, USED } from "./folding.js";
import { sentence, words } from "./format.js";
import { STREAMS, whyUnavailable } from "./paint.js";
import { SpaceView } from "./space.js";
import { whyNoFrames } from "./pause.js";
import { changed, onSession, state } from "./state.js";

/** @import { Session, Stream } from "./state.js" */

// In CSS pixels.
const HEADING = 24;
const LARGEST_CELL = 72;
const [OTHER_HEIGHT, LARGEST_OTHER_CELL] = [24, 8];

/** @type {SpaceView[]} */
let views = [];

/**
 * The largest cell with which all tiles fit, in the screen's own pixels.
 * @param {number[]} counts @param {number} width @param {number} height @param {number} largest
 */
function fit(counts, width, height, largest) {
  /** @param {number} cell */
  const rows = (cell) =>
    counts.reduce((sum, it) => sum + Math.ceil(it / Math.floor(width / cell)), 0);
  let cell = Math.round(largest * devicePixelRatio);
  while (cell > 1 && !(rows(cell) * cell <= height * devicePixelRatio)) cell--;
  return cell;
}

/** @param {Session} session */
function draw(session) {
  const spaces = session.frame?.spaces ?? [];
  if (views.length !== spaces.length) {
    views = spaces.map((_, index) => new SpaceView(index));
    const part = (/** @type {boolean} */ isHeap) =>
      views.filter(({ index }) => spaces[index].isHeap === isHeap).map((view) => view.element);
    fill(byId("heap-spaces"), ...part(true));
    fill(byId("other-spaces"), ...part(false));
  }
  const tiles = spaces.map((space, index) => session.folding.of(space, index).tiles(state.level));
  const widths = views.map((view) => view.element.clientWidth * devicePixelRatio);
  const counts = tiles.filter((_, index) => spaces[index].isHeap).map((list) => list.length);
  const height = parseFloat(getComputedStyle(byId("heap-box")).minHeight) - HEADING * counts.length;
  spaces.forEach((space, index) => {
    const cell = space.isHeap
      ? fit(counts, widths[index], height, LARGEST_CELL)
      : fit([tiles[index].length], widths[index], OTHER_HEIGHT, LARGEST_OTHER_CELL);
    views[index].draw(space, tiles[index], cell, widths[index]);
    views[index].describe(space, whyUnavailable(session, space));
  });
}

/** @param {Session} session */
function explain(session) {
  const { unavailable, ended } = session.jvm;
  const standing = session.standing(session.answers.frames);
  const heap = session.frame?.spaces.filter((space) => space.isHeap) ?? [];
  const reasons = heap.map((space) => whyUnavailable(session, space));
  /** @type {string[]} */
  let lines = [];
  const ofPause = whyNoFrames(session);
  if (ofPause) lines = ofPause;
  else if (heap.length > 0) {
    const title = `${STREAMS[state.stream].meaning}: unavailable`;
    if (reasons.every(Boolean)) lines = [title, reasons[0] ?? ""];
  } else if (unavailable.heap_tiles) lines = ["No heap map for this JVM", unavailable.heap_tiles];
  else if (!standing.hasCome || standing.failure) lines = whyBlank(standing, undefined, ["", ""]);
  else if (state.list?.is_replay || ended) lines = ["No frames", "none was gathered in this run"];
  else lines = ["Waiting for the first frame", "frames are gathered only while someone watches"];
  const note = fill(
    byId("map-note"),
    el("b", "", lines[0]),
    el("span", "", ...withCode(sentence(lines[1] ?? "").replace(/\.?$/, "."))),
  );
  // The map is then of another moment.
  byId("map").classList.toggle("faint", Boolean(ofPause));
  note.hidden = lines.length === 0;
  note.classList.toggle("over", heap.length > 0);
  const missing = ["code_tiles", "metaspace_tiles"].filter((figure) => unavailable[figure]);
  fill(
    byId("map-gaps"),
    missing.map((it) => `${words(it)} unavailable: ${unavailable[it]}`).join("\n"),
  );
}

/** @param {Stream} stream */
export function setStream(stream) {
  state.stream = stream;
  state.highlight = null;
  changed("view");
}

export function startHeapMap() {
  const streams = /** @type {Stream[]} */ (Object.keys(STREAMS));
  const showChoice = buttons(
    "streams",
    streams.map((stream) => [stream, STREAMS[stream].label]),
    (stream) => stream === state.stream,
    setStream,
  );
  /** @type {[number, string][]} */
  const levels = [
    [USED, "Ever used"],
    [COMMITTED, "Committed"],
    [RESERVED, "All tiles"],
  ];
  const showLevel = buttons(
    "levels",
    levels,
    (level) => level === state.level,
    (level) => {
      state.level = level;
      changed("view");
    },
  );
  onSession(["view"], showChoice);
  onSession(["view"], showLevel);
  onSession(["frame", "view"], draw);
  onSession(["frame", "view", "jvm"], explain);
  onSession(["frame", "view", "tile"], () => views.forEach((view) => view.mark()));
}
