// The window and the baseline on the timeline. Their edges move by pointer and by keys.

import { byId, el } from "./dom.js";
import { clock } from "./format.js";
import { pause } from "./player.js";
import { placeOf } from "./pointer.js";
import { onSession, withSession } from "./state.js";
import { GUTTER, scale } from "./timeline.js";
import { STEP_MS, commitDraft, coverageOf, draft, dropDraft, periodOf } from "./windows.js";

/** @import { Session } from "./state.js" */
/** @import { Role } from "./windows.js" */
/** @typedef {"start" | "end"} Edge */

/** @type {Role[]} */
const ROLES = ["window", "baseline"];
/** @type {Edge[]} */
const EDGES = ["start", "end"];
/** @type {Record<string, number | undefined>} */
const DIRECTIONS = { ArrowLeft: -1, ArrowRight: 1 };
/** So many presses of a key cross the time shown. */
const PRESSES = 60;

/** @param {Session} session @param {Role} role */
function shown(session, role) {
  if (session.draft?.role === role) return session.draft.period;
  const covered = coverageOf(session, role);
  return covered ? periodOf(covered) : session.scope[role];
}

/** @param {Session} session @param {Role} role */
function chosen(session, role) {
  return session.draft?.role === role ? session.draft.period : session.scope[role];
}

/** @param {Session} session @param {Role} role @param {Edge} edge @param {number} time */
function moveEdge(session, role, edge, time) {
  const period = chosen(session, role);
  if (!period) return;
  if (edge === "start") draft(session, role, Math.min(time, period.end - STEP_MS), period.end);
  else draft(session, role, period.start, Math.max(time, period.start + STEP_MS));
}

/** @param {Session} session @param {Role} role @param {Edge} edge @param {KeyboardEvent} event */
function nudge(session, role, edge, event) {
  const [direction, period] = [DIRECTIONS[event.key], chosen(session, role)];
  if (!direction || !period || event.altKey) return;
  event.preventDefault();
  const { start, end } = session.period;
  const by = direction * STEP_MS * Math.max(1, Math.round((end - start) / PRESSES / STEP_MS));
  if (event.shiftKey) draft(session, role, period.start + by, period.end + by);
  else moveEdge(session, role, edge, period[edge] + by);
}

/** @param {Role} role @param {Edge} edge */
function handle(role, edge) {
  const grip = el("div", `grip ${edge}`);
  Object.assign(grip, { tabIndex: 0, role: "slider", ariaLabel: `The ${role}'s ${edge}` });
  grip.onpointerdown = withSession((session, event) => {
    if (event.button !== 0) return;
    grip.setPointerCapture(event.pointerId);
    pause(session);
  });
  grip.onpointermove = withSession((session, event) => {
    if (!grip.hasPointerCapture(event.pointerId)) return;
    moveEdge(session, role, edge, placeOf(session, event).time);
  });
  grip.onkeydown = withSession((session, event) => nudge(session, role, edge, event));
  // A key that is held down asks only once.
  for (const type of ["pointerup", "keyup", "blur"]) {
    grip.addEventListener(type, withSession(commitDraft));
  }
  grip.onpointercancel = withSession(dropDraft);
  return grip;
}

/** @param {Session} session @param {Role} role */
function draw(session, role) {
  const [band, period] = [byId(`${role}-band`), shown(session, role)];
  band.hidden = !period;
  if (!period) return;
  const width = byId("scrubber").clientWidth;
  const [{ x }, run] = [scale(session, width), session.observed];
  // One that is out of view waits at the side, where its edges can still be reached.
  const [left, right] = EDGES.map((it) => Math.max(GUTTER, Math.min(width, x(period[it]))));
  Object.assign(band.style, { left: `${left}px`, width: `${right - left}px` });
  band.querySelectorAll(".grip").forEach((grip, at) => {
    const time = period[EDGES[at]];
    grip.ariaValueNow = String(Math.round((100 * (time - run.start)) / (run.end - run.start)));
    grip.ariaValueText = clock(time);
  });
}

/** @param {Role} role */
export function focusBand(role) {
  // It is shown at the next redraw.
  requestAnimationFrame(() =>
    /** @type {HTMLElement} */ (byId(`${role}-band`).querySelector(".grip")).focus(),
  );
}

export function startBands() {
  for (const role of ROLES) {
    byId(`${role}-band`).append(...EDGES.map((edge) => handle(role, edge)));
    onSession(["window", "tables", "frame", "view", "jvm"], (session) => draw(session, role));
  }
}
