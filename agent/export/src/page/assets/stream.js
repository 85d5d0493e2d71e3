// Hears of a JVM's news. A browser has six connections to a host for all its pages, and a stream
// holds one for good. So only the page that was used last has a stream, and the others ask.

import { paced } from "./pace.js";
import { addressOf, askText } from "./source.js";
import { state } from "./state.js";

/** @import { Session } from "./state.js" */
/** @typedef {{type: string, events?: number, reason?: Summary["ended"]}} News */
/** @typedef {{usedAt: number, route: string}} Claim Made at each poll by the page with the stream. */

const CLAIM_MS = 3000;
const ASKING_MS = 250;
/** A request for the heap has frames gathered for 5 s. */
const WATCH_MS = 3000;

const pages = new BroadcastChannel("stream");
/** The fraction parts pages that open together. */
let usedAt = Date.now() + Math.random();
/** @type {(Claim & {heardAt: number}) | null} */
let rival = null;
/** @type {EventSource | null} */
let events = null;
/** @type {number | undefined} */
let asking;

const watch = paced(WATCH_MS, async ({ route }) => {
  // A failure shows in the other requests.
  if (!document.hidden) await askText(`${route}/heap`).catch(() => {});
});

/** To be called at each poll. @param {Session} session @param {(news: News) => void} hear */
export function listen(session, hear) {
  if (document.hidden || state.list?.is_replay || !session.isReachable) return;
  if (rival && rival.usedAt > usedAt && performance.now() - rival.heardAt < CLAIM_MS) {
    session.isRefused = false;
    asking ??= setInterval(() => hear({ type: "frame" }), ASKING_MS);
    if (rival.route !== session.route) watch();
    return;
  }
  if (events?.readyState === EventSource.OPEN) return claim(session);
  if (events) return;
  stopListening();
  events = new EventSource(addressOf(`${session.route}/events`));
  events.onopen = () => {
    session.isRefused = false;
    claim(session);
  };
  events.onerror = () => {
    session.isRefused = events?.readyState === EventSource.CLOSED;
    stopListening();
  };
  events.onmessage = ({ data }) => hear(JSON.parse(data));
}

/** @param {Session} session */
function claim({ route }) {
  pages.postMessage({ usedAt, route });
}

export function stopListening() {
  events?.close();
  clearInterval(asking);
  [events, asking] = [null, undefined];
}

export function startStream() {
  pages.onmessage = (/** @type {MessageEvent<Claim>} */ { data }) => {
    if (data.usedAt <= usedAt) return;
    rival = { ...data, heardAt: performance.now() };
    if (events) stopListening();
  };
  addEventListener("focus", () => (usedAt = Date.now() + Math.random()));
  document.addEventListener("visibilitychange", stopListening);
}
