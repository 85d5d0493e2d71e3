// Which JVM the page is about. The address holds it, so that nothing but the user changes it.

/** @typedef {{pid: number, instance: string | null}} Identity Without an instance, the pid will do. */

/** An old recording has no instances, but its JVMs are attached to only once. @param {Summary} jvm */
function instanceOf(jvm) {
  return jvm.instance ?? jvm.attached_at;
}

/** @param {Summary} jvm */
export function fragmentOf(jvm) {
  return `#${new URLSearchParams({ pid: `${jvm.pid}`, instance: instanceOf(jvm) })}`;
}

/** @returns {Identity | null} */
export function addressed() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const pid = fields.get("pid") ?? "";
  return /^\d{1,10}$/.test(pid) ? { pid: Number(pid), instance: fields.get("instance") } : null;
}

/** @param {Identity} identity @param {Summary} jvm */
export function isOf({ pid, instance }, jvm) {
  return jvm.pid === pid && (instance === null || instance === instanceOf(jvm));
}

/** Leaves no step in the browser's history. @param {Summary} jvm */
export function keepInAddress(jvm) {
  if (location.hash !== fragmentOf(jvm)) location.replace(fragmentOf(jvm));
}
