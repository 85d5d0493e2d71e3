// All that the page shows, and who redraws when a part of it changes.

import { Answer } from "./answer.js";
import { COMMITTED, Folding } from "./folding.js";
import { parseTime } from "./format.js";
import { FrameStore } from "./frames.js";
import { Scope } from "./scope.js";

/** @import { Standing } from "./answer.js" */
/** @import { Frame } from "./frames.js" */
/** @import { PickedPause } from "./pause.js" */
/** @import { Role } from "./windows.js" */
/** @import { Failure } from "./source.js" */
/** @typedef {"kind" | "used" | "live" | "allocation" | "objects" | "arrays" | "references" | "chosen"} Stream */
/** @typedef {{space: number, tile: number}} Place */
/** @typedef {"jvm" | "frame" | "view" | "tile" | "timeline" | "tables" | "flame" | "window" | "census" | "memory"} Topic */
/** @template T @typedef {T & {at: number}} Timed */
/** @typedef {Timed<Span> & {end: number}} TimedSpan */
/** @typedef {{start: number, end: number}} Period */
/** @typedef {{pauses: TimedSpan[], cycles: TimedSpan[], heap: Timed<HeapUse>[]}} Timeline */

/** The rows of a table at first, and the most that the page will draw. */
export const [FEW_ROWS, MOST_ROWS] = [100, 2000];

/** What is known of one JVM. A new one takes its place when another JVM is picked. */
export class Session {
  frames = new FrameStore();
  folding = new Folding();
  /** @type {Frame | null} */
  frame = null;
  /** @type {"following" | "paused" | "playing"} */
  mode = "following";
  /** Where the timeline ends while it does not follow the clock. @type {number | null} */
  heldEnd = null;
  /** @type {Place | null} */
  selected = null;
  /** @type {Place | null} */
  hovered = null;
  answers = {
    /** How many came last; they are kept in `frames`. @type {Answer<number>} */
    frames: new Answer(),
    /** With the time that was asked for. @type {Answer<Timeline & Period>} */
    timeline: new Answer(),
  };
  /** @type {Answer<CensusAnswer>} */
  census = new Answer();
  /** What that answer was asked for. */
  censusKey = "";
  /** Of the census that this page has asked for. @type {Order} */
  order = { progress: null, error: null };
  whole = new Scope();
  /** The time that the tables and flame graphs are about. */
  scope = this.whole;
  /** A window that is still being dragged. @type {{role: Role, period: Period} | null} */
  draft = null;
  /** @type {PickedPause | null} */
  pause = null;
  rowLimit = FEW_ROWS;
  skippedEvents = 0;
  skippedFrames = 0;
  isRefused = false;
  /** The agent lists it no longer, so its routes may be another JVM's. */
  isGone = false;
  /** What the stream of events said of its end, which comes before the last summary. @type {Summary["ended"]} */
  ending = null;
  /** The page has shown this JVM from an earlier attach. */
  isAttachedAgain = false;

  /** @param {Summary} jvm */
  constructor(jvm) {
    this.jvm = jvm;
    this.route = `jvms/${jvm.pid}`;
  }

  get profiles() {
    return this.scope.profiles;
  }

  /** The moment that the page is at. */
  get cursor() {
    return this.pause?.span.at ?? this.frame?.time ?? this.period.end;
  }

  /** @returns {Timeline} */
  get timeline() {
    return this.answers.timeline.value ?? { pauses: [], cycles: [], heap: [] };
  }

  /** What a damaged recording leaves unknown. One that is cut short has a gap with no end. */
  get gaps() {
    return (this.jvm.gaps ?? []).map(({ since, until }) => ({
      start: parseTime(since),
      end: until ? parseTime(until) : Infinity,
    }));
  }

