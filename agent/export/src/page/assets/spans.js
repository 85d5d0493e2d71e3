// Which pause or cycle a moment belongs to.

import { bytes, parseTime } from "./format.js";

/** @import { Frame } from "./frames.js" */
/** @import { Session, TimedSpan } from "./state.js" */

/** A frame and its collection are timed by probes of their own, which fire one after the other. */
const SLACK_MS = 1;

/** @template {{time: string}} T @param {T} point */
export function timed(point) {
  return { ...point, at: parseTime(point.time) };
}

/** @param {Span} span @returns {TimedSpan} */
export function timedSpan(span) {
  return { ...timed(span), end: parseTime(span.time) + span.duration_ns / 1e6 };
}

/** As the timeline would have it. @param {PauseEvent} event */
export function spanOf({ time, duration_ns, kind, operation: name, cause, pools }) {
  const ofHeap = pools.filter((it) => it.role !== "non_heap");
  const sum = (/** @type {(pool: PauseEvent["pools"][0]) => number} */ part) =>
    ofHeap.reduce((all, it) => all + part(it), 0);
  const heap = {
    used_before_bytes: sum((it) => it.before.used_bytes),
    used_after_bytes: sum((it) => it.after.used_bytes),
    committed_bytes: sum((it) => it.after.committed_bytes),
  };
  const alone = { count: 1, total_ns: duration_ns, heap: ofHeap.length ? heap : null };
  return timedSpan({ time, duration_ns, kind, name, cause, ...alone });
}

/** How far a time lies outside a span. @param {TimedSpan} span @param {number} time */
export function distance({ at, end }, time) {
  return Math.max(0, at - time, time - end);
}

/** Whether frames are taken around whole cycles, and not in pauses. @param {Summary} jvm */
export function isConcurrent({ collector }) {
  return /ZGC|Shenandoah/.test(collector);
}

/**
 * The collection that a frame was taken before or after, if the timeline has it. Cycles of two
 * generations overlap, so it is the one that begins or ends with the frame.
 * @param {Session} session
 * @param {Frame} frame
 */
export function collectionOf({ jvm, timeline, pause }, { moment, time, probeNs }) {
  if (moment === "timer") return undefined;
  const spans = isConcurrent(jvm) ? [...timeline.cycles] : timeline.pauses.filter((it) => it.kind);
  // The timeline may have thinned it out.
  if (pause?.collection) spans.push(pause.collection);
  /** @param {TimedSpan} span */
  const off = (span) =>
    isConcurrent(jvm)
      ? Math.abs(time - (moment === "before_collection" ? span.at : span.end))
      : distance(span, time);
  const near = spans.filter((span) => off(span) <= SLACK_MS + probeNs / 1e6);
  return near.sort((a, b) => off(a) - off(b)).at(0);
}

/** What a pause or cycle did to the heap, if that is known. @param {Span} span */
export function heapChange({ heap }) {
  if (!heap) return null;
  const [before, after] = [heap.used_before_bytes, heap.used_after_bytes].map(bytes);
  return `Heap ${before} → ${after} of ${bytes(heap.committed_bytes)} committed`;
}
