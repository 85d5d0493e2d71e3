// How often the agent is asked.

import { state } from "./state.js";

/** @import { Session } from "./state.js" */

/** @param {number} ms */
export function sleep(ms) {
  return new Promise((resolve) => setTimeout(resolve, ms));
}

/**
 * However often the result is called, one request runs at a time, with a rest after each that is
 * at least as long as the request. One that fails is tried again at the next call.
 * @param {number} restMs
 * @param {(session: Session) => Promise<void>} pull
 */
export function paced(restMs, pull) {
  let [isRunning, isWanted] = [false, false];
  return async () => {
    isWanted = true;
    if (isRunning) return;
    isRunning = true;
    while (isWanted && state.session?.isReachable) {
      isWanted = false;
      const began = performance.now();
      await pull(state.session);
      await sleep(Math.max(restMs, performance.now() - began));
    }
    isRunning = false;
  };
}
