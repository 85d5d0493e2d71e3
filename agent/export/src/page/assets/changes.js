// The table of what changed from the baseline to the window.

import { code, figure, site, text } from "./cells.js";
import { el, swatch } from "./dom.js";
import { bytes, change, duration, percent, stretch, words } from "./format.js";
import { isReport } from "./source.js";
import { periodOf } from "./windows.js";

/** @import { Cell } from "./cells.js" */
/** @import { Table } from "./tables.js" */
/** @typedef {(value: number) => string} Unit */

/** @type {Unit} */
const byteRate = (it) => `${bytes(it)}/s`;
/** @type {Unit} */
const cpuRate = (it) => `${duration(it)}/s`;

/** @type {Record<string, [string, Unit] | undefined>} */
const FIGURES = {
  pauses_per_second: ["Pauses", (it) => `${it.toFixed(2)}/s`],
  stopped_share: ["Time paused", percent],
  pause_p50_ns: ["Median pause", duration],
  pause_p99_ns: ["p99 pause", duration],
  pause_max_ns: ["Longest pause", duration],
  allocated_bytes_per_second: ["Allocation", byteRate],
  live_set_bytes: ["Live set", bytes],
  application_cores: ["Application CPU, estimated", (it) => cpuRate(1e9 * it)],
};

/** @param {number | null} before @param {number | null} after @param {boolean | null} isChanged @returns {Cell} */
function difference(before, after, isChanged) {
  if (before === null || after === null) return figure(null, String);
  const amount = change(before, after);
  const verdict = isChanged === null ? "not judged" : "within chance";
  const show = () =>
    isChanged
      ? [el("b", "", swatch(after > before ? "more" : "less"), amount)]
      : [el("span", "note", `${amount}, ${verdict}`)];
  return { value: (after - before) / (after + before || 1), show };
}

/** @param {DiffAnswer["figures"][0]} row */
function figureRow({ figure: name, before, after, is_changed }) {
  const [title, unit] = FIGURES[name] ?? [
    words(name),
    (/** @type {number} */ it) => it.toPrecision(3),
  ];
  return {
    What: text(title),
    Of: text("The JVM"),
    Baseline: figure(before, unit),
    Window: figure(after, unit),
    Change: difference(before, after, is_changed),
  };
}

/** @param {Change} row @param {Unit} unit */
function placeRow({ name, class: allocated, caller, before, after }, unit) {
  const amount = (/** @type {Change["before"]} */ { per_second, share }) =>
    figure(per_second, (it) => (it > 0 ? `${unit(it)}, ${percent(share)}` : "no samples"));
  return {
    What: site({ site: name, caller }),
    Of: allocated ? code(allocated) : text("CPU time"),
    Baseline: amount(before),
    Window: amount(after),
    Change: difference(before.per_second, after.per_second, true),
  };
}

/** @type {Table} */
export const CHANGES = {
  id: "changes",
  name: "Changes",
  figures: [],
  note({ scope }) {
    const diff = scope.diff.value;
    if (!diff) return "What changed from the baseline to the window";
    const [before, after] = [diff.before, diff.after].map((it) => stretch(periodOf(it.window)));
    return `${after} against ${before}. Sites and methods are estimated from samples.`;
  },
  answer: ({ scope }) => (scope.baseline ? scope.diff : null),
  none: () =>
    isReport
      ? "a report has no windows to compare. The page of a replay has"
      : "choose a window on the timeline, and then a baseline to compare it with",
  caveat({ scope }) {
    if (!scope.diff.value) return "";
    const { sites, methods, unchecked } = scope.diff.value;
    const rule =
      sites.length + methods.length
        ? "Only the sites and methods that changed by more than chance are listed."
        : "No site or method was found to have changed by more than chance.";
    return [rule, ...unchecked].join(" ");
  },
  rows({ scope }) {
    const { figures = [], sites = [], methods = [] } = scope.diff.value ?? {};
    return [
      ...figures.filter((it) => it.is_changed).map(figureRow),
      ...sites.map((it) => placeRow(it, byteRate)),
      ...methods.map((it) => placeRow(it, cpuRate)),
      ...figures.filter((it) => !it.is_changed).map(figureRow),
    ];
  },
};
