// Pausing, stepping, scrubbing and playing. All of it happens here: the JVM is never held.

import { follow, pullPeriod } from "./feed.js";
import { unpackFrames } from "./frames.js";
import { sleep } from "./pace.js";
import { ask, isReport } from "./source.js";
import { changed, state } from "./state.js";

/** @import { Frame } from "./frames.js" */
/** @import { Session } from "./state.js" */

const PLAY_STEP_MS = 120;

/** Counts the user's moves, so that a late answer cannot undo a newer one. */
let moves = 0;

/** @param {Session} session */
export function pause(session) {
  moves++;
  session.heldEnd = session.period.end;
  session.mode = "paused";
  changed("frame", "jvm");
}

/** Pauses, with a time in view. @param {Session} session @param {number} time */
export function holdAt(session, time) {
  pause(session);
  const { start, end } = session.period;
  if (time < start || time > end) centre(session, time);
}

/** @param {Session} session */
export function goToLatest(session) {
  moves++;
  session.heldEnd = session.pause = null;
  session.mode = "following";
  follow(session);
  pullPeriod();
  changed("frame", "jvm", "tables");
}

/** @param {Session} session */
export function isRunning(session) {
  const isLive = !state.list?.is_replay && session.isReachable;
  return session.mode === "playing" || (session.mode === "following" && isLive);
}

/** @param {Session} session */
export async function playOrPause(session) {
  if (isRunning(session)) return pause(session);
  // From the end of a recording, it starts over.
  const isOver = state.list?.is_replay || !session.isReachable;
  if (isOver && session.frame?.id === wanted(session).at(-1)?.id) seek(session, -Infinity);
  pause(session);
  session.mode = "playing";
  const move = moves;
  while (move === moves && session === state.session) {
    const next = await neighbour(session, 1);
    if (move !== moves) return;
    if (!next) return goToLatest(session);
    show(session, next);
    await sleep(PLAY_STEP_MS);
  }
}

/** @param {Session} session @param {1 | -1} direction */
export async function step(session, direction) {
  pause(session);
  const move = moves;
  const next = await neighbour(session, direction);
  if (next && move === moves) show(session, next);
}

/** Shows the frame nearest to a time. @param {Session} session @param {number} time */
export function seek(session, time) {
  pause(session);
  session.pause = null;
  const frames = wanted(session);
  const after = frames.find((frame) => frame.time >= time) ?? frames.at(-1);
  const before = frames.findLast((frame) => frame.time < time) ?? after;
  if (before && after) show(session, time - before.time < after.time - time ? before : after);
}

/** @param {Session} session @param {number} spanMs */
export function setSpan(session, spanMs) {
  state.spanMs = spanMs;
  const { window } = session.scope;
  const middle = window && !session.pause ? (window.start + window.end) / 2 : session.cursor;
  if (session.heldEnd !== null) centre(session, middle);
  pullPeriod();
  changed("view");
}

/** @param {Session} session */
function wanted(session) {
  return session.frames.all.filter((frame) => state.moments.has(frame.moment));
}

/** @param {Session} session @param {Frame} frame */
export function show(session, frame) {
  if (!session.pause?.frames.value?.some(({ id }) => id === frame.id)) session.pause = null;
  session.frame = frame;
  session.folding.learn(frame);
  const { start, end } = session.period;
  if (!session.pause && (frame.time < start || frame.time > end)) centre(session, frame.time);
  changed("frame");
}

/** @param {Session} session @param {number} time */
function centre(session, time) {
  const { start, end } = session.observed;
  session.heldEnd = Math.min(end, Math.max(start + state.spanMs, time + state.spanMs / 2));
  pullPeriod();
}

/**
 * The next frame that passes the filter. The agent is asked if it may have one that the page lacks.
 * @param {Session} session
 * @param {1 | -1} direction
 */
async function neighbour(session, direction) {
  if (!session.frame || state.moments.size === 0) return undefined;
  const { id } = session.frame;
  /** @param {Frame[]} frames */
  const beyond = (frames) =>
    direction > 0 ? frames.find((it) => it.id > id) : frames.findLast((it) => it.id < id);
  const kept = beyond(wanted(session));
  if (kept?.id === id + direction || isReport || !session.isReachable) return kept;
  /** @type {Record<string, string | number>} */
  const side = direction > 0 ? { after: id, pick: "first" } : { before: id, pick: "last" };
  const parameters = { ...side, limit: 1, moments: [...state.moments].join() };
  const [asked] = await ask(`${session.route}/frames`, parameters).then(unpackFrames, () => []);
  return asked && (!kept || (kept.id - asked.id) * direction > 0) ? asked : kept;
}
