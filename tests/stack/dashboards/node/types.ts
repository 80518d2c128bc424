// Grafana's types, as they apply to JSON: an enum is widened to its values.
import type * as schema from '@grafana/schema';
import type * as bargauge from '@grafana/schema/dist/esm/raw/composable/bargauge/panelcfg/x/BarGaugePanelCfg_types.gen';
import type * as stat from '@grafana/schema/dist/esm/raw/composable/stat/panelcfg/x/StatPanelCfg_types.gen';
import type * as lanes from '@grafana/schema/dist/esm/raw/composable/statetimeline/panelcfg/x/StateTimelinePanelCfg_types.gen';
import type * as table from '@grafana/schema/dist/esm/raw/composable/table/panelcfg/x/TablePanelCfg_types.gen';
import type * as timeseries from '@grafana/schema/dist/esm/raw/composable/timeseries/panelcfg/x/TimeSeriesPanelCfg_types.gen';
import type * as trend from '@grafana/schema/dist/esm/raw/composable/trend/panelcfg/x/TrendPanelCfg_types.gen';

type Json<T> = T extends string ? `${T}` : T extends object ? { [K in keyof T]: Json<T[K]> } : T;
type Drawn<Type, Options, Custom = {}> = Json<{ type: Type; options: Partial<Options>; custom?: Partial<Custom> }>;

export type Dashboard = Json<schema.Dashboard>;
export type Visualisation =
  | Drawn<'bargauge', bargauge.Options>
  | Drawn<'stat', stat.Options>
  | Drawn<'state-timeline', lanes.Options, lanes.FieldConfig & Pick<schema.GraphFieldConfig, 'insertNulls'>>
  | Drawn<'table', table.Options, schema.TableFieldOptions>
  | Drawn<'timeseries', timeseries.Options, timeseries.FieldConfig>
  | Drawn<'trend', trend.Options, trend.FieldConfig>;

// A dashboard's type leaves out what each datasource adds, so other properties are let through.
export const dashboard = <T extends Dashboard>(checked: T) => checked;
