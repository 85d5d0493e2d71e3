// Keeps the state up to date. A hidden tab asks for nothing, so the agent stops gathering frames.

import { addressed, fragmentOf, isOf, keepInAddress } from "./address.js";
import { parseTime } from "./format.js";
import { unpackFrames } from "./frames.js";
import { Failure, addressOf, ask, askText, isReport } from "./source.js";
import { Session, changed, state } from "./state.js";

const POLL_MS = 1000;
/** Frames that come faster than this are passed over. Stepping back still finds them. */
const [FRAME_PULL_MS, FRAMES_PER_PULL] = [100, 6];
const OVERVIEW_FRAMES = 1000;
const TIMELINE_POINTS = 2000;
/** Lines run to the edges of the timeline if it has a point beyond each. */
const MARGIN_MS = 2000;
/** Far more stacks than a flame graph has room for. */
const PROFILE_BYTES = 2 << 20;
/** The flame graphs that are not shown are fetched too: the agent ends when its JVM does. */
const [PROFILE_MS, HIDDEN_PROFILE_MS] = [4000, 20_000];

/** @type {EventSource | null} */
let events = null;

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
function paced(restMs, pull) {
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

const pullFrames = paced(FRAME_PULL_MS, async (session) => {
  await session.answers.frames.renew(() => fetchFrames(session));
  changed("frame");
});

/** @param {Session} session */
async function fetchFrames(session) {
  const last = session.frames.all.at(-1);
  const limit = last ? FRAMES_PER_PULL : OVERVIEW_FRAMES;
  const answer = await ask(`${session.route}/frames`, {
    after: last?.id ?? 0,
    limit,
    pick: "spread",
  });
  const frames = unpackFrames(answer);
  for (const frame of frames) {
    session.frames.add(frame, Boolean(state.list?.is_replay));
    session.folding.learn(frame);
  }
  if (last) session.skippedFrames += (frames.at(-1)?.id ?? last.id) - last.id - frames.length;
  if (session.mode === "following" || !session.frame) follow(session);
  return frames.length;
}

/** @param {Session} session */
export function follow(session) {
  session.frame =
    session.frames.all.findLast((it) => state.moments.has(it.moment)) ?? session.frame;
}

const pullDetail = paced(250, async (session) => {
  const [{ start, end }, { all }] = [session.period, session.frames];
  const after = (all.findLast((frame) => frame.time < start)?.id ?? 1) - 1;
  const before = (all.find((frame) => frame.time > end)?.id ?? Number.MAX_SAFE_INTEGER - 1) + 1;
  const parameters = { after, before, limit: OVERVIEW_FRAMES, pick: "spread" };
  // Without them, the overview's frames stand for this time.
  const frames = await ask(`${session.route}/frames`, parameters).then(unpackFrames, () => []);
  frames.forEach((frame) => session.folding.learn(frame));
  session.frames.zoomTo(frames);
  changed("frame");
});

/** For when the timeline shows another time. */
export function pullPeriod() {
  pullTimeline();
  if (state.list?.is_replay && !isReport && state.session?.frame) pullDetail();
}

const pullTimeline = paced(250, async (session) => {
  await session.answers.timeline.renew(() => fetchTimeline(session));
  changed("timeline");
});

/** @param {Session} session */
async function fetchTimeline({ route, period }) {
  const [start, end] = [period.start - MARGIN_MS, period.end + MARGIN_MS];
  const [since, until] = [start, end].map((it) => new Date(it).toISOString());
  const answer = await ask(`${route}/timeline`, { since, until, limit: TIMELINE_POINTS });
  const { pauses, cycles, heap } = /** @type {TimelineAnswer} */ (answer);
  /** @template {{time: string}} T @param {T} point */
  const timed = (point) => ({ ...point, at: parseTime(point.time) });
  /** @param {Span[]} all */
  const spans = (all) => all.map(timed).map((it) => ({ ...it, end: it.at + it.duration_ns / 1e6 }));
  return { start, end, pauses: spans(pauses), cycles: spans(cycles), heap: heap.map(timed) };
}

/** @param {Session} session */
async function fetchTables({ route, answers: { sites, methods }, rowLimit: limit }) {
  await Promise.all([
    sites.renew(async () => /** @type {SitesAnswer} */ (await ask(`${route}/sites`, { limit }))),
    methods.renew(
      async () => /** @type {MethodsAnswer} */ (await ask(`${route}/methods`, { limit })),
    ),
  ]);
  changed("tables");
}

export const pullTables = paced(0, fetchTables);
const refreshTables = paced(2000, fetchTables);

/** The figure that each measure rests on. @type {Record<string, string>} */
export const MEASURE_FIGURES = { allocation: "sites", live: "lifetimes", cpu: "methods" };

/** @param {Session} session */
async function fetchProfile(session, measure = state.measure) {
  if (session.jvm.unavailable[MEASURE_FIGURES[measure]] || !session.isReachable) return;
  const route = `${session.route}/profiles/${measure}.folded`;
  await session.profiles[measure].renew(() => askText(route, { max_bytes: PROFILE_BYTES }));
  if (measure === state.measure) changed("flame");
}

/** @param {Session} session */
async function fetchHiddenProfiles(session) {
  for (const measure of Object.keys(MEASURE_FIGURES)) {
    if (measure !== state.measure) await fetchProfile(session, measure);
  }
}

export const pullProfile = paced(0, fetchProfile);
const refreshProfile = paced(PROFILE_MS, fetchProfile);
const pullHiddenProfiles = paced(0, fetchHiddenProfiles);
const refreshHiddenProfiles = paced(HIDDEN_PROFILE_MS, fetchHiddenProfiles);

/** @param {Session | null} session */
function show(session) {
  stopListening();
  state.session = session;
  if (!session) return;
  [pullFrames, pullTimeline, pullTables, pullProfile].forEach((pull) => pull());
  if (!state.list?.is_replay) pullHiddenProfiles();
  listen(session);
  changed("frame", "view", "timeline", "tables", "flame");
}

/** Shows the JVM in the address and no other. If the address names none, it is given one. */
export function followAddress() {
  const [{ session, list }, wanted] = [state, addressed()];
  if (!list) return;
  changed("jvm");
  const jvm = wanted
    ? list.jvms.find((it) => isOf(wanted, it))
    : (list.jvms.find((it) => !it.ended) ?? list.jvms.at(0));
  if (!jvm) {
    if (!session || !wanted || !isOf(wanted, session.jvm)) return show(null);
    session.isGone = true;
    return stopListening();
  }
  keepInAddress(jvm);
  const isSame = session !== null && fragmentOf(session.jvm) === fragmentOf(jvm);
  if (isSame && session.jvm.attached_at === jvm.attached_at) {
    Object.assign(session, { jvm, isGone: false });
  } else show(Object.assign(new Session(jvm), { isAttachedAgain: isSame }));
}

/** @param {Session} session */
function listen(session) {
  if (events || document.hidden || state.list?.is_replay || !session.isReachable) return;
  events = new EventSource(addressOf(`${session.route}/events`));
  events.onopen = () => (session.isRefused = false);
  events.onerror = () => {
    session.isRefused = events?.readyState === EventSource.CLOSED;
    stopListening();
  };
  events.onmessage = ({ data }) => {
    /** @type {{type: string, events: number, reason: Summary["ended"]}} */
    const news = JSON.parse(data);
    if (news.type === "frame") pullFrames();
    else if (news.type === "skipped") session.skippedEvents += news.events;
    else if (news.type === "detached") askLast(session, news.reason);
    else if (session.heldEnd === null) pullTimeline();
  };
}

/** The agent may end with its JVM, so this cannot wait. @param {Session} session @param {Summary["ended"]} reason */
function askLast(session, reason) {
  session.ending = reason;
  changed("jvm");
  poll();
  [pullTables, pullProfile, pullHiddenProfiles].forEach((pull) => pull());
}

function stopListening() {
  events?.close();
  events = null;
}

/** @param {Session} session */
function refresh(session) {
  const isLive = !state.list?.is_replay;
  // A recording does not change, and what is paused holds still, to be read.
  const isDue = (/** @type {{isWanting: boolean}[]} */ ...answers) =>
    (isLive && session.mode === "following") || answers.some((it) => it.isWanting);
  listen(session);
  if (isLive) refreshHiddenProfiles();
  if (isLive || isDue(session.answers.frames)) pullFrames();
  if (isDue(session.answers.timeline)) pullTimeline();
  if (isDue(session.answers.sites, session.answers.methods)) refreshTables();
  if (isDue(session.profiles[state.measure])) refreshProfile();
}

async function poll() {
  try {
    const list = /** @type {JvmList} */ (await ask("jvms"));
    if (!state.list && list.is_replay) state.spanMs = Infinity;
    Object.assign(state, { list, outage: null });
  } catch (error) {
    state.outage = error instanceof Failure ? error : new Failure("the answer cannot be read");
    return changed("jvm");
  }
  const { session } = state;
  followAddress();
  if (session && session === state.session) refresh(session);
}

export async function startFeed() {
  document.addEventListener("visibilitychange", stopListening);
  do {
    if (!document.hidden || !state.list) await poll();
    await sleep(POLL_MS);
  } while (!isReport);
}
