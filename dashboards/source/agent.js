import { agents, board } from "./board.js";
import { figure, graph, table } from "./panels.js";
import { AGENTS, OUR_BUILD, quantile, rate, sumBy } from "./queries.js";

const own = (name) => `${name}{${AGENTS}}`;
const build = `agent_build_info{${OUR_BUILD}, ${AGENTS}}`;
/** Other programs export these names too. An agent that is down is known by what it once served. */
const ofAgents = (expression) =>
  `${expression} and on (job, instance) last_over_time(${build}[$__range])`;
const perAgent = (title, description, unit, expression) =>
  graph(title, description, unit, { "{{instance}}": ofAgents(expression) });
const column = (expression) => `max by (instance) (${ofAgents(expression)})`;

const FAILED = ["instance", "pid", "main", "namespace", "pod", "container"];

export default board(
  "agent",
  "Agent health",
  "What the agents observe, lose and cost.",
  [agents],
  [
    [
      figure(
        "Agents down",
        "Those that answered in the time range, and fail their scrape now.",
        "none",
        `sum(1 - (${ofAgents(own("up"))}))`,
        { alarm: 1 },
      ),
      figure(
        "JVMs not observed",
        "Those that could not be attached to. Only with --all.",
        "none",
        `sum(agent_jvms{${AGENTS}, state="failed"})`,
        { alarm: 1 },
      ),
      figure(
        "Pod watches down",
        "Agents that cannot reach the API server. Only with --kubernetes.",
        "none",
        `sum(1 - ${own("agent_kubernetes_up")})`,
        { alarm: 1 },
      ),
      figure(
        "Time to attach p95 (estimate)",
        "From a JVM's start to probes on, for those that started in the time range. Interpolated within a histogram's bucket. Only with --all.",
        "s",
        `${quantile(0.95, "agent_attach_seconds", AGENTS, "$__range")} >= 0`,
      ),
    ],
    [
      table(
        "Agents",
        "As at the end of the time range.",
        ["instance", "version"],
        [
          [null, null, `max by (instance, version) (${build})`],
          ["Running for", "s", column(`time() - ${own("process_start_time_seconds")}`)],
          ["Threads", "none", column(own("process_threads"))],
          ["Series", "none", column(own("scrape_samples_scraped"))],
          ["Scrape time", "s", column(own("scrape_duration_seconds"))],
        ],
      ),
      table(
        "JVMs that could not be attached to",
        "The agent's log has the reasons. Only with --all.",
        FAILED,
        [[null, null, `max by (${FAILED.join(", ")}) (${own("agent_jvm_failed")})`]],
        { empty: "None reported" },
      ),
    ],
    [
      graph(
        "JVMs by state",
        "Only with --all.",
        "none",
        { "{{state}}": sumBy("state", own("agent_jvms")) },
        { isStacked: true },
      ),
      graph("Failed attaches", "Since each agent started. Only with --all.", "none", {
        "{{instance}}": own("agent_attach_failures_total"),
      }),
      table(
        "Unavailable figures",
        "What cannot be observed, and in how many JVMs.",
        ["figure"],
        [["JVMs", "none", sumBy("figure", own("agent_unavailable"))]],
        { empty: "None reported" },
      ),
    ],
    [
      graph("Events lost", "Probe hits, samples and events that were dropped, by where.", "cps", {
        "{{stage}}": sumBy("stage", rate(own("agent_events_lost_total"))),
      }),
      graph("Pauses lost", "Pauses that went unseen because probe hits were dropped.", "cps", {
        "{{instance}}": sumBy("instance", rate(own("agent_pauses_lost_total"))),
      }),
    ],
    [
      perAgent(
        "CPU",
        "The agent's own process; probes run on the JVM's time. 100% is one core.",
        "percentunit",
        rate(own("process_cpu_seconds_total")),
      ),
      perAgent(
        "Resident memory",
        "The agent's own process. Most eBPF maps are not in it.",
        "bytes",
        own("process_resident_memory_bytes"),
      ),
      perAgent(
        "File descriptors",
        "The share of the limit that is in use.",
        "percentunit",
        `${own("process_open_fds")} / ${own("process_max_fds")}`,
      ),
    ],
    [
      graph("Heap map frames", "None are gathered until someone watches or records.", "cps", {
        "{{instance}}": sumBy("instance", rate(own("agent_heap_frames_total"))),
      }),
      graph(
        "Time spent on the heap map",
        "In the JVM's probes, where it lengthens pauses, and in the agent. 100% is one core.",
        "percentunit",
        { "{{place}}": sumBy("place", rate(own("agent_heap_gathering_seconds_total"))) },
      ),
    ],
  ],
);
