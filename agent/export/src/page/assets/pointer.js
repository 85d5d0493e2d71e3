// The pointer on the timeline: a drag chooses a window, a click a pause, and the history scrubs.

import { byId, el, swatch, tip } from "./dom.js";
import { bytes, clock, count, duration, spanName, words } from "./format.js";
import { pickPause } from "./pause.js";
import { pause, seek } from "./player.js";
import { isReport } from "./source.js";
import { distance, heapChange } from "./spans.js";
import { withSession } from "./state.js";
import { GUTTER, pauseBars, scale, unknownStretches } from "./timeline.js";
import { commitDraft, draft, dropDraft } from "./windows.js";

/** @import { Session, TimedSpan } from "./state.js" */

/** In pixels: how near the pointer has to be to a pause, and how far it moves in a drag. */
const [REACH, LEAST_DRAG] = [8, 5];
const scrubber = byId("scrubber");

/** @type {{x: number, time: number, role: "scrub" | "window" | "baseline", isDrag: boolean} | null} */
let press = null;

/** @param {Session} session @param {PointerEvent} event */
export function placeOf(session, event) {
  const { left, top } = scrubber.getBoundingClientRect();
  const x = Math.max(GUTTER, Math.min(scrubber.clientWidth, event.x - left));
  return { x, y: event.y - top, time: scale(session, scrubber.clientWidth).time(x) };
}

/** That of the nearest bar; of bars that cover each other, the longest.
 * @param {Session} session @param {{x: number, y: number}} place */
function pauseAt(session, { x, y }) {
  const near = pauseBars(session, scrubber.clientWidth).flatMap(({ span, left, length, top }) => {
    const across = Math.max(0, left - 1 - x, x - left - length - 1);
    return across < REACH ? [{ span, off: Math.hypot(across, Math.max(0, top - y)) }] : [];
  });
  return near.sort((a, b) => a.off - b.off || b.span.duration_ns - a.span.duration_ns).at(0)?.span;
}

/** @param {TimedSpan} span */
function aboutSpan(span) {
  const all = `The longest of ${count(span.count)}, ${duration(span.total_ns)} in all`;
  return [spanName(span), heapChange(span), span.count > 1 && all];
}

/**
 * Zoomed out, the heap's readings are few and are of other moments than a pause's. So a pause or
 * cycle gives only its own figures, and a reading says when it was taken.
 * @param {Session} session @param {number} time @param {TimedSpan | undefined} span
 */
function linesAbout(session, time, span) {
  const unknown = unknownStretches(session).find(({ start, end }) => start < time && time < end);
  if (unknown) return [el("span", "note", clock(time, true)), el("b", "", unknown.why)];
  const [at, kind] = [span?.at ?? time, span?.kind ?? "safepoint"];
  const { cycles, heap } = session.timeline;
  const reading = span ? undefined : heap.findLast((it) => it.at <= at);
  return [
    el("span", "note", clock(at, true)),
    span &&
      el("b", "", swatch(`pause-${kind}`), `${words(kind)} pause, ${duration(span.duration_ns)}`),
    ...(span ? aboutSpan(span) : []),
    ...cycles
      .filter((it) => distance(it, span?.end ?? at) === 0 || distance(it, at) === 0)
      .flatMap((it) => [
        el("b", "", `Concurrent ${it.kind} cycle, ${duration(it.duration_ns)}`),
        ...aboutSpan(it),
      ]),
    reading &&
      `At ${clock(reading.at, true)}: ${bytes(reading.used_bytes)} used of ` +
        `${bytes(reading.committed_bytes)} committed`,
  ];
}

/** @param {Session} session @param {PointerEvent} event */
function begin(session, event) {
  if (event.button !== 0) return;
  scrubber.setPointerCapture(event.pointerId);
  // Otherwise the time would slide away under the pointer.
  pause(session);
  const { x, y, time } = placeOf(session, event);
  const isBaseline = event.shiftKey && session.scope.window;
  const role = y > byId("timeline").clientHeight ? "scrub" : isBaseline ? "baseline" : "window";
  press = { x, time, role, isDrag: false };
  if (role === "scrub") seek(session, time);
}

/** @param {Session} session @param {PointerEvent} event */
function move(session, event) {
  const place = placeOf(session, event);
  if (press) press.isDrag ||= Math.abs(place.x - press.x) >= LEAST_DRAG;
  if (press?.isDrag && press.role !== "scrub") {
    if (isReport) return tip(event, "A report cannot be asked for a window; see below.");
    draft(session, press.role, press.time, place.time);
    return tip(event);
  }
  if (press?.role === "scrub") seek(session, place.time);
  tip(event, ...linesAbout(session, place.time, pauseAt(session, place)));
}

/** @param {Session} session @param {PointerEvent} event */
function release(session, event) {
  if (press?.isDrag) commitDraft(session);
  else if (press && press.role !== "scrub") {
    const place = placeOf(session, event);
    const span = pauseAt(session, place);
    if (span) pickPause(session, span);
    else seek(session, place.time);
  }
  press = null;
}

export function startPointer() {
  scrubber.onpointerdown = withSession(begin);
  scrubber.onpointermove = withSession(move);
  scrubber.onpointerup = withSession(release);
  scrubber.onpointercancel = withSession((session) => {
    press = null;
    dropDraft(session);
  });
  scrubber.onpointerleave = (event) => tip(event);
}
