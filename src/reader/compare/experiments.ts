// What tells runs apart as experiments: their settings, and how their metrics ended.
import { numberToJson } from "../../base/exact-json.js";
import { groupBy } from "../../base/group-by.js";
import type { MetricStats } from "../model/metric-stats.js";
import type { Setting } from "../model/process-totals.js";
import type { RunModel } from "../model/run-model.js";

const LOWER_IS_BETTER = /loss|error|perplexity|(^|[^a-z])(r?mse|mae|mape|wer|cer|nll|ppl)($|[^a-z])|entropy/i;
const HIGHER_IS_BETTER = /accuracy|precision|recall|reward|score|(^|[^a-z])(acc|f1|auc|bleu|iou|map|r2)($|[^a-z])/i;

/** Each list has an item for each run, which is null where that run lacks it. */
export interface Experiments {
  /** Only those that differ. */
  settings: { name: string; values: (Setting | null)[] }[];
  metrics: {
    name: string;
    phase: string;
    /** By its name. Where that does not tell, there is no `best`. */
    better: "lower" | "higher" | null;
    values: ({ last: number | string; best: number | null; bestStep: number | null } | null)[];
  }[];
}

/** A, B, and so on; past Z, numbers. */
export const letterOf = (run: number) => (run < 26 ? String.fromCharCode(65 + run) : `${run + 1}`);

/** For each metric that any run has, that of each run's first rank that logs it. */
export function metricsOf(models: RunModel[]): (MetricStats | undefined)[][] {
  const all = models.flatMap(({ ranks }, run) =>
    ranks.flatMap(({ metrics }) => metrics.map((metric) => ({ run, metric }))),
  );
  return groupBy(all, ({ metric: { name, phase } }) => `${phase} ${name}`).map((same) =>
    models.map((_, run) => same.find((each) => each.run === run)?.metric),
  );
}

function betterOf(name: string): "lower" | "higher" | null {
  if (/scale|weight/i.test(name)) return null;
  return LOWER_IS_BETTER.test(name) ? "lower" : HIGHER_IS_BETTER.test(name) ? "higher" : null;
}

export function experimentsOf(models: RunModel[]): Experiments {
  const configs = models.map(
    ({ config, processes }) =>
      new Map(Object.entries({ command: processes[0]?.header.command.join(" ") ?? "", ...config })),
  );
  const settings = [...new Set(configs.flatMap((config) => [...config.keys()]))]
    .map((name) => ({ name, values: configs.map((config) => config.get(name) ?? null) }))
    .filter(({ values }) => new Set(values).size > 1);
  const metrics = metricsOf(models).map((ofRuns) => {
    const { name, phase } = ofRuns.find(Boolean) as MetricStats;
    const better = betterOf(name);
    const values = ofRuns.map((metric) => {
      const best = better && metric?.[better === "lower" ? "lowest" : "highest"];
      return metric
        ? { last: numberToJson(metric.last), best: best?.value ?? null, bestStep: best?.step ?? null }
        : null;
    });
    return { name, phase, better, values };
  });
  return { settings, metrics };
}
