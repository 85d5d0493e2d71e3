// What every dashboard has: variables, links to the others, and a grid.

import { DATASOURCE, link } from "./panels.js";
import { OUR_BUILD } from "./queries.js";

const TAG = "gc-observatory";
const GRID_COLUMNS = 24;
const [ON_LOAD, ON_TIME_CHANGE] = [1, 2];
const NUMERICAL_ORDER = 3;
const SHARED_CROSSHAIR = 1;

const variable = (name, label, query, rest) => ({
  type: "query",
  name,
  label,
  datasource: DATASOURCE,
  query,
  refresh: ON_TIME_CHANGE,
  sort: NUMERICAL_ORDER,
  allowCustomValue: false,
  ...rest,
});

/** `.*` also matches series that lack the label, as those of `--pid` do. */
const SEVERAL = {
  multi: true,
  includeAll: true,
  allValue: ".*",
  current: { text: "All", value: "$__all" },
};

export const agents = variable(
  "instance",
  "Agent",
  `label_values(agent_build_info{${OUR_BUILD}}, instance)`,
  SEVERAL,
);

export const namespaces = variable(
  "namespace",
  "Namespace",
  'label_values(agent_jvm_info{instance=~"$instance"}, namespace)',
  SEVERAL,
);

/** The menu shows a JVM's names, but the value is only ever its pid. */
export const oneJvm = [
  variable("instance", "Agent", "label_values(agent_jvm_info, instance)"),
  variable(
    "pid",
    "JVM",
    'query_result(max by (jvm) (label_join(last_over_time(agent_jvm_info{instance="$instance"}[$__range]), "jvm", " ", "pid", "main", "pod")))',
    { regex: '/jvm="(?<text>(?<value>\\d+)[^"]*)/' },
  ),
];

/** `labels` is where Grafana keeps those of what was clicked. */
export function linksToJvm(labels) {
  const values = ["instance", "pid"].map(
    (name) => `var-${name}=\${${labels}.${name}:percentencode}`,
  );
  const query = ["${datasource:queryparam}", "${__url_time_range}", ...values].join("&");
  return [
    link("This JVM", `/d/${TAG}-jvm?${query}`),
    link("Its allocation sites and leaks", `/d/${TAG}-sites?${query}`),
  ];
}

/** The panels of a row share its width. */
function layOut(rows) {
  const panels = [];
  let y = 0;
  for (const row of rows) {
    const [w, h] = [GRID_COLUMNS / row.length, row.every((it) => it.type === "stat") ? 4 : 9];
    for (const [index, panel] of row.entries()) {
      panels.push({ id: panels.length + 1, gridPos: { x: index * w, y, w, h }, ...panel });
    }
    y += h;
  }
  return panels;
}

export function board(name, title, description, variables, rows) {
  const source = { type: "datasource", name: "datasource", label: "Data source" };
  const others = { type: "dashboards", tags: [TAG], includeVars: true, keepTime: true };
  return {
    uid: `${TAG}-${name}`,
    title: `GC Observatory: ${title}`,
    description,
    tags: [TAG],
    schemaVersion: 39,
    time: { from: "now-1h", to: "now" },
    refresh: "30s",
    graphTooltip: SHARED_CROSSHAIR,
    annotations: { list: [] },
    links: [{ ...link("GC Observatory"), ...others }],
    templating: { list: [{ ...source, query: "prometheus", refresh: ON_LOAD }, ...variables] },
    panels: layOut(rows),
  };
}
