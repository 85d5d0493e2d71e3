// Figures for people.

/** @param {number} value */
function threeDigits(value) {
  return value.toFixed(value >= 99.95 || value === 0 ? 0 : value >= 9.995 ? 1 : 2);
}

/** @param {number} value */
export function bytes(value) {
  const power = Math.min(4, Math.max(0, Math.floor(Math.log2(value) / 10)));
  const scaled = value / 1024 ** power;
  const digits = power === 0 || Number.isInteger(scaled) ? Math.round(scaled) : threeDigits(scaled);
  return `${digits} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** @type {[number, string][]} */
const TIME_UNITS = [
  [3600e9, "h"],
  [60e9, "min"],
  [1e9, "s"],
  [1e6, "ms"],
];

/** @param {number} ns */
export function duration(ns) {
  const [size, unit] = TIME_UNITS.find(([least]) => ns >= least) ?? [1e3, "µs"];
  return `${threeDigits(ns / size)} ${unit}`;
}

/** @param {number} share */
export function percent(share) {
  return `${(100 * share).toFixed(share > 0 && share < 0.01 ? 2 : 1)}%`;
}

const GROUPED = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });

/** @param {number} value @param {string} [noun] */
export function count(value, noun) {
  return GROUPED.format(value) + (noun ? ` ${noun}${value === 1 ? "" : "s"}` : "");
}

/** Local time of day. @param {number} time */
export function clock(time, withMillis = false) {
  const date = new Date(time);
  const millis = withMillis ? `.${String(date.getMilliseconds()).padStart(3, "0")}` : "";
  return date.toTimeString().slice(0, 8) + millis;
}

/** With its date, unless that is today. @param {number} time */
export function dated(time) {
  const [today, day] = [Date.now(), time].map((it) => new Date(it).toLocaleDateString());
  return `${day === today ? "" : `${day} `}${clock(time)}`;
}

/** With its date, unless it began today. @param {{start: number, end: number}} period */
export function stretch({ start, end }) {
  const [today, first, last] = [Date.now(), start, end].map((it) =>
    new Date(it).toLocaleDateString(),
  );
  const [from, to] = [first === today ? "" : `${first} `, last === first ? "" : `${last} `];
  return `${from}${clock(start)} to ${to}${clock(end)}`;
}

/** @param {number} before @param {number} after */
export function change(before, after) {
  if (before === after) return "none";
  if (before === 0 || after === 0) return before === 0 ? "new" : "gone";
  if (after >= 2 * before) return `×${threeDigits(after / before)}`;
  return `${after > before ? "+" : "−"}${percent(Math.abs(after / before - 1))}`;
}

/** Milliseconds since 1970, with the fraction that `Date` drops. @param {string} text */
export function parseTime(text) {
  return Date.parse(text) + Number(`0.${/\.\d{3}(\d+)/.exec(text)?.[1] ?? 0}`);
}

/** @param {string} name In snake case. */
export function words(name) {
  return sentence(name.replaceAll("_", " ").replace(/\b(gc|cpu)\b/g, (it) => it.toUpperCase()));
}

/** @param {string} text */
export function sentence(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** Parts `pkg.Class.method:line` or `pkg.Class` after the package. @param {string} name */
export function splitPackage(name) {
  const prefix = /^(?:[a-z][a-z0-9_]*\.)+(?=.)/.exec(name)?.[0] ?? "";
  return [prefix, name.slice(prefix.length)];
}

/** @param {Span} span */
export function spanName(span) {
  return span.cause ? `${span.name} (${span.cause})` : span.name;
}
