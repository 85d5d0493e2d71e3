// The tables: what each holds, and one way to show and sort them all.

import { blank, staleness } from "./answer.js";
import { buttons, byId, el, fill, fillIfChanged, swatch } from "./dom.js";
import { pullTables } from "./feed.js";
import * as format from "./format.js";
import { isReport } from "./source.js";
import { MOST_ROWS, changed, onSession, state } from "./state.js";

/** @import { Child } from "./dom.js" */
/** @import { Session } from "./state.js" */
/** @typedef {{value: number | string | null | undefined, show: () => Child[]}} Cell */
/** @typedef {{sent?: number, all?: number, what: string, isCapped?: boolean}} Ranking */
/**
 * @typedef {object} Table
 * @property {string} name
 * @property {string[]} figures It is unavailable if one of these is.
 * @property {string} note
 * @property {"sites" | "methods" | "timeline"} answer Where its rows come from.
 * @property {(session: Session) => string} none Said when the answer has no rows.
 * @property {(session: Session) => Ranking} [ranking] If the agent picks the rows.
 * @property {(session: Session) => Record<string, Cell>[] | undefined} rows
 */

const { bytes, count, duration, percent } = format;
const NOT_FOLLOWED = "no sampled object has been through a collection";
const NO_SUSPECT = "no line is suspect for the objects allocated since the attach";

/** What the marks stand for. @type {Record<string, string | undefined>} */
const MARKS = {
  "[stub]": "Generated code, such as for copying arrays. The flame graph has its callers.",
  "[vm]": "The JVM's own code, at work for the application. The flame graph has its callers.",
  "[unknown]": "Code that could not be named",
  "[other]": "Light methods that the agent had no room for",
};

/** @param {number | null | undefined} value @param {(value: number) => string} unit @returns {Cell} */
function figure(value, unit) {
  return {
    value,
    show: () => [typeof value === "number" ? unit(value) : el("span", "note", "not known")],
  };
}

/** @param {number | null | undefined} value @returns {Cell} */
function share(value) {
  if (typeof value !== "number") return figure(value, percent);
  const show = () => {
    const part = el("i");
    part.style.width = `${100 * value}%`;
    return [percent(value), el("span", "bar", part)];
  };
  return { value, show };
}

/** @param {string} value @param {string | null} [caller] @returns {Cell} */
function code(value, caller) {
  const [prefix, rest] = format.splitPackage(value);
  const below = () => caller && el("p", "note", "from ", el("code", "", caller));
  return { value, show: () => [el("code", "", el("span", "note", prefix), rest), below()] };
}

/** @param {string} value @param {string} [colour] @returns {Cell} */
function text(value, colour) {
  return { value, show: () => [colour && swatch(colour), value] };
}

/** @param {MethodRow} row @returns {Cell} */
function signature({ method, signature: value, is_native }) {
  const [prefix, rest] = format.splitPackage(method);
  const show = () => [
    el(
      "code",
      "",
      el("span", "note", prefix),
      rest,
      el("span", "note", value.slice(method.length)),
    ),
    is_native && el("span", "note", " native"),
    MARKS[method] && el("p", "note", MARKS[method]),
  ];
  return { value, show };
}

/** @param {Session} session */
function sites(session) {
  return session.answers.sites.value ?? {};
}

/** @param {"sites" | "threads" | "suspects"} name @param {string} what */
function rankingOf(name, what, isCapped = false) {
  return (/** @type {Session} */ session) => {
    const { [name]: rows, row_counts: counts } = sites(session);
    return { sent: rows?.length, all: counts?.[name], what, isCapped };
  };
}

/** @type {Table[]} */
const TABLES = [
  {
    name: "Sites",
    figures: ["sites"],
    note: "The lines that allocate, estimated from samples since the attach",
    answer: "sites",
    none: () => "no allocation was sampled",
    ranking: rankingOf("sites", "sites by bytes"),
    rows: (session) =>
      sites(session).sites?.map((it) => ({
        Site: code(it.site, it.caller),
        Class: code(it.class),
        Share: share(it.share),
        Allocated: figure(it.bytes, bytes),
        Objects: figure(it.objects, count),
        Largest: figure(it.max_size_bytes, bytes),
      })),
  },
  {
    name: "Lifetimes",
    figures: ["sites", "lifetimes"],
    note: "What became of each line's objects, estimated from samples. An age runs to the collection that found the object dead.",
    answer: "sites",
    none: () => NOT_FOLLOWED,
    ranking: rankingOf("sites", "sites by bytes, and those that keep most"),
    rows(session) {
      const { live_sites: keeping, sites: allocating } = sites(session);
      const all = [...(keeping ?? []), ...(allocating ?? [])].filter((it) => it.lifetime);
      return [...new Map(all.map((it) => [`${it.id} ${it.site} ${it.class}`, it])).values()].map(
        (it) => ({
          Site: code(it.site, it.caller),
          Class: code(it.class),
          "Still live": figure(it.lifetime?.live_bytes, bytes),
          Promoted: share(it.lifetime?.promoted_share),
          "Half dead by": figure(it.lifetime?.age_at_death?.p50_ns, duration),
          "90% dead by": figure(it.lifetime?.age_at_death?.p90_ns, duration),
        }),
      );
    },
  },
  {
    name: "Leaks",
    figures: ["sites", "lifetimes"],
    note: "Lines that keep adding objects which outlive the rest of their own. Sizes are estimates.",
    answer: "sites",
    none: (session) => (sites(session).suspects ? NO_SUSPECT : NOT_FOLLOWED),
    ranking: rankingOf("suspects", "suspects", true),
    rows: (session) =>
      sites(session).suspects?.map((it) => ({
        Site: code(it.site, it.stack.slice(1, 4).join(" ← ")),
        Class: code(it.class),
        Evidence: text(it.is_confirmed ? "Reached by a marking" : "Not yet confirmed"),
        "Still live": figure(it.live_bytes, bytes),
        Growth: figure(it.growth_bytes_per_second, (rate) => `${bytes(rate)}/s`),
        "Growing for": figure(it.growing_for_ns, duration),
      })),
  },
  {
    name: "Threads",
    figures: ["sites"],
    note: "The threads that allocate, estimated from samples since the attach",
    answer: "sites",
    none: () => "no allocation was sampled",
    ranking: rankingOf("threads", "thread names by bytes"),
    rows: (session) =>
      sites(session).threads?.map((it) => ({
        Thread: text(it.name),
        Allocated: figure(it.bytes, bytes),
        Objects: figure(it.objects, count),
      })),
  },
  {
    name: "Hot methods",
    figures: ["methods"],
    note: "The application's CPU time, estimated from samples since the attach",
    answer: "methods",
    none: () => "no thread of the application was found running",
    ranking({ answers }) {
      const { ranking, row_count } = answers.methods.value ?? {};
      return { sent: ranking?.length, all: row_count, what: "methods by self time" };
    },
    rows: ({ answers }) =>
      answers.methods.value?.ranking?.map((it) => ({
        Method: signature(it),
        Self: share(it.self_share),
        "Self time": figure(it.self_ns, duration),
        "With callees": share(it.total_share),
      })),
  },
  {
    name: "Pauses",
    figures: [],
    note: "The pauses on the timeline, the latest first",
    answer: "timeline",
    none: () => "no pause in the time shown passes the filter",
    rows: (session) =>
      session.shownPauses.toReversed().map((it) => ({
        Kind: text(format.words(it.kind ?? "safepoint"), `pause-${it.kind ?? "safepoint"}`),
        "Operation (cause)": text(format.spanName(it)),
        Began: figure(it.at, (time) => format.clock(time, true)),
        Duration: figure(it.duration_ns, duration),
        "Longest of": figure(it.count, count),
      })),
  },
];

