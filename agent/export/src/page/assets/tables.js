// One way to show and sort all tables.

import { blank, staleness } from "./answer.js";
import { CHANGES } from "./changes.js";
import { buttons, byId, fill, fillIfChanged } from "./dom.js";
import { choose } from "./feed.js";
import { count } from "./format.js";
import { Grid } from "./grid.js";
import { pullTables } from "./queries.js";
import { PAUSES, RANKINGS } from "./rankings.js";
import { isReport } from "./source.js";
import { MOST_ROWS, changed, onSession, state, withSession } from "./state.js";

/** @import { Answer } from "./answer.js" */
/** @import { Cell } from "./cells.js" */
/** @import { Session } from "./state.js" */
/** @typedef {{sent?: number, all?: number, what: string, isCapped?: boolean}} Ranking */
/**
 * @typedef {object} Table
 * @property {string} id As the address has it.
 * @property {string} name
 * @property {string[]} figures It is unavailable if one of these is.
 * @property {(session: Session) => boolean} [isKnownAnyway] By other means.
 * @property {(session: Session) => string} note
 * @property {(session: Session) => Answer<unknown> | null} answer Where its rows come from.
 * @property {(session: Session) => string} none Said when the answer has no rows.
 * @property {(session: Session) => Ranking} [ranking] If the agent picks the rows.
 * @property {(session: Session) => string} [caveat]
 * @property {(session: Session) => Record<string, Cell>[] | undefined} rows
 */

const TABLES = [...RANKINGS, PAUSES, CHANGES];

let table = TABLES[0];
const grid = new Grid(() => changed("tables"));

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
  if (table.id !== state.table) grid.order = null;
  table = TABLES.find((it) => it.id === state.table) ?? table;
  const figures = table.isKnownAnyway?.(session) ? [] : table.figures;
  const why = figures.map((it) => session.jvm.unavailable[it]).find(Boolean);
  const all = grid.sorted(table.rows(session) ?? []);
  const rows = table.ranking ? all : all.slice(0, session.rowLimit);
  const answer = table.answer(session);
  const standing = answer ? session.standing(answer) : { hasCome: true, time: null, failure: null };
  const headings = () => [...byId("table").querySelectorAll("button")];
  const focused = headings().findIndex((button) => button === document.activeElement);
  fill(byId("table-note"), table.note(session));
  const notes = [
    cut(session, rows.length, all.length),
    table.caveat?.(session),
    rows.length && staleness(standing),
  ];
  fill(byId("table-cut"), notes.filter(Boolean).join(" "));
  const none = table.none(session);
  const isBlank = Boolean(why) || rows.length === 0;
  fillIfChanged(
    byId("table"),
    [table.name, grid.order, isBlank ? [standing, why, none] : rows],
    () => [isBlank ? blank(standing, why, ["Nothing to list", none]) : grid.build(rows)],
  );
  headings()[focused]?.focus({ preventScroll: true });
}

export function startTables() {
  /** @type {[string, string][]} */
  const names = TABLES.map(({ id, name }) => [id, name]);
  const showChoice = buttons(
    "tables",
    names,
    (id) => id === state.table,
    withSession((session, id) => choose(session, { table: id })),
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
