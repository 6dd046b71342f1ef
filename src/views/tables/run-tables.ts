// The report's tables of the whole run: its ranks, its GPUs and its settings.

import { formatBytes, formatJoules, formatPercent, formatSeconds, formatWatts } from "../../base/units.js";
import { measured } from "../../figures/figure.js";
import type { ProcessReport } from "../../reader/process-report.js";
import type { CardReport, Report } from "../../reader/report.js";
import { describeProcessState } from "../sentences.js";
import { table } from "./report-table.js";

export const rankTable = (processes: ProcessReport[], stateOf = describeProcessState) =>
  table("Ranks", processes, [
    { title: "Process", text: (row) => row.label },
    { title: "Machine", text: (row) => row.host },
    {
      title: "Backend",
      text: ({ framework }) => (framework?.backend ? `${framework.backend}, ${framework.onGpu ? "GPU" : "CPU"}` : ""),
    },
    { title: "State", text: stateOf },
    { title: "Duration", figure: (row) => measured(row.durationSeconds), format: formatSeconds },
    { title: "CPU", figure: (row) => row.cpuMeanPercent, format: formatPercent },
    { title: "Host memory", figure: (row) => row.hostMemoryPeakBytes, format: formatBytes },
    { title: "Tensors", figure: (row) => row.tensorPeakBytes, format: formatBytes },
  ]);

export const cardTable = (gpus: CardReport[]) =>
  table("GPUs", gpus, [
    { title: "GPU", text: (row) => `${row.name} (${row.uuid.slice(0, 12)})` },
    gpus.length > 1 && { title: "Rank", text: (row) => row.ranks.join(", ") },
    gpus.length > 1 && { title: "Machine", text: (row) => row.host },
    { title: "Util", figure: (row) => row.utilizationMeanPercent, format: formatPercent },
    { title: "Card", figure: (row) => row.memoryUsedPeakBytes, format: formatBytes },
    { title: "Alloc", figure: (row) => row.allocatedPeakBytes, format: formatBytes },
    { title: "Power", figure: (row) => row.powerMeanWatts, format: formatWatts },
    { title: "Heat", figure: (row) => row.temperaturePeakCelsius, format: (celsius) => `${celsius} °C` },
    { title: "Energy", figure: (row) => row.energyJoules, format: formatJoules },
  ]);

export const configTable = ({ config }: Report) =>
  table("Settings", Object.entries(config), [
    { title: "Setting", text: ([name]) => name },
    { title: "Value", text: ([, value]) => String(value) },
  ]);
