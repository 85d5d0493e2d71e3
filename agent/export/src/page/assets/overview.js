// The top of the page: the JVM's facts and its main figures.

import { byId, el, fill, fillIfChanged } from "./dom.js";
import { linkToCard, verdict } from "./findings.js";
import { bytes, count, duration, parseTime, percent } from "./format.js";
import { isMissing } from "./picker.js";
import { on, onSession, state } from "./state.js";

/** @import { Session } from "./state.js" */

function showTop() {
  const { session, list, outage } = state;
  byId("main").hidden = !session;
  byId("nothing").hidden = Boolean(session || outage) || isMissing();
  if (!session || !list) return void fill(byId("facts"));

  const { jvm } = session;
  const since = new Date(parseTime(jvm.attached_at)).toLocaleString([], {
    dateStyle: "medium",
    timeStyle: "short",
  });
  const facts = [
    `JDK ${jvm.jdk}${jvm.jdk_untested ? " (newer than tested)" : ""}`,
    jvm.collector,
    jvm.max_heap_bytes && `heap up to ${bytes(jvm.max_heap_bytes)}`,
    jvm.memory && `${bytes(jvm.memory.resident_bytes)} resident`,
    `observed for ${duration(jvm.observed_ns)}${list.is_replay ? ` from ${since}` : ""}`,
  ];
  fill(byId("facts"), facts.filter(Boolean).join(" · "));
}

/** The title, value and remark of each, and perhaps a colour. @param {Session} session */
function figures(session) {
  const { pools, pauses, allocated_bytes: allocated, observed_ns, ended } = session.jvm;
  const { unavailable, estimated } = session.jvm;
  const isReplay = state.list?.is_replay;
  const heap = pools.filter((pool) => pool.role !== "non_heap");
  const sum = (/** @type {"used_bytes" | "committed_bytes"} */ key) =>
    heap.reduce((all, it) => all + it[key], 0);
  const missing = (/** @type {string} */ figure) => [
    "–",
    unavailable[figure] ? "unavailable" : isReplay || ended ? "none seen" : "none yet",
  ];
  const share = (/** @type {Tally} */ it) => percent(it.total_ns / (observed_ns || 1));
  const { gc_locker_stalls: stalls } = session.jvm;
  const locked = stalls ? `; GC locker ${share(stalls)} more` : "";
  const rate =
    isReplay && allocated ? (allocated.total * 1e9) / (observed_ns || 1) : allocated?.per_second;
  return [
    [
      isReplay ? "Heap in use at the end" : "Heap in use",
      ...(heap.length
        ? [bytes(sum("used_bytes")), `of ${bytes(sum("committed_bytes"))}`]
        : missing("heap_pools")),
    ],
    [
      estimated.allocation ? "Allocation, estimated" : "Allocation",
      ...(typeof rate === "number" ? [`${bytes(rate)}/s`, ""] : missing("allocation")),
    ],
    [
      "Time paused",
      ...(pauses ? [share(pauses), count(pauses.count, "pause") + locked] : missing("")),
    ],
    [
      "Median pause",
      ...(pauses ? [duration(pauses.p50_ns), `p99 ${duration(pauses.p99_ns)}`] : missing("")),
    ],
    ["Longest pause", ...(pauses ? [duration(pauses.max_ns), ""] : missing(""))],
    ["Findings", ...verdict(session)],
  ];
}

/** @param {Session} session */
function showFigures(session) {
  const box = byId("figures");
  figures(session).forEach((figure, at) => {
    const [title, value, remark, colour] = figure;
    fillIfChanged(box.children[at] ?? box.appendChild(el("div")), figure, () => {
      const content = el(colour ? "a" : "span", "", el("b", colour, value), el("span", "", remark));
      if (content instanceof HTMLAnchorElement) linkToCard(content);
      return [el("dt", "", title), el("dd", "", content)];
    });
  });
}

export function startOverview() {
  on(["jvm"], showTop);
  onSession(["jvm", "tables"], showFigures);
}
