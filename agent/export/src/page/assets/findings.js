// Findings, and what could not be observed.

import { byId, el, fill, fillIfChanged, withCode } from "./dom.js";
import { clock, count, duration, parseTime, sentence, words } from "./format.js";
import { isReport } from "./source.js";
import { onSession, state } from "./state.js";

/** @import { Session } from "./state.js" */

/** @param {string} title @param {string[]} lines */
function list(title, lines) {
  return el(
    "section",
    "",
    el("h4", "", title),
    el("ul", "", ...lines.map((line) => el("li", "", ...withCode(line)))),
  );
}

/** The address is the JVM's, so the link leaves it alone. @param {HTMLAnchorElement} anchor */
export function linkToCard(anchor, card = "findings-card") {
  anchor.href = `#${card}`;
  anchor.onclick = (event) => {
    event.preventDefault();
    byId(card).scrollIntoView();
  };
}

/** The table's come in an answer of their own, which may be the newer. @param {Session} session */
function suspects({ jvm, whole }) {
  return [jvm.allocation, whole.sites.value].find((it) => it?.suspects?.length)?.suspects ?? [];
}

/** The time of the last summary, if later ones never came. A JVM's worst is often its last second.
 * @param {Session} session */
function cutOffAt({ isReachable, jvm }) {
  const isWhole = isReachable || jvm.ended || state.list?.is_replay;
  return isWhole ? null : clock(parseTime(jvm.attached_at) + jvm.observed_ns / 1e6);
}

/** All the findings in a few words: a value, a remark and a colour. @param {Session} session */
export function verdict(session) {
  const { findings, checked, unchecked } = session.jvm;
  const [shown] = [...findings.filter((it) => it.is_active), ...findings];
  if (shown?.is_active) return [`${findings.length}`, shown.title, shown.severity];
  if (shown) return [`${findings.length}`, `Earlier: ${shown.title}`, "warning"];
  const [suspect] = suspects(session);
  if (suspect) return ["Leak suspect", suspect.caller ?? suspect.site, "warning"];
  if (checked.length === 0) return ["–", "nothing could be checked", "note"];
  const time = cutOffAt(session);
  if (time) return ["Not known", `none until ${time}`, "note"];
  const rest = unchecked.length ? `, ${unchecked.length} not checked` : "";
  return ["None", `of ${count(checked.length, "kind")} checked${rest}`, "good"];
}

/** With its date, unless that is the day of the latest news. @param {Session} session @param {string} text */
function moment(session, text) {
  const [date, latest] = [parseTime(text), session.observed.end].map((it) => new Date(it));
  const isSameDay = date.toDateString() === latest.toDateString();
  return `${isSameDay ? "" : `${date.toLocaleDateString()} `}${clock(date.getTime())}`;
}

/** @param {Session} session @param {Finding} finding */
function course(session, { is_active, first_seen, last_seen }) {
  const [isOver, time] = [state.list?.is_replay || session.jvm.ended, cutOffAt(session)];
  const held = time ? `Held at ${time}` : isOver ? "Held to the end" : "Still holds";
  const standing = is_active ? held : "No longer holds";
  const [first, last] = [first_seen, last_seen].map((it) => moment(session, it));
  return [standing, `first seen ${first}, last ${last}`];
}

/** @param {Finding} finding @param {string[]} course */
export function findingCard(
  { severity, is_active, title, site, evidence, advice },
  [standing, times],
) {
  return el(
    "article",
    `finding ${severity}${is_active ? "" : " past"}`,
    el(
      "header",
      "",
      el("span", "badge", words(severity)),
      el("h3", "", title),
      el("code", "", site),
    ),
    el("p", "note", el("b", "", standing), ` · ${times}`),
    el("div", "", list("Evidence", evidence), list("What to try", advice)),
  );
}

/** Said in place of findings. @param {Session} session */
function withoutFindings(session) {
  const sites = suspects(session).map((it) => it.caller ?? it.site);
  if (sites.length) {
    const text = `${sites.join(", ")}. The table of leaks has the evidence.`;
    return ["warning", `${count(sites.length, "leak suspect")}: `, text];
  }
  if (session.jvm.checked.length === 0) return ["", "Nothing could be checked.", ""];
  const time = cutOffAt(session);
  if (time)
    return [
      "",
      `Nothing found until ${time}. `,
      "The page has no later news. The agent prints its last findings as it ends.",
    ];
  return ["good", "Nothing found.", ""];
}

/** What the box was last drawn for. @type {{session?: Session, news?: string}} */
let drawn = {};

/** @param {Session} session */
function showFindings(session) {
  const { findings, checked, unchecked } = session.jvm;
  const instead = findings.length === 0 && withoutFindings(session);
  const courses = findings.map((it) => course(session, it));
  const news = JSON.stringify([instead, findings.map((it, at) => [it.severity, courses[at][0]])]);
  // Paused findings hold still, to be read, unless there is a new one or one has changed its state.
  if (session.mode === "paused" && drawn.session === session && drawn.news === news) return;
  drawn = { session, news };
  const isSuspect = suspects(session).length > 0;
  const clear = checked.filter(({ kind }) => !(isSuspect && kind === "growing_live_set"));
  fillIfChanged(byId("findings"), [findings, courses, instead, clear, unchecked], () => [
    ...findings.map((it, at) => findingCard(it, courses[at])),
    instead && el("p", "", el("b", instead[0], instead[1]), instead[2]),
    clear.length > 0 &&
      el("p", "note", `Checked, and not found: ${clear.map((it) => it.name).join(", ")}.`),
    ...unchecked.map(({ kind, reason }) =>
      el("p", "note", `Not checked: ${words(kind)}. ${sentence(reason)}.`),
    ),
  ]);
}

/** @param {Session} session */
function showGaps({ jvm: { unavailable, estimated, gathering } }) {
  /** @param {Gaps} gaps @param {string} word */
  const lines = (gaps, word) =>
    Object.entries(gaps).map(([it, why]) => [`${words(it)}: ${word}`, why]);
  const [missing, guessed] = [lines(unavailable, "unavailable"), lines(estimated, "estimated")];
  const { frames, raced_frames, skipped_frames, probe_ns, agent_ns } = gathering;
  const cost =
    `Gathering ${count(frames, "frame")} (${count(raced_frames)} raced) added ` +
    `${duration(probe_ns)} to pauses and took the agent ${duration(agent_ns)}.` +
    (skipped_frames ? ` Another ${count(skipped_frames)} were skipped to spare the JVM.` : "");
  fill(
    byId("gaps-title"),
    `${count(missing.length, "figure")} unavailable, ${guessed.length} estimated. ${cost}`,
  );
  fillIfChanged(byId("gaps"), [missing, guessed], () =>
    [...missing, ...guessed].flatMap(([name, why]) => [el("dt", "", name), el("dd", "", why)]),
  );
}

export function startFindings() {
  if (isReport) byId("main").prepend(byId("findings-card"));
  onSession(["jvm", "tables"], showFindings);
  onSession(["jvm"], showGaps);
}
