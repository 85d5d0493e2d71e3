import { board, oneJvm } from "./board.js";
import { unavailable } from "./jvm.js";
import { graph, table } from "./panels.js";
import { ONE_JVM, growth, rate, sumBy } from "./queries.js";

const SITE = "{{caller}} {{site}} {{class}}";
const FOLLOWED = "It needs Serial, Parallel or G1, and covers objects allocated since the attach.";

const ofSites = (name) => `jvm_allocation_site_${name}{${ONE_JVM}}`;
const inRange = (name) => sumBy("caller, site, class", growth(ofSites(name), "$__range"));
const topTen = (expression) => `topk(10, ${expression})`;

const methods = `jvm_method_cpu_seconds_total{${ONE_JVM}}`;
const suspects = `jvm_leak_suspect_growth_bytes_per_second{${ONE_JVM}}`;

export default board(
  "sites",
  "Allocation sites and leaks",
  "The lines that allocate, those whose objects stay, and the hot methods. All are estimates from samples.",
  oneJvm,
  [
    [
      graph(
        "Allocation by site: top 10 (estimate)",
        "[other] is the sites that have no series of their own.",
        "binBps",
        { [SITE]: topTen(rate(ofSites("bytes_total"))) },
      ),
      graph("Allocation by class: top 10 (estimate)", "The class of the objects.", "binBps", {
        "{{class}}": topTen(sumBy("class", rate(ofSites("bytes_total")))),
      }),
    ],
    [
      table(
        "Sites in the time range (estimate)",
        "A dash is a figure that is unavailable, or that no sample has shown.",
        ["caller", "site", "class"],
        [
          ["Allocated", "bytes", inRange("bytes_total")],
          ["Objects", "short", inRange("objects_total")],
          ["Promoted", "bytes", inRange("promoted_bytes_total")],
          ["Humongous", "bytes", inRange("humongous_bytes_total")],
        ],
        { empty: "–" },
      ),
    ],
    [
      graph(
        "Live bytes by site: top 10 (estimate)",
        `What has survived a collection, and is not yet found dead. ${FOLLOWED}`,
        "bytes",
        { [SITE]: topTen(ofSites("live_bytes")) },
      ),
      table(
        "Leak suspects (estimate)",
        `Sites whose live bytes keep growing. A cache that is still filling looks the same. ${FOLLOWED}`,
        ["caller", "site", "class", "confirmed"],
        [["Growth", "binBps", sumBy("caller, site, class, confirmed", suspects)]],
        { empty: "No suspect, or lifetimes are unavailable" },
      ),
    ],
    [
      graph(
        "Hot methods: top 10 (estimate)",
        "A method's own CPU time. 100% is one core.",
        "percentunit",
        { "{{method}}": topTen(rate(methods)) },
      ),
      graph(
        "CPU by kind of thread (estimate)",
        "100% is one core.",
        "percentunit",
        { "{{threads}}": rate(`jvm_sampled_cpu_seconds_total{${ONE_JVM}}`) },
        { isStacked: true },
      ),
    ],
    [
      table(
        "Methods in the time range (estimate)",
        "Own CPU time, without that of the methods called.",
        ["method"],
        [["CPU time", "s", sumBy("method", growth(methods, "$__range"))]],
      ),
      unavailable,
    ],
  ],
);
