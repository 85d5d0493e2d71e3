// Flame graphs of folded stacks, with the outermost frame at the top.

import { blank, staleness } from "./answer.js";
import { buttons, byId, el, fill, tip } from "./dom.js";
import { MEASURE_FIGURES, pullProfile } from "./feed.js";
import { bytes, count, duration, percent, sentence, splitPackage } from "./format.js";
import { changed, onSession, state } from "./state.js";

/** @import { Session } from "./state.js" */
/** @typedef {{name: string, weight: number, parent: Call | null, calls: Map<string, Call>}} Call */

const ROW = 20;
/** Narrower calls appear when their caller is zoomed into. */
const LEAST_SHARE = 0.002;
const MAX_BOXES = 3000;
const JDK = /^(java|javax|jdk|sun|com\.sun)\./;

const graph = byId("flame");
const search = /** @type {HTMLInputElement} */ (byId("flame-search"));
/** @type {{folded?: string, root: Call}} */
let parsed = { root: parse("") };
/** The names from the root to the call that fills the width. @type {string[]} */
let zoom = [];
/** @type {{call: Call, button: HTMLButtonElement, depth: number}[]} */
let boxes = [];
/** What the graph was last drawn for. @type {{session?: Session, failure?: string | null}} */
let drawn = {};

/** @param {string} folded */
function parse(folded) {
  /** @type {Call} */
  const root = { name: "all", weight: 0, parent: null, calls: new Map() };
  for (const line of folded.split("\n").filter(Boolean)) {
    const space = line.lastIndexOf(" ");
    const weight = Number(line.slice(space + 1));
    let parent = root;
    root.weight += weight;
    for (const name of line.slice(0, space).split(";")) {
      const call = parent.calls.get(name) ?? { name, weight: 0, parent, calls: new Map() };
      parent.calls.set(name, call);
      call.weight += weight;
      parent = call;
    }
  }
  return root;
}

/** @param {Call} call @returns {string[]} */
function pathOf(call) {
  return call.parent ? [...pathOf(call.parent), call.name] : [];
}

/** @param {string[]} path */
function find(path) {
  return path.reduce((call, name) => call.calls.get(name) ?? call, parsed.root);
}

/** @param {number} weight */
function amount(weight) {
  return state.measure === "cpu" ? duration(weight) : bytes(weight);
}

/** @param {Call} call */
function styleOf({ name, parent, calls }) {
  if (!parent || /^\[.*\]$/.test(name)) return "";
  if (state.measure !== "cpu" && calls.size === 0) return "class";
  return JDK.test(name) ? "jdk" : "own";
}

/** @param {Call} call @param {number} depth @param {number} left @param {number} share */
function addBox(call, depth, left, share) {
  const button = el("button", styleOf(call), share > 0.015 && splitPackage(call.name)[1]);
  const figures = `about ${amount(call.weight)}, ${percent(call.weight / parsed.root.weight)}`;
  const wanted = search.value.toLowerCase();
  button.classList.toggle("faint", !call.name.toLowerCase().includes(wanted));
  Object.assign(button, { tabIndex: -1, ariaLabel: `${call.name}, ${figures}` });
  Object.assign(button.style, {
    top: `${depth * ROW}px`,
    left: `${100 * left}%`,
    width: `${100 * share}%`,
  });
  // The methods of one class share a tint.
  const letters = [...call.name.slice(0, call.name.lastIndexOf("."))];
  button.style.setProperty(
    "--tint",
    `${letters.reduce((all, it) => all + it.charCodeAt(0), 0) % 24}%`,
  );
  const describe = (/** @type {{x: number, y: number}} */ at) =>
    tip(at, el("code", "", call.name), sentence(figures));
  button.onpointermove = describe;
  button.onfocus = () =>
    button.matches(":focus-visible") && describe(button.getBoundingClientRect());
  button.onclick = () => zoomTo(pathOf(call));
  boxes.push({ call, button, depth });
}

/** @param {string[]} path */
function zoomTo(path) {
  zoom = path;
  changed("flame");
}

/**
 * The heaviest first. Those too narrow to draw share a box, or they would pass for the caller's own.
 * @param {Call} call @param {number} least
 */
function callees(call, least) {
  const all = [...call.calls.values()].sort((a, b) => b.weight - a.weight);
  const narrow = all.filter((it) => it.weight < least);
  const name = `[${count(narrow.length, "narrow call")}]`;
  const rest = { name, weight: sum(narrow), parent: call, calls: new Map() };
  return [...all, rest].filter((it) => it.weight >= least);
}

