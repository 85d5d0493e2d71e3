// The boxes of a flame graph: where each lies, its colour, and what it says.

import { newCall, sum } from "./calls.js";
import { el, tip } from "./dom.js";
import { bytes, change, count, duration, percent, sentence, splitPackage } from "./format.js";
import { state } from "./state.js";

/** @import { Call } from "./calls.js" */
/** @typedef {{call: Call, depth: number, left: number, share: number}} Box */
/** @typedef {{root: Call, isComparison: boolean, isRate: boolean}} Tree */

export const ROW = 20;
/** A narrower box has no text. */
export const LEGIBLE_SHARE = 0.015;
/** Narrower calls appear when their caller is zoomed into. */
const LEAST_SHARE = 0.002;
const MAX_BOXES = 3000;
const JDK = /^(java|javax|jdk|sun|com\.sun)\./;

/**
 * The heaviest first. Those too narrow to draw share a box, or they would pass for the caller's own.
 * @param {Call} call @param {number} least
 */
function callees(call, least) {
  const all = [...call.calls.values()].sort((a, b) => b.weight - a.weight);
  const narrow = all.filter((it) => it.weight < least);
  const rest = newCall(`[${count(narrow.length, "narrow call")}]`, call);
  for (const field of /** @type {const} */ (["weight", "before", "after"])) {
    rest[field] = sum(narrow, field);
  }
  return [...all, rest].filter((it) => it.weight >= least);
}

/** Row by row, so that the deepest calls are the ones left out. @param {Call} top It fills the width. */
export function layOut(top) {
  const callers = [];
  for (let call = top.parent; call; call = call.parent) callers.push(call);
  /** @type {Box[]} */
  const boxes = callers.reverse().map((call, depth) => ({ call, depth, left: 0, share: 1 }));
  const queue = [{ call: top, depth: callers.length, left: 0, share: 1 }];
  for (const box of queue) {
    if (boxes.length >= callers.length + MAX_BOXES) return { boxes, isWhole: false };
    boxes.push(box);
    let { left } = box;
    for (const call of callees(box.call, LEAST_SHARE * top.weight)) {
      queue.push({ call, depth: box.depth + 1, left, share: call.weight / top.weight });
      left += call.weight / top.weight;
    }
  }
  return { boxes, isWhole: true };
}

/** @param {Tree} tree @param {number} weight */
export function amount({ isRate }, weight) {
  return (state.measure === "cpu" ? duration(weight) : bytes(weight)) + (isRate ? "/s" : "");
}

/** @param {Tree} tree @param {Call} call */
function figures(tree, call) {
  const of = (/** @type {"before" | "after"} */ side) =>
    call[side] > 0
      ? `about ${amount(tree, call[side])}, ${percent(call[side] / tree.root[side])}`
      : "no samples";
  if (!tree.isComparison) return [of("after")];
  const moved = change(call.before, call.after);
  return [`baseline: ${of("before")}`, `window: ${of("after")}`, `change: ${moved}`];
}

/** @param {Call} call */
function styleOf({ name, parent, calls }) {
  if (!parent || /^\[.*\]$/.test(name)) return "";
  if (state.measure !== "cpu" && calls.size === 0) return "class";
  return JDK.test(name) ? "jdk" : "own";
}

/** @param {Tree} tree @param {Box} box */
export function buttonFor(tree, { call, depth, left, share }) {
  const { name, before, after } = call;
  const style = tree.isComparison ? (after > before ? "more" : "less") : styleOf(call);
  const button = el("button", style, share > LEGIBLE_SHARE && splitPackage(name)[1]);
  const lines = figures(tree, call);
  Object.assign(button, { tabIndex: -1, ariaLabel: `${name}, ${lines.join("; ")}` });
  Object.assign(button.style, {
    top: `${depth * ROW}px`,
    left: `${100 * left}%`,
    width: `${100 * share}%`,
  });
  // The methods of one class share a tint.
  const codes = [...name.slice(0, name.lastIndexOf("."))].map((it) => it.charCodeAt(0));
  const tint = tree.isComparison
    ? Math.round((100 * Math.abs(after - before)) / Math.max(before, after))
    : codes.reduce((all, it) => all + it, 0) % 24;
  button.style.setProperty("--tint", `${tint}%`);
  const describe = (/** @type {{x: number, y: number}} */ at) =>
    tip(at, el("code", "", name), ...lines.map(sentence));
  button.onpointermove = describe;
  button.onfocus = () =>
    button.matches(":focus-visible") && describe(button.getBoundingClientRect());
  return button;
}
