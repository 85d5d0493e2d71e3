// The tree of calls that a flame graph draws.

/** @import { Profile, Stacks } from "./scope.js" */
/**
 * @typedef {object} Call
 * @property {string} name
 * @property {number} weight What gives it its width. In a comparison, both sides together.
 * @property {number} before Its part from the baseline.
 * @property {number} after Its part from the window, or from the whole run.
 * @property {Call | null} parent
 * @property {Map<string, Call>} calls
 */

/** @param {string} name @param {Call | null} parent @returns {Call} */
export function newCall(name, parent) {
  return { name, weight: 0, before: 0, after: 0, parent, calls: new Map() };
}

/** @param {Call} root @param {Stacks} stacks @param {"before" | "after"} side @param {boolean} isRate */
function add(root, { folded, window }, side, isRate) {
  const seconds = isRate && window?.observed_ns ? window.observed_ns / 1e9 : 1;
  for (const line of folded.split("\n").filter(Boolean)) {
    const space = line.lastIndexOf(" ");
    const weight = Number(line.slice(space + 1)) / seconds;
    let call = root;
    for (const name of [null, ...line.slice(0, space).split(";")]) {
      if (name !== null) {
        const callee = call.calls.get(name) ?? newCall(name, call);
        call.calls.set(name, callee);
        call = callee;
      }
      call.weight += weight;
      call[side] += weight;
    }
  }
}

/** Rates let windows of different lengths be compared. @param {Profile | undefined} profile @param {boolean} isRate */
export function treeOf(profile, isRate) {
  const root = newCall("all", null);
  if (profile) add(root, profile, "after", isRate);
  if (profile?.baseline) add(root, profile.baseline, "before", isRate);
  return root;
}

/** @param {Call} call */
export function pathOf(call) {
  const path = [];
  for (let at = call; at.parent; at = at.parent) path.push(at.name);
  return path.reverse();
}

/** @param {Call} root @param {string[]} path */
export function find(root, path) {
  return path.reduce((call, name) => call.calls.get(name) ?? call, root);
}

/** @param {Iterable<Call>} calls @param {"weight" | "before" | "after"} field */
export function sum(calls, field = "weight") {
  return [...calls].reduce((all, it) => all + it[field], 0);
}

/**
 * The calls whose names hold a text, the heaviest first. The `outermost` have no match among their
 * callers, so they count each stack once.
 * @param {Call} root @param {string} text
 */
export function search(root, text) {
  const found = { all: /** @type {Call[]} */ ([]), outermost: /** @type {Call[]} */ ([]) };
  const wanted = text.toLowerCase();
  const queue = wanted ? [{ call: root, isInside: false }] : [];
  for (const { call, isInside } of queue) {
    const isMatch = call !== root && call.name.toLowerCase().includes(wanted);
    if (isMatch) found.all.push(call);
    if (isMatch && !isInside) found.outermost.push(call);
    call.calls.forEach((it) => queue.push({ call: it, isInside: isInside || isMatch }));
  }
  found.all.sort((a, b) => b.weight - a.weight);
  return found;
}
