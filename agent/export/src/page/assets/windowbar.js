// Says which time the flame graph and the tables below it are about.

import { focusBand } from "./bands.js";
import { byId, el, fillIfChanged, swatch, withCode } from "./dom.js";
import { count, duration, percent, sentence, stretch } from "./format.js";
import { isReport } from "./source.js";
import { onSession, withSession } from "./state.js";
import { STEP_MS, addBaseline, addWindow, clear, coverageOf, periodOf } from "./windows.js";

/** @import { Session } from "./state.js" */
/** @import { Role } from "./windows.js" */

const HINT = "Drag over the timeline to choose a window, or click a pause.";
const IN_REPORT =
  "A report cannot be asked for a window. Make one with `agent report --since TIME --until TIME`, " +
  "or drag over the timeline of `agent replay`.";

/** The time that an answer is about, to end a sentence. @param {Session} session @param {Coverage | null} [coverage] */
export function during({ scope }, coverage) {
  if (!scope.window) return isReport ? "over the whole report" : "since the attach";
  return coverage ? `from ${stretch(periodOf(coverage))}` : "in the window";
}

/** @param {PausesAnswer} answer */
function aboutPauses({ statistics: { pauses }, window }) {
  if (!pauses) return "no pauses";
  const share = percent(pauses.total_ns / (window.observed_ns || 1));
  return `${count(pauses.count, "pause")}, ${share} of the time, the longest ${duration(pauses.max_ns)}`;
}

/** The time, what is known of it, and warnings. @param {Session} session @param {Role} role */
function describe(session, role) {
  const { scope, draft } = session;
  const asked = draft?.role === role ? draft.period : scope[role];
  if (!asked) return null;
  const covered = asked === scope[role] && coverageOf(session, role);
  if (!covered) {
    const { failure } = session.standing(role === "window" ? scope.pauses : scope.diff);
    const why = asked === scope[role] && failure && `${sentence(failure)}.`;
    return [`${stretch(asked)} (${duration(1e6 * (asked.end - asked.start))})`, "", why || ""];
  }
  const { start, end } = periodOf(covered);
  const missed = 1e6 * (end - start) - covered.observed_ns;
  const warnings = [
    (start < asked.start || end > asked.end) && "Widened to the steps in which this time is kept.",
    (start - asked.start >= STEP_MS || asked.end - end >= STEP_MS) &&
      "Cut to the time that is kept.",
    missed > 1e6 && `The recording lacks ${duration(missed)} of it.`,
    covered.lost_pauses && `Lost: ${count(covered.lost_pauses, "pause")}.`,
    covered.lost_samples && `Lost: ${count(covered.lost_samples, "sample")}.`,
  ];
  return [
    `${stretch({ start, end })} (${duration(1e6 * (end - start))})`,
    role === "window" && scope.pauses.value ? aboutPauses(scope.pauses.value) : "",
    warnings.filter(Boolean).join(" "),
  ];
}

/** @param {Role} role @param {string[]} texts */
function line(role, [time, facts, warnings]) {
  return [
    el("b", "", swatch(role), `${sentence(role)} ${time}`),
    facts && el("span", "note", facts),
    warnings && el("span", "warning", warnings),
  ];
}

/** @param {Session} session */
function draw(session) {
  const [window, baseline] = [describe(session, "window"), describe(session, "baseline")];
  fillIfChanged(byId("window"), window, () =>
    window
      ? line("window", window)
      : [
          el("b", "", isReport ? "The whole report" : "The whole run"),
          el("span", "note", ...withCode(isReport ? IN_REPORT : HINT)),
        ],
  );
  fillIfChanged(byId("baseline"), baseline, () => (baseline ? line("baseline", baseline) : []));
  const { scope } = session;
  byId("window-bar").classList.toggle("chosen", Boolean(window));
  byId("add-window").hidden = isReport || Boolean(scope.window);
  byId("add-baseline").hidden = !scope.window || Boolean(scope.baseline);
  byId("clear-baseline").hidden = !scope.baseline;
  byId("clear-window").hidden = !scope.window;
}

/** Makes it if there is none, and gives it the keys. @param {Session} session @param {Role} role */
export function edit(session, role) {
  addWindow(session);
  if (role === "baseline") addBaseline(session);
  focusBand(role);
}

export function startWindowBar() {
  for (const role of /** @type {Role[]} */ (["window", "baseline"])) {
    byId(`add-${role}`).onclick = withSession((session) => edit(session, role));
    byId(`clear-${role}`).onclick = withSession((session) => {
      clear(session, role);
      requestAnimationFrame(() => byId(`add-${role}`).focus({ preventScroll: true }));
    });
  }
  onSession(["window", "tables", "jvm"], draw);
}
