// The census: has one taken, follows its progress, and shows what it found.

import { whyBlank } from "./answer.js";
import { buttons, byId, el, empty, fill, fillIfChanged } from "./dom.js";
import { bytes, clock, count, duration, parseTime, percent, sentence } from "./format.js";
import { Grid } from "./grid.js";
import { HOLDINGS } from "./holdings.js";
import { Icicle } from "./icicle.js";
import { layoutOf } from "./objects.js";
import { paced, sleep } from "./pace.js";
import { ask, withdraw } from "./source.js";
import { changed, onSession, state, withSession } from "./state.js";

/** @import { Session } from "./state.js" */

const PROGRESS_MS = 250;
const MOST_ROWS = 200;
/** With less coverage, what was not reached may be live. */
const WHOLE = 0.99;
/** @type {Record<string, string | undefined>} */
const STAGES = {
  waiting: "Waiting for its turn",
  roots: "Finding the roots",
  objects: "Counting objects",
  holders: "Weighing holders",
};
/** @type {Record<string, string | undefined>} */
const TRIGGERS = { heap_full: ", as the heap was full", growth: ", as the live data was growing" };

let tab = "picture";
const grid = new Grid(() => changed("census"));
const icicle = new Icicle(byId("icicle"));

/** What an answer would depend on. @param {Session} session */
function wanted(session) {
  return `${session.jvm.census?.id} ${layoutOf(session.frames.all.at(-1))}`;
}

const pull = paced(1000, async (session) => {
  const key = wanted(session);
  const parameters = { take: "no", tiles: "true" };
  await session.census.renew(
    async () => /** @type {CensusAnswer} */ (await ask(`${session.route}/census`, parameters)),
  );
  if (!session.census.isWanting) session.censusKey = key;
  changed("census", "view");
});

/** @param {Session} session */
async function take(session) {
  const look = async (/** @type {string} */ when) => {
    const parameters = { take: when, wait: "false", brief: "true" };
    session.order = /** @type {Order} */ (await ask(`${session.route}/census`, parameters));
    changed("census");
  };
  try {
    for (await look("now"); session.order.progress; await look("no")) await sleep(PROGRESS_MS);
  } catch (error) {
    session.order = { progress: null, error: error instanceof Error ? error.message : `${error}` };
    changed("census");
  }
  pull();
}

/** @param {Session} session */
function showOrder(session) {
  const { progress, error } = session.order;
  const canTake = !state.list?.is_replay && !session.jvm.ended && session.isReachable;
  byId("census-take").hidden = !canTake;
  fill(byId("census-take"), progress ? "Cancel" : "Take a census");
  const bar = /** @type {HTMLProgressElement} */ (byId("census-progress"));
  Object.assign(bar, { hidden: !progress, value: progress?.share ?? 0 });
  const stage = progress && (STAGES[progress.stage] ?? progress.stage);
  fill(byId("census-stage"), stage ?? (error && `${sentence(error)}.`));
}

/** @param {Census} census */
function totals(census) {
  /** @type {[string, number][]} */
  const parts = [
    ["shared", census.shared_bytes],
    ["only softly held", census.soft_bytes],
    ["waiting for finalizers", census.finalizer_bytes],
  ];
  const within = parts.filter(([, it]) => it > 0).map(([what, it]) => `${bytes(it)} ${what}`);
  const [atLeast, rest] =
    census.coverage >= WHOLE
      ? ["", "of garbage"]
      : ["At least ", "that may be garbage, or live and not reached,"];
  return [
    el("b", "", `${atLeast}${bytes(census.bytes)} reachable`),
    ` in ${count(census.objects, "object")}${within.length ? ` (${within.join(", ")})` : ""}.`,
    ` Besides that, ${bytes(census.garbage_bytes)} ${rest}`,
    ` and ${bytes(census.weak_bytes)} only weakly held.`,
  ];
}

/** @param {Census} census */
function method({ time, trigger, duration_ns, coverage, notes }) {
  const covered = percent(Math.floor(1000 * coverage) / 1000);
  const when = `Taken at ${clock(parseTime(time))}${TRIGGERS[trigger] ?? ""}, in ${duration(duration_ns)}`;
  return [`${when}; at least ${covered} was covered.`, ...notes].join(" ");
}

/** @param {Session} session */
function whyNone(session) {
  if (session.jvm.census) return whyBlank(session.standing(session.census), undefined, ["", ""]);
  if (state.list?.is_replay || session.jvm.ended)
    return ["No census", "None was taken in this run."];
  return [
    "No census yet",
    "A census shows what fills the heap and who holds it, and does not stop the JVM. " +
      "The agent takes one by itself when the heap is full or keeps growing.",
  ];
}

/** @param {Session} session */
function draw(session) {
  const answer = session.census.value;
  const census = answer && "id" in answer ? answer : null;
  const table = HOLDINGS.find((it) => it.id === tab);
  byId("census-tabs").hidden = !census;
  byId("icicle-box").hidden = !census || Boolean(table);
  byId("census-table").hidden = Boolean(census) && !table;
  if (!census) {
    const [title, text] = whyNone(session);
    for (const id of ["census-totals", "census-note"]) fill(byId(id));
    return fillIfChanged(byId("census-table"), [title, text], () => [empty(title, text)]);
  }
  fillIfChanged(byId("census-totals"), [session.route, census.time], () => totals(census));
  const all = grid.sorted(table?.rows(census) ?? []);
  const cut = all.length > MOST_ROWS && `The first ${MOST_ROWS} of ${count(all.length)} rows.`;
  const about = table?.note(census) ?? "A box is as wide as the memory below it. Click to zoom.";
  fill(byId("census-note"), [about, cut, method(census)].filter(Boolean).join(" "));
  if (!table) return icicle.draw(census);
  const key = [session.route, census.time, tab, grid.order, Boolean(census.tiles)];
  fillIfChanged(byId("census-table"), key, () => [
    all.length ? grid.build(all.slice(0, MOST_ROWS)) : empty("Nothing to list", table.none(census)),
  ]);
}

export function startCensus() {
  /** @type {[string, string][]} */
  const tabs = HOLDINGS.map(({ id, name }) => [id, name]);
  const showChoice = buttons(
    "census-tabs",
    [["picture", "Picture"], ...tabs],
    (id) => id === tab,
    (id) => {
      [tab, grid.order] = [id, null];
      changed("census");
    },
  );
  byId("census-take").onclick = withSession((session) =>
    session.order.progress ? withdraw(`${session.route}/census`) : take(session),
  );
  onSession(["jvm"], (session) => {
    if (session.jvm.census && session.censusKey !== wanted(session)) pull();
  });
  onSession(["census", "jvm"], showChoice);
  onSession(["census", "jvm"], showOrder);
  onSession(["census", "jvm"], draw);
}
