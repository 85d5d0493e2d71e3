// Choosing a window, and a baseline to compare it with.

import { choose } from "./feed.js";
import { parseTime } from "./format.js";
import { pause } from "./player.js";
import { isReport } from "./source.js";
import { changed, state } from "./state.js";

/** @import { Period, Session } from "./state.js" */
/** @typedef {"window" | "baseline"} Role */

/** The agent's finest step. */
export const STEP_MS = 1000;

/** @param {Coverage} coverage @returns {Period} */
export function periodOf({ since, until }) {
  return { start: parseTime(since), end: parseTime(until) };
}

/** What the agent's answers really cover, once one has come. @param {Session} session @param {Role} role */
export function coverageOf({ scope }, role) {
  return role === "window" ? scope.pauses.value?.window : scope.diff.value?.before.window;
}

/** In whole steps, inside the run. @param {Session} session @param {number} from @param {number} to */
function between(session, from, to) {
  const { start, end } = session.observed;
  const [first, last] = [Math.floor(start / STEP_MS), Math.ceil(end / STEP_MS)];
  const [low, high] = [Math.min(from, to), Math.max(from, to)].map((it) =>
    Math.round(it / STEP_MS),
  );
  const begin = Math.max(first, Math.min(low, last - 1));
  return { start: STEP_MS * begin, end: STEP_MS * Math.max(begin + 1, Math.min(high, last)) };
}

/** Shows a choice that is still being made, and asks for nothing.
 * @param {Session} session @param {Role} role @param {number} from @param {number} to */
export function draft(session, role, from, to) {
  session.draft = { role, period: between(session, from, to) };
  changed("window");
}

/** @param {Session} session */
export function dropDraft(session) {
  session.draft = null;
  changed("window");
}

/** @param {Session} session */
export function commitDraft(session) {
  if (!session.draft) return;
  const { role, period } = session.draft;
  const isNewBaseline = role === "baseline" && !session.scope.baseline;
  dropDraft(session);
  choose(session, { [role]: period, table: isNewBaseline ? "changes" : state.table });
}

/** The last quarter of the time shown, for a start. @param {Session} session */
export function addWindow(session) {
  if (isReport || session.scope.window) return;
  pause(session);
  const { start, end } = session.period;
  draft(session, "window", end - (end - start) / 4, end);
  commitDraft(session);
}

/** As long as the window, and just before it; or after it, if that has more room. @param {Session} session */
export function addBaseline(session) {
  const [{ window, baseline }, run] = [session.scope, session.observed];
  if (!window || baseline) return;
  const length = window.end - window.start;
  if (window.start - run.start >= Math.min(length, run.end - window.end)) {
    draft(session, "baseline", window.start - length, window.start);
  } else draft(session, "baseline", window.end, window.end + length);
  commitDraft(session);
}

/** Without a window there is no baseline either. @param {Session} session @param {Role} role */
export function clear(session, role) {
  const table = state.table === "changes" ? "sites" : state.table;
  choose(session, { [role]: null, baseline: null, table });
}
