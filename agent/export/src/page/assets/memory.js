// The card of resident memory. Its table has the latest reading, or the one picked in the chart.

import { blank, staleness } from "./answer.js";
import { byId, el, fill, fillIfChanged, swatch } from "./dom.js";
import { bytes, clock, count, parseTime, percent, sentence } from "./format.js";
import { PARTS, PART_NAMES, culprits, grown, total } from "./parts.js";
import { drawResidency } from "./residency.js";
import { timed } from "./spans.js";
import { changed, onSession, withSession } from "./state.js";
import { scale } from "./timeline.js";
import { during } from "./windowbar.js";

/** @import { Reading } from "./residency.js" */
/** @import { Session } from "./state.js" */

const chart = byId("memory-chart");
/** A time, as readings are thinned from one answer to the next. @type {number | null} */
let pickedAt = null;

/** @param {Session} session */
function plotted({ scope }) {
  const readings = (scope.memory.value?.history ?? []).map(timed);
  const period = scope.window ?? { start: readings[0]?.at ?? 0, end: readings.at(-1)?.at ?? 0 };
  return { readings, period };
}

/** @param {Reading[]} readings @param {number} time */
function nearest(readings, time) {
  const distances = readings.map((it) => Math.abs(it.at - time));
  return distances.indexOf(Math.min(...distances));
}

/** Also the chart's legend, so in the order of its bands.
 * @param {Pick<MemoryUse, "parts" | "resident_bytes">} reading @param {string} title @param {Growth | null} growth */
export function partsTable({ parts, resident_bytes }, title, growth) {
  const rows = PARTS.toReversed().flatMap((part) => {
    const [size, rise] = [parts[part], growth?.parts.find((it) => it.part === part)];
    if (!size) return [];
    return el(
      "tr",
      "",
      el("td", "text", swatch(`part-${part}`), sentence(PART_NAMES[part])),
      el("td", "", bytes(size)),
      el("td", "", percent(size / resident_bytes)),
      el("td", "warning", rise && `+${bytes(rise.to_bytes - rise.from_bytes)}`),
    );
  });
  const headings = ["Resident", "Share", "Grown"].map((it) => el("th", "", it));
  const head = el("thead", "", el("tr", "", el("th", "text", title), ...headings));
  return el("table", "parts", head, el("tbody", "", ...rows));
}

/** @param {MemoryReport} memory @param {Gaps} unavailable @returns {[name: string, value: string][]} */
function counts(memory, unavailable) {
  const { container, classes, class_loaders: loaders, swapped_bytes: swapped } = memory;
  /** @template T @param {T | null} value @param {string} figure @param {(value: T) => string} show */
  const known = (value, figure, show, otherwise = "not read") => {
    if (value !== null) return show(value);
    return unavailable[figure] ? `unavailable: ${unavailable[figure]}` : otherwise;
  };
  const buffers = (/** @type {Buffers} */ it) =>
    count(it.count) + (it.count ? ` (${bytes(it.used_bytes)})` : "");
  /** @type {[string, string | false][]} */
  const all = [
    ["Most resident", bytes(memory.peak_resident_bytes)],
    ["In swap", swapped > 0 && bytes(swapped)],
    [
      "Container's limit",
      known(container, "container_memory", (it) => bytes(it.limit_bytes), "none"),
    ],
    ["Threads", known(memory.threads, "threads_and_classes", count)],
    ["Classes", known(classes, "threads_and_classes", (it) => count(it.loaded - it.unloaded))],
    ["Class loaders", known(loaders, "class_loaders", (it) => count(it.count))],
    ["Direct buffers", known(memory.direct_buffers, "buffers", buffers)],
    ["Mapped buffers", known(memory.mapped_buffers, "buffers", buffers)],
    ["Waiting to be finalized", known(memory.pending_finalizers, "finalizers", count)],
  ];
  return all.flatMap(([name, value]) => (value ? [[name, value]] : []));
}

/** @param {Session} session @param {Reading | undefined} picked */
function showFigures({ jvm: { memory, unavailable, estimated } }, picked) {
  const reading = picked ?? memory;
  fill(byId("memory-total"), reading && sentence(total(reading)));
  const title = picked ? `At ${clock(picked.at)}` : "As last seen";
  const growth = picked ? null : (memory?.growth ?? null);
  fillIfChanged(byId("memory-parts"), [reading?.parts, title, growth], () => [
    reading && partsTable(reading, title, growth),
  ]);
  const pairs = memory ? counts(memory, unavailable) : [];
  fillIfChanged(byId("memory-counts"), pairs, () =>
    pairs.map(([name, value]) => el("div", "", el("dt", "", name), el("dd", "", value))),
  );
  const lines = memory?.growth
    ? [grown(memory), ...culprits(memory, unavailable.native_sites)]
    : [];
  if (estimated.resident_memory) lines.push(`An estimate: ${estimated.resident_memory}.`);
  fillIfChanged(byId("memory-growth"), lines, () => lines.map((it) => el("p", "", it)));
}

/** For those who cannot see it. @param {Reading[]} readings @param {number} at */
function describeChart(readings, at) {
  const { threads, classes, time } = readings[at];
  const facts = [
    total(readings[at]),
    threads !== null && count(threads, "thread"),
    classes !== null && `${count(classes)} classes`,
  ];
  chart.ariaValueMax = `${readings.length - 1}`;
  chart.ariaValueNow = `${at}`;
  chart.ariaValueText = `${clock(parseTime(time))}: ${facts.filter(Boolean).join(", ")}`;
}

/** @param {Session} session */
function draw(session) {
  const { readings, period } = plotted(session);
  const why = session.jvm.unavailable.resident_memory ?? session.tooOld;
  const standing = session.standing(session.scope.memory);
  const isBlank = readings.length < 2;
  const at = isBlank || pickedAt === null ? null : nearest(readings, pickedAt);
  const picked = at === null ? undefined : readings[at];
  showFigures(session, picked);
  chart.hidden = isBlank;
  const none = `memory was read less than twice ${during(session)}`;
  fillIfChanged(byId("memory-blank"), isBlank && [standing, why, none], () => [
    isBlank && blank(standing, why, ["No chart", none]),
  ]);
  fill(byId("memory-note"), !isBlank && `${sentence(during(session))}. ${staleness(standing)}`);
  if (isBlank) return;
  drawResidency(session, period, readings, picked);
  describeChart(readings, at ?? readings.length - 1);
}

/** @param {number | null} time */
function pick(time) {
  pickedAt = time;
  changed("memory");
}

/** @param {Session} session @param {KeyboardEvent} event */
function move(session, event) {
  const { readings } = plotted(session);
  const last = readings.length - 1;
  const at = pickedAt === null ? last : nearest(readings, pickedAt);
  const to = { ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: last }[event.key];
  if (event.key === "Escape") pick(null);
  if (to === undefined || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  pick(readings[Math.max(0, Math.min(last, to))].at);
}

export function startMemory() {
  onSession(["jvm", "tables", "view", "memory"], draw);
  chart.onpointermove = withSession((session, event) =>
    pick(scale(plotted(session), chart.clientWidth).time(event.offsetX)),
  );
  chart.onkeydown = withSession(move);
  chart.onpointerleave = chart.onblur = () => pick(null);
}
