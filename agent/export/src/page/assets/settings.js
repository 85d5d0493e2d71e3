// A JVM's flags and past, and the settings that its load calls for.

import { byId, el, fill, fillIfChanged, withCode } from "./dom.js";
import { bytes, count, duration, percent } from "./format.js";
import { onSession } from "./state.js";

/** @import { Session } from "./state.js" */

/** Of those that the JVM chose, these and the collector are worth a look. */
const CHOSEN = ["InitialHeapSize", "MaxHeapSize", "ParallelGCThreads"];

/** As on a command line. @param {Flag} flag */
function written({ name, kind, value }) {
  if (kind === "switch") return `-XX:${value ? "+" : "-"}${name}`;
  if (kind === "number" || !value) return `-XX:${name}=${value ?? "unlimited"}`;
  const power = [3, 2, 1].find((it) => value % 1024 ** it === 0) ?? 0;
  return `-XX:${name}=${value / 1024 ** power}${["", "k", "m", "g"][power]}`;
}

/** @param {Flag} flag */
function isTelling({ name, kind, value }) {
  return kind === "switch" ? value && name.endsWith("GC") : CHOSEN.includes(name) && value !== 0;
}

/** A line breaks between flags, and not after their hyphens. @param {string[]} flags */
function unbroken(flags) {
  return flags.flatMap((it, at) => [at > 0 && " ", el("code", "flag", it)]);
}

/** @param {Past | null} past */
function beforeAttach(past) {
  if (!past) return "Unavailable: the JVM's performance counters are off, or cannot be read.";
  const totals = [...past.collectors, past.safepoints]
    .filter((it) => it.count > 0)
    .map((it) => `${it.name}: ${count(it.count)} in ${duration(it.total_ns)}`);
  return `In ${duration(past.uptime_ns)}: ${totals.join("; ") || "no pauses"}.`;
}

/** @param {Session} session */
function showFlags({ jvm: { flags, before_attach: past }, tooOld }) {
  const set = flags.filter((it) => it.origin === "set");
  const chosen = flags.filter((it) => it.origin !== "set" && isTelling(it));
  const others = flags.filter((it) => !set.includes(it) && !chosen.includes(it));
  const line = (/** @type {Flag[]} */ some) =>
    el("p", "", ...(some.length ? unbroken(some.map(written)) : ["None"]));
  const why = `Unavailable: ${tooOld ?? "none could be read"}.`;
  fillIfChanged(byId("flags"), [flags, past, why], () =>
    flags.length === 0
      ? [el("h4", "", "Memory flags"), el("p", "", why)]
      : [
          el("h4", "", "Before the attach"),
          el("p", "", beforeAttach(past)),
          el("h4", "", "Memory flags set"),
          line(set),
          el("h4", "", "Chosen by the JVM"),
          line(chosen),
        ],
  );
  const [title, rest] = byId("other-flags").children;
  byId("other-flags").hidden = others.length === 0;
  fill(title, `${count(others.length)} more that nobody set`);
  fillIfChanged(rest, others, () => unbroken(others.map(written)));
}

/** @param {Measured} now @param {boolean} isSound */
function load(now, isSound) {
  const live = now.is_live_proven
    ? `${bytes(now.live_bytes)} live`
    : `at most ${bytes(now.live_bytes)} live (a census would tell)`;
  const cpus = now.cpu_millicores / 1000;
  return (
    `${isSound ? "No mistake was found. " : ""}For this load, with ${live}, ` +
    `${bytes(now.allocated_bytes_per_second)}/s allocated and ${cpus} CPU${cpus === 1 ? "" : "s"}:`
  );
}

/** In the unit of Kubernetes, to be pasted. @param {number} needed @param {number | null} now */
function limit(needed, now) {
  const mebi = (/** @type {number} */ size) => `${Math.floor(size / 2 ** 20)}Mi`;
  if (now === null) return `${mebi(needed)} or more, in a container`;
  const step =
    now < needed
      ? `raise the container's, from ${mebi(now)}`
      : `the container's ${mebi(now)} will do`;
  return `${mebi(needed)} or more: ${step}`;
}

/** @param {Measured} now @param {Advice} advice @returns {[name: string, text: string][]} */
function effects(now, { remove, container_limit_bytes, expected }) {
  const [few, many] = expected.collections_per_second.map((it) => it.toFixed(2));
  const stopped = expected.stopped_share?.map(percent).join(" to ");
  const expectations = [
    `${few} to ${many} collections a second (now ${now.collections_per_second.toFixed(2)})`,
    stopped && `stopped for ${stopped} (now ${percent(now.stopped_share)})`,
    `at most ${bytes(expected.resident_bytes)} resident (now ${bytes(now.resident_bytes)})`,
  ];
  /** @type {[string, string][]} */
  const all = [
    ["Remove", remove.map((it) => `\`${it}\``).join(" ")],
    ["Limit", limit(container_limit_bytes, now.container_limit_bytes)],
    ["Expect", `An estimated ${expectations.filter(Boolean).join(", ")}`],
  ];
  return all.filter(([, text]) => text);
}

/** @param {Session} session */
function showAdvice({ jvm: { sizing } }) {
  const { measured, mistakes, advice, withheld } = sizing;
  fillIfChanged(byId("mistakes"), mistakes, () =>
    mistakes.map(({ text }) => el("p", "", el("b", "warning", "Mistake: "), ...withCode(text))),
  );
  const basis = measured && advice && load(measured, mistakes.length === 0);
  fill(byId("advice-load"), basis ?? `No sizes are advised: ${withheld}.`);
  byId("paste").hidden = !advice;
  fillIfChanged(byId("advice-flags"), advice?.flags ?? [], () => {
    fill(byId("copied"));
    return unbroken(advice?.flags ?? []);
  });
  const rows = measured && advice ? effects(measured, advice) : [];
  fillIfChanged(byId("advice"), rows, () =>
    rows.flatMap(([name, text]) => [el("dt", "", name), el("dd", "", ...withCode(text))]),
  );
}

async function copy() {
  const flags = byId("advice-flags");
  try {
    await navigator.clipboard.writeText(flags.textContent ?? "");
    fill(byId("copied"), "Copied");
  } catch {
    // A page from another host has no clipboard without TLS.
    getSelection()?.selectAllChildren(flags);
    fill(byId("copied"), "Selected: press Ctrl+C");
  }
}

export function startSettings() {
  onSession(["jvm"], showFlags);
  onSession(["jvm"], showAdvice);
  byId("copy").onclick = copy;
}
