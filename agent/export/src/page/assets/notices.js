// What has to be seen before anything else on the page is believed.

import { byId, el, fillIfChanged } from "./dom.js";
import { END_FINDINGS, endNotices } from "./ends.js";
import { linkToCard } from "./findings.js";
import { clock, count, duration, sentence } from "./format.js";
import { addressNotices, isMissing, nameOf } from "./picker.js";
import { isReport } from "./source.js";
import { on, state } from "./state.js";

/** @import { Session } from "./state.js" */
/**
 * @typedef {object} Notice
 * @property {"plain" | "warning" | "critical"} colour
 * @property {string} title
 * @property {string} text
 * @property {{text: string, to?: string, card?: string}} [link] It leads to the findings unless it says where.
 */

/** @type {Record<string, string>} */
const LOSSES = {
  records: "probe hits",
  allocations: "allocation hits",
  objects: "followed objects",
  frames: "heap frames",
};

/** Of failed JVMs, and of a recording's gaps. */
const MAX_LISTED = 5;

/** @param {string} title @param {string} text @returns {Notice} */
function warning(title, text) {
  return { colour: "warning", title, text };
}

/** A word and its colour. */
function status() {
  const { session, list, outage } = state;
  if (outage?.isRefusal) return ["Not allowed", "critical"];
  const ended = session?.jvm.ended ?? session?.ending;
  if (ended && !list?.is_replay) {
    return [ended === "jvm_exited" ? "JVM exited" : "Agent stopped", "warning"];
  }
  if (outage) return ["Disconnected", "critical"];
  if (isMissing()) return ["JVM gone", "warning"];
  if (list?.is_replay) return [isReport ? "Report" : "Recording", ""];
  if (!session) return [list?.unobserved ? "Waiting" : "Attaching", ""];
  return {
    following: ["Live", "good"],
    paused: ["Paused", "warning"],
    playing: ["Playing", "warning"],
  }[session.mode];
}

/** @returns {Notice[]} */
function connection() {
  const { session, outage } = state;
  if (outage) {
    const [title, colour] = status();
    const kept = session ? " What is shown is the last that it sent." : "";
    const text = `${sentence(outage.message)}.${kept} The page reconnects by itself.`;
    return [{ colour: colour === "critical" ? colour : "warning", title, text }];
  }
  if (!session?.isRefused || session.isGone) return [];
  const text = "The agent has too many listeners. Close another page; this one keeps trying.";
  return [warning("Not watching", text)];
}

/** One for each of the first few JVMs that cannot be observed. @param {JvmList | null} list */
function failures(list) {
  const failed = (list?.unobserved ?? []).filter((jvm) => jvm.state === "failed");
  const texts = failed.map((jvm) => `${nameOf(jvm, "JVM")}: ${jvm.reason}.`);
  const rest = texts.splice(MAX_LISTED).length;
  if (rest) texts.push(`And ${count(rest)} more; the agent's log names them.`);
  return texts.map((text) => warning("Not observed", text));
}

/** @param {Session} session @returns {Notice[]} */
function gravest({ jvm: { findings } }) {
  const first = findings.find(
    (it) => it.severity === "critical" && it.is_active && !END_FINDINGS.includes(it.kind),
  );
  // A report opens with its findings.
  if (!first || isReport) return [];
  const link = { text: findings.length > 1 ? `See all ${findings.length} findings` : "See why" };
  return [{ colour: "critical", title: "Critical", text: first.title, link }];
}

/** @param {Session} session */
function gaps(session) {
  const all = session.gaps.map(({ start, end }) =>
    end === Infinity
      ? `the time after ${clock(start)}`
      : `${clock(start)} to ${clock(end)} (${duration(1e6 * (end - start))})`,
  );
  const rest = all.splice(MAX_LISTED).length;
  if (all.length === 0) return [];
  const stretches = all.join(", ") + (rest ? `, and ${count(rest, "further gap")}` : "");
  const text = `Nothing is known of ${stretches}: that part of the recording is damaged or missing.`;
  return [warning("Incomplete", `${text} All figures leave it out.`)];
}

/** @param {Session} session */
function losses({ jvm: { lost }, skippedEvents }) {
  const counts = [
    ...Object.entries(lost)
      .filter(([name]) => name !== "gaps")
      .map(([name, it]) => [it, LOSSES[name] ?? name]),
    ...Object.entries(lost.handlers).map(([name, it]) => [
      it,
      `events for the slow ${name} handler`,
    ]),
    [skippedEvents, "notices to this slow page"],
  ];
  const all = counts.flatMap(([it, what]) =>
    typeof it === "number" && it > 0 ? [`${count(it)} ${what}`] : [],
  );
  return all.length ? [warning("Lost", `${all.join(", ")}. What is shown lacks these.`)] : [];
}

/** @param {Notice} notice */
function box({ colour, title, text, link }) {
  const anchor = link && el("a", "", link.text);
  if (anchor && link.to) anchor.href = link.to;
  else if (anchor) linkToCard(anchor, link.card);
  return el("p", `notice ${colour}`, el("b", "", title), el("span", "", text), anchor);
}

function draw() {
  const { session, list } = state;
  const [word, colour] = status();
  fillIfChanged(byId("status"), word, () => [word]);
  byId("status").className = `status ${colour}`;
  const all = [
    ...connection(),
    ...addressNotices(),
    ...(session ? [endNotices, gravest, gaps, losses].flatMap((of) => of(session)) : []),
    ...(list?.warnings ?? []).map((text) => warning("Recording", sentence(text))),
    ...failures(list),
  ];
  fillIfChanged(byId("notices"), all, () => all.map(box));
}

export function startNotices() {
  on(["jvm"], draw);
}
