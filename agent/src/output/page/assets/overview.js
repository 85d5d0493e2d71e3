// The top of the page: the picker, the status, notices and the main figures.

import { byId, el, fill, fillIfChanged } from "./dom.js";
import { pick } from "./feed.js";
import { bytes, count, duration, parseTime, percent, sentence } from "./format.js";
import { isReport } from "./source.js";
import { on, onSession, state } from "./state.js";

/** @import { Session } from "./state.js" */

const picker = /** @type {HTMLSelectElement} */ (byId("jvm"));

/** @type {Record<string, string>} */
const LOSSES = {
  records: "probe hits",
  allocations: "allocation hits",
  objects: "followed objects",
  frames: "heap frames",
};

const MAX_FAILURES = 5;

/** @param {Named} jvm */
function nameOf({ main, pid, labels }, nameless = "Embedded JVM") {
  const place = [labels?.namespace, labels?.pod, labels?.container].filter(Boolean).join("/");
  return [place, main ?? nameless, pid].filter(Boolean).join(" · ");
}

/** A notice for each of the first few JVMs that cannot be observed. @param {JvmList | null} list */
function failures(list) {
  const failed = (list?.unobserved ?? []).filter((jvm) => jvm.state === "failed");
  const texts = failed.map((jvm) => `${nameOf(jvm, "JVM")}: ${jvm.reason}.`);
  const rest = texts.splice(MAX_FAILURES).length;
  if (rest) texts.push(`And ${count(rest)} more; the agent's log names them.`);
  return texts.map((text) => ["warning", "Not observed", text]);
}

/** A word and its colour. */
function status() {
  const { session, list, isLost } = state;
  if (session?.jvm.ended && !list?.is_replay) {
    return [session.jvm.ended === "jvm_exited" ? "JVM exited" : "Agent stopped", "warning"];
  }
  if (isLost) return ["Disconnected", "critical"];
  if (list?.is_replay) return [isReport ? "Report" : "Recording", ""];
  if (!session) return [list?.unobserved ? "Waiting" : "Attaching", ""];
  return {
    following: ["Live", "good"],
    paused: ["Paused", "warning"],
    playing: ["Playing", "warning"],
  }[session.mode];
}

/** @param {Session} session */
function losses({ jvm: { lost }, skippedEvents }) {
  const counts = [
    ...Object.entries(lost).map(([name, it]) => [it, LOSSES[name] ?? name]),
    ...Object.entries(lost.handlers).map(([name, it]) => [
      it,
      `events for the slow ${name} handler`,
    ]),
    [skippedEvents, "notices to this slow page"],
  ];
  return counts.flatMap(([it, what]) =>
    typeof it === "number" && it > 0 ? [`${count(it)} ${what}`] : [],
  );
}

/** The colour, title and text of each. */
function notices() {
  const { session, list, isLost } = state;
  const all = (list?.warnings ?? []).map((text) => ["warning", "Recording", sentence(text)]);
  all.push(...failures(list));
  if (isLost) {
    const kept = session ? " What is shown is the last that it sent." : "";
    all.push([
      status()[1],
      status()[0],
      `The agent does not answer.${kept} The page reconnects by itself.`,
    ]);
  } else if (session?.isRefused) {
    all.push([
      "warning",
      "Not watching",
      "The agent has too many listeners. Close another page; this one keeps trying.",
    ]);
  }
  const lost = session ? losses(session) : [];
  if (lost.length) all.push(["warning", "Lost", `${lost.join(", ")}. What is shown lacks these.`]);
  return all;
}

function showTop() {
  const { session, list, isLost } = state;
  const [word, colour] = status();
  fillIfChanged(byId("status"), word, () => [word]);
  byId("status").className = `status ${colour}`;
  const all = notices();
  fillIfChanged(byId("notices"), all, () =>
    all.map(([kind, title, text]) =>
      el("p", `notice ${kind}`, el("b", "", title), el("span", "", text)),
    ),
  );
  byId("main").hidden = picker.hidden = !session;
  byId("nothing").hidden = Boolean(session) || isLost;
  if (!session || !list) return;

  const { jvm } = session;
  const names = list.jvms.map((it) => nameOf(it));
  fillIfChanged(picker, names, () => list.jvms.map((it, at) => new Option(names[at], `${it.pid}`)));
  if (document.activeElement !== picker) picker.value = `${jvm.pid}`;
  document.title = `${nameOf(jvm)} · GC Observatory`;
  const since = new Date(parseTime(jvm.attached_at)).toLocaleString([], {
    dateStyle: "medium",
    timeStyle: "short",
  });
  const facts = [
    `JDK ${jvm.jdk}`,
    jvm.collector,
    jvm.max_heap_bytes && `heap up to ${bytes(jvm.max_heap_bytes)}`,
    `observed for ${duration(jvm.observed_ns)}${list.is_replay ? ` from ${since}` : ""}`,
  ];
  fill(byId("facts"), facts.filter(Boolean).join(" · "));
}

/** The title, value and remark of each, and perhaps a colour. @param {Summary} jvm */
function figures({
  pools,
  pauses,
  allocated_bytes: allocated,
  observed_ns,
  findings,
  unavailable,
  estimated,
}) {
  const heap = pools.filter((pool) => pool.role !== "non_heap");
  const sum = (/** @type {"used_bytes" | "committed_bytes"} */ key) =>
    heap.reduce((all, it) => all + it[key], 0);
  const missing = (/** @type {string} */ figure) => [
    "–",
    unavailable[figure] ? "unavailable" : "none yet",
  ];
  const isReplay = state.list?.is_replay;
  const rate =
    isReplay && allocated ? (allocated.total * 1e9) / (observed_ns || 1) : allocated?.per_second;
  const verdict = findings.length
    ? [`${findings.length}`, findings[0].title, findings[0].severity]
    : ["None", "", "good"];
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
      ...(pauses
        ? [percent(pauses.total_ns / (observed_ns || 1)), count(pauses.count, "pause")]
        : missing("")),
    ],
    [
      "Median pause",
      ...(pauses ? [duration(pauses.p50_ns), `p99 ${duration(pauses.p99_ns)}`] : missing("")),
    ],
    ["Longest pause", ...(pauses ? [duration(pauses.max_ns), ""] : missing(""))],
    ["Findings", ...verdict],
  ];
}

/** @param {Session} session */
function showFigures({ jvm }) {
  const box = byId("figures");
  figures(jvm).forEach((figure, at) => {
    const [title, value, remark, colour] = figure;
    fillIfChanged(box.children[at] ?? box.appendChild(el("div")), figure, () => {
      const content = el(colour ? "a" : "span", "", el("b", colour, value), remark);
      if (colour) content.setAttribute("href", "#findings-card");
      return [el("dt", "", title), el("dd", "", content)];
    });
  });
}

export function startOverview() {
  picker.onchange = () => {
    const jvm = state.list?.jvms.find(({ pid }) => `${pid}` === picker.value);
    if (jvm) pick(jvm);
  };
  on(["jvm"], showTop);
  onSession(["jvm"], showFigures);
}
