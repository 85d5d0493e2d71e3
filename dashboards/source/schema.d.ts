// Grafana's own types, as JSON spells them, with each panel tied to the types of its plugin.

import type * as dashboard from "@grafana/grafana-foundation-sdk/dashboard";
import type * as heatmap from "@grafana/grafana-foundation-sdk/heatmap";
import type * as prometheus from "@grafana/grafana-foundation-sdk/prometheus";
import type * as stat from "@grafana/grafana-foundation-sdk/stat";
import type * as table from "@grafana/grafana-foundation-sdk/table";
import type * as timeseries from "@grafana/grafana-foundation-sdk/timeseries";
import type * as units from "@grafana/grafana-foundation-sdk/units";

/** An enum becomes its values, which is all that JSON has. */
type Json<T> = T extends string
  ? `${T}`
  : T extends object
    ? { [Key in keyof T]: Json<T[Key]> }
    : T;

type With<T, Fields> = Omit<T, keyof Fields> & Fields;

type Unit = (typeof units)[keyof typeof units];

type Property =
  | { id: "displayName"; value: string }
  | { id: "links"; value: dashboard.DashboardLink[] }
  | { id: "unit"; value: Unit };

type Panel<Type, Options, Custom> = With<
  dashboard.Panel,
  {
    type: Type;
    options: Options;
    targets: Omit<prometheus.Dataquery, "_implementsDataqueryVariant">[];
    fieldConfig: {
      defaults: With<dashboard.FieldConfig, { unit?: Unit; custom?: Custom }>;
      overrides: { matcher: dashboard.MatcherConfig; properties: Property[] }[];
    };
  }
>;

type AnyPanel =
  | Panel<"heatmap", heatmap.Options, heatmap.FieldConfig>
  | Panel<"stat", stat.Options, never>
  | Panel<"table", table.Options, table.FieldConfig>
  | Panel<"timeseries", timeseries.Options, timeseries.FieldConfig>;

export type Dashboard = Json<With<dashboard.Dashboard, { panels: AnyPanel[] }>>;
