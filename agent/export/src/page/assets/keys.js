// The keys that work anywhere on the page.

import { byId } from "./dom.js";
import { setStream } from "./heapmap.js";
import { switchTheme } from "./palette.js";
import { pickNextPause } from "./pause.js";
import { goToLatest, playOrPause, step } from "./player.js";
import { dropSelection } from "./selection.js";
import { changed, state } from "./state.js";
import { edit } from "./windowbar.js";
import { clear } from "./windows.js";

/** @import { Session } from "./state.js" */

/** @type {Record<string, ((session: Session) => unknown) | undefined>} */
const KEYS = {
  " ": playOrPause,
  p: playOrPause,
  arrowleft: (session) => step(session, -1),
  ",": (session) => step(session, -1),
  arrowright: (session) => step(session, 1),
  ".": (session) => step(session, 1),
  "[": (session) => pickNextPause(session, -1),
  "]": (session) => pickNextPause(session, 1),
  l: goToLatest,
  w: (session) => edit(session, "window"),
  b: (session) => edit(session, "baseline"),
  x: (session) => clear(session, "window"),
  1: () => setStream("kind"),
  2: () => setStream("used"),
  3: () => setStream("live"),
  4: () => setStream("allocation"),
  5: () => setStream("objects"),
  6: () => setStream("arrays"),
  7: () => setStream("references"),
  8: () => setStream("chosen"),
  t: switchTheme,
  "?": () => byId("keys").togglePopover(),
  escape(session) {
    session.selected = session.pause = state.highlight = null;
    changed("view", "tile", "frame");
  },
};

/** Whether the focused element has a use of its own for the key. @param {KeyboardEvent} event */
function isTaken({ target, key }) {
  const own = key === " " ? ", button, summary" : key.startsWith("Arrow") ? ", .table-box" : "";
  return target instanceof Element && target.matches(`select, input[type=search]${own}`);
}

export function startKeys() {
  addEventListener("keydown", (event) => {
    const act = KEYS[event.key.toLowerCase()];
    if (!act || !state.session || event.defaultPrevented || isTaken(event)) return;
    // Some keyboards have brackets only with AltGr.
    const isAltGr = event.getModifierState("AltGraph");
    if (!isAltGr && (event.ctrlKey || event.metaKey || event.altKey)) return;
    // These widen a selection of text.
    if (event.shiftKey && event.key.startsWith("Arrow")) return;
    if (event.key !== "Escape") event.preventDefault();
    dropSelection();
    act(state.session);
  });
}
