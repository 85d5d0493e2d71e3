// PromQL that the dashboards share.

/** No variable takes its value from text that a JVM chooses, so none can break out of these. */
export const ONE_JVM = 'instance="$instance", pid="$pid"';
export const AGENTS = 'instance=~"$instance"';
export const FLEET = `${AGENTS}, namespace=~"$namespace"`;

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

/** Of the old generation, or of the whole heap where there are no generations. */
export function fullnessAfterGc(filter) {
  const pools = `{${filter}, jvm_memory_pool_name!~".*(Eden|Survivor|Young).*"}`;
  return `max by (instance, pid) (jvm_memory_used_after_last_gc_bytes${pools} / jvm_memory_limit_bytes${pools})`;
}
