// The pause that is selected, and the frames that were taken before and after it.

import { Answer } from "./answer.js";
import { byId, el, fillIfChanged, swatch } from "./dom.js";
import { clock, duration, sentence, words } from "./format.js";
import { unpackFrames } from "./frames.js";
import { holdAt, show } from "./player.js";
import { ask, isReport } from "./source.js";
import { collectionOf, distance, heapChange, isConcurrent } from "./spans.js";
import { changed, onSession } from "./state.js";

/** @import { Frame } from "./frames.js" */
/** @import { Session, TimedSpan } from "./state.js" */
/**
 * @typedef {object} PickedPause
 * @property {TimedSpan} span
 * @property {TimedSpan | undefined} collection What has the frames: itself, or its cycle.
 * @property {Answer<Frame[]>} frames
 */

/** More than a frame can lie outside its collection. */
const MARGIN_MS = 50;
/** @type {[Moment, string][]} */
const SIDES = [
  ["before_collection", "Before"],
  ["after_collection", "After"],
];

/** @param {Session} session @param {TimedSpan} span */
function collectionAround({ jvm, timeline }, span) {
  if (!span.kind) return undefined;
  if (!isConcurrent(jvm)) return span;
  const around = timeline.cycles.filter((it) => !distance(it, span.at) || !distance(it, span.end));
  return around.sort((a, b) => a.duration_ns - b.duration_ns).at(0);
}

/** The page may have frames that the agent has dropped, and the other way round.
 * @param {Session} session @param {TimedSpan} collection @param {Moment} moment */
async function frameOf(session, collection, moment) {
  /** @param {Frame} frame */
  const isOwn = (frame) =>
    frame.moment === moment &&
    distance(collection, frame.time) <= MARGIN_MS &&
    collectionOf(session, frame)?.at === collection.at;
  const held = session.frames.all.find(isOwn);
  if (held || isReport) return held;
  const isBefore = moment === "before_collection";
  const [since, until] = [collection.at - MARGIN_MS, collection.end + MARGIN_MS].map((it) =>
    new Date(it).toISOString(),
  );
  const parameters = {
    since,
    until,
    moments: moment,
    limit: 20,
    pick: isBefore ? "first" : "last",
  };
  return unpackFrames(await ask(`${session.route}/frames`, parameters)).find(isOwn);
}

/** @param {Session} session @param {TimedSpan} span */
export async function pickPause(session, span) {
  holdAt(session, span.at);
  const collection = collectionAround(session, span);
  /** @type {PickedPause} */
  const picked = { span, collection, frames: new Answer() };
  session.pause = picked;
  await picked.frames.renew(async () => {
    const sides = collection ? SIDES.map(([it]) => frameOf(session, collection, it)) : [];
    return (await Promise.all(sides)).filter((it) => it !== undefined);
  });
  const first = picked.frames.value?.at(0);
  if (first && session.pause === picked) show(session, first);
  changed("frame");
}

/** @param {Session} session @param {1 | -1} direction */
export function pickNextPause(session, direction) {
  const [now, all] = [session.cursor, session.shownPauses];
  const next = direction > 0 ? all.find((it) => it.at > now) : all.findLast((it) => it.at < now);
  if (next) pickPause(session, next);
}

/** @param {Session} session */
function whyMissing({ jvm }) {
  if (isReport) return "A report holds only some of the frames; `agent replay` has any others.";
  const skipped = jvm.gathering.skipped_frames ? ", some were skipped to spare the JVM" : "";
  return `Frames are taken only while someone watches${skipped}, and old ones are dropped.`;
}

/** A title and a text, if the selected pause has no frame to show. @param {Session} session */
export function whyNoFrames(session) {
  if (!session.pause) return null;
  const { span, collection, frames } = session.pause;
  if (frames.error) return ["This pause's frames are not loaded", `${sentence(frames.error)}.`];
  if (frames.value?.length !== 0) return null;
  const title = "This pause has no frames";
  if (!span.kind) return [title, "It collected nothing, and only collections have frames."];
  if (!collection)
    return [title, "Frames belong to whole cycles, and its own is not on the timeline."];
  return [title, whyMissing(session)];
}

/** @param {Session} session @param {PickedPause} picked */
function sideButtons(session, { frames }) {
  return SIDES.map(([moment, name]) => {
    const frame = frames.value?.find((it) => it.moment === moment);
    const button = el("button", "", frame ? name : `No frame ${name.toLowerCase()}`);
    Object.assign(button, {
      value: moment,
      disabled: !frame,
      title: frame ? "" : whyMissing(session),
    });
    button.onclick = () => frame && show(session, frame);
    return button;
  });
}

/** @param {Session} session */
function draw(session) {
  const [box, picked] = [byId("pause"), session.pause];
  if (!picked) return fillIfChanged(box, null, () => []);
  const { span, collection, frames } = picked;
  const [kind, count] = [span.kind ?? "safepoint", frames.value?.length];
  box.classList.toggle("own", collection === span);
  fillIfChanged(box, [span, count, frames.error], () => [
    el(
      "div",
      "row",
      el(
        "b",
        "clipped",
        swatch(`pause-${kind}`),
        `${words(kind)} pause, ${duration(span.duration_ns)}`,
      ),
      el("span", "note", clock(span.at, true)),
    ),
    el("p", "note clipped", span.cause ?? span.name),
    span.heap && el("p", "note clipped", heapChange(span)?.replace(" committed", "")),
    count
      ? el("div", "segments", ...sideButtons(session, picked))
      : el("p", "warning", whyNoFrames(session)?.[0] ?? "Loading its frames"),
    Boolean(count) && collection !== span && el("p", "note", "The frames are those of its cycle."),
  ]);
  for (const button of box.querySelectorAll("button")) {
    button.ariaPressed = String(button.value === session.frame?.moment);
  }
}

export function startPause() {
  onSession(["frame", "view"], draw);
}
