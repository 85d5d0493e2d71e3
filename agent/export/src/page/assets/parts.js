// Words for the parts of resident memory, and for what has grown. The terminal has the same.

import { bytes, count, duration, parseTime } from "./format.js";

/** From the bottom of the chart to its top. @type {Record<Part, string>} */
export const PART_NAMES = {
  heap: "heap",
  metaspace: "metaspace",
  code: "compiled code",
  thread_stacks: "thread stacks",
  gc_tables: "the collector's tables",
  direct_buffers: "direct buffers",
  mapped_buffers: "mapped buffers",
  malloc: "malloc",
  files: "libraries and files",
  heap_aliases: "the heap's other mappings",
};
export const PARTS = /** @type {Part[]} */ (Object.keys(PART_NAMES));

/** The JVM cannot say who took these: the heap has its own sites, and files have none. */
const SITELESS = ["heap", "heap_aliases", "mapped_buffers", "files"];

/** @param {Pick<MemoryUse, "resident_bytes" | "container">} reading */
export function total({ resident_bytes, container }) {
  const limited =
    container && ` (container ${bytes(container.used_bytes)} of ${bytes(container.limit_bytes)})`;
  return `resident ${bytes(resident_bytes)}${limited ?? ""}`;
}

/** @param {MemoryReport} memory */
export function grown({ growth, time }) {
  if (!growth) return "No part had grown much.";
  const parts = growth.parts.map(
    (it) => `${PART_NAMES[it.part]} from ${bytes(it.from_bytes)} to ${bytes(it.to_bytes)}`,
  );
  const ns = 1e6 * (parseTime(time) - parseTime(growth.since));
  return `What had grown, in ${duration(ns)}: ${parts.join(", ")}.`;
}

/**
 * The line behind each part that has grown, or why that is not known.
 * @param {MemoryReport} memory @param {string} [unavailable] Why no line can be known.
 */
export function culprits({ growth, native_sites }, unavailable) {
  const parts = (growth?.parts ?? []).filter((it) => !SITELESS.includes(it.part));
  return parts.map(({ part }) => {
    const [name, site] = [PART_NAMES[part], native_sites.find((it) => it.part === part)];
    const why = unavailable ?? "no page of it has been sampled";
    if (!site) return `The line behind ${name} is not known: ${why}.`;
    const through = site.through ? `, through ${site.through}` : "";
    const basis = `an estimated ${bytes(site.bytes)}, from ${count(site.samples, "sampled page")}`;
    return `Most new pages of ${name} were first touched by ${site.site}${through} (${basis}).`;
  });
}
