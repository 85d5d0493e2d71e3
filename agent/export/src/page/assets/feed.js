// Keeps the state up to date. A hidden tab asks for nothing, so the agent stops gathering frames.

import { addressed, addressedView, fragmentOf, isOf, keepInAddress } from "./address.js";
import { unpackFrames } from "./frames.js";
import { paced, sleep } from "./pace.js";
import { pullHidden, pullProfile, pullTables, refreshQueries } from "./queries.js";
import { Scope } from "./scope.js";
import { Failure, ask, isReport } from "./source.js";
import { timed, timedSpan } from "./spans.js";
import { SPANS, Session, changed, state } from "./state.js";
import { listen, startStream, stopListening } from "./stream.js";

/** @import { View } from "./address.js" */
/** @import { News } from "./stream.js" */

const POLL_MS = 1000;
/** Frames that come faster than this are passed over. Stepping back still finds them. */
const [FRAME_PULL_MS, FRAMES_PER_PULL] = [100, 6];
const OVERVIEW_FRAMES = 1000;
const TIMELINE_POINTS = 2000;
/** Lines run to the edges of the timeline if it has a point beyond each. */
const MARGIN_MS = 2000;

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
  return {
    start,
    end,
    pauses: pauses.map(timedSpan),
    cycles: cycles.map(timedSpan),
    heap: heap.map(timed),
  };
}

/** @param {Session | null} session */
function show(session) {
  stopListening();
  state.session = session;
  if (!session) return;
  adopt(session, addressedView());
  fitWindows(session);
  [pullFrames, pullTimeline, pullTables, pullProfile].forEach((pull) => pull());
  if (!state.list?.is_replay) pullHidden();
  listen(session, (news) => hear(session, news));
  changed("frame", "view", "timeline", "tables", "flame");
}

/** Has the timeline reach back to the windows of an address. @param {Session} session */
function fitWindows({ scope: { window, baseline }, observed }) {
  const reach = observed.end - Math.min(window?.start ?? Infinity, baseline?.start ?? Infinity);
  state.spanMs = SPANS.find(([ms]) => ms >= Math.max(reach, state.spanMs))?.[0] ?? Infinity;
}

/** @param {Session} session @param {View} view */
function adopt(session, { window, baseline, table, measure }) {
  const isOtherTime = !isReport && !session.scope.isFor(window, baseline);
  const [isOtherTable, isOtherMeasure] = [table !== state.table, measure !== state.measure];
  Object.assign(state, { table, measure });
  if (isOtherTime) {
    session.scope = window ? new Scope(window, baseline) : session.whole;
    pullTables();
  }
  if (isOtherTime || isOtherTable) changed("tables");
  if (isOtherTime || isOtherMeasure) {
    pullProfile();
    changed("flame");
  }
}

/** Changes the time or a tab, and the address with it. @param {Session} session @param {Partial<View>} change */
export function choose(session, change) {
  const view = { ...addressedView(), ...change };
  keepInAddress(session.jvm, view);
  adopt(session, view);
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
  const isSame = session !== null && fragmentOf(session.jvm) === fragmentOf(jvm);
  keepInAddress(jvm, addressedView());
  if (isSame && session.jvm.attached_at === jvm.attached_at) {
    Object.assign(session, { jvm, isGone: false });
    adopt(session, addressedView());
  } else show(Object.assign(new Session(jvm), { isAttachedAgain: isSame }));
}

/** @param {Session} session @param {News} news */
function hear(session, { type, events = 0, reason = null }) {
  if (type === "frame") pullFrames();
  else if (type === "skipped") session.skippedEvents += events;
  else if (type === "detached") {
    askLast(session, reason);
    poll();
  } else if (session.heldEnd === null) pullTimeline();
}

/** The agent may end with its JVM, so this cannot wait. @param {Session} session @param {Summary["ended"]} reason */
function askLast(session, reason) {
  session.ending = reason;
  changed("jvm");
  [pullTables, pullProfile, pullHidden].forEach((pull) => pull());
}

/** @param {Session} session */
function refresh(session) {
  const [isLive, { frames, timeline }] = [!state.list?.is_replay, session.answers];
  listen(session, (news) => hear(session, news));
  // A page without the stream learns of the end here.
  if (isLive && session.jvm.ended && !session.ending) askLast(session, session.jvm.ended);
  if (isLive || frames.isWanting) pullFrames();
  if ((isLive && session.mode === "following") || timeline.isWanting) pullTimeline();
  refreshQueries(session);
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
  startStream();
  do {
    if (!document.hidden || !state.list) await poll();
    await sleep(POLL_MS);
  } while (!isReport);
}
