// What the dashboards show of full heaps, findings, stalls and errors.

import { table } from "./panels.js";
import { growth, sumBy } from "./queries.js";

export const FULLNESS =
  "The share of the heap that the last collection left in use. Under Serial and Parallel, of the old generation after the last full collection.";

export const STALLS =
  "The time that threads waited for ZGC to free memory. 100% is one thread that waits all the time. Other collectors have no such figure.";

export const LOCKER =
  "The share of time in which threads waited for a collection that native code had locked out. It is in no pause. Collectors that pin regions have no such figure.";

/** `names` are the labels that tell JVMs apart, if there are several. */
export function findings(filter, names, links) {
  const [series, labels] = [`agent_finding{${filter}}`, [...names, "kind", "severity"]];
  const each = (expression) => `max by (${labels.join(", ")}) (${expression})`;
  return table(
    "Findings",
    "All in the time range. The agent's page has the evidence, the advice and what was checked. A dash is a finding whose JVM has ended, or whose severity has changed.",
    labels,
    [
      [null, null, each(`last_over_time(${series}[$__range])`)],
      ["Active", "bool_yes_no", each(series)],
    ],
    { links, empty: "–" },
  );
}

export function outOfMemory(filter, names, links) {
  const labels = [...names, "kind"];
  const errors = growth(`jvm_out_of_memory_errors_total{${filter}}`, "$__range");
  return table(
    "Out-of-memory errors",
    "Caught or not. In the time range, as Prometheus extrapolates it.",
    labels,
    [["Errors", "none", `round(${sumBy(labels.join(", "), errors)}) > 0`]],
    { links, empty: "None reported" },
  );
}
