// Fetches the tables and flame graphs of the time that is chosen.

import { parametersOf } from "./address.js";
import { paced } from "./pace.js";
import { MEASURE_FIGURES } from "./scope.js";
import { ask, askStacks } from "./source.js";
import { MOST_ROWS, changed, state } from "./state.js";

/** @import { Answer } from "./answer.js" */
/** @import { Scope } from "./scope.js" */
/** @import { Period, Session } from "./state.js" */

/** Far more stacks than a flame graph has room for. */
const PROFILE_BYTES = 2 << 20;
/** About one for every two pixels of the chart. */
const MEMORY_POINTS = 400;
/** What is not shown is fetched too: the agent ends when its JVM does. */
const [TABLES_MS, PROFILE_MS, HIDDEN_MS] = [2000, 4000, 20_000];
/** By then, all the events of a moment have come. */
const SETTLING_MS = 3000;

/**
 * @template T
 * @param {Session} session @param {Scope} scope @param {Answer<T>} answer
 * @param {() => Promise<unknown>} request
 */
async function renew(session, scope, answer, request) {
  const end = Math.max(scope.window?.end ?? Infinity, scope.baseline?.end ?? 0);
  const isOver = state.list?.is_replay || session.observed.end > end + SETTLING_MS;
  await answer.renew(/** @type {() => Promise<T>} */ (request));
  if (isOver && !answer.isWanting) scope.settled.add(answer);
}

/** @param {Session} session */
async function fetchTables(session, scope = session.scope) {
  const [window, limit] = [parametersOf(scope.window), session.rowLimit];
  /** @param {"sites" | "methods" | "memory" | "pauses" | "diff"} name @param {Record<string, string | number>} more */
  const one = async (name, more) => {
    const answer = /** @type {Answer<unknown>} */ (scope[name]);
    const route = `${session.route}/${name}`;
    await renew(session, scope, answer, () => ask(route, { ...window, ...more }));
    changed("tables");
  };
  await Promise.all([
    scope.window && one("pauses", { limit: MOST_ROWS }),
    one("sites", { limit }),
    one("methods", { limit }),
    one("memory", { limit: MEMORY_POINTS }),
    scope.baseline && one("diff", parametersOf(scope.baseline, "base_")),
  ]);
}

/** @param {Session} session */
async function fetchProfile(session, measure = state.measure, scope = session.scope) {
  if (session.jvm.unavailable[MEASURE_FIGURES[measure]] || !session.isReachable) return;
  /** @param {Period | null} period */
  const stacks = (period) =>
    askStacks(`${session.route}/profiles/${measure}.folded`, {
      ...parametersOf(period),
      max_bytes: PROFILE_BYTES,
    });
  await renew(session, scope, scope.profiles[measure], async () => ({
    ...(await stacks(scope.window)),
    baseline: scope.baseline && (await stacks(scope.baseline)),
  }));
  if (measure === state.measure && scope === session.scope) changed("flame");
}

/** @param {Session} session */
async function fetchHidden(session) {
  for (const scope of new Set([session.whole, session.scope])) {
    if (scope !== session.scope) await fetchTables(session, scope);
    for (const [measure, answer] of Object.entries(scope.profiles)) {
      const isShown = scope === session.scope && measure === state.measure;
      if (!isShown && !scope.settled.has(answer)) await fetchProfile(session, measure, scope);
    }
  }
}

export const pullTables = paced(0, fetchTables);
export const pullProfile = paced(0, fetchProfile);
export const pullHidden = paced(0, fetchHidden);
const refreshTables = paced(TABLES_MS, fetchTables);
const refreshProfile = paced(PROFILE_MS, fetchProfile);
const refreshHidden = paced(HIDDEN_MS, fetchHidden);

/** @param {Session} session */
export function refreshQueries({ scope, mode }) {
  // What is paused holds still, to be read. A window is followed until it is complete.
  const isDue = (/** @type {Answer<unknown>} */ answer) =>
    answer.isWanting || (!scope.settled.has(answer) && (mode === "following" || scope.window));
  if (!state.list?.is_replay) refreshHidden();
  if (scope.tables.some(isDue)) refreshTables();
  if (isDue(scope.profiles[state.measure])) refreshProfile();
}
