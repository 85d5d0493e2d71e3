// The controls of the timeline: playback, filters, and scrubbing by keys.

import { buttons, byId, el, fill, swatch } from "./dom.js";
import { follow } from "./feed.js";
import { clock, words } from "./format.js";
import { goToLatest, isRunning, playOrPause, seek, setSpan, step } from "./player.js";
import { PAUSE_KINDS, SPANS, changed, onSession, state, withSession } from "./state.js";
import { GUTTER, scale } from "./timeline.js";

/** @import { Session } from "./state.js" */

const scrubber = byId("scrubber");

/** @template T @param {Set<T>} set */
function toggler(set) {
  return withSession((session, /** @type {T} */ value) => {
    if (!set.delete(value)) set.add(value);
    if (session.mode === "following") follow(session);
    changed("view", "frame");
  });
}

/** @param {Session} session @param {KeyboardEvent} event */
function scrubByKey(session, event) {
  const { start, end } = session.period;
  const [now, tenth] = [session.cursor, (end - start) / 10];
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
  const left = frame || session.pause ? scale(session, scrubber.clientWidth).x(session.cursor) : 0;
  byId("cursor").hidden =
    mode === "following" || left < GUTTER - 1 || left > scrubber.clientWidth + 1;
  byId("cursor").style.left = `${left}px`;
  scrubber.ariaValueNow = String(Math.round((100 * (session.cursor - start)) / (end - start)));
  scrubber.ariaValueText = frame
    ? `${clock(frame.time, true)}, ${words(frame.moment)}`
    : "No frames";
}

export function startTransport() {
  byId("play").onclick = withSession(playOrPause);
  byId("latest").onclick = withSession(goToLatest);
  byId("back").onclick = withSession((session) => step(session, -1));
  byId("forward").onclick = withSession((session) => step(session, 1));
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
  const groups = [
    buttons("moments", momentNames, (it) => moments.has(it), toggler(moments)),
    buttons("pause-kinds", kindNames, (it) => pauseKinds.has(it), toggler(pauseKinds)),
    buttons("spans", SPANS, (it) => it === state.spanMs, withSession(setSpan)),
  ];
  onSession(["view"], () => groups.forEach((showChoice) => showChoice()));
  onSession(["frame", "view", "jvm"], draw);
}
