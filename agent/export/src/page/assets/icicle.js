// The holders as a picture: each box hangs below the one that holds it.

import { LEGIBLE_SHARE, ROW } from "./boxes.js";
import { el, fill, tip } from "./dom.js";
import { bytes, percent } from "./format.js";
import { CAVEATS } from "./holdings.js";

/** @typedef {{name: string, kind: string, bytes: number, parent: Node | null, below: Node[]}} Node */

/** Narrower boxes appear when their holder is zoomed into. */
const LEAST_SHARE = 0.002;

/** @param {Census} census */
function treeOf({ branches }) {
  /** @type {Node} */
  const root = { name: "All that is held", kind: "", bytes: 0, parent: null, below: [] };
  /** @type {Node[]} */
  const nodes = [];
  for (const branch of branches) {
    const parent = branch.parent === null ? root : nodes[branch.parent];
    nodes.push({ ...branch, parent, below: [] });
    parent.below.push(nodes[nodes.length - 1]);
    if (parent === root) root.bytes += branch.bytes;
  }
  return root;
}

/** A holder's name loses its package. @param {Node} node */
function label({ name, bytes: size }) {
  return `${name.replace(/\b(?:[a-z][a-z0-9_]*\.)+(?=[A-Z])/, "")} · ${bytes(size)}`;
}

export class Icicle {
  /** @type {{census: Census, root: Node} | null} */
  #shown = null;

  /** @param {HTMLElement} element */
  constructor(element) {
    this.element = element;
    element.onpointerleave = (event) => tip(event);
    element.addEventListener("focusout", () => tip({ x: 0, y: 0 }));
    element.onkeydown = ({ key }) =>
      key === "Escape" && this.#shown ? this.#zoom(this.#shown.root, true) : undefined;
  }

  /** The zoom stays until there is another census. @param {Census} census */
  draw(census) {
    const before = this.#shown?.census;
    if (before?.time === census.time && before.pid === census.pid) return;
    this.#shown = { census, root: treeOf(census) };
    this.#zoom(this.#shown.root, false);
  }

  /** @param {Node} top It fills the width. @param {boolean} takesFocus */
  #zoom(top, takesFocus) {
    const above = [];
    for (let node = top.parent; node; node = node.parent) above.unshift(node);
    const queue = [{ node: top, depth: above.length, left: 0 }];
    for (const { node, depth, left } of queue) {
      let next = left;
      for (const child of node.below.filter((it) => it.bytes >= LEAST_SHARE * top.bytes)) {
        queue.push({ node: child, depth: depth + 1, left: next });
        next += child.bytes / top.bytes;
      }
    }
    const boxes = [
      ...above.map((node, depth) => this.#box(node, depth, 0, 1)),
      ...queue.map(({ node, depth, left }) => this.#box(node, depth, left, node.bytes / top.bytes)),
    ];
    this.element.style.height = `${ROW * (1 + queue[queue.length - 1].depth)}px`;
    fill(this.element, ...boxes);
    if (takesFocus) boxes[above.length].focus({ preventScroll: true });
  }

  /** @param {Node} node @param {number} depth @param {number} left @param {number} share */
  #box(node, depth, left, share) {
    const style =
      depth === 0 ? "" : CAVEATS[node.kind] ? `loose ${node.kind}` : depth === 1 ? "own" : "jdk";
    const button = el("button", style, share > LEGIBLE_SHARE && label(node));
    const part = percent(node.bytes / (this.#shown?.root.bytes || 1));
    const lines = [`${bytes(node.bytes)}, ${part} of all`, CAVEATS[node.kind]];
    button.ariaLabel = [node.name, ...lines].filter(Boolean).join(", ");
    button.tabIndex = share > LEGIBLE_SHARE ? 0 : -1;
    Object.assign(button.style, {
      top: `${depth * ROW}px`,
      left: `${100 * left}%`,
      width: `${100 * share}%`,
    });
    button.style.setProperty("--tint", `${depth === 1 ? 0 : 6 * (depth % 4)}%`);
    button.onclick = () => this.#zoom(node, true);
    const describe = (/** @type {{x: number, y: number}} */ at) =>
      tip(at, el("code", "", node.name), ...lines);
    button.onpointermove = describe;
    button.onfocus = () =>
      button.matches(":focus-visible") && describe(button.getBoundingClientRect());
    return button;
  }
}
