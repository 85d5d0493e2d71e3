// The chart of resident memory: its parts stacked over time, and the counts that explain them.

import { sheet } from "./dom.js";
import { bytes, count } from "./format.js";
import { drawAxis } from "./history.js";
import { ink } from "./palette.js";
import { PARTS } from "./parts.js";
import { GUTTER, frameLane, hatch, legend, say, scale } from "./timeline.js";

/** @import { Period, Session, Timed } from "./state.js" */
/** @import { Lane, Plot } from "./timeline.js" */
/** @typedef {Timed<MemoryUse>} Reading */

const [AXIS, COUNT_LANE, LANE_GAP] = [20, 28, 10];
/** A limit this many times the use would flatten the parts. */
const FARTHEST_LIMIT = 4;

/**
 * It is broken where a reading has no value.
 * @param {Plot} plot @param {Lane} lane @param {number} most
 * @param {Reading[]} readings @param {(reading: Reading) => number | null | undefined} value
 */
function trace({ x }, { top, bottom }, most, readings, value, path = new Path2D()) {
  let isBroken = false;
  for (const reading of readings) {
    const height = value(reading) ?? null;
    if (height !== null) {
      path[isBroken ? "moveTo" : "lineTo"](
        x(reading.at),
        bottom - ((bottom - top) * height) / most,
      );
    }
    isBroken = height === null;
  }
  return path;
}

/** @param {Plot} plot @param {Path2D} path @param {string} colour @param {number[]} dashes */
function stroke({ context }, path, colour, dashes = []) {
  Object.assign(context, { strokeStyle: ink(colour), lineWidth: 2, lineJoin: "round" });
  context.setLineDash(dashes);
  context.stroke(path);
  context.setLineDash([]);
}

/** @param {Plot} plot @param {Lane} lane @param {Reading[]} readings */
function drawParts(plot, lane, readings) {
  const { context } = plot;
  const sizes = readings.flatMap((it) => [it.resident_bytes, it.container?.used_bytes ?? 0]);
  const used = Math.max(1, ...sizes);
  const limit = Math.max(...readings.map((it) => it.container?.limit_bytes ?? 0));
  const isNear = limit <= FARTHEST_LIMIT * used;
  const most = Math.max(used, isNear ? limit : 0);
  frameLane(plot, lane, "Resident", `0 to ${bytes(most)}`);
  /** @param {number} parts @returns {(reading: Reading) => number} */
  const lowest = (parts) => (reading) =>
    PARTS.slice(0, parts).reduce((sum, part) => sum + (reading.parts[part] ?? 0), 0);
  PARTS.forEach((part, at) => {
    const roof = trace(plot, lane, most, readings, lowest(at + 1));
    context.fillStyle = ink(`part-${part}`);
    context.fill(trace(plot, lane, most, readings.toReversed(), lowest(at), roof));
  });
  if (limit === 0) return;
  /** @param {keyof Container} key */
  const line = (key) => trace(plot, lane, most, readings, (it) => it.container?.[key]);
  legend(context, isNear ? "limit" : "limit: far above", lane.top + 39, ink("critical"), 2);
  legend(context, "container's use", lane.top + 53, ink("text"), 2);
  if (isNear) stroke(plot, line("limit_bytes"), "critical", [6, 3]);
  stroke(plot, line("used_bytes"), "text");
}

/** @param {Plot} plot @param {Lane} lane @param {Reading[]} readings @param {"threads" | "classes"} key @param {string} title */
function drawCount(plot, lane, readings, key, title) {
  const most = Math.max(...readings.map((it) => it[key] ?? -1));
  frameLane(plot, lane, title, most < 0 ? "" : `0 to ${count(most)}`);
  if (most < 0) return say(plot, "Unavailable", lane);
  const line = trace(plot, lane, most || 1, readings, (it) => it[key]);
  stroke(plot, line, "accent");
}

/**
 * @param {Session} session @param {Period} period
 * @param {Reading[]} readings At least two, and none outside the period.
 * @param {Reading | undefined} picked
 */
export function drawResidency(session, period, readings, picked) {
  const { context, width, height } = sheet("memory-chart");
  const plot = { context, width, x: scale({ period }, width).x };
  const [classes, threads] = [0, 1].map((above) => {
    const bottom = height - AXIS - above * (COUNT_LANE + LANE_GAP);
    return { top: bottom - COUNT_LANE, bottom };
  });
  const all = { top: 6, bottom: classes.bottom };
  drawParts(plot, { ...all, bottom: threads.top - LANE_GAP }, readings);
  drawCount(plot, threads, readings, "threads", "Threads");
  drawCount(plot, classes, readings, "classes", "Classes");
  session.gaps.forEach((gap) => hatch(plot, gap, all));
  drawAxis(context, period, width, all.bottom);
  if (!picked) return;
  const left = Math.max(GUTTER, Math.min(width - 2, plot.x(picked.at) - 1));
  context.fillStyle = ink("text");
  context.fillRect(left, all.top, 2, all.bottom - all.top);
}
