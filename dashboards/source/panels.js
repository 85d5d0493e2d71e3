// The kinds of panel. Each takes a title, a description, and what it shows.

export const DATASOURCE = { type: "prometheus", uid: "${datasource}" };

const NO_DATA = "No data";
const TOOLTIP = { mode: "multi", sort: "desc" };

const refId = (index) => String.fromCharCode(65 + index);

function panel(type, title, description, targets, rest) {
  const common = { datasource: DATASOURCE, editorMode: "code" };
  return {
    type,
    title,
    description,
    datasource: DATASOURCE,
    targets: targets.map((target, index) => ({ refId: refId(index), ...common, ...target })),
    ...rest,
  };
}

export function link(title, url) {
  const unused = { icon: "", tooltip: "", tags: [], asDropdown: false, targetBlank: false };
  return { title, url, type: "link", ...unused, includeVars: false, keepTime: false };
}

/** `series` maps each legend to its query. */
export function graph(title, description, unit, series, { isStacked, links } = {}) {
  const targets = Object.entries(series).map(([legendFormat, expr]) => ({
    expr,
    legendFormat,
    range: true,
  }));
  const custom = {
    fillOpacity: isStacked ? 40 : 0,
    showPoints: "auto",
    spanNulls: false,
    stacking: { mode: isStacked ? "normal" : "none" },
  };
  const color = { mode: "palette-classic" };
  return panel("timeseries", title, description, targets, {
    fieldConfig: {
      defaults: { unit, min: 0, noValue: NO_DATA, color, custom, links },
      overrides: [],
    },
    options: {
      legend: { showLegend: true, displayMode: "list", placement: "bottom", calcs: [] },
      tooltip: TOOLTIP,
    },
  });
}

/** From `alarm` on, the figure is orange. */
export function figure(title, description, unit, expr, { alarm } = {}) {
  const steps = [{ value: null, color: "text" }];
  if (alarm !== undefined) steps.push({ value: alarm, color: "orange" });
  return panel("stat", title, description, [{ expr, instant: true, range: false }], {
    fieldConfig: {
      defaults: { unit, noValue: NO_DATA, thresholds: { mode: "absolute", steps } },
      overrides: [],
    },
    options: {
      reduceOptions: { calcs: ["lastNotNull"] },
      colorMode: "value",
      graphMode: "none",
      justifyMode: "auto",
      orientation: "auto",
      percentChangeColorMode: "standard",
      showPercentChange: false,
      textMode: "value",
      wideLayout: true,
    },
  });
}

/** Each column holds the events of its own step, so none is drawn twice. */
export function heatmap(title, description, buckets) {
  const expr = `sum by (le) (${buckets}) - sum by (le) (${buckets} offset $__interval) >= 0`;
  const target = { expr, format: "heatmap", legendFormat: "{{le}}", range: true };
  const shades = { scheme: "Oranges", fill: "dark-orange", exponent: 0.5, steps: 64 };
  return panel("heatmap", title, description, [target], {
    maxDataPoints: 120,
    fieldConfig: { defaults: { noValue: NO_DATA }, overrides: [] },
    options: {
      calculate: false,
      cellGap: 1,
      color: { mode: "scheme", reverse: false, ...shades },
      exemplars: { color: "purple" },
      filterValues: { le: 1e-9 },
      legend: { show: true },
      rowsFrame: { layout: "le" },
      showValue: "never",
      tooltip: { mode: "single" },
      yAxis: { unit: "s" },
    },
  });
}

/**
 * Rows are told apart by `labels`. A column is `[heading, unit, query]`, and the first with a
 * heading sorts the table; one without only brings its labels.
 */
export function table(title, description, labels, columns, { links = {}, empty = NO_DATA } = {}) {
  const field = (index) => (columns.length > 1 ? `Value #${refId(index)}` : "Value");
  const override = (name, properties) => ({
    matcher: { id: "byName", options: name },
    properties: Object.entries(properties).map(([id, value]) => ({ id, value })),
  });
  const shown = columns
    .map(([heading, unit], index) => ({ name: field(index), heading, unit }))
    .filter(({ heading }) => heading);
  const names = [...labels, ...shown.map(({ name }) => name)];
  const targets = columns.map(([, , expr]) => ({
    expr,
    format: "table",
    instant: true,
    range: false,
  }));
  return panel("table", title, description, targets, {
    transformations: [
      { id: "merge", options: {} },
      { id: "filterFieldsByName", options: { include: { names } } },
      {
        id: "organize",
        options: { indexByName: Object.fromEntries(names.map((name, index) => [name, index])) },
      },
    ],
    fieldConfig: {
      defaults: { noValue: empty, custom: { align: "auto", filterable: true, inspect: false } },
      overrides: [
        ...shown.map(({ name, heading, unit }) => override(name, { displayName: heading, unit })),
        ...Object.entries(links).map(([label, it]) => override(label, { links: it })),
      ],
    },
    options: {
      frameIndex: 0,
      showHeader: true,
      sortBy: shown.slice(0, 1).map(({ heading }) => ({ displayName: heading, desc: true })),
    },
  });
}
