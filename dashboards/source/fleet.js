import { agents, board, linksToJvm, namespaces } from "./board.js";
import { CONTAINER, containerFullness, ends } from "./memory.js";
import { figure, graph, table } from "./panels.js";
import { FLEET, eventRate, fullnessAfterGc, growth, quantile, rate, sumBy } from "./queries.js";
import { FULLNESS, LOCKER, STALLS, findings, outOfMemory } from "./trouble.js";

const perJvm = (expression) => sumBy("instance, pid", expression);

const paused = perJvm(eventRate(`jvm_safepoint_duration_seconds_sum{${FLEET}}`));
const allocation = perJvm(rate(`jvm_memory_allocated_bytes_total{${FLEET}}`));
const gcCpu = perJvm(rate(`jvm_gc_cpu_seconds_total{${FLEET}}`));
const stalled = perJvm(rate(`jvm_allocation_stall_seconds_total{${FLEET}}`));
const lockedOut = perJvm(rate(`jvm_gc_locker_stall_seconds_total{${FLEET}}`));
const resident = perJvm(`jvm_process_resident_bytes{${FLEET}}`);
const heap = perJvm(`jvm_memory_used_bytes{${FLEET}, jvm_memory_type="heap"}`);
const leaks = perJvm(`jvm_leak_suspect_growth_bytes_per_second{${FLEET}}`);
const fullGcs = `jvm_gc_duration_seconds_count{${FLEET}, jvm_gc_action=~"end of major GC|Full GC"}`;
const p99 = (histogram) =>
  quantile(0.99, histogram, FLEET, "$__rate_interval", ["instance", "pid"]);

const NAMES = ["main", "namespace", "pod", "instance", "pid", "jdk", "collector"];
const ROW_LINKS = { pid: linksToJvm("__data.fields") };

/** Under `--pid`, only agent_jvm_info has a JVM's name. */
function topTen(title, description, unit, expression) {
  const names = `topk by (instance, pid) (1, agent_jvm_info{${FLEET}})`;
  const named = `topk(10, ${expression} >= 0) * on (instance, pid) group_left (main, pod) ${names}`;
  const series = { "{{main}} {{pod}} {{instance}}/{{pid}}": named };
  const links = linksToJvm("__field.labels");
  return graph(`${title}: top 10`, description, unit, series, { links });
}

export default board(
  "fleet",
  "Fleet",
  "Every observed JVM, and those that suffer most.",
  [agents, namespaces],
  [
    [
      figure(
        "JVMs",
        "Those that have series now. An ended JVM keeps them for a short while.",
        "none",
        `count(agent_jvm_info{${FLEET}})`,
      ),
      figure(
        "Most time paused",
        "The largest share of time that any JVM now spends at safepoints.",
        "percentunit",
        `max(${paused})`,
        { alarm: 0.1 },
      ),
      figure("Fullest heap after GC", FULLNESS, "percentunit", `max(${fullnessAfterGc(FLEET)})`, {
        alarm: 0.9,
      }),
      figure("Allocation", "Of all these JVMs together.", "binBps", `sum(${allocation})`),
    ],
    [
      table(
        "JVMs",
        "As at the end of the time range. A dash is a figure that is unavailable, or an event that has not happened since the attach.",
        NAMES,
        [
          [null, null, `max by (${NAMES.join(", ")}) (agent_jvm_info{${FLEET}})`],
          ["Time paused", "percentunit", paused],
          [
            "Full GCs in range",
            "none",
            `round(${perJvm(growth(fullGcs, "$__range"))}) and on (instance, pid) agent_jvm_info`,
          ],
          ["Heap used", "bytes", heap],
          ["Full after GC", "percentunit", fullnessAfterGc(FLEET)],
          ["Resident", "bytes", resident],
          ["Container full", "percentunit", containerFullness(FLEET)],
          ["Allocation", "binBps", allocation],
          ["Leak growth (estimate)", "binBps", leaks],
        ],
        {
          links: { ...ROW_LINKS, main: ROW_LINKS.pid },
          empty: "–",
        },
      ),
    ],
    [
      findings(FLEET, ["instance", "pid"], ROW_LINKS),
      outOfMemory(FLEET, ["instance", "pid"], ROW_LINKS),
    ],
    [
      ends(
        "Ended JVMs",
        "All in the time range.",
        `jvm_exit_timestamp_seconds{${FLEET}}`,
        ["main", "namespace", "pod", "instance", "pid"],
        ROW_LINKS,
      ),
    ],
    [
      topTen("Container full", CONTAINER, "percentunit", containerFullness(FLEET)),
      topTen("Resident memory", "All of the process's memory that is in RAM.", "bytes", resident),
      topTen("GC locker stalls", LOCKER, "percentunit", lockedOut),
    ],
    [
      topTen(
        "Time paused",
        "The share of time at safepoints, for collections or anything else.",
        "percentunit",
        paused,
      ),
      topTen(
        "Pause p99 (estimate)",
        "Interpolated within a histogram's bucket.",
        "s",
        p99("jvm_safepoint_duration_seconds"),
      ),
    ],
    [
      topTen("Heap full after GC", FULLNESS, "percentunit", fullnessAfterGc(FLEET)),
      topTen(
        "Time to safepoint p99 (estimate)",
        "Interpolated within a histogram's bucket.",
        "s",
        p99("jvm_safepoint_sync_seconds"),
      ),
    ],
    [
      topTen("Allocation", "Bytes allocated on the heap.", "binBps", allocation),
      topTen("Allocation stalls", STALLS, "percentunit", stalled),
      topTen("GC CPU", "The GC threads and the VM thread. 100% is one core.", "percentunit", gcCpu),
    ],
  ],
);
