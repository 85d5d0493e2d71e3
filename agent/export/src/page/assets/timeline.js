// Heap use, concurrent cycles and pauses over time.

import { whyBlank } from "./answer.js";
import { sheet } from "./dom.js";
import { bytes, duration } from "./format.js";
import { ink } from "./palette.js";
import { isReport } from "./source.js";
import { onSession } from "./state.js";

/** @import { Period, Session } from "./state.js" */
/** @typedef {(point: HeapUse) => number} Measure */
/** @typedef {{context: CanvasRenderingContext2D, width: number, x: (time: number) => number}} Plot */
/** @typedef {{top: number, bottom: number}} Lane */

/** The room for labels, left of the timeline and the history. */
export const GUTTER = 104;
const MISSING = "Missing from the recording";
const HEAP = { top: 8, bottom: 84 };
const PAUSES = { top: 98, bottom: 144 };

/** Where a time lies on a canvas of some width. @param {{period: Period}} shown @param {number} width */
export function scale({ period: { start, end } }, width) {
  const perMs = (width - GUTTER) / (end - start);
  return {
    x: (/** @type {number} */ time) => GUTTER + (time - start) * perMs,
    time: (/** @type {number} */ x) => start + (x - GUTTER) / perMs,
  };
}

/** @param {CanvasRenderingContext2D} context @param {string} text @param {number} y */
export function label(context, text, y, colour = "muted", left = 0) {
  context.fillStyle = ink(colour);
  context.textAlign = "left";
  let shown = text.slice(0, 40);
  while (shown.length > 1 && context.measureText(shown).width > GUTTER - 6 - left) {
    shown = `${shown.slice(0, -2)}…`;
  }
  context.fillText(shown, left, y);
}

/** @param {CanvasRenderingContext2D} context @param {string} text @param {number} y @param {string} style */
export function legend(context, text, y, style, height = 8) {
  context.fillStyle = style;
  context.fillRect(0, y - height / 2, 8, height);
  label(context, text, y, "muted", 13);
}

/** @param {Plot} plot @param {Lane} lane @param {string} title @param {string} most */
export function frameLane({ context, width }, { top, bottom }, title, most) {
  label(context, title, top + 4, "text");
  label(context, most, top + 19);
  context.fillStyle = ink("line");
  context.fillRect(GUTTER, bottom, width, 1);
  context.fillStyle = ink("line", 0.5);
  context.fillRect(GUTTER, top, width, 1);
}

/** @param {Plot} plot @param {string} text @param {Lane} lane */
export function say({ context, width }, text, { top, bottom }) {
  context.fillStyle = ink("muted");
  context.textAlign = "center";
  context.fillText(text, (GUTTER + width) / 2, (top + bottom) / 2, width - GUTTER);
}

/** @param {Plot} plot @param {() => void} drawInside */
function clipped({ context, width }, drawInside) {
  context.save();
  context.beginPath();
  context.rect(GUTTER, 0, width, PAUSES.bottom);
  context.clip();
  drawInside();
  context.restore();
}

/** @param {Session} session @param {string | undefined} unavailable @param {string} none */
function whyEmpty(session, unavailable, none) {
  const standing = session.standing(session.answers.timeline);
  if (!unavailable && standing.hasCome) return none;
  return whyBlank(standing, unavailable, ["", ""]).join(": ");
}

/** The parts of the time shown of which the timeline knows nothing. @param {Session} session */
export function unknownStretches(session) {
  const [{ start, end }, loaded] = [session.period, session.answers.timeline.value];
  const all = session.gaps.map((gap) => ({ ...gap, why: MISSING }));
  if (loaded && !isReport) {
    const { failure } = session.standing(session.answers.timeline);
    const why = failure || !session.isReachable ? "Not loaded" : "Loading";
    all.push({ start, end: loaded.start, why }, { start: loaded.end, end, why });
  }
  return all.filter((it) => Math.max(it.start, start) < Math.min(it.end, end));
}

/**
 * Covers a stretch of time, so that neither a line across it nor a lack of bars is believed.
 * @param {Plot} plot @param {Period & {why?: string}} stretch @param {Lane} lane
 */
export function hatch({ context, width, x }, { start, end, why = "" }, { top, bottom }) {
  const left = Math.max(GUTTER, x(start));
  const [length, height] = [Math.min(width, Math.max(x(end), x(start) + 3)) - left, bottom - top];
  if (length <= 0) return;
  const colour = why === "Loading" ? "muted" : "warning";
  context.save();
  context.beginPath();
  context.rect(left, top, length, height);
  context.clip();
  context.fillStyle = ink("raised");
  context.fill();
  context.beginPath();
  for (let from = left - height; from < left + length; from += 8) {
    context.moveTo(from, bottom);
    context.lineTo(from + height, top);
  }
  Object.assign(context, { strokeStyle: ink(colour, 0.3), fillStyle: ink(colour), lineWidth: 1 });
  context.stroke();
  [left, left + length - 1].forEach((edge) => context.fillRect(Math.round(edge), top, 1, height));
  Object.assign(context, { textAlign: "center", fillStyle: ink("text") });
  if (context.measureText(why).width < length - 8) {
    context.fillText(why, left + length / 2, top + height / 2);
  }
  context.restore();
}