  /** @param {Answer<unknown>} answer @returns {Standing} */
  standing({ value, time, error }) {
    const [hasCome, isFinal] = [value !== undefined, Boolean(state.list?.is_replay)];
    const cutOff = this.isGone ? "the agent no longer has this JVM" : state.outage?.message;
    const failure = isFinal && hasCome ? error : (cutOff ?? error);
    return { hasCome, time: isFinal ? null : time, failure };
  }

  /** Why a recording of format 3 or earlier has no memory, flags or exit. */
  get tooOld() {
    const isOld = state.list?.is_replay && this.jvm.flags.length === 0 && !this.jvm.memory;
    return isOld ? "the recording is of a release that did not read flags and memory" : undefined;
  }

  /** Whether the agent can be asked about this JVM. */
  get isReachable() {
    return !this.isGone && !state.outage;
  }

  /** From the attach to the latest news, in milliseconds. */
  get observed() {
    const start = parseTime(this.jvm.attached_at);
    const missed = this.gaps.reduce(
      (ms, it) => (it.end < Infinity ? ms + it.end - it.start : ms),
      0,
    );
    const times = [start + missed + this.jvm.observed_ns / 1e6, this.frames.all.at(-1)?.time ?? 0];
    return { start, end: Math.max(start + 1, ...times) };
  }

  /** The time that the timeline shows. */
  get period() {
    const { start, end } = this.observed;
    const shownEnd = Math.max(start + 1, this.heldEnd ?? end);
    return { start: Math.max(start, shownEnd - state.spanMs), end: shownEnd };
  }

  get shownPauses() {
    const { start, end } = this.period;
    return this.timeline.pauses.filter(
      (it) => it.end >= start && it.at <= end && state.pauseKinds.has(it.kind ?? "safepoint"),
    );
  }
}

export const PAUSE_KINDS = ["young", "mixed", "full", "phase", "safepoint"];

/** How much time the timeline can show. @type {[ms: number, name: string][]} */
export const SPANS = [
  [10e3, "10 s"],
  [60e3, "1 min"],
  [600e3, "10 min"],
  [Infinity, "All"],
];

export const state = {
  /** @type {JvmList | null} */
  list: null,
  /** @type {Session | null} */
  session: null,
  /** Why the latest request for the list failed. @type {Failure | null} */
  outage: null,
  /** @type {Stream} */
  stream: "kind",
  /** Whose whereabouts the map shows. @type {{list: "classes" | "holders", name: string} | null} */
  chosen: null,
  /** The one kind of tile that is not dimmed. @type {number | null} */
  highlight: null,
  /** The map leaves out tiles that have never been this much. */
  level: COMMITTED,
  /** @type {Set<Moment>} */
  moments: new Set(["before_collection", "after_collection", "timer"]),
  pauseKinds: new Set(PAUSE_KINDS),
  spanMs: 60_000,
  measure: "allocation",
  table: "sites",
};

/** @type {{topics: Topic[], draw: () => void}[]} */
const views = [];
/** @type {Set<Topic>} */
let pending = new Set();

/** @param {Topic[]} topics @param {() => void} draw */
export function on(topics, draw) {
  views.push({ topics, draw });
}

/** For a view that has nothing to draw without a JVM.
 * @param {Topic[]} topics @param {(session: Session) => void} draw */
export function onSession(topics, draw) {
  on(topics, () => state.session && draw(state.session));
}

/**
 * Makes a handler that does nothing until there is a JVM.
 * @template T @param {(session: Session, argument: T) => unknown} act
 */
export function withSession(act) {
  return (/** @type {T} */ argument) => void (state.session && act(state.session, argument));
}

/** Redraws once, however many changes come before the screen's next frame. @param {Topic[]} topics */
export function changed(...topics) {
  if (pending.size === 0) requestAnimationFrame(redraw);
  topics.forEach((topic) => pending.add(topic));
}

function redraw() {
  const due = pending;
  pending = new Set();
  views.filter(({ topics }) => topics.some((it) => due.has(it))).forEach(({ draw }) => draw());
}
