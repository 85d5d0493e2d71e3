// What each table holds.

import { code, figure, ranged, share, signature, site, text } from "./cells.js";
import { byId, el } from "./dom.js";
import * as format from "./format.js";
import { pickPause } from "./pause.js";
import { spanOf } from "./spans.js";
import { state } from "./state.js";
import { during } from "./windowbar.js";

/** @import { Cell } from "./cells.js" */
/** @import { Session, TimedSpan } from "./state.js" */
/** @import { Table } from "./tables.js" */

const { bytes, count, duration, percent } = format;
const NOT_FOLLOWED = "no sampled object has been through a collection";
const NO_SUSPECT = "no line is suspect for the objects allocated since the attach";

/** @param {Session} session */
function sites(session) {
  return session.scope.sites.value ?? {};
}

/** @param {Session} session */
function time(session) {
  return during(session, sites(session).window);
}

/** @param {Session} session */
function atEnd({ scope }) {
  return scope.window ? " Live bytes are as at its end." : "";
}

/** @param {"sites" | "threads" | "suspects"} name @param {string} what */
function rankingOf(name, what, isCapped = false) {
  return (/** @type {Session} */ session) => {
    const { [name]: rows, row_counts: counts } = sites(session);
    return { sent: rows?.length, all: counts?.[name], what, isCapped };
  };
}

/**
 * @param {number | undefined} value @param {Interval | null | undefined} interval
 * @param {(value: number) => string} unit @param {boolean} [hasTooFewSamples]
 */
function estimate(value, interval, unit, hasTooFewSamples) {
  return ranged(figure(value, unit), interval, unit, hasTooFewSamples);
}

/** One that a census has found rests on no followed objects. @param {Suspect} suspect */
function evidence({ is_confirmed, samples }) {
  if (samples === 0) return "Grew between two censuses";
  return is_confirmed ? "Reached by a marking" : "Not yet confirmed";
}

/** @type {Table[]} */
export const RANKINGS = [
  {
    id: "sites",
    name: "Sites",
    figures: ["sites"],
    note: (session) => `The lines that allocate, estimated from samples ${time(session)}`,
    answer: ({ scope }) => scope.sites,
    none: () => "no allocation was sampled",
    ranking: rankingOf("sites", "sites by bytes"),
    rows: (session) =>
      sites(session).sites?.map((it) => ({
        Site: site(it),
        Class: code(it.class),
        Share: ranged(share(it.share), it.share_interval, percent, it.too_few_samples),
        Allocated: estimate(it.bytes, it.bytes_interval, bytes, it.too_few_samples),
        Objects: figure(it.objects, count),
        Largest: figure(it.max_size_bytes, bytes),
      })),
  },
  {
    id: "lifetimes",
    name: "Lifetimes",
    figures: ["sites", "lifetimes"],
    note: (session) =>
      `What became of each line's objects ${time(session)}, estimated from samples.${atEnd(session)} An age runs to the collection that found the object dead.`,
    answer: ({ scope }) => scope.sites,
    none: () => NOT_FOLLOWED,
    ranking: rankingOf("sites", "sites by bytes, and those that keep most"),
    rows(session) {
      const { live_sites: keeping, sites: allocating } = sites(session);
      const all = [...(keeping ?? []), ...(allocating ?? [])].filter((it) => it.lifetime);
      return [
        ...new Map(all.map((it) => [`${it.id} ${it.site} ${it.caller} ${it.class}`, it])).values(),
      ].map((it) => ({
        Site: site(it),
        Class: code(it.class),
        "Still live": estimate(it.lifetime?.live_bytes, it.lifetime?.live_bytes_interval, bytes),
        Promoted: ranged(
          share(it.lifetime?.promoted_share),
          it.lifetime?.promoted_share_interval,
          percent,
        ),
        "Half dead by": estimate(
          it.lifetime?.age_at_death?.p50_ns,
          it.lifetime?.age_at_death?.p50_ns_interval,
          duration,
        ),
        "90% dead by": estimate(
          it.lifetime?.age_at_death?.p90_ns,
          it.lifetime?.age_at_death?.p90_ns_interval,
          duration,
        ),
      }));
    },
  },
  {
    id: "leaks",
    name: "Leaks",
    figures: ["sites", "lifetimes"],
    isKnownAnyway: (session) => Boolean(sites(session).suspects?.length),
    note: (session) =>
      `Lines that keep adding objects which outlive the rest of their own. Sizes are estimates.${session.scope.window ? ` As at the end of the time ${time(session)}.` : ""}`,
    answer: ({ scope }) => scope.sites,
    none: (session) => (sites(session).suspects ? NO_SUSPECT : NOT_FOLLOWED),
    ranking: rankingOf("suspects", "suspects", true),
    rows: (session) =>
      sites(session).suspects?.map((it) => ({
        Site: site(it),
        Class: code(it.class),
        Evidence: text(evidence(it)),
        "Still live": estimate(it.live_bytes, it.live_bytes_interval, bytes),
        Growth: estimate(
          it.growth_bytes_per_second,
          it.growth_interval,
          (rate) => `${bytes(rate)}/s`,
        ),
        "Growing for": figure(it.growing_for_ns, duration),
      })),
  },
  {
    id: "threads",
    name: "Threads",
    figures: ["sites"],
    note: (session) => `The threads that allocate, estimated from samples ${time(session)}`,
    answer: ({ scope }) => scope.sites,
    none: () => "no allocation was sampled",
    ranking: rankingOf("threads", "thread names by bytes"),
    rows: (session) =>
      sites(session).threads?.map((it) => ({
        Thread: text(it.name),
        Allocated: estimate(it.bytes, it.bytes_interval, bytes, it.too_few_samples),
        Objects: figure(it.objects, count),
      })),
  },
  {
    id: "methods",
    name: "Hot methods",
    figures: ["methods"],
    note: (session) =>
      `The application's CPU time, estimated from samples ${during(session, session.scope.methods.value?.window)}`,
    answer: ({ scope }) => scope.methods,
    none: () => "no thread of the application was found running",
    ranking({ scope }) {
      const { ranking, row_count } = scope.methods.value ?? {};
      return { sent: ranking?.length, all: row_count, what: "methods by self time" };
    },
    rows: ({ scope }) =>
      scope.methods.value?.ranking?.map((it) => ({
        Method: signature(it),
        Self: ranged(share(it.self_share), it.self_share_interval, percent, it.too_few_samples),
        "Self time": figure(it.self_ns, duration),
        "With callees": ranged(
          share(it.total_share),
          it.total_share_interval,
          percent,
          it.too_few_samples,
        ),
      })),
  },
];

