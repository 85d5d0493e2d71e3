// The kinds of cell that tables have.

import { el, swatch } from "./dom.js";
import * as format from "./format.js";

/** @import { Child } from "./dom.js" */
/** @typedef {{value: number | string | null | undefined, show: () => Child[]}} Cell */

const { percent } = format;

/** What the marks stand for. @type {Record<string, string | undefined>} */
const MARKS = {
  "[stub]": "Generated code, such as for copying arrays. The flame graph has its callers.",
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

/** @param {string} value @param {string | null} [caller] @returns {Cell} */
export function code(value, caller) {
  const [prefix, rest] = format.splitPackage(value);
  const below = () => caller && el("p", "note", "from ", el("code", "", caller));
  return { value, show: () => [el("code", "", el("span", "note", prefix), rest), below()] };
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
