// What each table of a census holds.

import { code, figure, share, text } from "./cells.js";
import { byId, el, swatch } from "./dom.js";
import { bytes, clock, count, parseTime } from "./format.js";
import { setStream } from "./heapmap.js";
import { state } from "./state.js";

/** @import { Cell } from "./cells.js" */
/** @import { Row } from "./grid.js" */
/**
 * @typedef {object} Holding
 * @property {string} id
 * @property {string} name
 * @property {(census: Census) => string} note
 * @property {(census: Census) => string} none Said when it has no rows.
 * @property {(census: Census) => Row[]} rows
 */

/** @type {Record<string, string | undefined>} */
export const CAVEATS = {
  running_thread: "Probable: its thread never stood still",
  finalizer: "Waits for finalizers",
  shared: "Shared by several holders",
  soft: "Only softly held",
  weak: "Only weakly held",
};

/** @param {{path: string, kind: string, shared_with?: string | null}} holder @param {string} [remark] @returns {Cell} */
function path({ path: value, kind, shared_with }, remark) {
  const notes = [shared_with ? `Shared with ${shared_with}` : CAVEATS[kind], remark];
  const below = () => notes.map((it) => it && el("p", "note", it));
  return { value, show: () => [el("code", "", value), ...below()] };
}

/** @param {Census} census @param {"classes" | "holders"} list @param {string} name @returns {Cell} */
function where({ tiles }, list, name) {
  const isKnown = Boolean(tiles?.some((space) => space[list].some((it) => it.name === name)));
  const link = el("button", "link", "Show");
  link.onclick = () => {
    state.chosen = { list, name };
    setStream("chosen");
    byId("heap-title").scrollIntoView({ block: "center" });
  };
  return { value: Number(isKnown), show: () => [isKnown && link] };
}

/** @param {string} name @param {string} what @param {number | null} before @param {number | null} after @returns {Row} */
function change(name, what, before, after) {
  const size = (/** @type {number | null} */ it) => ({
    value: it,
    show: () => [it === null ? el("span", "note", "not listed") : bytes(it)],
  });
  const value = (after ?? 0) - (before ?? 0);
  const show = () => [
    swatch(value > 0 ? "more" : "less"),
    `${value > 0 ? "+" : "−"}${bytes(Math.abs(value))}`,
  ];
  return {
    What: code(what),
    Kind: text(name),
    Before: size(before),
    After: size(after),
    Change: { value, show },
  };
}

/** @param {Census} census @param {string} name */
function growth({ growing }, name) {
  const it = growing.find(({ holder }) => holder === name);
  const filler = it?.site ? `, and seems to be filled from ${it.site}` : "";
  return it && `Grows by ${bytes(it.growth_bytes_per_second)}/s${filler}`;
}

/** @type {Holding[]} */
export const HOLDINGS = [
  {
    id: "holders",
    name: "Holders",
    note: () => "A holder retains what would be freed if it let go. No byte counts for two.",
    none: () => "No holder was found.",
    rows: (census) =>
      census.holders.map((it) => ({
        Holder: path(it, growth(census, it.name)),
        Share: share(it.retained_bytes / census.bytes),
        Retained: figure(it.retained_bytes, (size) =>
          it.error_bytes > size / 100 ? `${bytes(size)} ± ${bytes(it.error_bytes)}` : bytes(size),
        ),
        Objects: figure(it.objects, count),
        "In the map": where(census, "holders", it.name),
      })),
  },
  {
    id: "classes",
    name: "Classes",
    note: () => "Reachable objects only.",
    none: () => "No object was found.",
    rows: (census) =>
      census.classes.map((it) => ({
        Class: code(it.class),
        Share: share(it.bytes / census.bytes),
        Bytes: figure(it.bytes, bytes),
        Objects: figure(it.objects, count),
        "In the map": where(census, "classes", it.class),
      })),
  },
  {
    id: "loaders",
    name: "Class loaders",
    note: () => "By the loaders' own class, with the instances of the classes that they defined.",
    none: () => "No class loader was found.",
    rows: ({ loaders }) =>
      loaders.map((it) => ({
        Loader: code(it.loader),
        Loaders: figure(it.loaders, count),
        Classes: figure(it.classes, count),
        Objects: figure(it.objects, count),
        Bytes: figure(it.bytes, bytes),
      })),
  },
  {
    id: "changes",
    name: "Changes",
    note: ({ changes }) =>
      changes
        ? `Against the census of ${clock(parseTime(changes.base_time))}, which found ${bytes(changes.before_bytes)}.`
        : "",
    none: ({ changes }) => (changes ? "Nothing has changed." : "It takes a second census."),
    rows: ({ changes }) => [
      ...(changes?.holders ?? []).map((it) =>
        change(CAVEATS[it.kind] ?? "Holder", it.path, it.before_bytes, it.after_bytes),
      ),
      ...(changes?.classes ?? []).map((it) =>
        change("Class", it.class, it.before_bytes, it.after_bytes),
      ),
    ],
  },
];
