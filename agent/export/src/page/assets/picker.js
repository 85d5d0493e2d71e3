// The list of JVMs, and what became of the one in the address.

import { addressed, addressedView, fragmentOf } from "./address.js";
import { byId, fillIfChanged } from "./dom.js";
import { clock, parseTime } from "./format.js";
import { on, state } from "./state.js";

/** @import { Notice } from "./notices.js" */

const picker = /** @type {HTMLSelectElement} */ (byId("jvm"));

/** @param {Named} jvm */
export function nameOf({ main, pid, labels }, nameless = "Embedded JVM") {
  const place = [labels?.namespace, labels?.pod, labels?.container].filter(Boolean).join("/");
  return [place, main ?? nameless, pid].filter(Boolean).join(" · ");
}

/** The mark comes first, where a long name cannot push it out of view. @param {Summary} jvm */
function labelOf(jvm) {
  const { session, list } = state;
  const ended = jvm.ended ?? (jvm === session?.jvm ? session.ending : null);
  const isStopped = ended === "stopped" && !list?.is_replay;
  const mark = ended === "jvm_exited" ? "(ended) " : isStopped ? "(not observed) " : "";
  return mark + nameOf(jvm);
}

/** Whether the agent does not list the JVM in the address. */
export function isMissing() {
  return state.session ? state.session.isGone : Boolean(state.list && addressed());
}

/** @returns {Notice[]} */
export function addressNotices() {
  const [{ session, list }, pid] = [state, addressed()?.pid];
  if (session?.isAttachedAgain && !session.isGone) {
    const since = clock(parseTime(session.jvm.attached_at));
    const text = `The agent attached to this JVM anew at ${since}. All figures begin there.`;
    return [{ colour: "warning", title: "Attached again", text }];
  }
  if (!list || !isMissing()) return [];
  const heir = list.jvms.find((it) => it.pid === pid);
  const unobserved = list.unobserved?.find((it) => it.pid === pid);
  const [title, fate] = heir
    ? ["Another JVM", `The JVM in the address is gone, and pid ${pid} is now another's.`]
    : unobserved
      ? ["Not observed", `Pid ${pid} is not observed now: ${unobserved.reason}.`]
      : ["JVM gone", `The agent does not have JVM ${pid}: it has ended, or is not observed.`];
  const other = heir ?? (list.jvms.length === 1 ? list.jvms[0] : undefined);
  const text = session ? `${fate} What is shown is the last that was known of it.` : fate;
  const link = other && { text: `Show ${nameOf(other)}`, to: fragmentOf(other) };
  return [{ colour: "warning", title, text, link }];
}

function draw() {
  const { session, list } = state;
  const choices = (list?.jvms ?? []).map((it) => [labelOf(it), fragmentOf(it)]);
  const name = session ? nameOf(session.jvm) : `JVM ${addressed()?.pid}`;
  if (isMissing()) choices.unshift([`(gone) ${name}`, ""]);
  fillIfChanged(picker, choices, () => choices.map(([label, to]) => new Option(label, to)));
  const shown = session && !session.isGone ? fragmentOf(session.jvm) : "";
  // Setting it to what it is would undo a move through the open list.
  if (picker.value !== shown) picker.value = shown;
  picker.hidden = choices.length === 0;
  document.title = picker.hidden ? "GC Observatory" : `${name} · GC Observatory`;
}

/** @param {() => void} onAddress */
export function startPicker(onAddress) {
  picker.onchange = () => {
    const jvm = state.list?.jvms.find((it) => fragmentOf(it) === picker.value);
    if (jvm) location.hash = fragmentOf(jvm, { ...addressedView(), window: null, baseline: null });
    onAddress();
  };
  addEventListener("hashchange", onAddress);
  on(["jvm"], draw);
}
