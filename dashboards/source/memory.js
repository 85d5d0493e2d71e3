// What the dashboards show of the whole process's memory, and of how JVMs end.

import { graph, table } from "./panels.js";
import { own } from "./queries.js";

export const CONTAINER =
  "What all processes in the JVM's tightest cgroup use, without the cache of files, over its limit. At 100% the kernel kills. No data without a limit.";

const most = (labels, series) => `max by (${labels}) (${series})`;
const one = (name) => `max(${own(name)})`;

export const containerFullness = (filter) =>
  most(
    "instance, pid",
    `jvm_container_memory_used_bytes{${filter}} / jvm_container_memory_limit_bytes{${filter}}`,
  );

/** An end has a status or a signal, and one column holds either. */
export function ends(title, description, series, names, links) {
  const labels = [...names, "how", "status_or_signal"];
  const all = `label_join(last_over_time(${series}[$__range]), "status_or_signal", "", "status", "signal")`;
  return table(
    title,
    `${description} Only with --all, as an agent with --pid ends with its JVM.`,
    labels,
    [["When", "dateTimeAsIso", `1000 * ${most(labels.join(", "), all)}`]],
    { links, empty: "–" },
  );
}

const ofPools = (name) => ({
  "{{jvm_buffer_pool_name}}": most("jvm_buffer_pool_name", own(name)),
});

/** Rows of the dashboard of one JVM. */
export const memoryRows = [
  [
    graph(
      "Resident memory, by part",
      "The parts add up to what the kernel counts. What cannot be told apart is in malloc. The agent's page names the line behind a part that grows.",
      "bytes",
      { "{{part}}": most("part", own("jvm_process_resident_part_bytes")) },
      { isStacked: true },
    ),
    graph(
      "Memory against the container's limit",
      "The container's use is that of all its processes, without the cache of files. At the limit the kernel kills. Without a limit, both are missing.",
      "bytes",
      {
        "Container's limit": one("jvm_container_memory_limit_bytes"),
        "Container's use": one("jvm_container_memory_used_bytes"),
        Resident: one("jvm_process_resident_bytes"),
        "In swap": one("jvm_process_swapped_bytes"),
      },
    ),
  ],
  [
    graph("Threads", "Live platform threads. Each has a stack outside the heap.", "none", {
      Threads: one("jvm_thread_count"),
    }),
    graph("Classes", "Those that are loaded now. They fill the metaspace.", "none", {
      Classes: one("jvm_class_count"),
    }),
    graph("Class loaders", "A count that keeps rising suggests that they leak.", "none", {
      Loaders: one("jvm_class_loaders"),
    }),
  ],
  [
    graph(
      "Buffers' memory",
      "As the JDK counts it, whether or not it is resident.",
      "bytes",
      ofPools("jvm_buffer_memory_used_bytes"),
    ),
    graph(
      "Buffers",
      "One is freed only when its object is collected.",
      "none",
      ofPools("jvm_buffer_count"),
    ),
    graph(
      "Waiting to be finalized",
      "These objects, and all that they hold, cannot be freed yet.",
      "none",
      {
        Objects: one("jvm_pending_finalizers"),
      },
    ),
  ],
];