/** @param {Iterable<Call>} calls */
function sum(calls) {
  return [...calls].reduce((all, it) => all + it.weight, 0);
}

/** Row by row, so that the deepest calls are the ones left out. Returns whether all had room. */
function layOut() {
  const top = find(zoom);
  const callers = pathOf(top);
  boxes = [];
  callers.forEach((_, depth) => addBox(find(callers.slice(0, depth)), depth, 0, 1));
  const queue = [{ call: top, depth: callers.length, left: 0 }];
  for (const { call, depth, left } of queue) {
    if (boxes.length >= MAX_BOXES) return false;
    addBox(call, depth, left, call.weight / top.weight);
    let next = left;
    for (const callee of callees(call, LEAST_SHARE * top.weight)) {
      queue.push({ call: callee, depth: depth + 1, left: next });
      next += callee.weight / top.weight;
    }
  }
  return true;
}

/** The stacks that the answer had no room for are one, of `[other]` alone. */
function leftOut() {
  const other = parsed.root.calls.get("[other]");
  const share = (other ? other.weight - sum(other.calls.values()) : 0) / parsed.root.weight;
  return share > 0 && `The lightest stacks, ${percent(share)} in all, are left out as [other].`;
}

/** @param {Session} session */
function draw(session) {
  const answer = session.profiles[state.measure];
  const [folded, standing] = [answer.value, session.standing(answer)];
  if (session !== drawn.session) zoom = [];
  drawn = { session, failure: standing.failure };
  const focused = boxes.find(({ button }) => button === document.activeElement);
  const focusedPath = focused && pathOf(focused.call);
  if (folded !== parsed.folded) parsed = { folded, root: parse(folded ?? "") };
  const { weight } = parsed.root;
  fill(
    byId("flame-total"),
    weight > 0 && `About ${amount(weight)}, estimated from samples. Click to zoom.`,
  );
  if (!(weight > 0)) {
    const why = session.jvm.unavailable[MEASURE_FIGURES[state.measure]];
    graph.style.height = "";
    const none =
      state.measure === "live"
        ? "no sampled object is known to have outlived a collection"
        : "none was taken";
    fill(graph, blank(standing, why, ["No samples", none]));
    return void fill(byId("flame-cut"));
  }
  const deep = !layOut() && "The deepest calls appear when you zoom in.";
  fill(byId("flame-cut"), [staleness(standing), leftOut(), deep].filter(Boolean).join(" "));
  graph.style.height = `${ROW * (1 + Math.max(...boxes.map(({ depth }) => depth)))}px`;
  fill(graph, ...boxes.map(({ button }) => button));
  const entry = boxes.find(({ call }) => call === find(focusedPath ?? zoom)) ?? boxes[0];
  entry.button.tabIndex = 0;
  if (focused) entry.button.focus({ preventScroll: true });
}

/** @param {KeyboardEvent} event */
function move(event) {
  const at = boxes.findIndex(({ button }) => button === event.target);
  if (event.key === "Escape") zoomTo([]);
  if (at < 0 || !event.key.startsWith("Arrow") || event.altKey) return;
  event.preventDefault();
  const { call, button, depth } = boxes[at];
  const beside = boxes[at + (event.key === "ArrowLeft" ? -1 : 1)];
  const to =
    event.key === "ArrowUp"
      ? boxes.find((box) => box.call === call.parent)
      : event.key === "ArrowDown"
        ? boxes.find((box) => box.call.parent === call)
        : beside?.depth === depth && beside;
  if (!to) return;
  [button.tabIndex, to.button.tabIndex] = [-1, 0];
  to.button.focus();
}

export function startFlame() {
  /** @type {[string, string][]} */
  const measures = [
    ["allocation", "Allocation"],
    ["live", "Still live"],
    ["cpu", "CPU"],
  ];
  const showChoice = buttons(
    "measures",
    measures,
    (it) => it === state.measure,
    (measure) => {
      state.measure = measure;
      pullProfile();
      zoomTo([]);
    },
  );
  search.oninput = () => changed("flame");
  graph.onkeydown = move;
  graph.onpointerleave = (event) => tip(event);
  graph.addEventListener("focusout", () => tip({ x: 0, y: 0 }));
  onSession(["flame"], showChoice);
  onSession(["flame"], draw);
  onSession(["jvm"], (session) => {
    if (session.standing(session.profiles[state.measure]).failure !== drawn.failure) draw(session);
  });
}
