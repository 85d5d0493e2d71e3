// How a JVM ended, and the one that ran in its container before it. The words are the terminal's.

import { fragmentOf } from "./address.js";
import { byId, el, fillIfChanged } from "./dom.js";
import { findingCard } from "./findings.js";
import { dated, parseTime, sentence } from "./format.js";
import { partsTable } from "./memory.js";
import { culprits, grown, total } from "./parts.js";
import { onSession, state } from "./state.js";

/** @import { Notice } from "./notices.js" */
/** @import { Session } from "./state.js" */

/** The notice of the end says what these do. */
export const END_FINDINGS = ["oom_killed", "crashed"];

/** A JVM answers these by shutting down, with 128 and the signal's number as its status.
 * @type {Record<number, string | undefined>} */
const REQUESTS = { 1: "SIGHUP", 2: "SIGINT", 15: "SIGTERM" };
/** @type {Record<number, string | undefined>} */
const SIGNALS = {
  ...REQUESTS,
  4: "SIGILL",
  6: "SIGABRT",
  7: "SIGBUS",
  8: "SIGFPE",
  9: "SIGKILL",
  11: "SIGSEGV",
  31: "SIGSYS",
};

/** @param {Exit} exit */
function request({ status }) {
  return REQUESTS[(status ?? 0) - 128];
}

/** To follow "the JVM". @param {Exit} exit */
function fate(exit) {
  const { how, status, signal } = exit;
  const ending = signal === null ? `status ${status}` : (SIGNALS[signal] ?? `signal ${signal}`);
  return {
    exited: `exited with ${ending}${request(exit) ? `, as after ${request(exit)}` : ""}`,
    crashed: `crashed, and ended with ${ending}`,
    killed: `was killed by ${ending}, and not for lack of memory`,
    oom_killed: "was killed by the kernel for lack of memory",
    unknown: "exited; how is not known",
  }[how];
}

/** It neither finished its work, nor shut down because it was asked to. @param {Exit} exit */
function isBad(exit) {
  return exit.how === "exited" ? exit.status !== 0 && !request(exit) : exit.how !== "unknown";
}

/** @param {Session} session @returns {Notice[]} */
function ownEnd({ jvm: { exit, ended, memory, findings, unavailable }, tooOld }) {
  const title = "Ended";
  if (ended !== "jvm_exited") return [];
  if (!exit || exit.how === "unknown") {
    const why = unavailable.exit ?? (tooOld && "the recording is of a release that did not see it");
    const text = `The JVM exited; how is not known${why ? `: ${why}` : ""}.`;
    return [{ colour: "plain", title, text }];
  }
  const text = `The JVM ${fate(exit)}.`;
  if (!isBad(exit)) return [{ colour: "plain", title, text }];
  const isExplained = findings.some((it) => END_FINDINGS.includes(it.kind));
  const link = isExplained ? { text: "See why" } : { text: "See its memory", card: "memory-card" };
  const colour = isExplained ? "critical" : "warning";
  return [{ colour, title, text: memory ? `${text} ${grown(memory)}` : text, link }];
}

/** @param {Session} session @returns {Notice[]} */
function previousEnd({ jvm: { previous } }) {
  if (!previous || !isBad(previous.exit)) return [];
  const link = { text: "See how", card: "previous-card" };
  return [{ colour: "warning", title: "Restarted", text: headline(previous), link }];
}

/** @param {Session} session */
export function endNotices(session) {
  return [...ownEnd(session), ...previousEnd(session)];
}

/** @param {End} end */
function headline({ pid, exit, time }) {
  const when = dated(parseTime(time));
  return `The one before it in this container, JVM ${pid}, ${fate(exit)}. That was at ${when}.`;
}

/** @param {End} end */
function account(end) {
  const { memory, findings } = end;
  const lines = memory
    ? [`${sentence(total(memory))}.`, grown(memory), ...culprits(memory)]
    : ["Its memory was not read."];
  return [
    el(
      "div",
      "memory",
      el("div", "lines", el("b", "", headline(end)), ...lines.map((it) => el("p", "", it))),
      memory && el("div", "", partsTable(memory, "As last seen", memory.growth)),
    ),
    ...findings.map((it) =>
      findingCard(it, ["Held to the end", `first seen ${dated(parseTime(it.first_seen))}`]),
    ),
  ];
}

/** @param {Session} session */
function showPrevious({ jvm: { previous, attached_at } }) {
  byId("previous-card").hidden = !previous;
  fillIfChanged(byId("previous"), previous, () => (previous ? account(previous) : []));
  // Its pid may have gone to a later JVM.
  const kept = state.list?.jvms.find(
    (it) => it.pid === previous?.pid && parseTime(it.attached_at) < parseTime(attached_at),
  );
  const href = kept && fragmentOf(kept);
  fillIfChanged(byId("previous-link"), href ?? "", () => [
    href && Object.assign(el("a", "", "Show its page"), { href }),
  ]);
}

export function startEnds() {
  onSession(["jvm"], showPrevious);
}