let table = TABLES[0];
/** @type {{column: string, sign: number} | null} */
let order = null;

/** @param {string} column @param {Cell} sample */
function heading(column, sample) {
  const isText = typeof sample.value === "string";
  const button = el("button", "", column);
  button.onclick = () => {
    order = { column, sign: order?.column === column ? -order.sign : isText ? 1 : -1 };
    changed("tables");
  };
  const cell = el("th", isText ? "text" : "", button);
  if (order?.column === column) cell.ariaSort = order.sign > 0 ? "ascending" : "descending";
  return cell;
}

/** @param {Record<string, Cell>[]} rows */
function build(rows) {
  const head = el(
    "tr",
    "",
    ...Object.entries(rows[0]).map(([column, cell]) => heading(column, cell)),
  );
  const body = rows.map((row) =>
    el(
      "tr",
      "",
      ...Object.values(row).map((it) =>
        el("td", typeof it.value === "string" ? "text" : "", ...it.show()),
      ),
    ),
  );
  return el("table", "", el("thead", "", head), el("tbody", "", ...body));
}

/**
 * Says which rows are left out, and offers them if they can be had.
 * @param {Session} session @param {number} shown @param {number} held
 */
function cut(session, shown, held) {
  const ranking = table.ranking?.(session);
  const { sent = 0, all = 0 } = ranking ?? { sent: shown, all: held };
  const isCut = shown > 0 && sent < all;
  const canAsk = !ranking || (!ranking.isCapped && !isReport && session.isReachable);
  byId("more").hidden = !(isCut && canAsk && session.rowLimit < MOST_ROWS);
  if (!isCut) return "";
  const part = `${count(sent)} of ${count(all)}`;
  return ranking ? `The top ${part} ${ranking.what}.` : `The first ${part} rows.`;
}

/** @param {Session} session */
function draw(session) {
  const why = table.figures.map((it) => session.jvm.unavailable[it]).find(Boolean);
  const all = table.rows(session) ?? [];
  if (order) {
    const { column, sign } = order;
    const key = (/** @type {Record<string, Cell>} */ row) => row[column].value ?? -1;
    all.sort((a, b) => sign * (Number(key(a) > key(b)) - Number(key(a) < key(b))));
  }
  const rows = table.ranking ? all : all.slice(0, session.rowLimit);
  const standing = session.standing(session.answers[table.answer]);
  const headings = () => [...byId("table").querySelectorAll("button")];
  const focused = headings().findIndex((button) => button === document.activeElement);
  byId("table-note").textContent = table.note;
  const notes = [cut(session, rows.length, all.length), rows.length && staleness(standing)];
  fill(byId("table-cut"), notes.filter(Boolean).join(" "));
  const none = table.none(session);
  const isBlank = Boolean(why) || rows.length === 0;
  fillIfChanged(byId("table"), [table.name, order, isBlank ? [standing, why, none] : rows], () => [
    isBlank ? blank(standing, why, ["Nothing to list", none]) : build(rows),
  ]);
  headings()[focused]?.focus({ preventScroll: true });
}

export function startTables() {
  /** @type {[string, string][]} */
  const names = TABLES.map(({ name }) => [name, name]);
  const showChoice = buttons(
    "tables",
    names,
    (name) => name === table.name,
    (name) => {
      table = TABLES.find((it) => it.name === name) ?? table;
      order = null;
      changed("tables");
    },
  );
  onSession(["tables"], showChoice);
  onSession(["tables", "timeline", "view", "jvm"], draw);
  byId("more").onclick = () => {
    if (!state.session) return;
    state.session.rowLimit = Math.min(MOST_ROWS, 5 * state.session.rowLimit);
    pullTables();
    changed("tables");
  };
}