/** @param {Session} session @param {TimedSpan} span @returns {Cell} */
function began(session, span) {
  const show = () => {
    const button = el("button", "link", format.clock(span.at, true));
    button.title = "Show the heap before and after";
    button.onclick = () => {
      pickPause(session, span);
      byId("heap-title").scrollIntoView({ block: "center" });
    };
    return [button];
  };
  return { value: span.at, show };
}

/** @param {Session} session */
function pausesOf(session) {
  if (!session.scope.window) return session.shownPauses;
  const all = session.scope.pauses.value?.pauses.map(spanOf) ?? [];
  return all.filter((it) => state.pauseKinds.has(it.kind ?? "safepoint"));
}

/** @type {Table} */
export const PAUSES = {
  id: "pauses",
  name: "Pauses",
  figures: [],
  note(session) {
    const { window, pauses } = session.scope;
    const which = window ? during(session, pauses.value?.window) : "on the timeline";
    return `The pauses ${which}, the latest first`;
  },
  answer: ({ scope, answers }) => (scope.window ? scope.pauses : answers.timeline),
  none: ({ scope }) =>
    `no pause in the ${scope.window ? "window" : "time shown"} passes the filter`,
  caveat({ scope }) {
    const { pauses = [], total = 0 } = scope.pauses.value ?? {};
    if (pauses.length >= total) return "";
    return `Of its ${count(total)} pauses, ${count(pauses.length)} are listed: of old ones, only the longest are kept.`;
  },
  rows: (session) =>
    pausesOf(session)
      .toReversed()
      .map((it) => ({
        Kind: text(format.words(it.kind ?? "safepoint"), `pause-${it.kind ?? "safepoint"}`),
        "Operation (cause)": text(format.spanName(it)),
        Began: began(session, it),
        Duration: figure(it.duration_ns, duration),
        ...(session.scope.window ? {} : { "Longest of": figure(it.count, count) }),
      })),
};
