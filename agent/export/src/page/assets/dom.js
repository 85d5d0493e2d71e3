// Elements are built from nodes and strings, so that no text is ever parsed as HTML.

import { unlessSelected } from "./selection.js";

/** @typedef {Node | string | null | undefined | false} Child */

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {Child[]} children
 */
export function el(tag, className = "", ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...present(children));
  return element;
}

/** @param {Child[]} children */
function present(children) {
  return /** @type {(Node | string)[]} */ (children.filter(Boolean));
}

/**
 * @template {Element} Parent
 * @param {Parent} parent
 * @param {Child[]} children
 */
export function fill(parent, ...children) {
  const [only, ...others] = parent.childNodes;
  const all = present(children);
  const isSame = only instanceof Text && !others.length && all.length === 1 && all[0] === only.data;
  unlessSelected(parent, isSame ? null : () => parent.replaceChildren(...all));
  return parent;
}

/** @type {WeakMap<Element, string>} */
const shown = new WeakMap();

/**
 * Leaves the element alone while `content` stays the same, so that focus and selection survive.
 * @param {Element} parent
 * @param {unknown} content
 * @param {() => Child[]} build
 */
export function fillIfChanged(parent, content, build) {
  const key = JSON.stringify(content);
  if (shown.get(parent) !== key) fill(parent, ...build());
  shown.set(parent, key);
}

/** @param {string} title @param {string} text */
export function empty(title, text) {
  return el("p", "empty", el("b", "", title), text);
}

/** Commands stand between backticks. @param {string} line */
export function withCode(line) {
  return line.split(/`([^`]+)`/).map((part, at) => (at % 2 ? el("code", "", part) : part));
}

/** @param {string} name A colour of the theme. */
export function swatch(name) {
  const square = el("i", "swatch");
  square.style.background = `var(--${name})`;
  return square;
}

/**
 * Adds a button for each choice. The returned function shows which are on.
 * @template T
 * @param {string} id
 * @param {[T, ...Child[]][]} choices
 * @param {(value: T) => boolean} isOn
 * @param {(value: T) => void} choose
 */
export function buttons(id, choices, isOn, choose) {
  const all = choices.map(([value, ...label]) => {
    const button = el("button", "", ...label);
    button.value = String(value);
    button.onclick = () => choose(value);
    return button;
  });
  byId(id).append(...all);
  return () => all.forEach((button, at) => (button.ariaPressed = String(isOn(choices[at][0]))));
}

/** @param {HTMLCanvasElement} canvas */
export function pen(canvas) {
  return /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
}

/**
 * Clears a canvas whose size the styles set, for drawing in CSS pixels.
 * @param {string} id
 */
export function sheet(id) {
  const canvas = /** @type {HTMLCanvasElement} */ (byId(id));
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const context = pen(canvas);
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = `11px ${getComputedStyle(canvas).fontFamily}`;
  context.textBaseline = "middle";
  return { context, width, height };
}

/**
 * Shows lines beside a point of the window, or hides them if there are none.
 * @param {{x: number, y: number}} point
 * @param {Child[]} lines
 */
export function tip(point, ...lines) {
  const box = fill(byId("tip"), ...lines.map((line) => line && el("p", "", line)));
  box.hidden = lines.length === 0;
  box.style.left = `${Math.max(0, Math.min(point.x + 14, innerWidth - box.offsetWidth - 20))}px`;
  const below = point.y + 18;
  const fits = below + box.offsetHeight < innerHeight;
  box.style.top = `${fits ? below : point.y - box.offsetHeight - 10}px`;
}
