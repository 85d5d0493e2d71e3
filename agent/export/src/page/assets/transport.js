// The controls of the timeline: playback, filters, and scrubbing.

import { buttons, byId, el, fill, swatch, tip } from "./dom.js";
import { follow } from "./feed.js";
import { bytes, clock, count, duration, spanName, words } from "./format.js";
import { goToLatest, isRunning, playOrPause, seek, setSpan, step } from "./player.js";
import { distance, heapChange } from "./spans.js";
import { PAUSE_KINDS, changed, onSession, state } from "./state.js";
import { GUTTER, scale, unknownStretches } from "./timeline.js";

/** @import { Session, TimedSpan } from "./state.js" */

/** How near the pointer has to be to a pause, in pixels. */
const REACH = 8;
const scrubber = byId("scrubber");

/**
 * Makes a handler that does nothing until there is a JVM.
 * @template T @param {(session: Session, argument: T) => unknown} act
 */
function withSession(act) {
  return (/** @type {T} */ argument) => void (state.session && act(state.session, argument));
}

/** @template T @param {Set<T>} set */
function toggler(set) {
  return withSession((session, /** @type {T} */ value) => {
    if (!set.delete(value)) set.add(value);
    if (session.mode === "following") follow(session);
    changed("view", "frame");
  });
}

/** @param {TimedSpan} span */
function aboutSpan(span) {
  const all = `The longest of ${count(span.count)}, ${duration(span.total_ns)} in all`;
  return [spanName(span), heapChange(span), span.count > 1 && all];
}

/**
 * Zoomed out, the heap's readings are few and are of other moments than a pause's. So a pause or
 * cycle gives only its own figures, and a reading says when it was taken.
 * @param {Session} session @param {number} time @param {number} reachMs
 */
function linesAbout(session, time, reachMs) {
  const unknown = unknownStretches(session).find(({ start, end }) => start < time && time < end);
  if (unknown) return [el("span", "note", clock(time, true)), el("b", "", unknown.why)];
  const near = session.shownPauses.filter((it) => distance(it, time) < reachMs);
  const pause = near.sort((a, b) => b.duration_ns - a.duration_ns).at(0);
  const [at, kind] = [pause?.at ?? time, pause?.kind ?? "safepoint"];
  const { cycles, heap } = session.timeline;
  const reading = pause ? undefined : heap.findLast((it) => it.at <= at);
  return [
    el("span", "note", clock(at, true)),
    pause &&
      el("b", "", swatch(`pause-${kind}`), `${words(kind)} pause, ${duration(pause.duration_ns)}`),
    ...(pause ? aboutSpan(pause) : []),
    ...cycles
      .filter((it) => distance(it, pause?.end ?? at) === 0 || distance(it, at) === 0)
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
function point(session, event) {
  const { time } = scale(session, scrubber.clientWidth);
  const left = Math.max(
    GUTTER,
    Math.min(scrubber.clientWidth, event.x - scrubber.getBoundingClientRect().x),
  );
  if (scrubber.hasPointerCapture(event.pointerId)) seek(session, time(left));
  tip(event, ...linesAbout(session, time(left), time(left + REACH) - time(left)));
}

/** @param {Session} session @param {KeyboardEvent} event */
function scrubByKey(session, event) {
  const { start, end } = session.period;
  const [now, tenth] = [session.frame?.time ?? end, (end - start) / 10];
  const to = { Home: -Infinity, End: Infinity, PageUp: now - tenth, PageDown: now + tenth }[
    event.key
  ];
  if (to === undefined) return;
  event.preventDefault();
  seek(session, to);
}

/** @param {Session} session */
function draw(session) {
  const [{ frame, mode }, { start, end }] = [session, session.observed];
  fill(byId("play"), isRunning(session) ? "Pause" : "Play");
  fill(byId("latest"), state.list?.is_replay || !session.isReachable ? "End" : "Live");
  byId("latest").toggleAttribute("disabled", mode === "following");
  for (const id of ["back", "forward"]) byId(id).toggleAttribute("disabled", !frame);
  const left = frame ? scale(session, scrubber.clientWidth).x(frame.time) : 0;
  byId("cursor").hidden =
    mode === "following" || left < GUTTER - 1 || left > scrubber.clientWidth + 1;
  byId("cursor").style.left = `${left}px`;
  scrubber.ariaValueNow = String(
    Math.round((100 * ((frame?.time ?? end) - start)) / (end - start)),
  );
  scrubber.ariaValueText = frame
    ? `${clock(frame.time, true)}, ${words(frame.moment)}`
    : "No frames";
}

export function startTransport() {
  byId("play").onclick = withSession(playOrPause);
  byId("latest").onclick = withSession(goToLatest);
  byId("back").onclick = withSession((session) => step(session, -1));
  byId("forward").onclick = withSession((session) => step(session, 1));
  scrubber.onpointerdown = withSession((session, event) => {
    if (event.button === 0) scrubber.setPointerCapture(event.pointerId);
    point(session, event);
  });
  scrubber.onpointermove = withSession(point);
  scrubber.onpointerleave = (event) => tip(event);
  scrubber.onkeydown = withSession(scrubByKey);

  const { moments, pauseKinds } = state;
  byId("moments").append(el("span", "", "Frames"));
  byId("pause-kinds").append(el("span", "", "Pauses"));
  /** @type {[Moment, string][]} */
  const momentNames = [
    ["before_collection", "Before GC"],
    ["after_collection", "After GC"],
    ["timer", "Timer"],
  ];
  /** @type {[string, Node, string][]} */
  const kindNames = PAUSE_KINDS.map((kind) => [kind, swatch(`pause-${kind}`), words(kind)]);
  /** @type {[number, string][]} */
  const spans = [
    [10e3, "10 s"],
    [60e3, "1 min"],
    [600e3, "10 min"],
    [Infinity, "All"],
  ];
  const groups = [
    buttons("moments", momentNames, (it) => moments.has(it), toggler(moments)),
    buttons("pause-kinds", kindNames, (it) => pauseKinds.has(it), toggler(pauseKinds)),
    buttons("spans", spans, (it) => it === state.spanMs, withSession(setSpan)),
  ];
  onSession(["view"], () => groups.forEach((showChoice) => showChoice()));
  onSession(["frame", "view", "jvm"], draw);
}
