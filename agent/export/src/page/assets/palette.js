// The theme's colours, as canvases need them. A packed colour is a pixel of `ImageData`.

import { changed } from "./state.js";

/** @type {Map<string, number>} */
const known = new Map();
const prefersDark = matchMedia("(prefers-color-scheme: dark)");
export let themeVersion = 0;

/** @param {string} name */
export function packed(name) {
  let colour = known.get(name);
  if (colour === undefined) {
    const probe = document.body.appendChild(document.createElement("i"));
    probe.style.color = `var(--${name})`;
    const [red, green, blue] = (getComputedStyle(probe).color.match(/\d+/g) ?? []).map(Number);
    probe.remove();
    known.set(name, (colour = pack(red, green, blue)));
  }
  return colour;
}

/** @param {number} red @param {number} green @param {number} blue */
export function pack(red, green, blue) {
  return (0xff << 24) | (blue << 16) | (green << 8) | red;
}

/** @param {number} colour */
export function css(colour, alpha = 1) {
  return `rgb(${colour & 255} ${(colour >> 8) & 255} ${(colour >> 16) & 255} / ${alpha})`;
}

/** @param {string} name */
export function ink(name, alpha = 1) {
  return css(packed(name), alpha);
}

/** @param {number} from @param {number} to @param {number} share */
export function mix(from, to, share) {
  /** @param {number} shift */
  const channel = (shift) => ((from >> shift) & 255) * (1 - share) + ((to >> shift) & 255) * share;
  return pack(channel(0), channel(8), channel(16));
}

/** @param {string} name */
export function rampStops(name) {
  return [0, 1, 2, 3, 4].map((stop) => packed(`${name}-${stop}`));
}

export function switchTheme() {
  const { style } = document.documentElement;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : prefersDark.matches;
  style.colorScheme = isDark ? "light" : "dark";
  forget();
}

function forget() {
  known.clear();
  themeVersion++;
  changed("view");
}

prefersDark.addEventListener("change", forget);
