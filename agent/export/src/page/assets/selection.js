// Selected text stays selected: the element that it begins or ends in is not refreshed meanwhile.

/** @type {Node[]} */
let ends = [];
/** The latest refresh of each. @type {Map<Element, () => void>} */
const waiting = new Map();
const note = /** @type {HTMLElement} */ (document.getElementById("held"));

/** @param {Element} element @param {(() => void) | null} refresh `null` if it is up to date. */
export function unlessSelected(element, refresh) {
  if (!refresh) return void waiting.delete(element);
  // A warning cannot wait.
  const isHeld = ends.some((it) => element.contains(it)) && !element.matches("#status, #notices");
  if (!isHeld) return refresh();
  waiting.set(element, refresh);
  note.hidden = false;
}

function learn() {
  const selection = getSelection();
  const isEmpty = !selection || selection.isCollapsed;
  ends = isEmpty ? [] : /** @type {Node[]} */ ([selection.anchorNode, selection.focusNode]);
  const due = [...waiting];
  waiting.clear();
  note.hidden = true;
  due.forEach(([element, refresh]) => unlessSelected(element, refresh));
}

/** For when the user asks to see something else. */
export function dropSelection() {
  if (ends.length === 0) return;
  getSelection()?.removeAllRanges();
  learn();
}

export function startSelection() {
  document.addEventListener("selectionchange", learn);
  /** @param {Event} event */
  const onControl = ({ target }) => {
    if (target instanceof Element && target.closest("button, select, canvas, [role=slider]")) {
      dropSelection();
    }
  };
  for (const type of ["pointerdown", "click"]) addEventListener(type, onControl, true);
  addEventListener("hashchange", dropSelection);
}
