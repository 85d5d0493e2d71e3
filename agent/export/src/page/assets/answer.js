// An answer of the agent's, and how the asking went. What has not come is never called empty.

import { empty } from "./dom.js";
import { clock, sentence } from "./format.js";

/** @template T */
export class Answer {
  /** The latest that came. @type {T | undefined} */
  value;
  /** When it came. */
  time = 0;
  /** Why the latest request failed. @type {string | null} */
  error = null;

  /** @param {() => Promise<T>} request */
  async renew(request) {
    try {
      [this.value, this.time, this.error] = [await request(), Date.now(), null];
    } catch (error) {
      this.error = error instanceof Error ? error.message : String(error);
    }
  }

  get isWanting() {
    return this.value === undefined || this.error !== null;
  }
}

/**
 * @typedef {object} Standing How far an answer can be trusted.
 * @property {boolean} hasCome
 * @property {number | null} time When it came. `null` if no later one could differ.
 * @property {string | null} failure Why there is none, or no later one.
 */

/**
 * A title and a text for a view that has nothing to draw.
 * @param {Standing} standing
 * @param {string | undefined} unavailable Why the JVM has no such figure.
 * @param {[title: string, clause: string]} none Said only if the agent has said so.
 */
export function whyBlank({ hasCome, time, failure }, unavailable, [title, clause]) {
  if (unavailable) return ["Unavailable", `${sentence(unavailable)}.`];
  if (failure) return ["Not loaded", `${sentence(failure)}.`];
  if (!hasCome) return ["Loading", "The agent has not answered yet."];
  return [title, `${sentence(clause)}${time === null ? "" : `, as of ${clock(time)}`}.`];
}

/** @param {Parameters<typeof whyBlank>} reasons */
export function blank(...reasons) {
  const [title, text] = whyBlank(...reasons);
  return empty(title, text);
}

/** Said beside figures that cannot be brought up to date. @param {Standing} standing */
export function staleness({ hasCome, time, failure }) {
  if (!hasCome || !failure) return "";
  return time === null ? `${sentence(failure)}.` : `As of ${clock(time)}: ${failure}.`;
}
