// Keeps the state up to date. A hidden tab asks for nothing, so the agent stops gathering frames.

import { parseTime } from "./format.js";
import { unpackFrames } from "./frames.js";
import { addressOf, ask, askText, isReport } from "./source.js";
import { Session, changed, state } from "./state.js";

const POLL_MS = 1000;
/** Frames that come faster than this are passed over. Stepping back still finds them. */
const [FRAME_PULL_MS, FRAMES_PER_PULL] = [100, 6];
const OVERVIEW_FRAMES = 1000;
const TIMELINE_POINTS = 2000;
/** Lines run to the edges of the timeline if it has a point beyond each. */
const MARGIN_MS = 2000;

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
    while (isWanted && state.session) {
      isWanted = false;
      const began = performance.now();
      await pull(state.session).catch((error) => console.info("no answer:", error));
      await sleep(Math.max(restMs, performance.now() - began));
    }
    isRunning = false;
  };
}

const pullFrames = paced(FRAME_PULL_MS, async (session) => {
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
  changed("frame");
});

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
  const frames = unpackFrames(await ask(`${session.route}/frames`, parameters));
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
  const { start, end } = session.period;
  const [since, until] = [start - MARGIN_MS, end + MARGIN_MS].map((it) =>
    new Date(it).toISOString(),
  );
  const answer = await ask(`${session.route}/timeline`, { since, until, limit: TIMELINE_POINTS });
  const { pauses, cycles, heap } = /** @type {TimelineAnswer} */ (answer);
  /** @template {{time: string}} T @param {T[]} points */
  const timed = (points) => points.map((point) => ({ ...point, at: parseTime(point.time) }));
  session.timeline = { pauses: timed(pauses), cycles: timed(cycles), heap: timed(heap) };
  changed("timeline");
});

const pullTables = paced(2000, async (session) => {
  session.sites = /** @type {SitesAnswer} */ (await ask(`${session.route}/sites`));
  session.methods = /** @type {MethodsAnswer} */ (await ask(`${session.route}/methods`));
  changed("tables");
});

/** The figure that each measure rests on. @type {Record<string, string>} */
export const MEASURE_FIGURES = { allocation: "sites", live: "lifetimes", cpu: "methods" };

/** @param {Session} session */
async function fetchProfile(session) {
  const { measure } = state;
  if (session.jvm.unavailable[MEASURE_FIGURES[measure]]) return;
  session.profiles[measure] = await askText(`${session.route}/profiles/${measure}.folded`);
  changed("flame");
}

export const pullProfile = paced(0, fetchProfile);
const refreshProfile = paced(4000, fetchProfile);

/** @param {Summary} jvm */
export function pick(jvm) {
  stopListening();
  state.session = new Session(jvm);
  [pullFrames, pullTimeline, pullTables, pullProfile].forEach((pull) => pull());
  listen(state.session);
  changed("jvm", "frame", "view", "timeline", "tables", "flame");
}

/** @param {Session} session */
function listen(session) {
  if (events || document.hidden || state.list?.is_replay) return;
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
    else if (news.type === "detached") session.jvm.ended = news.reason;
    else if (session.heldEnd === null) pullTimeline();
  };
}

function stopListening() {
  events?.close();
  events = null;
}

async function poll() {
  const list = /** @type {JvmList} */ (await ask("jvms"));
  if (!state.list && list.is_replay) state.spanMs = Infinity;
  state.list = list;
  const { session } = state;
  const jvm = list.jvms.find(({ pid }) => pid === session?.jvm.pid) ?? list.jvms.at(0);
  if (!jvm) return;
  if (jvm.pid !== session?.jvm.pid || jvm.attached_at !== session.jvm.attached_at) return pick(jvm);
  session.jvm = jvm;
  if (list.is_replay && session.frame) return;
  listen(session);
  pullFrames();
  // Paused tables hold still, to be read.
  if (session.mode === "following")
    [pullTimeline, pullTables, refreshProfile].forEach((it) => it());
}

export async function startFeed() {
  document.addEventListener("visibilitychange", stopListening);
  do {
    if (!document.hidden || !state.list) {
      state.isLost = await poll().then(
        () => false,
        () => true,
      );
      changed("jvm");
    }
    await sleep(POLL_MS);
  } while (!isReport);
}
