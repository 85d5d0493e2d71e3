// PromQL that the dashboards share.

/** The OpenTelemetry Java agent has series of the same names, but without this label. */
const OURS = 'pid!=""';
/** Grafana Agent has an `agent_build_info` too, with this label. */
export const OUR_BUILD = 'goversion=""';

/** No variable takes its value from text that a JVM chooses, so none can break out of these. */
export const ONE_JVM = `${OURS}, instance="$instance", pid="$pid"`;
export const AGENTS = 'instance=~"$instance"';
export const FLEET = `${OURS}, ${AGENTS}, namespace=~"$namespace"`;

export const own = (name) => `${name}{${ONE_JVM}}`;

export const rate = (series) => `rate(${series}[$__rate_interval])`;

/**
 * A series begins with its first event, which `increase` would miss: a JVM's only full collection,
 * say. So one that has appeared since the agent was last up counts whole.
 */
export function growth(series, window) {
  const wasUp = `up offset ${window} == 1`;
  const appeared = `(${series} unless ${series} offset ${window}) and on (job, instance) ${wasUp}`;
  return `(${appeared} or increase(${series}[${window}]))`;
}

/** As `rate`, for events that can be rare. */
export const eventRate = (series) =>
  `${growth(series, "$__rate_interval")} / ($__rate_interval_ms / 1000)`;

export const sumBy = (labels, expression) => `sum by (${labels}) (${expression})`;

export const quantile = (share, histogram, filter, window, labels = []) =>
  `histogram_quantile(${share}, ${sumBy(["le", ...labels].join(", "), growth(`${histogram}_bucket{${filter}}`, window))})`;

export const fullnessAfterGc = (filter) =>
  `max by (instance, pid) (jvm_heap_used_after_gc_ratio{${filter}})`;
