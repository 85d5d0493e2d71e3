// The history view: each frame is a column of the tiles that have ever been in use.

import { pen, sheet } from "./dom.js";
import { USED } from "./folding.js";
import { clock, sentence } from "./format.js";
import { GAP_MS } from "./frames.js";
import { paintKey, painter } from "./paint.js";
import { ink, pack } from "./palette.js";
import { onSession } from "./state.js";
import { GUTTER, hatch, label, scale } from "./timeline.js";

/** @import { Frame } from "./frames.js" */
/** @import { Period, Session } from "./state.js" */
/** @typedef {{index: number, name: string, tileBytes: number, tiles: Int32Array, top: number, rows: number}} Band */

const [TOP, AXIS] = [4, 20];
/** A row that stands for many tiles has the mean colour of this many. */
const SAMPLES_PER_ROW = 6;
const LEAST_BAND_SHARE = 0.16;
/** A heap that grows by the frame would otherwise have every column painted again each time. */
const RELAYOUT_MS = 2000;
const TICKS_S = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21_600, 86_400];

const buffer = document.createElement("canvas");
/**
 * @type {{key: string, session?: Session, version: number, madeAt: number, bands: Band[],
 *   columns: WeakMap<Frame, Int32Array>}}
 */
let layout = { key: "", version: 0, madeAt: 0, bands: [], columns: new WeakMap() };

/** @param {Session} session @param {number} rows */
function makeBands({ frames, folding }, rows) {
  const heap = (frames.all.at(-1)?.spaces ?? []).flatMap((space, index) => {
    const tiles = folding.of(space, index).tiles(USED);
    const { name, tileBytes } = space;
    return space.isHeap && tiles.length ? [{ index, name, tileBytes, tiles }] : [];
  });
  const sum = (/** @type {number[]} */ parts) => parts.reduce((a, b) => a + b, 0);
  const sizes = heap.map((it) => it.tiles.length * it.tileBytes);
  const shares = sizes.map((size) => Math.max(LEAST_BAND_SHARE, size / sum(sizes)));
  const edge = (/** @type {number} */ at) =>
    Math.round((rows * sum(shares.slice(0, at))) / sum(shares));
  return heap.map((band, at) => ({ ...band, top: edge(at), rows: edge(at + 1) - edge(at) }));
}

/** @param {Frame} frame @param {number} rows */
function paintColumn(frame, rows) {
  const column = new Int32Array(rows);
  for (const { index, tileBytes, tiles, top, rows: own } of layout.bands) {
    const space = frame.spaces.at(index);
    if (!space) continue;
    const [paint, resized] = [painter(space), tileBytes / space.tileBytes];
    const samples = Math.min(SAMPLES_PER_ROW, Math.ceil(tiles.length / own));
    for (let row = 0; row < own; row++) {
      let red = 0,
        green = 0,
        blue = 0;
      for (let sample = 0; sample < samples; sample++) {
        const tile = tiles[Math.floor(((row + (sample + 0.5) / samples) * tiles.length) / own)];
        const colour = paint(Math.floor(tile * resized));
        red += colour & 255;
        green += (colour >> 8) & 255;
        blue += (colour >> 16) & 255;
      }
      column[top + row] = pack(red / samples, green / samples, blue / samples);
    }
  }
  layout.columns.set(frame, column);
  return column;
}

/** @param {Session} session @param {number} width @param {number} rows */
function paintFrames(session, width, rows) {
  const [frames, { time }] = [session.frames.all, scale(session, width)];
  const columns = Math.max(1, Math.round((width - GUTTER) * devicePixelRatio));
  const image = new ImageData(columns, rows);
  const pixels = new Int32Array(image.data.buffer);
  for (let x = 0, next = 0; x < columns; x++) {
    const at = time(GUTTER + (x + 1) / devicePixelRatio);
    while (next < frames.length && frames[next].time <= at) next++;
    const [before, after] = [frames[next - 1], frames.at(next)];
    if (!before || at > before.until || (!after && at > before.time + GAP_MS)) continue;
    // The nearest, or a frame before a collection would last only for the pause.
    const frame =
      after && before.until === Infinity && after.time - at < at - before.time ? after : before;
    const column = layout.columns.get(frame) ?? paintColumn(frame, rows);
    for (let y = 0; y < rows; y++) pixels[y * columns + x] = column[y];
  }
  Object.assign(buffer, { width: columns, height: rows });
  pen(buffer).putImageData(image, 0, 0);
}

/** @param {CanvasRenderingContext2D} context @param {Period} period @param {number} width @param {number} y */
export function drawAxis(context, period, width, y) {
  const [{ start, end }, { x }] = [period, scale({ period }, width)];
  const least = ((end - start) * 90) / Math.max(90, width - GUTTER);
  const tick = TICKS_S.map((it) => it * 1000).find((it) => it >= least) ?? least;
  Object.assign(context, { fillStyle: ink("muted"), textAlign: "center" });
  for (let time = Math.ceil(start / tick) * tick; time <= end; time += tick) {
    context.fillRect(Math.round(x(time)), y, 1, 4);
    if (x(time) < width - 26) context.fillText(clock(time), x(time), y + 13);
  }
}

/** @param {Session} session */
function draw(session) {
  const { context, width, height } = sheet("history");
  const tall = height - TOP - AXIS;
  const rows = Math.max(1, Math.round(tall * devicePixelRatio));
  const [key, { version }, madeAt] = [`${paintKey()} ${rows}`, session.folding, performance.now()];
  const isDue = madeAt - layout.madeAt > RELAYOUT_MS || layout.bands.length === 0;
  if (key !== layout.key || session !== layout.session || (version !== layout.version && isDue)) {
    layout = {
      key,
      session,
      version,
      madeAt,
      bands: makeBands(session, rows),
      columns: new WeakMap(),
    };
  }
  context.fillStyle = ink("uncommitted");
  context.fillRect(GUTTER, TOP, width, tall);
  paintFrames(session, width, rows);
  context.drawImage(buffer, GUTTER, TOP, width - GUTTER, tall);
  const plot = { context, width, x: scale(session, width).x };
  session.gaps.forEach((gap) => hatch(plot, gap, { top: TOP, bottom: TOP + tall }));

  const { bands } = layout;
  if (bands.length > 1) {
    for (const band of bands) {
      label(context, sentence(band.name), TOP + (band.top + band.rows / 2) / devicePixelRatio);
      context.fillStyle = ink("surface");
      context.fillRect(GUTTER, TOP + band.top / devicePixelRatio - 1, width, 1);
    }
  } else {
    label(context, "History", TOP + 8, "text");
    label(context, bands.length ? "tiles by address" : "", TOP + 23);
  }
  drawAxis(context, session.period, width, TOP + tall);
}

export function startHistory() {
  onSession(["frame", "view", "jvm"], draw);
}