/** @param {Plot} plot @param {Session} session */
function drawHeap(plot, session) {
  const [{ context, x }, { heap, cycles }] = [plot, session.timeline];
  const mostUsed = Math.max(1, ...heap.map((it) => it.used_bytes));
  // A heap that is mostly empty would flatten the line.
  const most = Math.min(2 * mostUsed, Math.max(mostUsed, ...heap.map((it) => it.committed_bytes)));
  frameLane(plot, HEAP, "Heap use", heap.length ? `0 to ${bytes(most)}` : "");
  const why = session.jvm.unavailable.heap_pools;
  if (heap.length === 0) return say(plot, whyEmpty(session, why, "No readings in this time"), HEAP);
  const hasOld = heap.some((it) => it.old_bytes !== null);
  if (hasOld) legend(context, "young", HEAP.top + 39, ink("eden"));
  legend(context, hasOld ? "old" : "used", HEAP.top + 53, ink("old"));
  legend(context, "committed", HEAP.top + 67, ink("muted"), 1);

  /** @param {Measure} value */
  const line = (value, path = new Path2D(), points = heap) => {
    const y = (/** @type {number} */ it) => HEAP.bottom - ((HEAP.bottom - HEAP.top) * it) / most;
    points.forEach((point) => path.lineTo(x(point.at), y(value(point))));
    return path;
  };
  /** @param {string} colour @param {Measure} top @param {Measure} floor */
  const band = (colour, top, floor) => {
    context.fillStyle = ink(colour, 0.35);
    context.fill(line(floor, line(top), heap.toReversed()));
    context.strokeStyle = ink(colour);
    context.stroke(line(top));
  };
  clipped(plot, () => {
    for (const { at, end } of cycles) {
      const length = Math.max(2, x(end) - x(at));
      context.fillStyle = ink("muted", 0.14);
      context.fillRect(x(at), HEAP.top, length, PAUSES.bottom - HEAP.top);
    }
    Object.assign(context, { lineWidth: 1.5, lineJoin: "round" });
    const old = (/** @type {HeapUse} */ it) => it.old_bytes ?? it.used_bytes;
    if (hasOld) band("eden", (it) => it.used_bytes, old);
    band("old", old, () => 0);
    Object.assign(context, { lineWidth: 1, strokeStyle: ink("muted") });
    context.setLineDash([3, 3]);
    context.stroke(line((it) => it.committed_bytes));
  });
}

/** Where each pause is drawn. @param {Session} session @param {number} width */
export function pauseBars(session, width) {
  const [{ x }, pauses] = [scale(session, width), session.shownPauses];
  const most = Math.max(1, ...pauses.map((it) => it.duration_ns));
  const least = pauses.length > width / 6 ? 1 : 3;
  return pauses.map((span) => {
    // On a linear scale, one long pause would flatten all others.
    const height = Math.max(2, (PAUSES.bottom - PAUSES.top) * Math.sqrt(span.duration_ns / most));
    const length = Math.max(least, x(span.end) - x(span.at));
    return { span, left: x(span.at) - 1, length, top: PAUSES.bottom - height };
  });
}

/** @param {Plot} plot @param {Session} session */
function drawPauses(plot, session) {
  const [{ context, width }, pauses] = [plot, session.shownPauses];
  const most = Math.max(1, ...pauses.map((it) => it.duration_ns));
  frameLane(plot, PAUSES, "Pauses, √ scale", pauses.length ? `0 to ${duration(most)}` : "");
  if (session.timeline.cycles.length)
    legend(context, "concurrent", PAUSES.top + 36, ink("muted", 0.3));
  if (pauses.length === 0) {
    return say(plot, whyEmpty(session, undefined, "No pauses to show in this time"), PAUSES);
  }
  clipped(plot, () => {
    for (const { span, left, length, top } of pauseBars(session, width)) {
      context.fillStyle = ink(`pause-${span.kind ?? "safepoint"}`);
      context.fillRect(left, top, length, PAUSES.bottom - top);
      // A full collection is told apart by its shape too.
      if (span.kind !== "full") continue;
      context.beginPath();
      context.arc(left + length / 2, top, 3.5, 0, 2 * Math.PI);
      context.fill();
    }
  });
}

export function startTimeline() {
  onSession(["timeline", "frame", "view", "jvm"], (session) => {
    const { context, width } = sheet("timeline");
    const plot = { context, width, x: scale(session, width).x };
    drawHeap(plot, session);
    drawPauses(plot, session);
    const lanes = { top: HEAP.top, bottom: PAUSES.bottom };
    unknownStretches(session).forEach((stretch) => hatch(plot, stretch, lanes));
  });
}
