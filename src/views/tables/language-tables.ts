// The tables of language models.
import { formatBytes, formatCount, formatJoules, formatRate, formatSeconds, percent } from "../../base/units.js";
import { type Figure, measured } from "../../figures/figure.js";
import type { Generations } from "../../figures/generations.js";
import { type ReportTable, table } from "./report-table.js";

const TIMES = { firstToken: "To the first token", betweenTokens: "Between tokens", queue: "In the queue" } as const;

export function languageTables(rows: Generations[], hasGpus: boolean): ReportTable[] {
  type Row = Generations;
  const model = { title: "Model", text: (row: Row) => row.model };
  const column = <Of>(title: string, read: (row: Of) => Figure | number, format: (value: number) => string) => ({
    title,
    figure(row: Of) {
      const value = read(row);
      return typeof value === "number" ? measured(value) : value;
    },
    format,
  });
  const ofModel = column<Row>;
  const worked = rows.filter(({ count }) => count > 0);
  const times = worked.flatMap((row) =>
    Object.entries(TIMES).flatMap(([key, title]) => {
      const quantiles = row[key as keyof typeof TIMES];
      return quantiles ? { ...row, title, quantiles } : [];
    }),
  );
  type Time = (typeof times)[number];
  const asked = worked.flatMap((row) => row.sections.flatMap((each) => (each.path ? { ...row, ...each } : [])));
  type Asker = (typeof asked)[number];
  const hasWeightsOnGpu = rows.some(({ gpuLayers }) => gpuLayers);
  return [
    table("Language models", rows, [
      model,
      ofModel("Generations", (row) => row.count, formatCount),
      rows.some(({ failed }) => failed) && ofModel("Failed", (row) => row.failed, formatCount),
      rows.some(({ cancelled }) => cancelled) && ofModel("Cancelled", (row) => row.cancelled, formatCount),
      ofModel("Prompt tokens", (row) => row.promptTokens, formatCount),
      ofModel("Repeated", (row) => row.repeatedTokens, formatCount),
      ofModel("Output tokens", (row) => row.outputTokens, formatCount),
      hasGpus && ofModel("Energy a token", (row) => row.joulesPerToken, formatJoules),
    ]),
    table("Tokens a second", worked, [
      model,
      ofModel("Prefill/s", (row) => row.prefillTokensPerSecond, formatRate),
      ofModel("Decode/s each", (row) => row.decodeTokensPerSecond, formatRate),
      ofModel("Decode/s in all", (row) => row.batchedTokensPerSecond, formatRate),
      ofModel("Sequences a batch", (row) => row.meanBatchSequences, formatRate),
      hasWeightsOnGpu && ofModel("Of the bandwidth", (row) => row.bandwidthShare, percent),
    ]),
    table<Time>("Latency of tokens", times, [
      model,
      { title: "Time", text: (row: Time) => row.title },
      ...(["p50", "p95", "p99", "max"] as const).map((name) =>
        column<Time>(name, (row) => row.quantiles[`${name}Seconds`], formatSeconds),
      ),
    ]),
    table("Memory of language models", rows, [
      model,
      ofModel("Weights on the host", (row) => row.memory.weightsHostBytes, formatBytes),
      hasWeightsOnGpu && ofModel("Weights on the GPU", (row) => row.memory.weightsGpuBytes, formatBytes),
      ofModel("Contexts on the host", (row) => row.memory.contextsHostBytes, formatBytes),
      hasWeightsOnGpu && ofModel("Contexts on the GPU", (row) => row.memory.contextsGpuBytes, formatBytes),
      ofModel("Fullest context", (row) => row.contextPeakShare, percent),
    ]),
    table<Asker>("Tokens by section", asked, [
      model,
      { title: "Asked for by", text: (row: Asker) => row.path ?? "" },
      column<Asker>("Generations", (row) => row.count, formatCount),
      column<Asker>("Prompt tokens", (row) => row.promptTokens, formatCount),
      column<Asker>("Output tokens", (row) => row.outputTokens, formatCount),
      column<Asker>("Model time", (row) => row.seconds, formatSeconds),
    ]),
  ];
}
