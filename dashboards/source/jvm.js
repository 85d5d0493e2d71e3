import { board, oneJvm } from "./board.js";
import { CONTAINER, containerFullness, ends, memoryRows } from "./memory.js";
import { figure, graph, heatmap, table } from "./panels.js";
import {
  ONE_JVM,
  eventRate,
  fullnessAfterGc,
  growth,
  own,
  quantile,
  rate,
  sumBy,
} from "./queries.js";
import { FULLNESS, LOCKER, STALLS, findings, outOfMemory } from "./trouble.js";

const pools = (name, type) => `${name}{${ONE_JVM}, jvm_memory_type="${type}"}`;
const POOL = "{{jvm_memory_pool_name}}";

const paused = eventRate(own("jvm_safepoint_duration_seconds_sum"));
const allocation = `sum(${rate(own("jvm_memory_allocated_bytes_total"))})`;

function percentiles(title, histogram) {
  const at = (share) => quantile(share, histogram, ONE_JVM, "$__rate_interval");
  const description = "Interpolated within a histogram's bucket. A gap is a time with no pause.";
  return graph(`${title} (estimate)`, description, "s", { p50: at(0.5), p99: at(0.99) });
}

function totals(title, description, histogram, labels) {
  const total = (part) => sumBy(labels.join(", "), growth(own(`${histogram}_${part}`), "$__range"));
  return table(title, `${description} In the time range, as Prometheus extrapolates it.`, labels, [
    ["Time", "s", total("sum")],
    ["Count", "none", `round(${total("count")})`],
  ]);
}

export const unavailable = table(
  "Unavailable figures",
  "Their panels stay empty. `agent doctor --pid PID` and the agent's page give the reasons.",
  ["figure"],
  [[null, null, `max by (figure) (last_over_time(${own("agent_unavailable")}[$__range]))`]],
  { empty: "None reported" },
);

export default board("jvm", "One JVM", "The pauses, memory and allocation of one JVM.", oneJvm, [
  [
    figure("Time paused", "The share of time at safepoints now.", "percentunit", `sum(${paused})`, {
      alarm: 0.1,
    }),
    figure(
      "Heap used",
      "All pools of the heap.",
      "bytes",
      `sum(${pools("jvm_memory_used_bytes", "heap")})`,
    ),
    figure(
      "Heap full after GC",
      `${FULLNESS} No data until there has been one.`,
      "percentunit",
      fullnessAfterGc(ONE_JVM),
      { alarm: 0.9 },
    ),
    figure(
      "Resident",
      "All of the process's memory that is in RAM.",
      "bytes",
      `max(${own("jvm_process_resident_bytes")})`,
    ),
    figure("Container full", CONTAINER, "percentunit", containerFullness(ONE_JVM), { alarm: 0.9 }),
    figure(
      "Pauses lost",
      "Pauses since the attach that the agent missed, and that no panel has.",
      "none",
      `sum(${own("agent_pauses_lost_total")})`,
      { alarm: 1 },
    ),
  ],
  [
    findings(ONE_JVM, []),
    outOfMemory(ONE_JVM, []),
    graph("Allocation stalls", STALLS, "percentunit", {
      Stalled: `sum(${rate(own("jvm_allocation_stall_seconds_total"))})`,
    }),
    graph("GC locker stalls", LOCKER, "percentunit", {
      Stalled: `sum(${rate(own("jvm_gc_locker_stall_seconds_total"))})`,
    }),
  ],
  [
    heatmap(
      "Pauses",
      "Every safepoint, by its whole duration.",
      own("jvm_safepoint_duration_seconds_bucket"),
    ),
    heatmap(
      "Time to safepoint",
      "How long the last thread took to stop.",
      own("jvm_safepoint_sync_seconds_bucket"),
    ),
  ],
  [
    graph(
      "Time paused, by operation",
      "The share of time at safepoints.",
      "percentunit",
      { "{{operation}}": sumBy("operation", paused) },
      { isStacked: true },
    ),
    percentiles("Pause percentiles", "jvm_safepoint_duration_seconds"),
    percentiles("Time to safepoint percentiles", "jvm_safepoint_sync_seconds"),
  ],
  [
    totals("Collections", "Those inside pauses.", "jvm_gc_duration_seconds", [
      "jvm_gc_name",
      "jvm_gc_action",
      "jvm_gc_cause",
    ]),
    totals("Concurrent cycles", "These are not pauses.", "jvm_gc_cycle_duration_seconds", [
      "jvm_gc_name",
      "jvm_gc_cause",
    ]),
  ],
  [
    graph(
      "Heap pools",
      "Bytes in use, at each scrape.",
      "bytes",
      { [POOL]: pools("jvm_memory_used_bytes", "heap") },
      { isStacked: true },
    ),
    graph(
      "Heap after GC",
      "Each pool after its last collection. A floor that keeps rising suggests a leak.",
      "bytes",
      {
        [POOL]: pools("jvm_memory_used_after_last_gc_bytes", "heap"),
        "Whole heap, committed": `sum(${pools("jvm_memory_committed_bytes", "heap")})`,
        "Largest pool's limit": `max(${pools("jvm_memory_limit_bytes", "heap")})`,
      },
    ),
    graph("Other pools", "Metaspace includes the compressed class space.", "bytes", {
      [POOL]: pools("jvm_memory_used_bytes", "non_heap"),
    }),
  ],
  ...memoryRows,
  [
    graph("Allocation and promotion", "Promotion is what moves to the old generation.", "binBps", {
      Allocated: allocation,
      Promoted: `sum(${rate(own("jvm_memory_promoted_bytes_total"))})`,
    }),
    graph(
      "GC CPU",
      "Of the GC threads, and of the VM thread. 100% is one core.",
      "percentunit",
      { "{{threads}}": rate(own("jvm_gc_cpu_seconds_total")) },
      { isStacked: true },
    ),
    graph(
      "Survivors by age",
      "The JVM's own age table, at the last young collection.",
      "bytes",
      { "{{age}}": own("jvm_gc_survivor_bytes") },
      { isStacked: true },
    ),
  ],
  [
    ends("How it ended", "Empty while it runs.", own("jvm_exit_timestamp_seconds"), []),
    ends(
      "How the one before it ended",
      "The JVM that ran in its container before.",
      own("jvm_previous_exit_timestamp_seconds"),
      [],
    ),
  ],
  [
    table(
      "This JVM",
      "As it was at the attach.",
      ["main", "jdk", "collector", "namespace", "pod", "container", "node"],
      [[null, null, `last_over_time(${own("agent_jvm_info")}[$__range])`]],
    ),
    unavailable,
  ],
]);
