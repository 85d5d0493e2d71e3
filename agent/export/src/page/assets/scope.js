// The answers about one choice of time: a window and perhaps a baseline, or the whole run.

import { Answer } from "./answer.js";

/** @import { Period } from "./state.js" */
/** @typedef {{folded: string, window: Coverage | null}} Stacks A report names no window. */
/** @typedef {Stacks & {baseline: Stacks | null}} Profile */

/** The figure that each measure rests on. @type {Record<string, string>} */
export const MEASURE_FIGURES = { allocation: "sites", live: "lifetimes", cpu: "methods" };

/** Another choice gets a new one, so that no late answer can pass for its own. */
export class Scope {
  /** @type {Answer<SitesAnswer>} */
  sites = new Answer();
  /** @type {Answer<MethodsAnswer>} */
  methods = new Answer();
  /** @type {Answer<MemoryAnswer>} */
  memory = new Answer();
  /** Only of a window. @type {Answer<PausesAnswer>} */
  pauses = new Answer();
  /** Only with a baseline. @type {Answer<DiffAnswer>} */
  diff = new Answer();
  /** By measure. @type {Record<string, Answer<Profile>>} */
  profiles = { allocation: new Answer(), live: new Answer(), cpu: new Answer() };
  /** Those that came so long after their time that no later one could add to them. @type {Set<unknown>} */
  settled = new Set();

  /** @param {Period | null} window @param {Period | null} baseline */
  constructor(window = null, baseline = null) {
    this.window = window;
    this.baseline = baseline;
  }

  /** The answers that its tables and the chart of memory need. */
  get tables() {
    const { sites, methods, memory, pauses, diff, window, baseline } = this;
    return [sites, methods, memory, ...(window ? [pauses] : []), ...(baseline ? [diff] : [])];
  }

  /** @param {Period | null} window @param {Period | null} baseline */
  isFor(window, baseline) {
    return JSON.stringify([window, baseline]) === JSON.stringify([this.window, this.baseline]);
  }
}
