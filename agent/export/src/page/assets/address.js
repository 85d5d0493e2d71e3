// What the page is about. The address holds it, so that nothing but the user changes it.

/** @import { Period } from "./state.js" */
/** @typedef {{pid: number, instance: string | null}} Identity Without an instance, the pid will do. */
/** @typedef {{window: Period | null, baseline: Period | null, table: string, measure: string}} View */

/** The first of each is left out of the address. */
const TABS = {
  table: ["sites", "lifetimes", "leaks", "threads", "methods", "pauses", "changes"],
  measure: ["allocation", "live", "cpu"],
};

/** An old recording has no instances, but its JVMs are attached to only once. @param {Summary} jvm */
function instanceOf(jvm) {
  return jvm.instance ?? jvm.attached_at;
}

/** As both the address and the API have it. @param {Period | null} period @returns {Record<string, string>} */
export function parametersOf(period, prefix = "") {
  if (!period) return {};
  const text = (/** @type {number} */ time) => new Date(time).toISOString().replace(".000", "");
  return { [`${prefix}since`]: text(period.start), [`${prefix}until`]: text(period.end) };
}

/** @param {Summary} jvm @param {View} [view] */
export function fragmentOf(jvm, view) {
  const fields = new URLSearchParams({
    pid: `${jvm.pid}`,
    instance: instanceOf(jvm),
    ...parametersOf(view?.window ?? null),
    ...parametersOf(view?.baseline ?? null, "base_"),
  });
  for (const tab of /** @type {const} */ (["table", "measure"])) {
    if (view && view[tab] !== TABS[tab][0]) fields.set(tab, view[tab]);
  }
  return `#${fields}`.replaceAll("%3A", ":");
}

/** @returns {Identity | null} */
export function addressed() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const pid = fields.get("pid") ?? "";
  return /^\d{1,10}$/.test(pid) ? { pid: Number(pid), instance: fields.get("instance") } : null;
}

/** What cannot be read is taken as not given. @returns {View} */
export function addressedView() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const time = (/** @type {string} */ name) =>
    /^\d{4}-\d\d-\d\dT/.test(fields.get(name) ?? "") ? Date.parse(fields.get(name) ?? "") : NaN;
  const period = (/** @type {string} */ prefix) => {
    const [start, end] = [time(`${prefix}since`), time(`${prefix}until`)];
    return start < end ? { start, end } : null;
  };
  const tab = (/** @type {keyof typeof TABS} */ name) =>
    TABS[name].find((it) => it === fields.get(name)) ?? TABS[name][0];
  const window = period("");
  const baseline = window && period("base_");
  return { window, baseline, table: tab("table"), measure: tab("measure") };
}

/** @param {Identity} identity @param {Summary} jvm */
export function isOf({ pid, instance }, jvm) {
  return jvm.pid === pid && (instance === null || instance === instanceOf(jvm));
}

/** Leaves no step in the browser's history. @param {Summary} jvm @param {View} view */
export function keepInAddress(jvm, view) {
  if (location.hash !== fragmentOf(jvm, view)) location.replace(fragmentOf(jvm, view));
}
