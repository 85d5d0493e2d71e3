// Flame graphs of folded stacks, with the outermost frame at the top.

import { blank, staleness } from "./answer.js";
import { LEGIBLE_SHARE, ROW, amount, buttonFor, layOut } from "./boxes.js";
import { find, pathOf, search, sum, treeOf } from "./calls.js";
import { buttons, byId, fill, tip } from "./dom.js";
import { choose } from "./feed.js";
import { count, percent, stretch } from "./format.js";
import { MEASURE_FIGURES } from "./scope.js";
import { dropSelection } from "./selection.js";
import { changed, onSession, state, withSession } from "./state.js";
import { during } from "./windowbar.js";
import { periodOf } from "./windows.js";

/** @import { Box, Tree } from "./boxes.js" */
/** @import { Call } from "./calls.js" */
/** @import { Profile } from "./scope.js" */
/** @import { Session } from "./state.js" */

const graph = byId("flame");
const field = /** @type {HTMLInputElement} */ (byId("flame-search"));
/** @type {Tree & {profile?: Profile}} */
let tree = { root: treeOf(undefined, false), isComparison: false, isRate: false };
/** The names from the root to the call that fills the width. @type {string[]} */
let zoom = [];
/** @type {(Box & {button: HTMLButtonElement})[]} */
let boxes = [];
/** What the graph was last drawn for. @type {{session?: Session, measure?: string, failure?: string | null}} */
let drawn = {};
/** The match in hand, whether it has yet to be brought into view, and the zoom before the search. */
let finding = { at: 0, isDue: false, zoom: /** @type {string[] | null} */ (null) };

/** @param {string[]} path */
function zoomTo(path) {
  [zoom, finding.zoom] = [path, null];
  changed("flame");
}

/** Zooms no more than it takes to give a call a legible box. @param {Call} call */
function zoomFor(call) {
  const isLegible = (/** @type {Call} */ top) =>
    layOut(top).boxes.some((it) => it.call === call && it.share > LEGIBLE_SHARE);
  let widest = call;
  while (widest.parent && call.weight > 4 * LEGIBLE_SHARE * widest.parent.weight) {
    widest = widest.parent;
  }
  return pathOf([find(tree.root, zoom), widest].find(isLegible) ?? call);
}

/** @param {ReturnType<typeof search>} found */
function aboutMatches({ all, outermost }) {
  if (all.length === 0) return "No match";
  const share = (/** @type {"before" | "after"} */ side) =>
    percent(sum(outermost, side) / (tree.root[side] || 1));
  const matches =
    all.length === 1 ? "1 match" : `${finding.at + 1} of ${count(all.length)} matches`;
  return tree.isComparison
    ? `${matches}: ${share("before")} of the baseline, ${share("after")} of the window`
    : `${matches}, ${share("after")} in all`;
}

/** @param {Session} session */
function aboutTotal(session) {
  const { root, profile } = tree;
  const [before, after] = [root.before, root.after].map((it) => amount(tree, it));
  const isAtEnd = state.measure === "live" && profile?.window && session.scope.window;
  const time =
    isAtEnd && profile.window
      ? `at the end of ${stretch(periodOf(profile.window))}`
      : during(session, profile?.window);
  const baseline = tree.isComparison ? `, against ${before} in the baseline` : "";
  const when = state.measure === "live" && !isAtEnd ? "" : ` ${time}`;
  return `About ${after}${when}${baseline}, estimated from samples. Click to zoom.`;
}

/** The stacks that the answer had no room for are one, of `[other]` alone. */
function leftOut() {
  const other = tree.root.calls.get("[other]");
  const share = (other ? other.weight - sum(other.calls.values()) : 0) / tree.root.weight;
  return share > 1e-9 && `The lightest stacks, ${percent(share)} in all, are left out as [other].`;
}

