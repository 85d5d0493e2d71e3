// The kinds of cell that tables have.

import { el, swatch } from "./dom.js";
import * as format from "./format.js";

/** @import { Child } from "./dom.js" */
/** @typedef {{value: number | string | null | undefined, show: () => Child[], facts?: unknown}} Cell */

const { percent } = format;
const RANGE = "The truth lies in this range 19 times in 20.";
const TOO_FEW = "It rests on under 10 samples' worth. Watch for longer.";

/** The sites whose stacks are shown. It outlasts each drawing of a table. @type {Set<string>} */
const opened = new Set();

/** What the marks stand for. @type {Record<string, string | undefined>} */
const MARKS = {
  "[vm]": "The JVM's own code, at work for the application. The flame graph has its callers.",
  "[unknown]": "Code that could not be named",
  "[other]": "Light methods that the agent had no room for",
};

/** @param {number | null | undefined} value @param {(value: number) => string} unit @returns {Cell} */
export function figure(value, unit) {
  return {
    value,
    show: () => [typeof value === "number" ? unit(value) : el("span", "note", "not known")],
  };
}

/** @param {number | null | undefined} value @returns {Cell} */
export function share(value) {
  if (typeof value !== "number") return figure(value, percent);
  const show = () => {
    const part = el("i");
    part.style.width = `${100 * value}%`;
    return [percent(value), el("span", "bar", part)];
  };
  return { value, show };
}

/**
 * Puts an estimate's range below it.
 * @param {Cell} cell @param {Interval | null | undefined} interval @param {(value: number) => string} unit
 * @returns {Cell}
 */
export function ranged(cell, interval, unit, hasTooFewSamples = false) {
  if (!interval || typeof cell.value !== "number") return cell;
  const range = interval.map(unit).join(" to ");
  const below = () => {
    const note = el("p", "note range", hasTooFewSamples ? "too few samples" : range);
    note.title = hasTooFewSamples ? `${TOO_FEW} Its range is ${range}.` : RANGE;
    return note;
  };
  return { value: cell.value, facts: range, show: () => [...cell.show(), below()] };
}

/** @param {string} value @returns {Cell} */
export function code(value) {
  const [prefix, rest] = format.splitPackage(value);
  return { value, show: () => [el("code", "", el("span", "note", prefix), rest)] };
}

/**
 * The first line outside the JDK leads, and opens to the stack if one is given.
 * @param {Omit<SiteName, "class"> & Partial<Pick<SiteRow, "class" | "stack" | "stack_share">>} row
 * @returns {Cell}
 */
export function site({ site: inner, caller, class: made, stack, stack_share }) {
  const [own, key] = [code(caller ?? inner), `${caller} ${inner} ${made}`];
  const lines = () => [...own.show(), caller && el("p", "note", "in ", el("code", "", inner))];
  const show = () => {
    if (!stack) return lines();
    const part = stack_share ? `The stack of ${percent(stack_share)} of its bytes` : "Its stack";
    const details = el("details", "stack", el("summary", "", ...lines()));
    const expand = () => {
      const frames = stack.map((frame) => el("li", "", ...code(frame).show()));
      details.append(el("p", "note", `${part}, innermost first:`), el("ol", "", ...frames));
    };
    details.open = opened.has(key);
    if (details.open) expand();
    details.ontoggle = () => {
      opened[details.open ? "add" : "delete"](key);
      if (details.open && details.children.length === 1) expand();
    };
    return [details];
  };
  return { value: own.value, facts: key, show };
}

/** @param {string} value @param {string} [colour] @returns {Cell} */
export function text(value, colour) {
  return { value, show: () => [colour && swatch(colour), value] };
}

/** @param {MethodRow} row @returns {Cell} */
export function signature({ method, signature: value, is_native }) {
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