/** @param {Session} session */
function drawBlank(session) {
  const why = session.jvm.unavailable[MEASURE_FIGURES[state.measure]];
  const none =
    state.measure === "live"
      ? "no sampled object is known to have outlived a collection"
      : `none was taken${session.scope.window ? ` ${during(session, tree.profile?.window)}` : ""}`;
  graph.style.height = "";
  fill(graph, blank(session.standing(session.profiles[state.measure]), why, ["No samples", none]));
  for (const id of ["flame-total", "flame-found", "flame-cut"]) fill(byId(id));
}

/** Returns whether all boxes had room. @param {Call[]} matches */
function drawBoxes(matches) {
  const focused = boxes.find(({ button }) => button === document.activeElement);
  const [layout, matching] = [layOut(find(tree.root, zoom)), new Set(matches)];
  boxes = layout.boxes.map((box) => {
    const button = buttonFor(tree, box);
    button.classList.toggle("faint", field.value !== "" && !matching.has(box.call));
    button.classList.toggle("found", box.call === matches[finding.at]);
    button.onclick = () => zoomTo(pathOf(box.call));
    return { ...box, button };
  });
  graph.style.height = `${ROW * (1 + Math.max(...boxes.map(({ depth }) => depth)))}px`;
  fill(graph, ...boxes.map(({ button }) => button));
  const wanted = focused ? find(tree.root, pathOf(focused.call)) : matches[finding.at];
  const [entry] = [wanted, find(tree.root, zoom)].flatMap((call) =>
    boxes.filter((it) => it.call === call),
  );
  entry.button.tabIndex = 0;
  if (focused) entry.button.focus({ preventScroll: true });
  return layout.isWhole;
}

/** @param {Session} session */
function draw(session) {
  const answer = session.profiles[state.measure];
  const [profile, standing] = [answer.value, session.standing(answer)];
  if (session !== drawn.session || state.measure !== drawn.measure) {
    [zoom, finding] = [[], { at: 0, isDue: false, zoom: null }];
  }
  drawn = { session, measure: state.measure, failure: standing.failure };
  if (profile !== tree.profile) {
    const isComparison = Boolean(profile?.baseline);
    const isRate = isComparison && state.measure !== "live";
    tree = { profile, root: treeOf(profile, isRate), isComparison, isRate };
  }
  const hasSamples = tree.root.weight > 0;
  byId("flame-legend").hidden = !(hasSamples && tree.isComparison);
  if (!hasSamples) return drawBlank(session);

  const found = search(tree.root, field.value);
  finding.at = (finding.at + found.all.length) % found.all.length || 0;
  if (finding.isDue && found.all.length) zoom = zoomFor(found.all[finding.at]);
  const deep = !drawBoxes(found.all) && "The deepest calls appear when you zoom in.";
  fill(byId("flame-total"), aboutTotal(session));
  fill(byId("flame-found"), field.value && aboutMatches(found));
  fill(byId("flame-cut"), [staleness(standing), leftOut(), deep].filter(Boolean).join(" "));
  if (finding.isDue) graph.querySelector(".found")?.scrollIntoView({ block: "nearest" });
  finding.isDue = false;
}

/** Each starts from the zoom that the user chose. @param {number} at */
function goToMatch(at) {
  zoom = finding.zoom ?? zoom;
  finding = { at, isDue: true, zoom };
  dropSelection();
  changed("flame");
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
    withSession((session, measure) => choose(session, { measure })),
  );
  field.oninput = () => goToMatch(0);
  field.onkeydown = ({ key, shiftKey }) => {
    if (key === "Enter") goToMatch(finding.at + (shiftKey ? -1 : 1));
  };
  graph.onkeydown = move;
  graph.onpointerleave = (event) => tip(event);
  graph.addEventListener("focusout", () => tip({ x: 0, y: 0 }));
  onSession(["flame"], showChoice);
  onSession(["flame"], draw);
  onSession(["jvm"], (session) => {
    if (session.standing(session.profiles[state.measure]).failure !== drawn.failure) draw(session);
  });
}
